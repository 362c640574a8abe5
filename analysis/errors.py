"""The error that analysis raises for a user's mistake."""


class InputError(ValueError):
    """A table, model or option cannot be used. The message names the cause and the remedy."""
