import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import oracles
from dedal import dp

REFERENCE = np.array([[0, -1, 3, 4]])


@pytest.mark.parametrize("mode", ["local", "global"])
def test_crf_loss_is_the_negative_log_likelihood(backend, matrices, mode):
    theta = matrices(1, 4, 5)
    chance = oracles.enumerate_paths(*(x[0] for x in theta), 2.0, mode)[2][oracles.as_path(REFERENCE[0])]
    loss = dp.crf_loss(REFERENCE, *theta, tau=2.0, mode=mode, backend=backend)
    assert loss[0] == pytest.approx(-2.0 * np.log(chance), rel=1e-5)


def test_perceptron_loss_is_zero_only_on_the_best_path(backend, matrices):
    theta = matrices(1, 4, 5)
    assert dp.perceptron_loss(dp.best_path(*theta)[1], *theta, backend=backend)[0] == pytest.approx(
        0, abs=1e-5
    )
    assert dp.perceptron_loss(REFERENCE, *theta, backend=backend)[0] > 0.1


def test_fenchel_young_gradient_is_the_expected_perturbed_path(backend):
    # One cell, scoring s: it is on the best path when s + tau Z > 0.
    count, s, tau = 400, 0.3, 0.5

    def loss(S):
        partners = np.zeros((count, 1), int)
        return dp.fenchel_young_loss(jax.random.key(0), partners, S, 1.0, 1.0, tau=tau, backend=backend).sum()

    gradient = jax.grad(loss)(jnp.full((count, 1, 1), s))
    assert_allclose(gradient.mean(), jax.scipy.stats.norm.cdf(s / tau) - 1, atol=0.07)


@pytest.mark.parametrize("name", ["crf", "perceptron", "fenchel_young"])
def test_descending_each_loss_finds_the_reference(matrices, name):
    @jax.jit
    @jax.grad
    def gradient(theta, key):
        keys = [key] if name == "fenchel_young" else []
        return getattr(dp, f"{name}_loss")(*keys, REFERENCE, *theta).sum()

    theta = matrices(1, 4, 5)
    for key in jax.random.split(jax.random.key(0), 60):
        theta = jax.tree.map(lambda x, g: x - 0.3 * g, theta, gradient(theta, key))
    assert dp.best_path(*theta)[1].tolist() == REFERENCE.tolist()
