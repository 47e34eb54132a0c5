"""The portable back end: the paper's wavefront (S1.3) as a plain scan, differentiated by JAX."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dedal.dp.chunks import in_chunks
from dedal.dp.forms import Array
from dedal.dp.problem import Problem

NEVER = -1e30  # finite, so that no difference of two impossible scores is NaN


def score(problem: Problem, tau: Any) -> Array:
    return in_chunks(lambda problem, tau: _sweep(problem.cells(), problem, tau), problem, tau)


def gradients(problem: Problem, tau: Any, count: int, key: Any = None) -> tuple[Array, list[Array]]:
    cells = problem.cells()
    scores, pull = jax.vjp(lambda some: _sweep([*some, *cells[count:]], problem, tau, key), cells[:count])
    spoilt = jnp.isnan(scores)[:, None, None] & problem.inside()
    return scores, [jnp.where(spoilt, np.nan, cell) for cell in pull(jnp.ones_like(scores))[0]]


def paths(problem: Problem, tau: Any, seeds: Any, count: int) -> tuple[Array, Array]:
    return in_chunks(partial(_paths, count=count), problem, tau, seeds)


def _paths(problem: Problem, tau: Any, seeds: Any, count: int) -> tuple[Array, Array]:
    """The gradient with respect to S marks the path that every choice was routed along."""

    def one(key: Any) -> tuple[Array, Array]:
        scores, (matched,) = gradients(problem, tau, 1, key)
        return scores, jnp.where((matched > 0).any(axis=2), matched.argmax(axis=2), -1).astype(np.int32)

    if seeds is None:
        scores, partners = one(None)
        return scores, partners[:, None]
    scores, partners = jax.lax.map(one, jax.random.split(jax.random.key(seeds.sum()), count))
    return scores[0], partners.swapaxes(0, 1)


@jax.jit
def _sweep(cells: list[Array], problem: Problem, tau: Any, key: Any = None) -> Array:
    batch, n, m = problem.shape
    inside = problem.inside()
    sound = (~inside | (cells[0] - cells[1] - cells[2] < np.inf)).all(axis=(1, 2))
    signs = (1, -1, -1, 1, 1)
    diagonals = [
        _skew(jnp.where(inside, sign * cell, NEVER)) for sign, cell in zip(signs, cells, strict=False)
    ]
    warmth = None if tau is None else tau[:, None]
    steps = None if key is None else jax.random.split(key, n + m)

    def step(carry: tuple[Array, ...], inputs: Any) -> tuple[tuple[Array, ...], None]:
        M, X, M_or_X, Y, anything, anything_before, total = carry
        (s, opening, extending, *ends), key = inputs
        start, end = ends or (0.0, 0.0)
        draws = [None] * 6 if key is None else jax.random.uniform(key, (6, batch, n))
        X = _plus(M + opening, X + extending, warmth, draws[0])
        Y = _plus(_down(M_or_X) + opening, _down(Y) + extending, warmth, draws[1])
        M = s + _plus(start, _down(anything_before), warmth, draws[2])
        M_or_X = _plus(M, X, warmth, draws[3])
        total = _plus(total, M + end, warmth, draws[4])
        return (M, X, M_or_X, Y, _plus(M_or_X, Y, warmth, draws[5]), anything, total), None

    nothing = jnp.full_like(diagonals[0][0], NEVER)
    carry, _ = jax.lax.scan(step, (nothing,) * 7, (diagonals, None if steps is None else steps[1:]))

    # Neighbours are folded together, the empty alignment first, so that ties go to the earliest row.
    totals = jnp.concatenate([jnp.maximum(problem.empty, NEVER)[:, None], carry[-1]], axis=1)
    while (size := totals.shape[1]) > 1:
        totals = jnp.pad(totals, ((0, 0), (0, size % 2)), constant_values=NEVER)
        shape = batch, (size + 1) // 2
        draw = None if steps is None else jax.random.uniform(jax.random.fold_in(steps[0], size), shape)
        totals = _plus(totals[:, ::2], totals[:, 1::2], warmth, draw)
    scores = jnp.where(totals[:, 0] < NEVER / 2, -np.inf, totals[:, 0])
    return jnp.where(sound & ~jnp.isnan(problem.empty), scores, np.nan)


def _plus(a: Array, b: Array, tau: Any, draw: Any) -> Array:
    """The maximum, or the soft one. Given a uniform draw, the whole gradient goes to one side, by its share."""
    first = a >= b
    high = jnp.where(first, a, b)
    if tau is None:
        return high
    # In this form the two shares sum to one, however large the scores.
    soft = high + tau * jnp.log1p(jnp.exp((jnp.where(first, b, a) - high) / tau))
    if draw is None:
        return soft
    chosen = jnp.where(draw < jax.nn.sigmoid((a - b) / tau), a, b)
    return jax.lax.stop_gradient(soft) + (chosen - jax.lax.stop_gradient(chosen))


def _down(diagonal: Array) -> Array:
    return jnp.pad(diagonal[:, :-1], ((0, 0), (1, 0)), constant_values=NEVER)


def _skew(matrix: Array) -> Array:
    """[batch, n, m] to [n + m - 1, batch, n], in which each anti-diagonal is contiguous."""
    batch, n, m = matrix.shape
    padded = jnp.pad(jnp.maximum(matrix, NEVER), ((0, 0), (0, 0), (0, n)), constant_values=NEVER)
    return padded.reshape(batch, n * (m + n))[:, :-n].reshape(batch, n, m + n - 1).transpose(2, 0, 1)
