"""The whole `task=vru` command on a fold, beside ten epochs of tsai's InceptionTimePlus."""

from collections.abc import Iterator

from benchmarks import rivals
from benchmarks.common import Options, Timing, machine, versus
from benchmarks.pages import Table
from benchmarks.protocol import PROTOCOLS


def measure(options: Options) -> Iterator[Table]:
    protocol, steps = PROTOCOLS["vru"], None if options.full else 20
    ours, score = protocol.timed([], options.repeats)
    problem = rivals.prepare(protocol, 0)[1]
    theirs = [
        rivals.call("inception.time_epochs", problem, 10, steps) for _ in range(options.repeats)
    ]
    peer = f"{rivals.versions('tsai')}{', extrapolated' if steps else ''}"
    row = versus("the whole `task=vru` command on the phones' fold 0", ours, peer, Timing(theirs))
    yield Table("speed", [row | {"roadzoo": f"{ours}, scoring {score:.3f}"}], machine())
