"""The one error that users are meant to read."""


class DedalError(ValueError):
    """Something the user can fix. The message is one line: where, what, and if need be how."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
