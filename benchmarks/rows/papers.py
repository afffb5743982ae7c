"""The papers' own comparisons, on our data and folds. The VRU paper's are in `stacks`."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from benchmarks.common import Options, machine
from benchmarks.pages import Table
from benchmarks.protocol import PROTOCOLS, Protocol, pooled
from zoo.tasks.scoring import Score

Rows = list[dict[str, str]]


def measure(options: Options) -> Iterator[Table]:
    for task in filter(_PAPERS.__contains__, options.tasks):
        yield Table(f"{task}_paper", _PAPERS[task](PROTOCOLS[task], options), machine(), whole=True)


def _scores(protocol: Protocol, options: Options, words: str) -> dict[str, Score]:
    return pooled(protocol.train(options.work, words.split(), range(protocol.folds))).scores


def _score(protocol: Protocol, options: Options, words: str) -> Score:
    return next(iter(_scores(protocol, options, words).values()))


def _collision_time(protocol: Protocol, options: Options) -> Rows:
    one_hot = "encoder.bands.collision_share=false encoder.bands.collision_frequency=false"
    changes = {
        "none": "",
        "one-hot codes alone": one_hot,
        "no codes": f"{one_hot} encoder.bands.one_hot=false",
        "a tenth of the learning rate": "training.learning_rate=0.0002",
        "ten times the learning rate": "training.learning_rate=0.02",
        "half frozen, not three quarters": "model.freeze=0.5",
        "all frozen": "model.freeze=1",
        "no head on statistics": "model.head.statistics_share=0",
        "random weights": "model.weights=none",
    }
    paper = "experiment=collision_time_paper"
    if options.full:
        changes["the paper's whole recipe"] = paper
    else:
        changes["the paper's whole recipe, on an eighth"] = f"{paper} sampler.train_stride_s=4"
        protocol = replace(protocol, folds=1)
    return [
        {"change": name, "R²": str(_score(protocol, options, f"model=efficientnet_b4 {words}"))}
        for name, words in changes.items()
    ]


def _crash_detection(protocol: Protocol, options: Options) -> Rows:
    rows = []
    for model in ("handcrafted", "cnn1d", "fusion", "lstm", "mlp", "autoencoder"):
        row, words = {"macro F1": f"`{model}`"}, f"experiment=crash_detection_paper model={model}"
        for classifier in ("svm", "forest"):
            row[classifier] = str(_score(protocol, options, f"{words} classifier={classifier}"))
        rows.append(row)
    return rows


def _impact(protocol: Protocol, options: Options) -> Rows:
    simulated = replace(protocol, data="simulated", path="", folds=1)
    rows = []
    for name, data, low_pass_hz in (
        ("simulated, fold 0, filtered", simulated, "20"),
        ("the same unfiltered", simulated, "null"),
        ("the taps, seven folds, filtered", protocol, "20"),
    ):
        row = {"accuracy": name}
        for method in ("best", "mean", "median"):
            words = (
                f"experiment=impact_paper sampler.low_pass_hz={low_pass_hz} model.method={method}"
            )
            both = (_score(data, options, f"{words} model.rotation={on}") for on in (False, True))
            row[f"`{method}`"] = ", ".join(f"{score.value:.3f}" for score in both)
        rows.append(row)
    return rows


def _lethality(protocol: Protocol, options: Options) -> Rows:
    others = "sampler.channels=[month,day,weekday,hour,half_day,type,road,cluster]"
    models = {"`vote` without the injury level": f"sampler.injury=false {others}"} | {
        f"`{model}`": f"model={model}"
        for model in ("vote", "bagging", "svm", "forest", "mlp", "logistic", "naive_bayes")
    }
    rows = []
    for name, words in models.items():
        scores = _scores(protocol, options, f"experiment=lethality_paper {words}")
        cells = {key.replace("_", " "): f"{score.value:.3f}" for key, score in scores.items()}
        rows.append({"model": name} | cells)
    return rows


_PAPERS: dict[str, Callable[[Protocol, Options], Rows]] = {
    "collision_time": _collision_time,
    "crash_detection": _crash_detection,
    "impact": _impact,
    "lethality": _lethality,
}
