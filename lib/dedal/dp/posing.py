"""Checks a caller's arrays, and makes a `Problem` of them."""

from dataclasses import replace
from types import ModuleType
from typing import get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike

from dedal.dp.forms import (
    Array,
    Constant,
    Dense,
    Form,
    Gaps,
    Lengths,
    Lookup,
    LowRank,
    Matrices,
    Overhangs,
    namespace,
    pick,
)
from dedal.dp.problem import Mode, Problem
from dedal.dp.sharding import vary_alike

for _class in Dense, Constant, LowRank, Lookup, Overhangs, Problem:
    jax.tree_util.register_dataclass(_class)


def pose(S: Matrices, O: Gaps, E: Gaps | None, lengths: Lengths, mode: Mode) -> Problem:
    if mode not in get_args(Mode):
        raise ValueError(f"mode must be one of {', '.join(get_args(Mode))}, not {mode!r}")
    given = {"S": S, "O": O, "E": O if E is None else E}
    xp = namespace((given, lengths))
    wide = any(getattr(leaf, "dtype", None) == np.float64 for leaf in jax.tree.leaves(S))
    dtype = jax.dtypes.canonicalize_dtype(np.float64 if wide else np.float32).type

    shape = _shape("S", S)
    if len(shape) != 3:
        raise ValueError(f"S must have the shape [batch, n, m], not {shape}; for one pair, pass S[None]")
    for name, value in given.items():
        if _shape(name, value) not in (shape, ()):
            raise ValueError(f"{name} must be a scalar or have S's shape {shape}, not {_shape(name, value)}")
    forms = [_form(value, shape, xp, dtype) for value in given.values()]
    safe, sound = _lengths(lengths, shape, xp)
    size = max(shape[1], 1), max(shape[2], 1)
    problem = Problem(
        forms[0], forms[1], forms[2], None, None, xp.where(sound, 0, np.nan).astype(dtype), safe, size
    )
    problem = vary_alike(problem, problem)
    return problem if mode == "local" else _charge_overhangs(problem, best_only=mode == "semiglobal")


def unpadded_size(S: Matrices) -> tuple[int, ...]:
    return _shape("S", S)[1:]


def _shape(name: str, value: Gaps) -> tuple[int, ...]:
    if not isinstance(value, LowRank | Lookup):
        return np.shape(value)
    x, y = np.shape(value.x), np.shape(value.y)
    axes, expected = (3, "[batch, n, rank] and [batch, m, rank]")
    if isinstance(value, Lookup):
        axes, expected = 2, "[batch, n] and [batch, m]"
        if np.ndim(value.matrix) < 2 or np.shape(value.matrix)[:-2] not in ((), x[:1]):
            raise ValueError(f"{name}'s matrix must be [letters, letters], not {np.shape(value.matrix)}")
        if not all(jnp.issubdtype(jnp.result_type(codes), np.integer) for codes in (value.x, value.y)):
            raise ValueError(f"{name}'s x and y must be arrays of integer codes")
    if len(x) != axes or len(y) != axes or (x[0], x[2:]) != (y[0], y[2:]):
        raise ValueError(f"{name}'s x and y must have the shapes {expected}, not {x} and {y}")
    return x[0], x[1], y[1]


def _form(value: Gaps, shape: tuple[int, ...], xp: ModuleType, dtype: type) -> Form:
    def cast(array: ArrayLike, dtype: type, axes: int = 1) -> Array:
        # An axis of length 0 gets one cell of padding, so that there is always something to index.
        typed = xp.asarray(array, dtype)
        padding = [(0, int(0 < axis <= axes and size == 0)) for axis, size in enumerate(typed.shape)]
        return xp.pad(typed, padding) if 0 in shape[1:] else typed

    if isinstance(value, LowRank):
        return LowRank(cast(value.x, dtype), cast(value.y, dtype), value.softplus)
    if isinstance(value, Lookup):
        matrix = xp.broadcast_to(xp.asarray(value.matrix, dtype), (shape[0], *np.shape(value.matrix)[-2:]))
        return Lookup(matrix, cast(value.x, np.int32), cast(value.y, np.int32))
    return Dense(cast(value, dtype, axes=2)) if np.ndim(value) else Constant(xp.full(shape[:1], value, dtype))


def _lengths(lengths: Lengths, shape: tuple[int, ...], xp: ModuleType) -> tuple[Array, Array]:
    """Lengths that are safe to index with, and for each pair whether its own were."""
    limits = np.array(shape[1:], np.int32)
    if lengths is None:
        lengths = np.broadcast_to(limits, (shape[0], 2))
    elif isinstance(lengths, tuple) and all(hasattr(side, "shape") for side in lengths):
        lengths = namespace(lengths).stack(lengths, axis=-1)
    given = namespace(lengths).asarray(lengths)
    if given.shape != (shape[0], 2) or not jnp.issubdtype(given.dtype, np.integer):
        raise ValueError(
            f"lengths must be integers of shape {(shape[0], 2)}, not {given.dtype} {given.shape}"
        )
    if not isinstance(given, jax.core.Tracer):
        given = np.asarray(given)
        if (wrong := (given < 0) | (given > limits)).any():
            pair = int(wrong.any(axis=1).argmax())
            raise ValueError(f"pair {pair} has the lengths {given[pair].tolist()}, outside S's shape {shape}")
    safe = namespace(given).clip(given, 0, limits)
    return xp.asarray(safe, np.int32), (safe == given).all(axis=1)


def _charge_overhangs(problem: Problem, best_only: bool) -> Problem:
    """Residues before the first pair are a gap along the first row or column; those after, along the last."""
    xp = namespace(problem)

    def overhangs(axis: int) -> tuple[Array, Array, Array]:
        k = np.broadcast_to(np.arange(problem.size[axis]), (len(problem.lengths), problem.size[axis]))
        length, other = problem.lengths[:, axis, None], problem.lengths[:, 1 - axis, None]

        def along(edge: Array) -> list[Array]:
            cell = (k, edge) if axis == 0 else (edge, k)
            return [xp.where(k < length, gaps.at(*cell), 0) for gaps in (problem.O, problem.E)]

        def shifted(costs: Array, by: int) -> Array:
            return xp.pad(costs, ((0, 0), (1, 2)))[:, 1 + by : 1 + by + k.shape[1]]

        opening, extending = along(xp.zeros_like(other))
        through = xp.cumsum(xp.where(k == 0, opening, extending), axis=1)
        opening, extending = along(xp.maximum(other - 1, 0))
        onward = xp.cumsum(extending[:, ::-1], axis=1)[:, ::-1]
        whole = pick(through, xp.maximum(length - 1, 0))[:, 0]
        return -shifted(through, -1), -shifted(opening, 1) - shifted(onward, 2), -whole

    (start_x, end_x, all_x), (start_y, end_y, all_y) = overhangs(0), overhangs(1)
    return replace(
        problem,
        start=Overhangs(start_x, start_y, best_only),
        end=Overhangs(end_x, end_y, best_only),
        empty=problem.empty if best_only else problem.empty + all_x + all_y,
    )
