"""What the user sees while waiting, on standard error."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import rich.console
import rich.progress


class Progress:
    """Bars on a terminal; in a log file, only the lines."""

    def __init__(self, quiet: bool = False) -> None:
        self._console = rich.console.Console(stderr=True, quiet=quiet)

    def say(self, text: str) -> None:
        self._console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def list_notes(self, notes: Mapping[str, int], prefix: str = "") -> None:
        for what, count in notes.items():
            if count:
                self.say(f"{prefix}{what}: {count:,}")

    @contextmanager
    def bar(self, description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """Yields a function that advances the bar. Without a total, the bar pulses and counts."""
        if not self._console.is_terminal:
            yield lambda _: None
            return
        columns = (
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.TaskProgressColumn(text_format_no_percentage="{task.completed:,.0f}"),
            rich.progress.TimeRemainingColumn() if total else rich.progress.TimeElapsedColumn(),
        )
        with rich.progress.Progress(
            *columns,
            console=self._console,
            transient=True,
            refresh_per_second=4,
        ) as bars:
            task = bars.add_task(description, total=total)
            yield lambda steps: bars.advance(task, steps)
