import numpy as np
import pytest

import oracles
from dedal.widgets.steps import SCORE, Recursion


@pytest.mark.parametrize("tau", [0.0, 0.3, 2.0])
@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (5, 4)])
def test_both_passes_match_enumeration(shape, tau):
    rng = np.random.default_rng(0)
    theta = rng.normal(1, 2, shape), rng.uniform(0, 2, shape), rng.uniform(0, 1, shape)
    score, posteriors, _ = oracles.enumerate_paths(*theta, tau)
    recursion = Recursion(*theta, tau)
    assert recursion.values[SCORE] == pytest.approx(score)
    for i, j in np.ndindex(shape):
        assert recursion.gradients["M", i, j] == pytest.approx(posteriors[i, j])
        assert sum(share for _, share in recursion.readers["M", i, j]) == pytest.approx(posteriors[i, j])
    if not tau:
        path = [cell[1:] for cell in recursion.traceback()[::-1] if cell[0] == "M"]
        assert oracles.path_score(path, *theta, "local") == pytest.approx(score)
