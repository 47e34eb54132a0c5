"""What a view shows. The live board and the still picture both draw this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dedal.bio import display
from dedal.bio.alignment import Alignment
from dedal.bio.sequences import Record

Window = Sequence[int]  # rows from, rows to, columns from, columns to; the ends are left out

# Okabe and Ito's colours, and maps whose order survives colour blindness.
SURE, AGREES, DIFFERS, MARKED = "#0072b2", "#009e73", "#d55e00", "#e69f00"
MOST_DIGITS, MOST_LETTERS = 12, 32  # cells along a side, for their values and their letters to be written
SIGNED, COSTS, SHARES = "RdBu_r", "Purples", "Blues"
_ROUND = (5, 10, 20, 50, 100, 200, 500, 1000, 5000, 10_000)


class Framing(NamedTuple):
    """How the viewer has left a scene."""

    window: Window
    selection: Window  # may be empty
    paths: bool


class Mark(NamedTuple):
    row: int
    column: int
    main: bool  # the cell in hand, and not one that it reads


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    values: np.ndarray  # a cell that is not finite is left blank
    colours: str
    low: float
    high: float
    marks: Sequence[Mark] = ()
    paths: float = 1.0  # their opacity

    def tile(self, window: Window, side: int) -> tuple[np.ndarray, list[int]]:
        """The window in at most `side` blocks each way, and their size. Maxima keep thin ridges in view."""
        values = self.values[window[0] : window[1], window[2] : window[3]]
        block = [-(-size // side) for size in values.shape]
        for step in block:
            pooled = values[::step].copy()
            for offset in range(1, step):
                more = values[offset::step]
                np.fmax(pooled[: len(more)], more, out=pooled[: len(more)])
            values = pooled.T
        return values, block

    def digits(self, window: Window) -> list[list[str]]:
        """Each cell's value as it is written on it; none, if the window has too many."""
        values = self.values[window[0] : window[1], window[2] : window[3]]

        def written(value: float) -> str:
            if not np.isfinite(value):
                return ""
            return (
                f"{round(value, 2) + 0:g}".replace("0.", ".")
                if self.high == 1
                else f"{round(value, 1) + 0:g}"
            )

        return (
            [list(map(written, row)) for row in values.tolist()] if max(values.shape) <= MOST_DIGITS else []
        )


def signed(title: str, values: np.ndarray) -> Panel:
    reach = max(float(np.quantile(abs(_some(values)), 0.999)), 1.0)
    return Panel(title, values, SIGNED, -reach, reach)


def costs(title: str, values: np.ndarray, usual: float) -> Panel:
    """A penalty that is the same everywhere gets a fixed scale, so that its colour moves with its slider."""
    some = _some(values)
    low, high = np.quantile(some, (0, 0.995)).tolist() if np.ptp(some) else (0, max(usual, float(some[0])))
    return Panel(title, values, COSTS, low, low + 1.15 * (high - low) + 0.01)


def shares(title: str, values: np.ndarray) -> Panel:
    """With faint paths, which would otherwise hide the ridge that they follow."""
    return Panel(title, values, SHARES, 0.0, 1.0, paths=0.35)


def _some(values: np.ndarray) -> np.ndarray:
    some = values[:: 1 + len(values) // 128, :: 1 + values.shape[1] // 128]
    return np.append(some[np.isfinite(some)], [] if np.isfinite(some).any() else 0.0)


class Column(NamedTuple):
    letters: str
    row: int | None
    column: int | None
    confidence: float | None
    agrees: bool | None


@dataclass(frozen=True, eq=False)
class Side:
    """One model's reading of the pair."""

    caption: list[str]
    panels: list[Panel]
    path: np.ndarray
    alignment: Alignment | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    query: Record
    target: Record
    sides: list[Side]
    reference: np.ndarray | None = None

    @property
    def whole(self) -> list[int]:
        return [0, len(self.query.sequence), 0, len(self.target.sequence)]

    @property
    def legend(self) -> str:
        known, aligned = self.reference is not None, bool(self.sides[0].alignment)
        return (
            f"Rows: {display.printable(self.query.id)}. Columns: {display.printable(self.target.id)}. "
            + "Black: the predicted path."
            + " Green: the reference." * known
            + " In the alignment, stronger blue is surer." * aligned
            + " • agrees with the reference, and × does not." * (aligned and known)
        )

    def ticks(self, axis: int, window: Window) -> list[tuple[int, str, str]]:
        """Positions from 1, each with its letter if those fit, and its number if that does."""
        start, stop = window[2 * axis : 2 * axis + 2]
        sequence, size = (self.query, self.target)[axis].sequence, stop - start
        step = 1 if size <= MOST_DIGITS else next(s for s in _ROUND if 7 * s >= size)
        lettered = size <= MOST_LETTERS
        return [
            (k, sequence[k - 1] * lettered, str(k) * (k % step == 0))
            for k in range(start + 1, stop + 1)
            if lettered or k % step == 0
        ]

    def columns(self, alignment: Alignment) -> list[Column]:
        known = None if self.reference is None else set(map(tuple, self.reference.tolist()))
        (i, j), found = (part.start for part in alignment.span), []
        rows, confidence = display.laid_out(alignment)
        for a, b, sure in zip(*rows, confidence.tolist(), strict=True):
            paired = a.isupper() and b.isupper()
            agrees = (i, j) in known if paired and known is not None else None
            places = (i if a.isalpha() else None), (j if b.isalpha() else None)
            found.append(Column(a + b, *places, round(sure, 3) if paired else None, agrees))
            i, j = i + a.isalpha(), j + b.isalpha()
        return found


def diagonals(pairs: np.ndarray) -> list[list[int]]:
    """Each run of pairs without a gap: its first row, its first column and its length."""
    runs = np.split(pairs, np.flatnonzero((np.diff(pairs, axis=0) != 1).any(axis=1)) + 1)
    return [[*run[0].tolist(), len(run)] for run in runs if len(run)]
