"""The error that the controller raises for a user's mistake."""


class UserError(Exception):
    """The message names the cause and the remedy, and is shown without a traceback."""
