"""One pair of sequences and what is known about it."""

from dataclasses import dataclass, replace

import numpy as np

MAX_LENGTH = 448
NO_PAIRS = np.zeros((0, 2), np.int64)


@dataclass(frozen=True, eq=False)
class Example:
    kind: str
    group: str  # a fold or clan: sequences of different groups count as unrelated
    x: str
    y: str
    pairs: np.ndarray  # empty if no alignment is known
    homologous: bool | None  # None if unknown
    open_ends: bool = False  # whether x and y may go on aligning before the first pair and after the last

    def shorter_first(self) -> "Example":
        """In the order that `Aligner` would give it to equation 1."""
        if (len(self.x), self.x) <= (len(self.y), self.y):
            return self
        return replace(self, x=self.y, y=self.x, pairs=self.pairs[:, ::-1])

    def flanked(self, x_flanks: tuple[str, str], y_flanks: tuple[str, str]) -> "Example":
        shift = np.array([len(x_flanks[0]), len(y_flanks[0])])
        return replace(self, x=self.x.join(x_flanks), y=self.y.join(y_flanks), pairs=self.pairs + shift)
