import importlib

import jax
import numpy as np
import pytest


@pytest.fixture
def max_block():
    """The interpreted GPU kernels' strip: narrow, so that small problems cross several."""
    return 32


@pytest.fixture(params=["cpu", "gpu", "wavefront"])
def backend(request, monkeypatch, max_block):
    on_gpu = jax.default_backend() == "gpu"
    if request.param == "cpu" and on_gpu:
        pytest.skip("run with JAX_PLATFORMS=cpu")
    if request.param == "gpu" and not on_gpu:
        pytest.importorskip("triton")
        importlib.import_module("interpreter").install(monkeypatch, max_block)
    return request.param


@pytest.fixture
def matrices():
    def make(*shape, seed=0):
        rng = np.random.default_rng(seed)
        drawn = rng.normal(0, 2, shape), rng.uniform(0.5, 3, shape), rng.uniform(0, 1, shape)
        return [matrix.astype(np.float32) for matrix in drawn]

    return make
