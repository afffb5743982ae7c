"""The docs' measured tables. Each stands between two comments, above what it was measured on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.common import ROOT


@dataclass(frozen=True)
class Table:
    name: str
    rows: Sequence[Mapping[str, str]]
    machine: str
    above: str = ""
    whole: bool = False  # whether it keeps none of the rows that it replaces

    def __str__(self) -> str:
        head = list(self.rows[0])
        lines = [head, ["---"] * len(head), *([row[key] for key in head] for row in self.rows)]
        body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        return f"{self.above}{body}\n*{self.machine}.*"

    def publish(self, docs: Path = ROOT / "docs") -> None:
        """Rows replace those with their first cell. The others stay, if their machine is this."""
        place = re.compile(rf"(<!-- measured: {self.name} -->\n)(.*?)(<!-- end -->)", re.DOTALL)
        for page in docs.glob("*.md"):
            if found := place.search(text := page.read_text("utf-8")):
                lines = [line[2:-2].split(" | ") for line in re.findall(r"(?m)^\|.*", found[2])]
                same = (
                    not self.whole
                    and f"*{self.machine}.*" in found[2]
                    and lines[0] == list(self.rows[0])
                )
                kept = (
                    [dict(zip(lines[0], cells, strict=True)) for cells in lines[2:]] if same else []
                )
                rows = {next(iter(row.values())): row for row in (*kept, *self.rows)}
                table = replace(self, rows=list(rows.values()))
                page.write_text(f"{text[: found.end(1)]}{table}\n{text[found.start(3) :]}", "utf-8")
                return
        raise LookupError(f"No page has a place for the table {self.name}.")
