"""Teaches JAX to differentiate a back end's score, from the back end's own paths and gradients."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from dedal.dp import wavefront
from dedal.dp.backends import Engine
from dedal.dp.chunks import in_chunks
from dedal.dp.forms import Array, Dense
from dedal.dp.paths import path_score
from dedal.dp.problem import Problem

ENTROPY_TOLERANCE = 1e-3  # in nats


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def hard_score(backend: Engine, problem: Problem) -> Array:
    return backend.score(problem, None)


@hard_score.defjvp
def _hard_tangent(backend: Engine, primals: tuple[Problem], tangents: tuple[Problem]) -> tuple[Array, Array]:
    scores, partners = backend.paths(jax.lax.stop_gradient(primals[0]), None, None, 1)
    along_path, tangent = jax.jvp(lambda problem: path_score(problem, partners[:, 0]), primals, tangents)
    # A NaN score has no path, but its gradient must not pass for zero.
    corner = jnp.zeros((len(scores), 1), int)
    _, of_corner = jax.jvp(lambda problem: problem.S.at(corner, corner)[:, 0], primals, tangents)
    tangent += jnp.where(jnp.isnan(scores), jnp.nan, 0) * of_corner
    # The value is the back end's; through `along_path` it keeps a derivative, for higher orders.
    return scores + jnp.nan_to_num(along_path - jax.lax.stop_gradient(along_path)), tangent


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def soft_score(backend: Engine, problem: Problem, tau: Array) -> Array:
    return backend.score(problem, tau)


@partial(soft_score.defjvp, symbolic_zeros=True)
def _soft_tangent(
    backend: Engine, primals: tuple[Problem, Array], tangents: tuple[Problem, Array]
) -> tuple[Array, Array]:
    wanted = [
        not isinstance(t, SymbolicZero) and t.dtype != jax.dtypes.float0 for t in jax.tree.leaves(tangents)
    ]
    scores, gradients = in_chunks(partial(_soft_gradients, backend, wanted), *primals)
    moved = [t for t, want in zip(jax.tree.leaves(tangents), wanted, strict=True) if want]
    parts = [(g * t).sum(axis=range(1, g.ndim)) for g, t in zip(gradients, moved, strict=True)]
    return scores, sum(parts, jnp.zeros_like(scores))


def _soft_gradients(
    backend: Engine, wanted: list[bool], problem: Problem, tau: Array
) -> tuple[Array, list[Array]]:
    """Each pair's score, and its gradient for each wanted leaf of (problem, tau)."""
    scores, cells = cell_gradients(backend, len(problem.forms), problem, tau)
    chance_of_empty = jnp.exp((problem.empty - scores) / tau)
    values, pull = jax.vjp(lambda problem: (problem.cells(), problem.empty), _finite(problem))
    leaves = jax.tree.leaves(pull((cells, chance_of_empty)))
    found = [leaf for leaf, want in zip(leaves, wanted[:-1], strict=True) if want]
    if not wanted[-1]:
        return scores, found

    # The derivative in tau is the entropy of the paths: what the score has beyond its mean.
    terms = [g * jnp.where(g != 0, value, 0) for g, value in zip(cells, values[0], strict=True)]
    entropy = (scores - sum(term.sum(axis=(1, 2)) for term in terms) - chance_of_empty * values[1]) / tau
    rounding = jnp.finfo(scores.dtype).eps * sum(jnp.abs(term).sum(axis=(1, 2)) for term in terms) / tau
    # When cold, that difference is all rounding. The wavefront adds up each choice's own entropy instead.
    entropy = jax.lax.cond(
        (rounding > ENTROPY_TOLERANCE).any(),
        lambda: jax.jvp(partial(wavefront.score, _finite(problem)), (tau,), (jnp.ones_like(tau),))[1],
        lambda: entropy,
    )
    return scores, [*found, jnp.where(jnp.isnan(scores), jnp.nan, jnp.maximum(entropy, 0))]


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def cell_gradients(backend: Engine, count: int, problem: Problem, tau: Array) -> tuple[Array, list[Array]]:
    return backend.gradients(problem, tau, count)


@cell_gradients.defjvp
def _second_order(
    backend: Engine, count: int, primals: tuple[Problem, Array], tangents: tuple[Problem, Array]
) -> tuple[tuple[Array, list[Array]], tuple[Array, list[Array]]]:
    """The kernels go no further than a gradient, so its own derivative is the wavefront's."""
    _, moved = jax.jvp(
        lambda problem, tau: wavefront.gradients(_finite(problem), tau, count), primals, tangents
    )
    return cell_gradients(backend, count, *primals), moved


def _finite(problem: Problem) -> Problem:
    """Padding may hold anything, and zero times NaN is not zero."""
    dtype = problem.empty.dtype
    clean = jax.tree.map(lambda leaf: jnp.nan_to_num(leaf) if leaf.dtype == dtype else leaf, problem)
    return replace(clean, **{k: v for k in "SOE" if isinstance(v := getattr(problem, k), Dense)})
