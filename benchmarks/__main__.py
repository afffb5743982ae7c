"""Measure roadzoo beside its peers, and write the tables in docs/."""

import argparse
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.common import Options
from benchmarks.protocol import PROTOCOLS
from benchmarks.rows import ROWS, measure


def main() -> None:
    listed = "\n".join(f"  {name:12}{text}" for name, text in ROWS.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=f"rows:\n{listed}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all but gpu")
    parser.add_argument("--task", action="append", choices=PROTOCOLS, help="only this one")
    parser.add_argument("--model", action="append", default=[], help="only this one")
    parser.add_argument("--repeats", type=int, default=1, help="of the runs that take minutes")
    parser.add_argument("--full", action="store_true", help="extrapolate and thin nothing")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep scored runs, to resume")
    parser.add_argument("--dry", action="store_true", help="print the tables, and write none")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="for training, busy and gpu"
    )
    given = parser.parse_args()
    if unknown := [row for row in given.rows if row not in ROWS]:
        parser.error(f"there is no row {unknown[0]}")
    if given.repeats < 1:
        parser.error("--repeats takes a number from 1")
    with tempfile.TemporaryDirectory() as temporary:
        work, tasks = Path(given.keep or temporary).resolve(), given.task or list(PROTOCOLS)
        options = Options(work, tasks, given.repeats, given.full, given.set, given.dry, given.model)
        for row in given.rows or [row for row in ROWS if row != "gpu"]:
            print(f"Measuring {ROWS[row]}.", file=sys.stderr)
            # A process for each, so that no row warms or tunes it for the next.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                tables = pool.submit(measure, row, options).result()
            for table in tables:
                if not given.dry:
                    table.publish()
            print(*tables, sep="\n\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
