"""Every command and Python call on simulated data, at the usual size and at ten times it."""

import contextlib
import io
import tempfile
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.common import Cost, Failed, Options, Timing, command, duration, in_turns, machine
from benchmarks.pages import Table

# For each task: the size of its training data, then what gives one log, and makes it an hour long.
_SIZES = {
    "collision_time": (("vehicles", 300), "data.minutes=12", ("vehicles", 6)),
    "crash_detection": (("vehicles", 50), "data.vehicles=1", ("minutes", 60)),
    "vru": (("people", 25), "data.people=1", ("minutes", 60)),
    "impact": (("vehicles", 25), "data.vehicles=1", ("pushes", 150)),
    "lethality": (("rows", 20_000), "data.seed=1", ("rows", 20_000)),
}
_ANSWERS = ["--help"], ["list"], ["list", "vru"], ["train", "--help"], ["train", "split.flod=1"]
_SCALES = 1, 10


def measure(options: Options) -> Iterator[Table]:
    """The commands come first, while this process is too small to add to their memory."""
    answers = [
        {"`roadzoo`": f"`{' '.join(words)}`", "answers in": str(*in_turns(partial(_try, words)))}
        for words in _ANSWERS
    ]
    with tempfile.TemporaryDirectory() as temporary:
        folders = {task: Path(temporary, task) for task in options.tasks}
        commands = [_commands(task, folder) for task, folder in folders.items()]
        with contextlib.redirect_stdout(io.StringIO()):
            calls = [_calls(task, folder, options.full) for task, folder in folders.items()]
    yield Table("answers", answers, machine())
    yield Table("commands", commands, machine())
    yield Table("python", calls, machine())


def _try(words: list[str]) -> Cost | None:
    try:
        return command(*words)
    except Failed as error:
        if not any(own in str(error) for own in ("no setting", "not a stream", "no network")):
            raise
        return None


def _commands(task: str, folder: Path) -> dict[str, str]:
    (key, usual), one, (length, hour) = _SIZES[task]
    costs: list[dict[str, Cost | None]] = []
    for scale in _SCALES:
        run, model, data = (
            folder / f"run{scale}",
            folder / "run1" / "model",
            folder / f"data{scale}",
        )
        command("simulate", f"task={task}", one, f"data.{length}={scale * hour}", "--out", data)
        log = _log(data)
        lines: dict[str, list[object]] = {
            "train": [f"task={task}", f"data.{key}={scale * usual}", f"output_dir={run}"],
            "predict": [model, log, "--out", folder / "predictions.csv"],
            "watch": [model, "--replay", log],
            "inspect": [log],
            "report": [run, "--out", folder / "comparison.html"],
            "export": [run / "model", "--out", folder / "model.onnx"],
        }
        costs.append({name: _try([name, *map(str, words)]) for name, words in lines.items()})
    row = {"task": f"`{task}`"}
    for name in costs[0]:
        row[f"`{name}`"] = _growth([own.seconds for each in costs if (own := each[name])])
    peaks = [max(own.peak_gb for own in each.values() if own) for each in costs]
    return row | {"most memory": " → ".join(f"{peak:.1f}" for peak in peaks) + " GB"}


def _calls(task: str, folder: Path, full: bool) -> dict[str, str]:
    import pandas as pd

    import zoo

    (key, usual), saved = _SIZES[task][0], folder / "run1" / "model"
    trained = [
        timeit.timeit(
            partial(zoo.train, f"data.{key}={n * usual}", task=task, output_dir=folder / f"own{n}"),
            number=1,
        )
        for n in _SCALES[: 2 if full else 1]
    ]
    (loaded,), model = in_turns(partial(zoo.load, saved)), zoo.load(saved)
    logs = [_log(folder / f"data{scale}") for scale in _SCALES]
    frames = [pd.read_csv(log) for log in logs]
    whole = in_turns(*(partial(model.predict, own) for own in (*logs, *frames)), repeats=1)
    pushes = []
    for frame in frames * (model.sampler.kind != "rows"):
        # Pieces of a second or one row, after all the rest: a long past must not slow a stream.
        stream, size = model.stream(), max(1, round(len(frames[0]) / 3600))
        stream.push(frame[: -200 * size])
        pieces = [frame[n : n + size] for n in range(len(frame) - 200 * size, len(frame), size)]
        pushes.append(Timing([timeit.timeit(partial(stream.push, p), number=1) for p in pieces]))
    return {
        "task": f"`{task}`",
        "`zoo.train`": _growth(trained),
        "`zoo.load`": duration(loaded.seconds),
        "`predict`, a file": _growth([own.seconds for own in whole[:2]]),
        "a DataFrame": _growth([own.seconds for own in whole[2:]]),
        "`stream.push`, a second": _growth([sum(own.samples_s) / 200 for own in pushes]),
    }


def _log(data: Path) -> Path:
    if parts := sorted(data.glob("train/*.csv")):  # these logs end early, so they are joined
        texts = [part.read_bytes().partition(b"\n") for part in parts]
        rows = b"".join(text[2] for text in texts)
        (data / "all.csv").write_bytes(texts[0][0] + b"\n" + rows)
    return max(data.rglob("*.csv"), key=lambda file: file.stat().st_size)


def _growth(seconds: list[float]) -> str:
    return " → ".join(map(duration, seconds)) or "none"
