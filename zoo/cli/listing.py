"""`roadzoo list`: what can be chosen."""

from zoo.cli import parser_for
from zoo.config import choices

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
)


def main(arguments: list[str]) -> int:
    parser = parser_for("list")
    parser.add_argument("group", nargs="?", choices=GROUPS, help="only this group")
    only = parser.parse_args(arguments).group
    for group in [only] if only else GROUPS:
        print(f"{group}=")
        for name, description in choices(group).items():
            print(f"  {name:24}{description}")
    return 0
