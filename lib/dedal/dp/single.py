"""One pair of NumPy arrays, straight to the CPU's kernels.

A search aligns thousands of small pairs, and the public functions' checks would take longer than the work.
A local alignment does not even import JAX.
"""

import numpy as np

from dedal import dp
from dedal.dp import forms
from dedal.dp.cpu import filling
from dedal.dp.cpu.filling import read_only
from dedal.dp.forms import Gaps, Lookup, LowRank
from dedal.dp.problem import Mode, Problem
from dedal.runtime.devices import jax

type Matrix = np.ndarray | LowRank | Lookup  # a batch of one


def score(S: Matrix, O: Gaps, E: Gaps, tau: float = 0.0, mode: Mode = "local") -> float:
    scores = np.empty(1, np.float32)
    filling.fill_scores(_posed(S, O, E, mode), np.array([tau], "f") if tau else None, scores)
    return float(scores[0])


def best_path(S: Matrix, O: Gaps, E: Gaps, mode: Mode = "local") -> tuple[float, np.ndarray]:
    """The score, and each residue's partner."""
    problem = _posed(S, O, E, mode)
    scores, partners = np.empty(1, np.float32), np.empty((1, 1, problem.size[0]), np.int32)
    filling.fill_paths(problem, None, None, scores, partners)
    return float(scores[0]), partners[0, 0]


def posteriors(S: Matrix, O: Gaps, E: Gaps, tau: float, mode: Mode = "local") -> np.ndarray:
    if not tau:
        return np.asarray(dp.posteriors(S, O, E, tau=0, mode=mode, backend="cpu"))[0]
    problem = _posed(S, O, E, mode)
    cells = np.empty(problem.shape, np.float32)
    filling.fill_gradients(problem, np.array([tau], "f"), np.empty(1, np.float32), cells)
    return cells[0]


def _posed(S: Matrix, O: Gaps, E: Gaps, mode: Mode) -> Problem:
    n, m = S.shape[1:] if isinstance(S, np.ndarray) else (S.x.shape[1], S.y.shape[1])
    if mode != "local" or not n * m:
        from dedal.dp.posing import pose

        return jax.tree.map(read_only, pose(S, O, E, None, mode))
    return Problem(
        _form(S), _form(O), _form(E), None, None, read_only([0], "f"), read_only([(n, m)], "i4"), (n, m)
    )


def _form(value: Gaps) -> forms.Form:
    if isinstance(value, LowRank):
        return LowRank(read_only(value.x, "f"), read_only(value.y, "f"), value.softplus)
    if isinstance(value, Lookup):
        return Lookup(read_only(value.matrix[None], "f"), read_only(value.x, "i4"), read_only(value.y, "i4"))
    return (forms.Dense if np.ndim(value) else forms.Constant)(read_only(value, "f"))
