import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import oracles
from dedal import dp


def check_against_log_space(backend, x, y, tau):
    matrix = np.eye(20, dtype=np.float32) * 6.3 - 1.2
    expected, posteriors = oracles.log_space(matrix[np.ix_(x, y)], 11.0, 1.0, tau)
    S = dp.Lookup(matrix, x[None], y[None])
    assert dp.score(S, 11.0, 1.0, tau=tau, backend=backend)[0] == pytest.approx(expected, rel=1e-4)
    # The others hold logarithms in float32, whose spacing near 25,000 is 0.002.
    tolerance = 1e-3 if backend == "cpu" else 0.02
    assert np.abs(dp.posteriors(S, 11.0, 1.0, tau=tau, backend=backend)[0] - posteriors).max() < tolerance


@pytest.mark.parametrize("max_block", [1024])
@pytest.mark.parametrize(("letters", "tau"), [(1, 1.0), (20, 0.01)])
def test_five_thousand_identical_residues(backend, letters, tau):
    native = backend == jax.default_backend() or os.environ.get("DEDAL_SLOW_TESTS")
    x = np.random.default_rng(0).integers(letters, size=5000 if native else 150 if backend == "gpu" else 1500)
    check_against_log_space(backend, x, x, tau)


@pytest.mark.parametrize("max_block", [1024])
@pytest.mark.parametrize("tau", [0.01, 1.0, 10.0])
def test_swapped_domains_where_the_later_one_wins(backend, tau):
    rng = np.random.default_rng(1)
    a, b = rng.integers(20, size=70), rng.integers(20, size=80)
    check_against_log_space(backend, np.concatenate([a, b]), np.concatenate([b, a]), tau)


@pytest.mark.parametrize(("bonus", "extension"), [(0, 1.0), (40, 1.0), (200, 1.0), (0, -3.0)])
def test_scores_around_the_range_of_float32(bonus, extension):
    """The CPU back end tries bare floats first, and must notice whenever they would not do."""
    S = np.random.default_rng(2).normal(-2, 1, (1, 40, 70)).astype("f")
    S[0, 30, 65] += bonus
    S[0, 39, 69] += bonus
    expected, posteriors = oracles.log_space(S[0], 95.0, extension, 1.0)
    assert dp.score(S, 95.0, extension, tau=1.0, backend="cpu")[0] == pytest.approx(expected, rel=1e-6)
    assert_allclose(dp.posteriors(S, 95.0, extension, backend="cpu")[0], posteriors, atol=1e-4)


def test_a_tiny_tau_gives_the_hard_score(backend, matrices):
    theta = matrices(3, 19, 37)
    for function in (dp.score, dp.posteriors):
        assert_allclose(function(*theta, tau=1e-8, backend=backend), function(*theta, tau=0.0), atol=1e-4)


@pytest.mark.parametrize("shape", [(0, 3, 4), (2, 0, 4), (2, 3, 0)])
def test_empty_axes(backend, shape):
    S = jnp.zeros(shape)
    for tau in (0.0, 1.0):
        assert_allclose(dp.score(S, S, S, tau=tau, backend=backend), np.zeros(shape[0]), atol=1e-6)
        assert dp.posteriors(S, S, S, tau=tau, backend=backend).shape == shape
    assert dp.best_path(S, S, S, backend=backend)[1].shape == shape[:2]
    assert_allclose(dp.score(S, 5.0, 1.0, mode="global", backend=backend), [-4 - sum(shape[1:])] * shape[0])


@pytest.mark.parametrize("tau", [0.0, 1.0])
def test_nan_spoils_its_own_pair_and_no_other(backend, matrices, tau):
    theta = matrices(6, 5, 21)
    for b, (which, value) in enumerate([(0, np.nan), (1, np.nan), (2, np.nan), (0, np.inf), (1, -np.inf)]):
        theta[which][b, 0, 20 * (b % 2)] = value
    spoilt = [True] * 5 + [False]
    scores, pull = jax.vjp(lambda S: dp.score(S, *theta[1:], tau=tau, backend=backend), theta[0])
    assert np.isnan(scores).tolist() == spoilt
    assert np.isnan(pull(jnp.ones(6))[0]).any(axis=(1, 2)).tolist() == spoilt
    assert np.isnan(dp.score(*theta, tau=tau, backend=backend)).tolist() == spoilt
    assert np.isnan(dp.posteriors(*theta, tau=tau, backend=backend)).any(axis=(1, 2)).tolist() == spoilt


@pytest.mark.parametrize("mode", ["local", "global"])
@pytest.mark.parametrize("tau", [0.0, 1.0])
def test_infinite_penalties_forbid_cells(backend, matrices, tau, mode):
    S, O, E = matrices(1, 5, 5)
    S[0, 2, 2], O[0, 1], E[0, :, 3] = -np.inf, np.inf, np.inf
    expected, posteriors, _ = oracles.enumerate_paths(S[0], O[0], E[0], tau, mode)
    value, gradient = jax.value_and_grad(lambda S: dp.score(S, O, E, tau=tau, mode=mode, backend=backend)[0])(
        S
    )
    assert value == pytest.approx(expected, abs=1e-5)
    assert_allclose(gradient[0], posteriors, atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"S": np.zeros((3, 4))}, r"S must have the shape \[batch, n, m\]"),
        ({"O": np.zeros((2, 4, 3))}, "O must be a scalar or have S's shape"),
        ({"S": dp.LowRank(np.zeros((2, 3, 5)), np.zeros((2, 4, 6)))}, "S's x and y must have the shapes"),
        ({"S": dp.Lookup(np.eye(4), np.zeros((2, 3)), np.zeros((2, 4)))}, "integer codes"),
        ({"lengths": [3, 4]}, "lengths must be integers of shape"),
        ({"lengths": [(3, 4), (4, 4)]}, r"pair 1 has the lengths \[4, 4\]"),
        ({"tau": -0.5}, "tau must be zero or positive"),
        ({"tau": np.nan}, "tau must be zero or positive"),
        ({"mode": "glocal"}, "mode must be one of"),
        ({"backend": "fpga"}, "backend must be one of"),
    ],
)
def test_bad_arguments_raise(change, message):
    with pytest.raises(ValueError, match=message):
        dp.score(**{"S": np.zeros((2, 3, 4)), "O": 1.0, "E": 1.0, **change})


def test_bad_traced_arguments_give_nan(backend, matrices):
    score = jax.jit(lambda lengths, tau: dp.score(*matrices(2, 3, 4), lengths, tau, backend=backend))
    assert np.isnan(score(jnp.array([(3, 4), (3, 4)]), -1.0)).all()
    assert np.isnan(score(jnp.array([(3, 4), (3, 900)]), 1.0)).tolist() == [False, True]


def test_the_kernels_work_without_avx512(tmp_path):
    check = """
import numpy as np
from dedal import dp
S = np.random.default_rng(0).normal(0, 3, (2, 30, 41)).astype("f")
for tau in (0.05, 1.0):
    cpu, portable = (dp.posteriors(S, 3.0, 0.5, tau=tau, backend=b) for b in ("cpu", "wavefront"))
    assert abs(cpu - portable).max() < 1e-3 < cpu.max()
"""
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", check], env=os.environ | settings).returncode == 0
