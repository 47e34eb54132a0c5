import numpy as np
import pytest


@pytest.fixture(params=["cpu", "wavefront"])
def backend(request):
    return request.param


@pytest.fixture
def matrices():
    def make(*shape, seed=0):
        rng = np.random.default_rng(seed)
        drawn = rng.normal(0, 2, shape), rng.uniform(0.5, 3, shape), rng.uniform(0, 1, shape)
        return [matrix.astype(np.float32) for matrix in drawn]

    return make
