"""The diary on unseen sources: the default, its parts and the peers, all decoded alike."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.ndimage import uniform_filter1d

import zoo
from benchmarks import rivals
from benchmarks.common import Options, command, machine
from benchmarks.pages import Table
from benchmarks.peers.problem import Problem
from benchmarks.protocol import real_data
from datamodules.recordings import Event, Recording
from datamodules.signals import SENSORS
from datamodules.windows import Windows
from zoo.config import compose
from zoo.encoders.orientation import OrientationFree
from zoo.inference.model import Model
from zoo.library.preparation import Preparation
from zoo.tasks import Prepared
from zoo.tasks.modes import Modes

_FOLDS, _JOURNEYS, _LEGS, _LEG_S = 3, 12, 6, 45.0
_PEER_WINDOWS, _PEER_POOLING = 5000, 4
_DEFAULT, _ACC = "the default", SENSORS["acc"]


def measure(options: Options) -> Iterator[Table]:
    data = ["task=modes", "data=recordings", f"data.path={real_data('many_phones')}"]
    run = options.work / "runs" / "modes"
    if not (run / "metrics.json").exists():
        command("train", *data, "split.fold=all", f"output_dir={run}")
    trips, journeys, live = defaultdict(list), defaultdict(list), defaultdict(list)
    plan = Preparation(compose(data))
    dataset = plan.load()[1]
    for fold in range(_FOLDS):
        model = zoo.load(run / "folds" / f"fold{fold}" / "model", "cpu")
        split = plan.split.model_copy(update={"fold": fold})
        prepared = plan.task.prepare(dataset, split, plan.sampler, Counter())
        assert prepared.groups
        tested = [r for r in dataset.recordings if r.group in prepared.groups.test]
        joined = _journeys(tested, model, np.random.default_rng(fold))
        windows = _windows(model, [*tested, *joined])
        real = windows.index["recording"].isin([r.name for r in tested]).to_numpy()
        for name, scores in _scores(model, prepared, windows, options).items():
            frame = model.task.tabulate(windows, scores)
            live[name].append(frame.loc[real, ["target", "prediction"]].astype(str))
            trips[name].append(_overlaps(model, tested, frame))
            journeys[name].append(_overlaps(model, joined, frame))
        for name, change in (("at 20 Hz", _slowed), ("without gravity", _without_gravity)):
            changed = list(map(change, joined))
            frame = model.tabulate(_windows(model, changed))
            journeys[f"{_DEFAULT}, {name}"].append(_overlaps(model, changed, frame))
    rows = [_row(name, live[name], trips[name], parts) for name, parts in journeys.items()]
    yield Table("diary", rows, f"{machine()}; {rivals.versions('aeon', 'lightgbm')}", whole=True)


def _windows(model: Model, recordings: Sequence[Recording]) -> Windows:
    return model.task.label(model.sampler(recordings, Counter()), recordings).usable(Counter(), "")


def _scores(
    model: Model, data: Prepared, windows: Windows, options: Options
) -> Mapping[str, np.ndarray]:
    """Each has the default's geometric mean over consecutive windows."""
    whole, *parts = model.estimator.predict_parts(windows)
    found = dict(zip(["its ResNet-18 alone", "its spectra alone"], parts, strict=True))
    thinned = not options.full
    sampler = data.sampler.model_copy(update={"most_train_windows": _PEER_WINDOWS})
    train = (sampler if thinned else data.sampler).for_training(data.train, data.test, 0)[0]
    validation = data.validation.take(data.validation.sample_rows(len(train) // 4, 0))
    for peer, pooling in (("LightGBM", 1), ("MiniRocket", _PEER_POOLING if thinned else 1)):
        problem = _problem(train, validation, windows, pooling)
        name = f"peer: {peer}{', thinned' * thinned}"
        found[name] = rivals.call(rivals.PEERS[peer], problem)[1]
    past = windows.past_within(model.estimator.past_windows + 1)
    means = {name: np.exp(np.log(p.clip(1e-6))[past].mean(axis=1)) for name, p in found.items()}
    return {_DEFAULT: whole} | {name: p / p.sum(axis=1, keepdims=True) for name, p in means.items()}


def _problem(train: Windows, validation: Windows, test: Windows, pooling: int) -> Problem:
    known, free = train.join(validation), OrientationFree(train.signals)
    batches = (torch.from_numpy(raw) for part in (known, test) for raw in part.batches(4096))
    signals = torch.cat([torch.avg_pool1d(free(batch), pooling) for batch in batches]).numpy()
    weights, threads = train.class_weights[known.target], torch.get_num_threads()
    return Problem(signals, known.target, len(train), known.classes, weights, [], threads)


def _journeys(
    recordings: Sequence[Recording], model: Model, random: np.random.Generator
) -> list[Recording]:
    """Each leg has another mode than the one before, drawn evenly, and holds no gap."""
    assert isinstance(model.task, Modes)
    pieces = defaultdict(list)
    for recording in recordings:
        time_s = recording.time_s
        for rows in np.split(np.arange(len(time_s)), 1 + np.flatnonzero(np.diff(time_s) > 0.25)):
            if time_s[rows[-1]] - time_s[rows[0]] > _LEG_S:
                span_s = time_s[rows[0]], time_s[rows[-1]] - _LEG_S
                pieces[model.task.class_of(str(recording.label))].append((recording, span_s))
    journeys = []
    for number in range(_JOURNEYS):
        legs, events, mode = [], [], ""
        for at_s in _LEG_S * np.arange(_LEGS):
            mode = str(random.choice(sorted(pieces.keys() - {mode})))
            recording, span_s = pieces[mode][random.integers(len(pieces[mode]))]
            time_s = recording.time_s - random.uniform(*span_s)
            leg = pd.DataFrame({axis: recording.signals[axis] for axis in _ACC}, time_s + at_s)
            legs.append(leg[(time_s >= 0) & (time_s < _LEG_S)])
            events.append(Event(mode, at_s, at_s + _LEG_S, at_s))
        table = pd.concat(legs)
        time_s, signals = table.index.to_numpy(), {axis: table[axis].to_numpy() for axis in _ACC}
        name, units = f"journey {number}", recording.units
        journeys.append(Recording(name, time_s - time_s[0], signals, units, 100, name, (*events,)))
    return journeys


def _resampled(journey: Recording, rate_hz: float) -> tuple[np.ndarray, np.ndarray]:
    time_s = np.arange(0, journey.time_s[-1], 1 / rate_hz)
    axes = (np.asarray(journey.signals[axis]) for axis in _ACC)
    return time_s, np.array([np.interp(time_s, journey.time_s, axis) for axis in axes])


def _slowed(journey: Recording) -> Recording:
    time_s, acc = _resampled(journey, 20)
    return replace(journey, time_s=time_s, signals=dict(zip(_ACC, acc, strict=True)))


def _without_gravity(journey: Recording) -> Recording:
    """Gravity is taken as the mean over a second."""
    time_s, acc = _resampled(journey, 100)
    linear = acc - uniform_filter1d(acc, 100)
    return replace(journey, time_s=time_s, signals=dict(zip(_ACC, linear, strict=True)))


def _overlaps(model: Model, recordings: Sequence[Recording], frame: pd.DataFrame) -> pd.DataFrame:
    """The seconds that each stretch of the diary shares with each true mode."""
    assert isinstance(model.task, Modes)
    truth = pd.DataFrame(
        (r.name, model.task.class_of(event.label), event.start_s, event.end_s)
        for r in recordings
        for event in r.events or [Event(str(r.label), 0, np.inf, 0)]
    ).set_axis(["recording", "target", "from_s", "to_s"], axis=1)
    diary = model.events_of(recordings, frame)
    before = diary.groupby("recording")["prediction"].shift()
    both = diary.assign(changed=before.notna() & (before != diary["prediction"])).merge(truth)
    seconds = np.minimum(both["end_s"], both["to_s"]) - np.maximum(both["start_s"], both["from_s"])
    return both.assign(seconds=seconds.clip(lower=0))


def _row(name: str, *parts: list[pd.DataFrame]) -> dict[str, str]:
    def recalls(table: pd.DataFrame) -> pd.Series:
        right = table["seconds"].where(table["target"] == table["prediction"], 0)
        return right.groupby(table["target"]).sum() / table.groupby("target")["seconds"].sum()

    cells = ["", "", "", ""]
    if parts[0]:
        live, trips = pd.concat(parts[0]).assign(seconds=1), pd.concat(parts[1])
        each, changes = recalls(trips), 3600 * trips["changed"].sum() / trips["seconds"].sum()
        hardest = f"{each.idxmin()} {each.min():.2f}"
        cells = [f"{recalls(live).mean():.3f}", f"{each.mean():.3f}", hardest, f"{changes:.1f}"]
    journeys = pd.concat(parts[2])
    right = np.average(journeys["target"] == journeys["prediction"], weights=journeys["seconds"])
    headings = ["model", "live", "diary", "its hardest mode", "changes an hour", "journeys"]
    return dict(zip(headings, [name, *cells, f"{right:.3f}"], strict=True))
