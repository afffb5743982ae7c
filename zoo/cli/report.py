"""`roadzoo report`: runs gathered into one page, with its table as CSV, Markdown and LaTeX."""

from pathlib import Path

from zoo import UserError
from zoo.cli import complain, parser_for


def main(arguments: list[str]) -> int:
    parser = parser_for("report")
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="a run, or a folder of runs"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default="comparison.html",
        help="the page; its table goes beside it, as .csv, .md and .tex",
    )
    options = parser.parse_intermixed_args(arguments)
    if options.out.is_dir():
        raise UserError(f"--out {options.out} is a folder. Name a file.")
    tables = sheet, markdown, latex = [options.out.with_suffix(s) for s in (".csv", ".md", ".tex")]
    page = options.out.with_suffix(".html") if options.out in tables else options.out

    from zoo.reports.summary import show_table
    from zoo.runs import comparison_page as comparison
    from zoo.runs.comparison import compare, heading
    from zoo.runs.finished import damaged_files
    from zoo.runs.run_folder import is_result
    from zoo.runs.stored import find_runs
    from zoo.runtime.writing import write_table, write_text

    for path in (page, sheet):
        if is_result(path):
            raise UserError(f"{path} is one of a run's own files. Choose another --out.")
    for path in filter(Path.is_file, tables):
        mark = "rank,model," if path == sheet else comparison.MARK
        if mark.encode() not in path.read_bytes().partition(b"\n")[0]:
            raise UserError(
                f"{path} is no earlier comparison, and would be lost. Choose another --out."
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
    write_text(comparison.markdown(entries), markdown)
    write_text(comparison.latex(entries), latex)
    rows = comparison.brief_rows(entries)
    show_table(heading(entries).title(), rows, comparison.caption(entries), [page, *tables])
    return 0
