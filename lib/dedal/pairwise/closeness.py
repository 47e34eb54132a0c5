"""Makes S, O and E stricter wherever two proteins are nearly identical.

The model reads each protein alone, so it cannot know how close the two are. It would move a gap
to where structure favours one, at the price of a few mismatches.
"""

import math
from dataclasses import replace

import numpy as np

from dedal.dp import single
from dedal.dp.forms import Lookup, LowRank
from dedal.model.head import Parameters

_LETTERS = np.eye(26, dtype=np.float32)
# An alignment by letters alone, which gains where more than 62% of them are identical.
_SAME, _OPEN, _EXTEND = 4 * _LETTERS - 2.5, 6.0, 0.1


def sharpened(matrices: Parameters, x: np.ndarray, y: np.ndarray, nats: float) -> Parameters:
    """Where the letters x and y alone pair a residue, a mismatch costs `nats` more, and gaps are plain."""
    (S, O, E), letters = matrices, Lookup(_SAME, x[None], y[None])
    shorter = min(len(x), len(y))
    tau = shorter / (shorter + 4)  # a peptide's few letters must count for more
    paired = single.posteriors(letters, _OPEN, _EXTEND, tau)
    # Any two proteins have a best stretch of letters. The power leaves only those that are beyond doubt.
    of_x, of_y = (paired.sum(axis=axis)[:, None] ** 4 for axis in (1, 0))
    # The factors of the chance that either of a cell's two residues is paired.
    x_either, y_either = np.hstack([of_x, 1 - of_x]), np.hstack([np.ones_like(of_y), of_y])

    def plain(gap: LowRank | float, cost: float) -> LowRank | float:
        if not isinstance(gap, LowRank):
            return gap
        faded = replace(gap, x=gap.x * (1 - of_x), y=gap.y * (1 - of_y))
        return _plus(faded, math.log(math.expm1(cost)) * x_either, y_either)  # through the softplus

    same_x, same_y = _widened(of_x) * _LETTERS[x], _widened(of_y) * _LETTERS[y]
    S = _plus(S, nats * np.hstack([same_x, -x_either / 2]), np.hstack([same_y, y_either]))
    return S, plain(O, _OPEN + nats), plain(E, _EXTEND)


def _widened(chances: np.ndarray) -> np.ndarray:
    """Even an exact match is in doubt at its last two residues, since it could stop short of them."""
    widened = chances.copy()
    for shift in 1, 2:
        np.maximum(widened[shift:], chances[:-shift], out=widened[shift:])
        np.maximum(widened[:-shift], chances[shift:], out=widened[:-shift])
    return widened


def _plus(form: LowRank, x: np.ndarray, y: np.ndarray) -> LowRank:
    return replace(form, x=np.dstack([form.x, x[None]]), y=np.dstack([form.y, y[None]]))
