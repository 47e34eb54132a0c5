"""The score of a given path. A path is `partners`: for each residue of x, its residue of y, or -1."""

import jax
import jax.numpy as jnp
import numpy as np

from dedal.dp.forms import Array, Form
from dedal.dp.problem import Problem


def path_score(problem: Problem, partners: Array) -> Array:
    """NaN unless the partners increase and lie within the lengths."""
    batch, n, m = problem.shape
    rows, columns = np.broadcast_to(np.arange(n), (batch, n)), np.broadcast_to(np.arange(m), (batch, m))
    partners = jnp.asarray(partners)
    paired = partners >= 0
    pair = np.arange(batch)[:, None]
    row_of = jnp.full((batch, m), -1).at[pair, jnp.where(paired, partners, m)].set(rows, mode="drop")

    def total(form: Form, i: Array, j: Array, used: Array) -> Array:
        cells = form.at(jnp.where(used, i, 0), jnp.where(used, j, 0))
        return jnp.where(used, cells, 0).sum(axis=1)

    def gaps(i: Array, j: Array, in_gap: Array) -> Array:
        extends = in_gap & jnp.pad(in_gap, ((0, 0), (1, 0)))[:, :-1]
        return total(problem.O, i, j, in_gap & ~extends) + total(problem.E, i, j, extends)

    # Between two pairs, X runs along the first one's row, then Y down the column before the second.
    last_row = jax.lax.cummax(row_of, axis=1)
    last_column = jax.lax.cummax(partners, axis=1)
    next_column = jax.lax.cummin(jnp.where(paired, partners, m), axis=1, reverse=True)
    in_x = (row_of < 0) & (last_row >= 0) & (columns < last_column[:, -1:])
    in_y = ~paired & (last_column >= 0) & (next_column < m)
    score = total(problem.S, rows, partners, paired)
    score -= gaps(last_row, columns, in_x) + gaps(rows, next_column - 1, in_y)

    any_pair = paired.any(axis=1, keepdims=True)
    if problem.start is not None and problem.end is not None:
        score += total(problem.start, paired.argmax(axis=1, keepdims=True), next_column[:, :1], any_pair)
        score += total(problem.end, last_row[:, -1:], last_column[:, -1:], any_pair)

    before = jnp.pad(last_column, ((0, 0), (1, 0)), constant_values=-1)[:, :-1]
    fits = (partners > before) & (rows < problem.lengths[:, :1]) & (partners < problem.lengths[:, 1:])
    sound = (fits | ~paired).all(axis=1) & ~jnp.isnan(problem.empty)
    return jnp.where(any_pair[:, 0], score, problem.empty) * jnp.where(sound, 1, np.nan)
