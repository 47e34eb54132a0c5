"""What can be checked of the GPU back end without a GPU, beyond the tests that all back ends share."""

import ctypes
import os
import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest

pytest.importorskip("triton")

import interpreter
from dedal import dp
from dedal.dp import backends
from dedal.dp.gpu import backend as gpu


@pytest.mark.parametrize(
    "check", ["every_kernel_compiles_for_an_h100", "the_driver_gets_xlas_stream_and_pointers"]
)
def test_in_a_new_process(check):
    """Triton cannot compile once its interpreter has run."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, __file__, check], env=environment).returncode == 0


def every_kernel_compiles_for_an_h100():
    def trace(width, mode, tau):
        S, options = (
            jax.ShapeDtypeStruct((4, 300, width), np.float32),
            {"mode": mode, "backend": "gpu", "tau": tau},
        )
        jax.eval_shape(lambda S: dp.score(S, S, S, **options), S)
        jax.eval_shape(jax.grad(lambda S: dp.score(S, S, S, **options).sum()), S)
        jax.eval_shape(lambda S: dp.sample(jax.random.key(0), S, S, S, count=5, **options), S)

    for tau in (0.0, 1.0):
        trace(512, "local", tau)
        trace(2500, "global", tau)
    assert gpu.launch._compile.cache_info().currsize == 2 * 7  # four forward, one backward, two tracebacks


def the_driver_gets_xlas_stream_and_pointers():
    calls, driver = [], gpu.launch.driver
    gpu.launch._load = lambda cubin, name: (cubin[:4], name)
    driver.cuLaunchKernel = lambda *call: calls.append(call) or (driver.CUresult.CUDA_SUCCESS,)
    arrays = [np.zeros(1, dtype) for dtype in ("int8", "int32", "uint32", "int32")]
    start = gpu.launch.launcher(
        gpu.kernels.trace, arrays, {"N": 9, "M": 9, "COUNT": 1, "BLOCK": 32, "SOFT": False}
    )
    buffers = [
        SimpleNamespace(shape=(7,), __cuda_array_interface__={"data": (256 * k, False)}) for k in (1, 2, 3, 4)
    ]
    start(SimpleNamespace(stream=99), buffers)
    ((function, *geometry, _, stream, (pointers, types), _),) = calls
    assert (function, geometry, stream) == ((b"\x7fELF", "trace"), [7, 1, 1, 32, 1, 1], 99)
    assert pointers[:4] == (256, 512, 768, 1024) and not any(pointers[4:])
    assert set(types) == {ctypes.c_void_p}


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="pretends to have a GPU")
def test_a_gpu_is_chosen_only_if_its_kernels_work(monkeypatch):
    problem = backends.pose(np.zeros((1, 2, 2)), 1.0, 1.0, None, "local")
    monkeypatch.setattr(backends, "gpu_works", backends.gpu_works.__wrapped__)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with pytest.warns(UserWarning, match="portable back end"):
        assert backends.choose("auto", problem).__name__ == "dedal.dp.wavefront"
    interpreter.install(monkeypatch, 32)
    assert backends.choose("auto", problem) is gpu


def test_the_self_test_has_the_block_size_of_the_problem_at_hand():
    def split(width):
        strips = gpu._strips(SimpleNamespace(size=(1, width)))
        return strips["BLOCK"], strips["STRIPS"] > 1

    assert all(split(backends._class_of(width)) == split(width) for width in range(1, 3000))


if __name__ == "__main__":
    gpu.launch._capability = lambda: 90
    globals()[sys.argv[1]]()
