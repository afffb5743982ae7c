"""The one exception and the one warning that users are meant to see."""

from collections.abc import Callable


class UserError(Exception):
    """Input or settings are wrong. The message names the cause and says what to do."""


class ResultWarning(UserWarning):
    """Something that whoever reads a result must know, such as that its model is simulated."""


# Called for each bad file or recording. If it returns, the others are still read.
type Refuse = Callable[[UserError], None]


def stop(error: UserError) -> None:
    """The `Refuse` that ends at the first bad one."""
    raise error
