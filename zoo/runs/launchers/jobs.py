"""What a launcher runs."""

import gc
import sys
import traceback
from typing import Protocol

from datamodules.errors import UserError


class Job(Protocol):
    """Plain data that can be sent to another process. Called again, it goes on where it stopped."""

    @property
    def title(self) -> str: ...

    @property
    def nodes(self) -> int: ...

    @property
    def devices(self) -> int:
        """On each node."""

    def __call__(self) -> object: ...


def attempt(job: Job) -> str | None:
    """Run a job, and say why it failed, if it did."""
    try:
        job()
    except (UserError, OSError) as error:
        return str(error)
    except Exception as error:  # such as a GPU out of memory
        traceback.print_exc()
        return f"{type(error).__name__}: {str(error)[:300]}"
    finally:
        gc.collect()  # a Trainer and its features refer to each other
    return None


def announced(job: Job, problem: str | None, count: int) -> str | None:
    """In a long sweep, a failure is worth knowing of before the end."""
    if problem and count > 1:
        print(f"Failed, and going on: {job.title}", file=sys.stderr)
    return problem
