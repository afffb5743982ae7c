"""The one exception that users are meant to see."""


class UserError(Exception):
    """Input or settings are wrong. The message names the cause and says what to do."""
