"""What each model scored on real data, as the benchmarks measured it. Imports nothing heavy."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

_FILE = Path(__file__).with_suffix(".json")


@dataclass(frozen=True)
class Measured:
    model: str
    score: str  # with its interval
    fit_s: float
    size_mb: float | None = None  # None: a peer
    latency_ms: float | None = None
    overrides: str = ""


@dataclass(frozen=True)
class Scoreboard:
    metric: str
    command: str
    machine: str
    rows: list[Measured]  # the best first

    def cells(self) -> list[list[str]]:
        """The heading, then the rows."""
        head = ["model", self.metric, "fit (s)", "size (MB)", "latency (ms)", "with"]
        costs = (map(_figure, (row.fit_s, row.size_mb, row.latency_ms)) for row in self.rows)
        pairs = zip(self.rows, costs, strict=True)
        return [head, *([row.model, row.score, *figures, row.overrides] for row, figures in pairs)]


def read() -> dict[str, Scoreboard]:
    return {
        task: Scoreboard(**board | {"rows": [Measured(**row) for row in board["rows"]]})
        for task, board in json.loads(_FILE.read_text("utf-8")).items()
    }


def write(task: str, table: Scoreboard) -> None:
    tables = {name: asdict(board) for name, board in (read() | {task: table}).items()}
    rounded = json.loads(json.dumps(tables), parse_float=lambda text: float(f"{float(text):.3g}"))
    _FILE.write_text(json.dumps(rounded, indent=1, ensure_ascii=False) + "\n", "utf-8")


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.{0 if value >= 10 else 1 if value >= 1 else 2}f}"
