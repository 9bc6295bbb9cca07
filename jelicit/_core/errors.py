"""The error that jelicit raises for bad input."""


class JelicitError(ValueError):
    """Input that jelicit cannot use. The message is one line: the cause, then the remedy."""
