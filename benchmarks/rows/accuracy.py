"""Each task's default and its peers, on all folds."""

from collections.abc import Iterator

from benchmarks import rivals
from benchmarks.common import Options, machine
from benchmarks.pages import Table
from benchmarks.protocol import PROTOCOLS, pooled
from zoo.tasks.scoring import cells


def measure(options: Options) -> Iterator[Table]:
    rows = []
    for protocol in map(PROTOCOLS.__getitem__, options.tasks):
        folds = range(protocol.folds)
        default = pooled(protocol.train(options.work, ["model=best"], folds))
        headings, others = default.runs[0].task.headings, list(default.scores)[1:]
        also = zip(others, cells(default.scores, others), strict=True)
        peers = {
            peer: rivals.measure(protocol, peer, folds, options.work)[0] for peer in protocol.peers
        }
        ranked = sorted(peers, key=lambda peer: -peers[peer].value)
        rows.append(
            {
                "task": f"`{protocol.task}`: {protocol.metric}",
                "the default": f"**{default.score}**",
                "peers": "; ".join(f"{peer} {peers[peer].value:.3f}" for peer in ranked),
                "the default's other scores": "; ".join(
                    f"{headings[key]} {cell.split()[0]}" for key, cell in also
                ),
            }
        )
    yield Table("accuracy", rows, f"{machine()}; {rivals.versions('aeon', 'lightgbm')}")
