"""Equation 1 a cell at a time, with every step kept so that it can be shown. Only for toy pairs."""

from itertools import product
from typing import NamedTuple

import numpy as np

Cell = tuple[str, int, int]  # "M", "X" or "Y", a row and a column
SCORE: Cell = ("score", -1, -1)


class Option(NamedTuple):
    source: Cell | None  # None starts an alignment, or for the score is the empty one
    term: str  # which of S, O and E joins it, if any
    value: float  # the source's, with the term
    change: float  # the term's


def name(cell: Cell | None) -> str:
    return (
        "0" if cell is None else "the score" if cell == SCORE else f"{cell[0]}[{cell[1] + 1},{cell[2] + 1}]"
    )


class Recursion:
    """Forward and backward passes. Cells that no path reaches are left out."""

    def __init__(self, S: np.ndarray, O: np.ndarray, E: np.ndarray, tau: float):
        self.tau = tau
        self.options: dict[Cell, list[Option]] = {}
        self.values: dict[Cell, float] = {}
        self.weights: dict[Cell, np.ndarray] = {}  # how much each option counts: the maximum's derivative
        self.wavefront = sorted(product(*map(range, S.shape)), key=sum)
        for i, j in self.wavefront:
            pair, opened, extended = ("S", S[i, j]), ("O", -O[i, j]), ("E", -E[i, j])
            self._fill(("M", i, j), [(None, *pair), *(((k, i - 1, j - 1), *pair) for k in "MXY")])
            self._fill(("X", i, j), [(("M", i, j - 1), *opened), (("X", i, j - 1), *extended)])
            self._fill(("Y", i, j), [*(((k, i - 1, j), *opened) for k in "MX"), (("Y", i - 1, j), *extended)])
        self._fill(SCORE, [(None, "", 0), *((("M", i, j), "", 0) for i, j in sorted(self.wavefront))])

        # Backward: the score's derivative in each cell, and which later cells it comes from.
        self.gradients = dict.fromkeys(self.values, 0.0) | {SCORE: 1.0}
        self.readers: dict[Cell, list[tuple[Cell, float]]] = {cell: [] for cell in self.values}
        for cell in reversed(self.values):
            for option, weight in zip(self.options[cell], self.weights[cell], strict=True):
                if option.source:
                    self.gradients[option.source] += weight * self.gradients[cell]
                    self.readers[option.source].append((cell, weight * self.gradients[cell]))

    def _fill(self, cell: Cell, moves: list[tuple[Cell | None, str, float]]) -> None:
        options = [
            Option(source, term, float(change) + (self.values[source] if source else 0), float(change))
            for source, term, change in moves
            if source is None or source in self.values
        ]
        if options:
            values = np.array([option.value for option in options])
            weights = (
                np.exp((values - values.max()) / self.tau)
                if self.tau
                else np.eye(len(values))[values.argmax()]
            )
            self.options[cell], self.weights[cell] = options, weights / weights.sum()
            self.values[cell] = values.max() + self.tau * np.log(weights.sum())

    def traceback(self) -> list[Cell]:
        """From the best end back to the start, by the heaviest option. At tau = 0, the best path."""
        cells = [SCORE]
        while source := self.options[cells[-1]][int(self.weights[cells[-1]].argmax())].source:
            cells.append(source)
        return cells[1:]

    def formula(self, cell: Cell) -> str:
        """The cell's line of equation 1, and then the same in numbers."""
        if cell not in self.options:
            return f"{name(cell)}: no path ends here"
        options, operator = self.options[cell], "maxτ" if self.tau else "max"
        if cell[0] == "M":
            terms = f"S + {operator}({', '.join(name(o.source) for o in options)})"
            before = ", ".join(_short(o.value - o.change) for o in options)
            numbers = f"{_short(options[0].change)} + {operator}({before})"
        else:
            terms = f"{operator}({', '.join(f'{name(o.source)} − {o.term}' for o in options)})"
            each = (f"{_short(o.value - o.change)} − {_short(-o.change)}" for o in options)
            numbers = f"{operator}({', '.join(each)})"
        return f"{name(cell)} = {terms} = {numbers} = {_short(self.values[cell])}"

    def working(self, cell: Cell, reader: Cell) -> str:
        """How much of the reader's derivative goes to a cell that it read."""
        k, option = next((k, o) for k, o in enumerate(self.options[reader]) if o.source == cell)
        weight, theirs = self.weights[reader][k], self.gradients[reader]
        if self.tau:
            own = _short(self.values[reader])
            own = f"({own})" if own.startswith("-") else own
            why = f"exp(({_short(option.value)} − {own}) / {self.tau:g}) = {weight:.2f}"
        else:
            why = f"{weight:.0f} (its option, {_short(option.value)}, {'won' if weight else 'did not win'})"
        share = f"times its derivative {theirs:.2f}, gives {weight * theirs:.2f}"
        return f"From {name(reader)}: weight {why}, {share}"


def _short(value: float) -> str:
    return f"{round(float(value), 1) + 0:g}"
