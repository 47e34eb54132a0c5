"""What the playground shows and says at each step of each pass."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dedal.widgets import scene
from dedal.widgets.scene import Mark, Panel
from dedal.widgets.steps import Cell, Recursion, name

Places = Sequence[tuple[int, ...]]
TABLES = SMOOTHED, PARAMETERS, SCORES, DERIVATIVES = (
    "S and its paths",
    "S, O and E",
    "M, X and Y",
    "Derivatives",
)
TITLES = {"M": "M: ends in a pair", "X": "X: ends in a gap, across", "Y": "Y: ends in a gap, down"}


class Moment(NamedTuple):
    recursion: Recursion
    caption: list[str]
    steps: int  # in its pass
    filled: Places
    differentiated: Places = ()
    path: Sequence[Cell] = ()  # from its end
    in_hand: Sequence[Cell] = ()
    read: Sequence[Cell | None] = ()

    @property
    def pairs(self) -> np.ndarray:
        return np.array([cell[1:] for cell in reversed(self.path) if cell[0] == "M"], int).reshape(-1, 2)

    def panels(self, theta: np.ndarray, perturbed: Callable[[], np.ndarray], which: str) -> list[Panel]:
        """Three of them. `which` is one of TABLES."""

        def table(values: dict[Cell, float], state: str, places: Places) -> np.ndarray:
            cells = np.full(theta.shape[1:], np.nan)
            for i, j in places:
                cells[i, j] = values.get((state, i, j), np.nan)
            return cells

        def marks(state: str) -> list[Mark]:
            cells = (cell for cell in (*self.read, *self.in_hand) if cell and cell[0] == state)
            return [Mark(*cell[1:], cell in self.in_hand) for cell in cells]

        def derivative(state: str) -> Panel:
            title = "∂score/∂M: the posterior" if state == "M" else f"∂score/∂{state}"
            values = table(self.recursion.gradients, state, self.differentiated)
            return Panel(title, values, scene.SHARES, 0, 1, marks(state), state == "M" and not here)

        here = [Mark(*cell[1:], True) for cell in self.in_hand[:1]]
        S = Panel("S: pairing", theta[0], scene.SIGNED, -11, 11, here)
        values, reach = self.recursion.values, max(map(abs, self.recursion.values.values())) + 1
        if which == PARAMETERS:
            gaps = zip(("O: opening a gap", "E: extending it"), theta[1:], strict=True)
            return [S, *(Panel(title, costs, scene.COSTS, 0, 14, here, 0) for title, costs in gaps)]
        if which == SCORES:
            return [
                Panel(title, table(values, k, self.filled), scene.SIGNED, -reach, reach, marks(k), k == "M")
                for k, title in TITLES.items()
            ]
        if which == DERIVATIVES:
            return list(map(derivative, TITLES))
        return [
            S,
            derivative("M"),
            Panel("Best paths under noise", perturbed(), scene.SHARES, 0, 1, (), not here),
        ]


def wavefront(recursion: Recursion, step: int) -> Moment:
    filled = recursion.wavefront[:step]
    i, j = filled[-1]
    in_hand = [(state, i, j) for state in "MXY"]
    read = [option.source for cell in in_hand for option in recursion.options.get(cell, [])]
    title = f"Anti-diagonal {i + j + 1}: its cells read earlier ones, never each other."
    caption = [title, *map(recursion.formula, in_hand)]
    caption += ["maxτ is the soft maximum: τ log Σ exp(option / τ)."] * bool(recursion.tau)
    return Moment(recursion, caption, len(recursion.wavefront), filled, in_hand=in_hand, read=read)


def traceback(hard: Recursion, step: int) -> Moment:
    if not (path := hard.traceback()):
        return Moment(hard, ["No M is above 0, so the best alignment is empty."], 1, hard.wavefront)
    step = min(step, len(path))
    cell, source = path[step - 1], path[step : step + 1]
    caption = [
        "At τ = 0, the best path ends at the highest M, and each cell came from its highest option.",
        hard.formula(cell),
        f"So it came from {name(source[0])}." if source else "So the alignment starts here.",
    ]
    return Moment(hard, caption, len(path), hard.wavefront, (), path[:step], [cell], source)


def backward(recursion: Recursion, step: int) -> Moment:
    places = recursion.wavefront
    i, j = (done := places[::-1][:step])[-1]
    readers = recursion.readers[cell := ("M", i, j)]
    total = f"{' + '.join(f'{share:.2f}' for _, share in readers)} = " * (len(readers) > 1)
    caption = [
        f"{name(cell)} gets a share of the derivative of each later cell that read it.",
        *(recursion.working(cell, reader) for reader, _ in readers),
        f"∂score/∂{name(cell)} = {total}{recursion.gradients[cell]:.2f}. "
        "That is ∂score/∂S too: this pair's probability.",
    ]
    return Moment(recursion, caption, len(places), places, done, (), [cell], [r for r, _ in readers])
