"""The one error that users are meant to read."""


class DedalError(ValueError):
    """Something the user can fix. The message is one line: where, what, and if need be how."""

    def _render_traceback_(self) -> list[str]:
        """A notebook shows this in place of the traceback."""
        return [f"DedalError: {self}"]


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
