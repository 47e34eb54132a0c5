"""Derivatives beyond the kernels' own, and use from a forked process."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import oracles
from dedal import dp


def test_posteriors_have_the_gradient_that_enumeration_gives(matrices):
    S, O, E = matrices(1, 4, 5)
    weights, direction = np.random.default_rng(1).normal(size=(2, 4, 5))

    def exact(step):
        return (oracles.enumerate_paths(S[0] + step * direction, O[0], E[0], 0.7, "local")[1] * weights).sum()

    of_posteriors = jax.grad(lambda S: (dp.posteriors(S, O, E, tau=0.7) * weights).sum())
    first = jax.grad(lambda S: dp.score(S, O, E, tau=0.7).sum())
    for gradient in of_posteriors, jax.grad(lambda S: (first(S) * weights).sum()):
        assert_allclose(
            (jax.jit(gradient)(S) * direction).sum(), (exact(1e-5) - exact(-1e-5)) / 2e-5, rtol=1e-3
        )


def test_padding_does_not_spoil_a_second_derivative():
    x, y = np.random.default_rng(0).normal(size=(2, 1, 5, 3)).astype("f")
    y[:, 4] = np.nan

    def loss(x):
        return (dp.posteriors(dp.LowRank(x, y), 2.0, 0.5, [(5, 4)]) ** 2).sum()

    gradient, direction = jax.jit(jax.grad(loss))(x), np.ones_like(x) / 200
    assert_allclose((gradient * direction).sum(), (loss(x + direction) - loss(x - direction)) / 2, rtol=0.02)


def test_the_entropy_of_cold_paths_counts_the_ties(matrices):
    S, O, E = matrices(8, 30, 30)
    S[0] = -50
    S[0, [3, 20], [20, 3]] = 40.3
    slopes = jax.jvp(lambda tau: dp.score(S, O, E, tau=tau), (1e-4,), (1.0,))[1]
    assert_allclose(slopes, [np.log(2)] + [0] * 7, atol=1e-4)


FORK = """
import os, signal, numpy as np
from dedal import dp
S = np.ones((8, 300, 300), "f")
dp.score(S, 1.0)
if not os.fork():
    signal.alarm(60)
    os._exit(int(dp.score(S, 1.0).sum() != 2400))
raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_align():
    settings = os.environ | {"JAX_PLATFORMS": "cpu"}
    assert subprocess.run([sys.executable, "-c", FORK], env=settings).returncode == 0
