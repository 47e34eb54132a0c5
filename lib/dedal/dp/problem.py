"""A batch of alignment problems, in the one shape that every back end takes."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from dedal.dp.forms import Array, Form, Overhangs, namespace

Mode = Literal["local", "global", "semiglobal"]


@dataclass(frozen=True)
class Problem:
    """A path scores start(its first pair) + equation 1 + end(its last pair); no pairs at all score `empty`.

    So the modes differ only in these fields, and no back end knows of them. Every array has the batch first.
    """

    S: Form
    O: Form
    E: Form
    start: Overhangs | None  # None is zero
    end: Overhangs | None
    empty: Array
    lengths: Array  # [batch, 2]
    size: tuple[int, int] = field(metadata={"static": True})

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.lengths), *self.size

    @property
    def forms(self) -> list[Form]:
        return [form for form in (self.S, self.O, self.E, self.start, self.end) if form is not None]

    def inside(self) -> Array:
        """[batch, n, m]: false in the padding."""
        rows, columns = (np.arange(size) < self.lengths[:, k, None] for k, size in enumerate(self.size))
        return rows[:, :, None] & columns[:, None, :]

    def cells(self) -> list[Array]:
        """Each form in full."""
        return [namespace(self).broadcast_to(form.dense(), self.shape) for form in self.forms]
