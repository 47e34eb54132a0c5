"""Every back end against enumeration, finite differences and parasail."""

from collections import Counter
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oracles
from dedal import dp

MODES = ["local", "global", "semiglobal"]
SMALL = np.array([(5, 5), (1, 1), (1, 5), (4, 1), (3, 5), (5, 4), (0, 3), (2, 0), (0, 0)])
RAGGED = np.array([(19, 37), (5, 16), (18, 33)])


def cropped(arrays, b, lengths):
    return [array[b, : lengths[b, 0], : lengths[b, 1]] for array in arrays]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("tau", [0.0, 0.7])
def test_score_and_posteriors_match_enumeration(backend, matrices, mode, tau):
    lengths = SMALL[:6] if mode == "global" else SMALL
    theta = matrices(len(lengths), 5, 5)
    scores = dp.score(*theta, lengths, tau, mode=mode, backend=backend)
    posteriors = np.asarray(dp.posteriors(*theta, lengths, tau, mode=mode, backend=backend))
    for b, (n, m) in enumerate(lengths):
        score, expected, _ = (
            oracles.enumerate_paths(*cropped(theta, b, lengths), tau, mode) if n * m else (0, 0, 0)
        )
        assert scores[b] == pytest.approx(score, abs=2e-5)
        assert_allclose(posteriors[b, :n, :m], expected, atol=1e-5)
        assert not posteriors[b, n:].any() and not posteriors[b, :, m:].any()


@pytest.mark.parametrize("mode", MODES)
def test_path_score_matches_its_definition(matrices, mode):
    theta, paths = matrices(1, 4, 5), list(oracles.all_paths(4, 5))
    partners = np.array([[dict(path).get(i, -1) for i in range(4)] for path in paths])
    scores = dp.path_score(partners, *(matrix.repeat(len(paths), axis=0) for matrix in theta), mode=mode)
    assert_allclose(
        scores, [oracles.path_score(path, *(x[0] for x in theta), mode) for path in paths], atol=1e-5
    )


def test_path_score_of_a_crossed_or_overlong_path_is_nan(matrices):
    partners = np.array([[2, 1, -1], [0, 0, -1], [0, 1, 2], [0, 1, 3]])
    assert np.isnan(dp.path_score(partners, *matrices(4, 3, 3), [(3, 3), (3, 3), (2, 3), (3, 3)])).all()


@pytest.mark.parametrize("mode", MODES)
def test_rescoring_the_best_path_gives_the_score(backend, matrices, mode):
    theta = matrices(3, 19, 37)
    scores, partners = dp.best_path(*theta, RAGGED, mode=mode, backend=backend)
    assert_allclose(dp.path_score(partners, *theta, RAGGED, mode=mode), scores, atol=1e-4)
    assert_allclose(dp.score(*theta, RAGGED, mode=mode, backend=backend), scores, atol=1e-4)


@pytest.mark.parametrize(
    ("mode", "tau"), [("local", 0.0), ("local", 0.5), ("global", 2.0), ("semiglobal", 1.0)]
)
def test_gradients_match_finite_differences(backend, matrices, mode, tau):
    theta = matrices(3, 19, 37)
    total = jax.jit(lambda *theta: dp.score(*theta, RAGGED, tau, mode=mode, backend=backend).sum())
    gradients, rng = jax.grad(total, (0, 1, 2))(*theta), np.random.default_rng(1)
    with jax.enable_x64():
        exact = jax.jit(lambda *theta: dp.score(*theta, RAGGED, tau, mode=mode).sum())
        for k, gradient in enumerate(gradients):
            direction = rng.normal(size=gradient.shape)
            up, down = (
                exact(*(x.astype(float) + step * direction * (i == k) for i, x in enumerate(theta)))
                for step in (1e-6, -1e-6)
            )
            assert (gradient * direction).sum() == pytest.approx(float(up - down) / 2e-6, abs=1e-3)


@pytest.mark.parametrize("mode", MODES)
def test_fixed_matrix_matches_parasail(backend, mode):
    parasail = pytest.importorskip("parasail")
    peer = {"local": parasail.sw, "global": parasail.nw, "semiglobal": parasail.sg}[mode]
    rng, letters = np.random.default_rng(2), "ARNDCQEGHILKMFPSTWYV"
    x = rng.integers(20, size=(4 if backend == "gpu" else 12, 50))  # the interpreter is slow
    y = np.where(
        rng.random(x.shape) < 0.6, np.delete(np.tile(x, 2), [9, 10, 11, 30], axis=1)[:, 4:54], x[::-1]
    )
    lengths = rng.integers(1, 51, size=(len(x), 2))
    scores = dp.score(dp.Lookup(parasail.blosum62.matrix, x, y), 6, 1, lengths, mode=mode, backend=backend)
    for b, (n, m) in enumerate(lengths):
        sequences = ("".join(letters[code] for code in codes) for codes in (x[b, :n], y[b, :m]))
        expected = peer(*sequences, 6, 1, parasail.blosum62).score
        # parasail's semi-global alignment may not be empty.
        assert scores[b] == (expected if mode == "global" else max(expected, 0))


def test_scalar_and_linear_gaps_equal_their_matrices(backend, matrices):
    S, O, _ = matrices(3, 19, 37)

    def total(O, E):
        return dp.score(S, O, E, RAGGED, 1.0, backend=backend).sum()

    value, gradients = jax.value_and_grad(total, (0, 1))(jnp.float32(2), jnp.float32(0.5))
    expected, cells = jax.value_and_grad(total, (0, 1))(jnp.full(S.shape, 2.0), jnp.full(S.shape, 0.5))
    assert_allclose([value, *gradients], [expected, *map(jnp.sum, cells)], rtol=1e-5)
    assert_allclose(total(O, None), total(O, O), rtol=1e-6)


@pytest.mark.parametrize("tau", [0.0, 1.0])
def test_vmap_over_pairs_and_temperatures(backend, matrices, tau):
    S, O, E = (jnp.asarray(x) for x in matrices(2, 2, 6, 7))

    def total(S, tau):
        return dp.score(S, O[0], E[0], tau=tau, backend=backend).sum()

    mapped = jax.jit(jax.vmap(jax.value_and_grad(total)))(S, jnp.array([tau, 0.3]))
    for k, temperature in enumerate([tau, 0.3]):
        value, gradient = jax.value_and_grad(total)(S[k], temperature)
        assert_allclose(mapped[0][k], value, rtol=1e-6)
        assert_allclose(mapped[1][k], gradient, atol=1e-6)


def test_the_derivative_in_tau_is_the_entropy(backend, matrices):
    theta = matrices(1, 4, 4)
    chances = np.array(list(oracles.enumerate_paths(*(x[0] for x in theta), 0.8)[2].values()))
    slope = jax.grad(lambda tau: dp.score(*theta, tau=tau, backend=backend)[0])(0.8)
    assert slope == pytest.approx(-(chances * np.log(chances)).sum(), abs=1e-4)


@pytest.mark.parametrize("max_block", [1024])
@pytest.mark.parametrize("mode", ["local", "global"])
def test_samples_follow_the_posterior(backend, matrices, mode):
    # Past 16 columns, so that the CPU kernel has to choose among its vectors as well as its lanes.
    theta, count = [x / 2 for x in matrices(1, 3, 18, seed=3)], 3000
    theta[0] -= 3 * (mode == "local")
    expected = oracles.enumerate_paths(*(x[0] for x in theta), 0.6, mode)[2]
    drawn = dp.sample(jax.random.key(0), *theta, tau=0.6, count=count, mode=mode, backend=backend)
    seen = Counter(map(oracles.as_path, np.asarray(drawn[0])))
    assert seen.keys() <= expected.keys()
    for path, chance in expected.items():
        assert abs(seen[path] - count * chance) < 4.5 * np.sqrt(count * chance) + 3


def test_decoding_maximizes_expected_accuracy(backend):
    posteriors = np.random.default_rng(4).uniform(0, 0.6, (6, 5, 5)).astype(np.float32)
    for table, partners in zip(
        posteriors, dp.decode(posteriors, threshold=0.3, backend=backend), strict=True
    ):
        best = max(oracles.all_paths(5, 5), key=lambda path: sum(table[cell] - 0.3 for cell in path))
        assert oracles.as_path(partners) == tuple(best)


def test_ties_go_to_the_first_end_and_the_last_start(backend):
    S = np.full((1, 6, 40), -5.0, np.float32)
    for i, j in product((1, 4), (3, 19, 35)):
        S[0, i - 1, j - 1], S[0, i, j] = 0, 2
    scores, partners = dp.best_path(S, 9.0, 9.0, backend=backend)
    assert scores[0] == 2 and oracles.as_path(partners[0]) == ((1, 3),)
    assert oracles.as_path(dp.best_path(0 * S, 0.0, 0.0, backend=backend)[1][0]) == ()


def test_a_pair_does_not_depend_on_its_batch_or_its_padding(backend, matrices):
    theta = matrices(3, 19, 37)
    alone = [x[1:2, :5, :16].copy() for x in theta]
    for x in theta:
        x[1, 5:], x[1, :, 16:] = np.nan, np.inf
    for tau in (0.0, 1.0):
        together = dp.score(*theta, RAGGED, tau, backend=backend)
        assert_allclose(together[1], dp.score(*alone, tau=tau, backend=backend)[0], rtol=1e-6)
        gradient = jax.grad(lambda S: dp.score(S, *theta[1:], RAGGED, tau, backend=backend).sum())(theta[0])  # noqa: B023
        assert np.isfinite(gradient).all()


def test_lengths_may_be_a_pair_of_arrays(matrices):
    theta = matrices(3, 19, 37)
    assert_array_equal(dp.score(*theta, (RAGGED[:, 0], RAGGED[:, 1])), dp.score(*theta, RAGGED))
