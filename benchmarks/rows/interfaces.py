"""The commands and Python calls of a finished model, on an hour of simulated data and on ten."""

import tempfile
import timeit
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.common import Cost, Failed, Options, command, duration, grown, in_turns, machine
from benchmarks.pages import Table

# For each model: what simulates one log, and the setting that makes it an hour long.
_DRIVE, _TRIP = ("task=crash_detection", "data.vehicles=1"), ("task=vru", "data.people=1")
_INPUTS = {
    "modes": (_TRIP, "minutes", 60),
    "vru": (_TRIP, "minutes", 60),
    "crash_detection": (_DRIVE, "minutes", 60),
    "collision_time": (_DRIVE, "minutes", 60),
    "impact": (("task=impact", "data.vehicles=1"), "pushes", 150),
    "lethality": (("task=lethality", "data.seed=1"), "rows", 20_000),
}
_TRAINED = "impact", "lethality"  # no ready model reads their simulated data
_ANSWERS = ["--help"], ["list"], ["list", "vru"], ["train", "--help"], ["train", "split.flod=1"]
_PUSHES = 200


def measure(options: Options) -> Iterator[Table]:
    """The commands come first, while this process is too small to add to their memory."""
    answers = [
        {"`roadzoo`": f"`{' '.join(words)}`", "answers in": str(*in_turns(partial(_try, *words)))}
        for words in _ANSWERS
    ]
    with tempfile.TemporaryDirectory() as temporary:
        names = [name for name in _INPUTS if name in (options.models or _INPUTS)]
        cases = [(name, *_model_and_logs(name, Path(temporary))) for name in names]
        commands = [_commands(*case, Path(temporary)) for case in cases]
        with warnings.catch_warnings(action="ignore"):
            calls = [_calls(*case) for case in cases]
    yield Table("answers", answers, machine())
    yield Table("commands", commands, machine())
    yield Table("python", calls, machine())


def _model_and_logs(name: str, folder: Path) -> tuple[str | Path, list[Path]]:
    (words, length, hour), logs = _INPUTS[name], []
    for size in (hour, 10 * hour):
        if not (data := folder / f"{words[0].removeprefix('task=')}{size}").exists():
            command("simulate", *words, f"data.{length}={size}", "--out", data)
        logs.append(max(data.rglob("*.csv"), key=lambda file: file.stat().st_size))
    if name not in _TRAINED:
        return name, logs
    command("train", f"task={name}", f"output_dir={folder / name}")
    return folder / name / "model", logs


def _try(*words: object) -> Cost | None:
    try:
        return command(*words)
    except Failed as error:
        if not any(
            own in str(error) for own in ("no setting", "not a stream", "No file was written")
        ):
            raise
        return None


def _commands(name: str, model: str | Path, logs: list[Path], folder: Path) -> dict[str, str]:
    costs = {
        "predict": [_try("predict", model, log, "--out", folder / "scores.csv") for log in logs],
        "watch": [_try("watch", model, "--replay", log) for log in logs],
        "inspect": [_try("inspect", log) for log in logs],
        "export": [_try("export", model, "--out", folder / f"{name}.onnx")],
    }
    row = {f"`{key}`": grown([c.seconds for c in each if c]) for key, each in costs.items()}
    peaks = " → ".join(f"{cost.peak_gb:.1f}" for cost in costs["predict"] if cost)
    return {"model": f"`{name}`", **row, "memory of `predict`": f"{peaks} GB"}


def _calls(name: str, source: str | Path, logs: list[Path]) -> dict[str, str]:
    import pandas as pd

    import zoo

    (loaded,), model = in_turns(partial(zoo.load, source), repeats=3), zoo.load(source)
    frames = [pd.read_csv(log) for log in logs]
    model.predict(logs[0])  # warm-up
    whole = [timeit.timeit(partial(model.predict, own), number=1) for own in (*logs, *frames)]
    pushes = []
    for frame in frames * model.sampler.over_time:
        # Pieces of a second, after all the rest: a long past must not slow a stream.
        stream, size = model.stream(), round(len(frames[0]) / 3600)
        stream.push(frame[: -_PUSHES * size])
        starts = range(len(frame) - _PUSHES * size, len(frame), size)
        calls = [partial(stream.push, frame[start : start + size]) for start in starts]
        pushes.append(sum(timeit.timeit(call, number=1) for call in calls) / _PUSHES)
    return {
        "model": f"`{name}`",
        "`zoo.load`": duration(loaded.seconds),
        "`predict`, a file": grown(whole[:2]),
        "a DataFrame": grown(whole[2:]),
        "`stream.push`, a second": grown(pushes),
    }
