"""The ready models on driving: their cross-validation, beside boosting and the plain rules."""

from collections.abc import Iterator

import pandas as pd

from benchmarks.common import Options, command, machine
from benchmarks.pages import Table
from datamodules.sensors import SENSORS_COLUMN, named
from datamodules.signals import LATERAL, LONGITUDINAL, RANGE, RANGE_RATE, SPEED
from zoo.runs.finished import is_finished
from zoo.runs.out_of_fold import OutOfFold
from zoo.runs.ready_models import ReadyRecipe
from zoo.runs.run_folder import FOLDS
from zoo.tasks.alarms import WATCHED, AlarmCurve, alarm_starts, hours_of
from zoo.tasks.driving import DrivingTask
from zoo.tasks.driving_data import CASE, EVENT, ORDINARY, RECORDED, SMOOTHED

# For each task: the sensors, and the false alarms an hour at which all predictors are compared.
_TESTS = {
    "crash_detection": ((SPEED, LATERAL, LONGITUDINAL), 0.5),
    "collision_time": ((SPEED, LONGITUDINAL, RANGE, RANGE_RATE), 1.0),
}


def measure(options: Options) -> Iterator[Table]:
    import zoo

    for name in filter(_TESTS.__contains__, options.tasks):
        run, (sensors, per_hour) = options.work / name, _TESTS[name]
        if not is_finished(run):
            words = [*ReadyRecipe.read(name).overrides, "split.fold=all", f"output_dir={run}"]
            command("train", *words)
        task = zoo.load(run / "model", "cpu").task
        assert isinstance(task, DrivingTask)
        further = OutOfFold.pool(
            [OutOfFold.read(f) for f in sorted(run.glob(f"{FOLDS}/*"))]
        ).further
        frames = {k: rows[rows[SENSORS_COLUMN] == named(sensors)] for k, rows in further.items()}
        gap_s = task.alarm_gap_s(frames["model"][WATCHED].iloc[0])
        alarmed = frames["model"][task.alarm_column] == 1
        rows = [
            _row("**the model, at each fold's own threshold**", frames["model"], alarmed, gap_s)
        ]
        final = task.threshold(named(sensors))
        title = f"the model, at the final one's threshold of {final:.2f}"
        rows.append(_row(title, frames["model"], frames["model"]["score"] >= final, gap_s))
        for predictor, frame in frames.items():
            curve = AlarmCurve.measure("", frame[frame[CASE] == ORDINARY], gap_s)
            alarmed = frame["score"] >= curve.threshold(per_hour)
            rows.append(_row(f"{predictor}, set to {per_hour:g} an hour", frame, alarmed, gap_s))
        yield Table(f"{name}_alarms", rows, machine(), whole=True)


def _row(name: str, frame: pd.DataFrame, alarmed: pd.Series, gap_s: float) -> dict[str, str]:
    events = frame.assign(found=alarmed).groupby([CASE, "recording", EVENT])["found"].max()
    calm = frame[CASE] == ORDINARY
    false, hours = alarm_starts(frame[calm], alarmed[calm].to_numpy(), gap_s), hours_of(frame[calm])
    return {
        "predictor": name,
        "events found": f"{events[RECORDED].mean():.3f}",
        "smoothed": f"{events[SMOOTHED].mean():.3f}",
        "false alarms an hour": f"{false.sum() / hours:.2f} ({false.sum()} in {hours:.1f} hours)",
    }
