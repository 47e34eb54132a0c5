"""Scores, posteriors and paths. The package's docstring describes the arguments that they share."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float, Int, PRNGKeyArray

from dedal.dp import derivatives, paths
from dedal.dp.backends import Backend, choose
from dedal.dp.forms import Array, Gaps, Lengths, Matrices, namespace
from dedal.dp.posing import pose, unpadded_size
from dedal.dp.problem import Mode, Problem
from dedal.dp.sharding import follows_explicit_sharding, vary_alike


@follows_explicit_sharding
def score(
    S: Matrices,
    O: Gaps,
    E: Gaps | None = None,
    lengths: Lengths = None,
    tau: float | Array = 0.0,
    *,
    mode: Mode = "local",
    backend: Backend = "auto",
) -> Float[Array, " batch"]:
    """The best alignment's score, or for tau > 0 the soft maximum over all alignments."""
    problem = pose(S, O, E, lengths, mode)
    engine = choose(backend, problem)
    if namespace((problem, tau)) is np:
        return _by_temperature(
            problem, tau, lambda: engine.score(problem, None), lambda t: engine.score(problem, t)
        )
    return _by_temperature(
        problem,
        tau,
        lambda: derivatives.hard_score(engine, problem),
        lambda tau: derivatives.soft_score(engine, problem, tau),
    )


@follows_explicit_sharding
def posteriors(
    S: Matrices,
    O: Gaps,
    E: Gaps | None = None,
    lengths: Lengths = None,
    tau: float | Array = 1.0,
    *,
    mode: Mode = "local",
    backend: Backend = "auto",
) -> Float[Array, "batch n m"]:
    """The probability that each two residues are paired, which is the score's gradient in S."""
    problem = pose(S, O, E, lengths, mode)
    engine, (n, m) = choose(backend, problem), unpadded_size(S)

    def hard() -> Array:
        scores, partners = engine.paths(_constant(problem), None, None, 1)
        xp = namespace(scores)
        spoilt = xp.isnan(scores)[:, None, None] & problem.inside()
        return xp.where(spoilt, np.nan, partners[:, 0, :, None] == np.arange(problem.size[1])).astype(
            scores.dtype
        )

    def soft(tau: Array) -> Array:
        if namespace((problem, tau)) is np:
            return engine.gradients(problem, tau, 1)[1][0]
        return derivatives.cell_gradients(engine, 1, problem, tau)[1][0]

    return _by_temperature(problem, tau, hard, soft)[:, :n, :m]


@follows_explicit_sharding
def best_path(
    S: Matrices,
    O: Gaps,
    E: Gaps | None = None,
    lengths: Lengths = None,
    *,
    mode: Mode = "local",
    backend: Backend = "auto",
) -> tuple[Float[Array, " batch"], Int[Array, "batch n"]]:
    """The best score and its path. Of equal paths, the one that ends first, then the one that starts last."""
    problem = _constant(pose(S, O, E, lengths, mode))
    scores, partners = choose(backend, problem).paths(problem, None, None, 1)
    return scores, partners[:, 0, : unpadded_size(S)[0]]


@follows_explicit_sharding
def sample(
    key: PRNGKeyArray,
    S: Matrices,
    O: Gaps,
    E: Gaps | None = None,
    lengths: Lengths = None,
    tau: float | Array = 1.0,
    *,
    count: int = 1,
    mode: Mode = "local",
    backend: Backend = "auto",
) -> Int[Array, "batch count n"]:
    """Paths drawn with probability proportional to exp(score / tau)."""
    if count < 1:
        raise ValueError(f"count must be at least 1, not {count}")
    problem = _constant(pose(S, O, E, lengths, mode))
    engine, seeds = choose(backend, problem), jax.random.bits(key, problem.shape[:1], np.uint32)
    partners = _by_temperature(
        problem,
        _constant(tau),
        lambda: engine.paths(problem, None, None, 1)[1].repeat(count, axis=1),
        lambda tau: engine.paths(problem, tau, seeds, count)[1],
    )
    return partners[:, :, : unpadded_size(S)[0]]


def decode(
    posteriors: Float[ArrayLike, "batch n m"],
    lengths: Lengths = None,
    *,
    threshold: float = 0.25,
    gap_open: float = 0.0,
    gap_extend: float = 0.0,
    backend: Backend = "auto",
) -> Int[Array, "batch n"]:
    """The path of greatest expected accuracy: each pair earns its posterior less the threshold."""
    earnings = namespace(posteriors).asarray(posteriors) - threshold
    return best_path(earnings, gap_open, gap_extend, lengths, backend=backend)[1]


@follows_explicit_sharding
def path_score(
    partners: Int[ArrayLike, "batch n"],
    S: Matrices,
    O: Gaps,
    E: Gaps | None = None,
    lengths: Lengths = None,
    *,
    mode: Mode = "local",
) -> Float[Array, " batch"]:
    """The score of a given path; NaN if it is not a path."""
    problem = pose(S, O, E, lengths, mode)
    partners, expected = jnp.asarray(partners), (problem.shape[0], unpadded_size(S)[0])
    if partners.shape != expected or not jnp.issubdtype(partners.dtype, np.integer):
        raise ValueError(
            f"partners must be integers of shape {expected}, not {partners.dtype} {partners.shape}"
        )
    padding = (0, 0), (0, problem.size[0] - expected[1])
    return paths.path_score(problem, jnp.pad(partners.astype(np.int32), padding, constant_values=-1))


def _constant[Tree](tree: Tree) -> Tree:
    return tree if namespace(tree) is np else jax.lax.stop_gradient(tree)


def _by_temperature(
    problem: Problem, tau: float | Array, hard: Callable[[], Array], soft: Callable[[Array], Array]
) -> Array:
    """hard() if tau is 0, else soft(tau for each pair)."""
    if np.ndim(tau):
        raise ValueError(f"tau must be a scalar, not of shape {np.shape(tau)}")
    batch, dtype = problem.shape[:1], problem.empty.dtype
    if not isinstance(tau, jax.core.Tracer):
        if not 0 <= float(tau) < np.inf:
            raise ValueError(f"tau must be zero or positive, and finite, not {tau}")
        return soft(vary_alike(np.full(batch, tau, dtype), problem)) if float(tau) else hard()
    # A traced value cannot raise, so a bad one gives NaN, or no path.
    sound = (tau >= 0) & (tau < np.inf)
    warm = vary_alike(jnp.full(batch, jnp.where(sound & (tau > 0), tau, 1), dtype), problem)
    result = jax.lax.cond(tau > 0, lambda: soft(warm), hard)
    return jnp.where(sound, result, np.nan if result.dtype == dtype else -1)
