"""The ready `crash_detection` on 100 simulated hours: two workers, beside one on one thread."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import Options, Timing, command, machine, versus
from benchmarks.pages import Table
from zoo.runtime.process import environment


def measure(options: Options) -> Iterator[Table]:
    times: dict[int, list[float]] = {1: [], 2: []}
    with tempfile.TemporaryDirectory() as temporary, environment({"OMP_NUM_THREADS": "1"}):
        logs = driving(Path(temporary), 100)
        for repeat in range(options.repeats):
            for workers, own in times.items():
                out = "--out", f"{temporary}/{workers}-{repeat}/", "--workers", workers
                own.append(command("predict", "crash_detection", logs, *out).seconds)
    work, peer = "100 hours of driving logs on two workers", "one worker on one thread"
    yield Table("speed", [versus(work, Timing(times[2]), peer, Timing(times[1]))], machine())


def driving(folder: Path, hours: int) -> Path:
    """A folder of logs of an hour each. Ten are simulated, and the others are links to them."""
    if not (made := folder / "simulated").exists():
        sizes = "data.vehicles=10", "data.minutes=60"
        command("simulate", "task=crash_detection", *sizes, "--out", made)
    (logs := folder / f"{hours}_hours").mkdir()
    files = sorted(made.glob("*/*.csv"))
    for hour in range(hours):
        (logs / f"{hour}.csv").hardlink_to(files[hour % len(files)])
    return logs
