"""`roadzoo list`: what can be chosen, and what each model scored."""

from zoo.artifacts import ready
from zoo.cli import parser_for
from zoo.config import catalogue
from zoo.config.groups import choices

GROUPS = (
    "task",
    "model",
    "data",
    "encoder",
    "classifier",
    "stack",
    "experiment",
    "trainer",
    "logger",
    "callbacks",
)


def main(arguments: list[str]) -> int:
    parser, measured = parser_for("list"), catalogue.read()
    parser.add_argument(
        "what",
        nargs="?",
        choices=["ready", *GROUPS, *measured],
        help="ready: the trained models; a group: its choices; a task: scores and costs",
    )
    only = parser.parse_args(arguments).what
    if only in measured:
        _show(measured[only])
        return 0
    if only in (None, "ready"):
        _show_ready()
    if only == "ready":
        return 0
    for group in [only] if only else GROUPS:
        print(f"{group}=")
        for name, description in choices(group).items():
            print(f"  {name:24}{description}")
    if not only:
        print("\nEach model's score on real data, its size and its speed: roadzoo list TASK")
    return 0


def _show_ready() -> None:
    if ready.names():
        print("Ready models, as in: roadzoo predict NAME INPUT")
    for name in ready.names():
        listing = ready.Listing.read(name)
        print(f"  {name:24}{listing.about}")
        print(f"  {'':24}Input: {listing.input}\n  {'':24}Score: {listing.score}\n")


def _show(table: catalogue.Scoreboard) -> None:
    lines = table.cells()
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())
    print(f"\nBrackets are 95% intervals. Times are from: {table.machine}.")
    print(f"To reproduce a row, give its model and add its last column:\n{table.command}")
