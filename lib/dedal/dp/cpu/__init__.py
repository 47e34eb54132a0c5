"""The CPU back end: compiled kernels on all cores, called directly or from inside `jax.jit`."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import jax
import numpy as np

from dedal.dp import forms
from dedal.dp.callbacks import Spec, call_on_buffers
from dedal.dp.cpu import kernels, sources
from dedal.dp.cpu.semirings import Hard, Soft
from dedal.dp.cpu.simd import LANES
from dedal.dp.problem import Problem
from dedal.dp.tape import SHARES

TAPE_BYTES = 2**24  # a larger pair recomputes its tape in blocks
CELLS_PER_THREAD = 50_000  # below this, waking a thread costs more than it saves
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def score(problem: Problem, tau: Any) -> Any:
    return _call(_score, [Spec(problem.shape[:1], np.float32)], problem, tau)[0]


def paths(problem: Problem, tau: Any, seeds: Any, count: int) -> tuple[Any, Any]:
    batch, n, _ = problem.shape
    specs = [Spec((batch,), np.float32), Spec((batch, count, n), np.int32)]
    scores, partners = _call(_paths, specs, problem, tau, seeds)
    return scores, partners


def gradients(problem: Problem, tau: Any, count: int) -> tuple[Any, list[Any]]:
    specs = [Spec(problem.shape[:1], np.float32), *[Spec(problem.shape, np.float32)] * count]
    scores, *cells = _call(_gradients, specs, problem, tau)
    return scores, cells


def _score(problem: Problem, tau: Any, scores: np.ndarray) -> None:
    def work(ring: Any, inputs: kernels.Inputs, batch: np.ndarray, n: int, chunks: int) -> None:
        kernels.score(ring, inputs, batch, _weights(kernels.STATES * chunks), _weights(n), scores)

    _share_out(work, problem, tau)


def _paths(problem: Problem, tau: Any, seeds: Any, scores: np.ndarray, partners: np.ndarray) -> None:
    def work(ring: Any, inputs: kernels.Inputs, batch: np.ndarray, n: int, chunks: int) -> None:
        entries = n * chunks * SHARES
        tape = np.empty(entries, np.uint16) if tau is None else _scratch(entries * LANES)
        state, ends = _weights(kernels.STATES * chunks), _weights(n)
        kernels.paths(ring, inputs, batch, state, ends, tape, seeds, scores, partners)

    _share_out(work, problem, tau)


def _gradients(problem: Problem, tau: Any, scores: np.ndarray, *cells: np.ndarray) -> None:
    def work(ring: Any, inputs: kernels.Inputs, batch: np.ndarray, n: int, chunks: int) -> None:
        row = chunks * SHARES * LANES
        block = _round_up(max(min(n, TAPE_BYTES // (4 * row)), math.isqrt(n), 1), sources.PANEL)
        states, flows = _scratch(n // block + 2, row), _weights(kernels.STATES * chunks)
        kernels.gradients(
            ring, inputs, batch, states, _weights(n), _scratch(block * row), flows, block, scores, cells
        )

    _share_out(work, problem, tau)


def _call(fill: Callable[..., None], specs: list[Spec], *arguments: Any) -> list[Any]:
    """Runs `fill(*arguments, *outputs)`: at once on NumPy arrays, else on XLA's own buffers."""

    def run(context: Any, outputs: list[Any], *inputs: Any) -> None:
        fill(*jax.tree.map(_read_only, inputs), *map(np.asarray, outputs))

    if forms.namespace(arguments) is not np:
        return call_on_buffers(run, specs, *arguments)
    outputs = [np.empty(spec.shape, spec.dtype) for spec in specs]
    run(None, outputs, *arguments)
    return outputs


def _read_only(array: np.ndarray) -> np.ndarray:
    # One array type, so that each kernel is compiled once.
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _share_out(work: Callable[..., None], problem: Problem, tau: Any) -> None:
    """Deals the pairs to the threads, largest first."""

    def run(ring: Any, batch: np.ndarray) -> None:
        n, m = problem.lengths[batch].max(axis=0).tolist()
        inputs = (_source(form, m) for form in (problem.S, problem.O, problem.E, problem.start, problem.end))
        work(ring, kernels.Inputs(*inputs, problem.empty, problem.lengths), batch, n, max(-(-m // LANES), 1))

    cells = problem.lengths.prod(axis=1, dtype=np.int64)
    order = np.argsort(-cells)
    jobs = []
    # There is one temperature, unless vmap runs over several.
    for value in [None] if tau is None else np.unique(tau).tolist():
        ring = Hard() if value is None else Soft(float(np.float32(1 / (value * math.log(2)))))
        same = order if value is None else order[tau[order] == value]
        threads = min(THREADS, len(same), 1 + int(cells[same].sum()) // CELLS_PER_THREAD)
        turn = np.arange(len(same)) % max(2 * threads, 1)  # there and back, so that none always gets more
        jobs += [(ring, same[(turn == k) | (turn == 2 * threads - 1 - k)]) for k in range(threads)]
    others = [_pool().submit(run, *job) for job in jobs[1:]]
    try:
        for job in jobs[:1]:
            run(*job)
    finally:  # the buffers must outlive every thread
        for other in others:
            other.result()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, "dedal-dp")


def _source(form: forms.Form | None, m: int) -> Any:
    width = _round_up(max(m, 1), sources.TILE)
    match form:
        case forms.Dense():
            return sources.Dense(form.values)
        case forms.Constant():
            return sources.Constant(form.value)
        case forms.Lookup():
            return sources.Lookup(form.matrix, form.x, form.y, _scratch(form.matrix.shape[1] + 1, width))
        case forms.LowRank():
            tiles = _scratch(width // sources.TILE, form.y.shape[2], sources.TILE)
            return sources.LowRank(form.x, form.y, form.softplus, tiles, _scratch(sources.PANEL, width))
        case forms.Overhangs():
            return sources.Overhangs(form.x, form.y, form.best_only)
    return sources.Free()


def _weights(count: int) -> np.ndarray:
    return _scratch(2 * LANES * count)


def _scratch(*shape: int) -> np.ndarray:
    """Starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    raw = np.empty(size + LANES, np.float32)
    skip = -raw.__array_interface__["data"][0] // 4 % LANES
    return raw[skip : skip + size].reshape(shape)


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step
