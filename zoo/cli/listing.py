"""`roadzoo list`: what can be chosen, and what each model scored."""

from zoo.cli import parser_for
from zoo.config import catalogue, choices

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
        choices=[*GROUPS, *measured],
        help="a group: its choices; a task: each model's score on real data, and its costs",
    )
    only = parser.parse_args(arguments).what
    if only in measured:
        _show(measured[only])
        return 0
    for group in [only] if only else GROUPS:
        print(f"{group}=")
        for name, description in choices(group).items():
            print(f"  {name:24}{description}")
    if not only:
        print("\nEach model's score on real data, its size and its speed: roadzoo list TASK")
    return 0


def _show(table: catalogue.Scoreboard) -> None:
    lines = table.cells()
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
    print(f"\nBrackets are 95% intervals. Times are from: {table.machine}.")
    print(f"To reproduce a row, give its model and add its last column:\n{table.command}")
