"""The error that a user can put right."""


class UserError(Exception):
    """A mistake in what the user gave us. The message names the cause; the command line exits with status 2."""


def first_line(error: BaseException) -> str:
    """A library's error, cut to what fits inside one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__
