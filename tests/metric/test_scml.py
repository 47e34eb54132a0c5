import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from dedal.metric import SCML, bases
from dedal.metric.scml import neighbours


def noisy_classes(count, seed=0):
    """Three classes that differ along two quiet axes, beside six loud ones that say nothing."""
    rng = np.random.default_rng(seed)
    y = np.arange(count) % 3
    return np.hstack([np.eye(3)[y, :2] + rng.normal(0, 0.25, (count, 2)), rng.normal(0, 2, (count, 6))]), y


def test_it_reaches_the_optimum_that_a_linear_program_finds():
    X, y = noisy_classes(30)
    fitted = SCML(n_basis=16, beta=1e-2, max_iter=500).fit(X, y)
    same, other = neighbours(X, y, 3, 10)
    triplets = np.array([(i, j, k) for i in range(30) for j in same[i] for k in other[i]])
    a, b, c = (X[column] @ fitted.bases_.T for column in triplets.T)
    table, count = (a - b) ** 2 - (a - c) ** 2, len(triplets)
    value = np.maximum(1 + table @ fitted.weights_, 0).mean() + 1e-2 * fitted.weights_.sum()
    best = linprog([1e-2] * 16 + [1 / count] * count, np.hstack([table, -np.eye(count)]), -np.ones(count)).fun
    assert count == 900 and fitted.objective_ == pytest.approx(value, rel=1e-3)
    assert value == pytest.approx(best, rel=0.02) and (fitted.weights_ >= 0).all()
    mapped = fitted.transform(X[:2])
    assert ((mapped[0] - mapped[1]) ** 2).sum() == pytest.approx(
        fitted.weights_ @ (fitted.bases_ @ (X[0] - X[1])) ** 2, rel=1e-3
    )


def test_neighbours_are_the_nearest_and_never_the_point_itself():
    X, y = noisy_classes(20)
    X[3], y[19] = X[0], 7
    distances = np.linalg.norm(X[:, None] - X, axis=2) + np.diag(np.full(20, np.inf))
    same, other = neighbours(X, y, 3, 10)
    for i in range(19):
        assert distances[i, same[i]] == pytest.approx(np.sort(distances[i, y == y[i]])[:3])
        assert distances[i, other[i]] == pytest.approx(np.sort(distances[i, y != y[i]])[:10])
    assert (same[19] == -1).all()


def test_a_region_that_holds_all_the_points_gives_fishers_direction(monkeypatch):
    monkeypatch.setattr(bases, "SHRINKAGE", 1e-6)
    X, y = (part[np.arange(60) % 3 < 2] for part in noisy_classes(60))
    (theirs,) = LinearDiscriminantAnalysis().fit(X, y).coef_
    assert abs(bases.discriminative(X, y, 2, 0)[-1] @ theirs) == pytest.approx(
        np.linalg.norm(theirs), rel=1e-3
    )


@pytest.mark.parametrize("scale", [0.01, 1, 1000])
def test_it_beats_the_euclidean_metric_at_any_scale(scale):
    (X, y), (tests, truth) = noisy_classes(150), noisy_classes(300, seed=1)
    plain, learned = (make_pipeline(*steps, KNeighborsClassifier(10)) for steps in ([], [SCML(n_basis=100)]))
    assert (
        learned.fit(scale * X, y).score(scale * tests, truth)
        > 0.85
        > 0.7
        > plain.fit(X, y).score(tests, truth)
    )


def test_it_is_a_scikit_learn_transformer():
    check_estimator(SCML(n_basis=10, max_iter=3))
