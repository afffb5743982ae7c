"""JSON records, as an array or one on each line, rewritten as CSV so that one reader serves all."""

import csv
import functools
import io
import json
import re
from collections import defaultdict
from typing import Any

SUFFIXES = (".json", ".jsonl", ".ndjson")
_RECORDS = re.compile(rb"(\xef\xbb\xbf)?\s*(\[\s*\{|\{[^\n\0]*\}[\s\0]+\{)")
_A_TIME = re.compile(rb'(?i)"(time\w*|seconds\w*|t)"\s*:')


def is_log(opening: bytes) -> bool:
    """Whether a file begins like records with times, as opposed to settings or scores."""
    return bool(_RECORDS.match(opening) and _A_TIME.search(opening))


@functools.lru_cache(maxsize=1)  # a reader may list a file twice, and parsing is slow
def as_csv(content: bytes) -> dict[str, str]:
    """One table, named "". Records that name their `sensor` and have axes give one for each."""
    text = content.decode("utf-8-sig").replace("\0", "\n").strip()
    lines = [text] if text.startswith("[") else text.splitlines()
    values = [json.loads(line) for line in lines if line.strip()]
    records = [r for r in (values[0] if text.startswith("[") else values) if isinstance(r, dict)]
    by_sensor = all("sensor" in r for r in records) and any("x" in r for r in records)
    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for record in records:
        tables[str(record.pop("sensor")) if by_sensor else ""].append(record)
    return {name: _written(rows) for name, rows in tables.items()}


def _written(rows: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: None for row in rows for key in row}))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
