"""A compact form must give what its dense matrices give."""

import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dedal import dp
from dedal.dp import chunks

LENGTHS = np.array([(21, 37), (5, 16), (18, 33), (1, 2), (17, 32)])


def factors(n=21, m=37, batch=5):
    rng = np.random.default_rng(0)
    return [[rng.normal(0, 0.7, (batch, size, rank)).astype("f") for size in (n, m)] for rank in (19, 3, 2)]


def low_rank(sides):
    return [dp.LowRank(x, y, softplus=k > 0) for k, (x, y) in enumerate(sides)]


def spelt_out(sides):
    S, O, E = (jnp.einsum("bnr,bmr->bnm", x, y) for x, y in sides)
    return S, jax.nn.softplus(O), jax.nn.softplus(E)


def assert_trees_close(a, b):
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-4, atol=1e-4), a, b)


@pytest.mark.parametrize(("mode", "tau"), [("local", 0.0), ("local", 1.0), ("global", 0.5)])
def test_low_rank(backend, mode, tau, monkeypatch):
    monkeypatch.setattr(chunks, "CPU_CELLS", 1)  # so that the gradient takes three chunks

    def total(expand):
        chosen = backend if expand is low_rank else "auto"
        return lambda sides: (
            dp.score(*expand(sides), LENGTHS, tau, mode=mode, backend=chosen) @ np.arange(1, 6)
        )

    fused, plain = (jax.jit(jax.value_and_grad(total(expand)))(factors()) for expand in (low_rank, spelt_out))
    assert_trees_close(fused, plain)
    assert_trees_close(total(low_rank)(factors()), plain[0])


@pytest.mark.parametrize("tau", [0.0, 1.0])
def test_lookup(backend, tau):
    rng = np.random.default_rng(1)
    matrix, x, y = (
        rng.normal(size=(4, 6)).astype("f"),
        rng.integers(4, size=(5, 21)),
        rng.integers(6, size=(5, 37)),
    )

    def total(expand, backend="auto"):
        return jax.value_and_grad(
            lambda matrix: dp.score(expand(matrix), 2.0, 0.5, LENGTHS, tau, backend=backend).sum()
        )

    fused = total(lambda matrix: dp.Lookup(matrix, x, y), backend)(jnp.asarray(matrix))
    assert_trees_close(fused, total(lambda matrix: matrix[x[:, :, None], y[:, None, :]])(jnp.asarray(matrix)))


def test_a_code_outside_the_matrix_gives_nan_unless_it_is_padding(backend):
    x, y = np.array([[0, 4], [0, 1], [0, -1]]), np.array([[0, 1], [-1, 1], [0, 9]])
    scores = dp.score(dp.Lookup(np.eye(4), x, y), 1.0, 1.0, [(2, 2), (2, 2), (1, 1)], backend=backend)
    assert_allclose(scores, [np.nan, np.nan, 1])


def test_nan_in_the_factors_padding_stays_out_of_the_gradient(backend):
    sides = factors()
    for x, y in sides:
        x[1, 5:], y[1, 16:] = np.nan, np.nan
    gradients = jax.grad(lambda sides: dp.score(*low_rank(sides), LENGTHS, 1.0, backend=backend).sum())(sides)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))


def test_a_fused_score_takes_linear_memory():
    forms = low_rank(factors(4000, 4000, batch=1))
    dp.score(*forms, tau=1.0, backend="cpu")  # compiles every kernel that this pair needs
    tracemalloc.start()
    dp.score(*forms, tau=1.0, backend="cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 100_000 < peak < 4_000_000  # one matrix would take 64 MB
