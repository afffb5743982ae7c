"""`roadzoo report`: runs gathered into one page and one CSV file."""

from pathlib import Path

from zoo import UserError
from zoo.cli import complain, parser_for


def main(arguments: list[str]) -> int:
    parser = parser_for("report")
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="a run, or a folder of runs"
    )
    parser.add_argument(
        "--out", type=Path, default="comparison.html", help="the page; the CSV file goes beside it"
    )
    options = parser.parse_intermixed_args(arguments)
    if options.out.is_dir():
        raise UserError(f"--out {options.out} is a folder. Name a file.")
    sheet = options.out.with_suffix(".csv")
    page = options.out.with_suffix(".html") if options.out == sheet else options.out

    from zoo.reports.summary import show_table
    from zoo.runs import comparison_page as comparison
    from zoo.runs.comparison import compare, find_runs, heading
    from zoo.runs.finished import damaged_files
    from zoo.runs.run_folder import is_result
    from zoo.runtime.writing import write_table, write_text

    for path in (page, sheet):
        if is_result(path):
            raise UserError(f"{path} is one of a run's own files. Choose another --out.")
    if sheet.is_file() and not sheet.read_bytes().startswith(b"rank,model,"):
        raise UserError(
            f"{sheet} is no earlier comparison, and would be lost. Choose another --out."
        )
    runs, unfinished = find_runs(options.runs)
    for folder in unfinished:
        complain(f"{folder} is left out: its run has not finished.")
    for path in (path for run in runs for path in damaged_files(run.folder)):
        complain(f"{path} is missing or damaged. Repeat the run's command to make it again.")
    entries = compare(runs)
    page.parent.mkdir(parents=True, exist_ok=True)
    write_text(comparison.page(entries), page)
    write_table(comparison.table(entries), sheet)
    rows = [[*row[:4], *row[-3:]] for row in comparison.rows(entries)]
    show_table(heading(entries).title(), rows, comparison.caption(entries), [page, sheet])
    return 0
