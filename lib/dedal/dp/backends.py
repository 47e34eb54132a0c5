"""Choosing a back end."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from typing import Literal, Protocol, cast, get_args

import jax
import numpy as np

from dedal.dp.forms import Array
from dedal.dp.posing import pose
from dedal.dp.problem import Mode, Problem
from dedal.errors import first_line

Backend = Literal["auto", "cpu", "gpu", "wavefront"]
MODULES = {"cpu": "dedal.dp.cpu.backend", "gpu": "dedal.dp.gpu.backend", "wavefront": "dedal.dp.wavefront"}
WIDTHS = 32, 64, 128, 256, 512, 1024, 1056  # one for each of the GPU's block sizes, and one of two strips


class Engine(Protocol):
    """What each back end's module has. `tau` has a value for each pair, or is None for the hard maximum."""

    def score(self, problem: Problem, tau: Array | None) -> Array: ...

    def paths(
        self, problem: Problem, tau: Array | None, seeds: Array | None, count: int
    ) -> tuple[Array, Array]: ...

    def gradients(self, problem: Problem, tau: Array, count: int) -> tuple[Array, list[Array]]: ...


def choose(backend: Backend, problem: Problem) -> Engine:
    if backend not in get_args(Backend):
        raise ValueError(f"backend must be one of {', '.join(get_args(Backend))}, not {backend!r}")
    single = problem.empty.dtype == np.float32
    if backend == "auto":
        platform = jax.default_backend() if single else None
        on_gpu = platform == "gpu" and gpu_works(_class_of(problem.size[1]), problem.start is not None)
        backend = "cpu" if platform == "cpu" else "gpu" if on_gpu else "wavefront"
    if backend != "wavefront" and not single:
        raise ValueError(f"the {backend} back end computes in float32; use backend='wavefront' for float64")
    return cast(Engine, import_module(MODULES[backend]))


def _class_of(width: int) -> int:
    """A width that the GPU's kernels split as they split this one."""
    return min(max(1 << (width - 1).bit_length(), WIDTHS[0]), WIDTHS[-1])


@cache
def gpu_works(width: int, overhangs: bool) -> bool:
    """Whether these kernels load on this card and agree with the wavefront. Drivers and compilers vary."""
    try:
        with ThreadPoolExecutor(1) as fresh:  # a new thread is outside whatever JAX is tracing
            fresh.submit(_compare_gpu_with_wavefront, width, "global" if overhangs else "local").result()
    except Exception as error:
        warnings.warn(f"dedal.dp is using its slower, portable back end: {first_line(error)}", stacklevel=4)
        return False
    return True


def _compare_gpu_with_wavefront(width: int, mode: Mode) -> None:
    gpu, wavefront = (import_module(MODULES[name]) for name in ("gpu", "wavefront"))
    S = np.random.default_rng(0).normal(0, 2, (2, 5, width))
    problem = pose(jax.numpy.asarray(S, np.float32), 2.0, 0.01, [(5, S.shape[2]), (4, 7)], mode)

    def results(backend: Engine) -> object:
        tau = np.ones(2, np.float32)
        scores = backend.score(problem, None), backend.score(problem, tau)
        return scores, backend.paths(problem, None, None, 1), backend.gradients(problem, tau, 3)

    pairs = zip(*(jax.tree.leaves(results(backend)) for backend in (gpu, wavefront)), strict=True)
    if not all(np.allclose(ours, theirs, atol=1e-3) for ours, theirs in pairs):
        raise RuntimeError("the GPU kernels gave a wrong result on a test problem")
