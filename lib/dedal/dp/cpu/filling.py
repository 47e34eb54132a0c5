"""Runs the kernels on all cores, into arrays that the caller gives."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from dedal.dp import forms
from dedal.dp.cpu import kernels, memory, sources
from dedal.dp.cpu.semirings import Hard, Quick, Semiring, Soft
from dedal.dp.cpu.simd import LANES
from dedal.dp.problem import Problem
from dedal.dp.tape import SHARES
from dedal.runtime.threads import THREADS

CELLS_PER_THREAD = 50_000  # below this, waking a thread costs more than it saves


def fill_scores(problem: Problem, tau: np.ndarray | None, scores: np.ndarray) -> None:
    def work(ring: Semiring, inputs: kernels.Inputs, batch: np.ndarray, n: int, chunks: int) -> None:
        kernels.score(ring, inputs, batch, _weights(kernels.STATES * chunks), _weights(n), scores)

    _share_out(_quick_first(work, problem, scores), problem, tau)


def fill_paths(
    problem: Problem,
    tau: np.ndarray | None,
    seeds: np.ndarray | None,
    scores: np.ndarray,
    partners: np.ndarray,
) -> None:
    def work(ring: Semiring, inputs: kernels.Inputs, batch: np.ndarray, n: int, chunks: int) -> None:
        entries = n * chunks * SHARES
        tape = memory.tape(entries // 2).view(np.uint16) if tau is None else memory.tape(entries * LANES)
        state, ends = _weights(kernels.STATES * chunks), _weights(n)
        kernels.paths(ring, inputs, batch, state, ends, tape, seeds, scores, partners)

    _share_out(work, problem, tau)


def fill_gradients(problem: Problem, tau: np.ndarray | None, scores: np.ndarray, *cells: np.ndarray) -> None:
    def work(ring: Semiring, inputs: kernels.Inputs, batch: np.ndarray, n: int, chunks: int) -> None:
        row = chunks * SHARES * LANES
        # A large pair's tape is short enough to stay in cache, which repays computing it twice.
        rows = n if n * row <= memory.KEPT_FLOATS else math.isqrt(n)
        block = _round_up(max(rows, 1), sources.PANEL)
        states, flows = memory.scratch(n // block + 2, row), _weights(kernels.STATES * chunks)
        tape = memory.tape(min(block, n) * row)
        kernels.gradients(ring, inputs, batch, states, _weights(n), tape, flows, block, scores, cells)

    _share_out(_quick_first(work, problem, scores), problem, tau)
    for pair in np.flatnonzero(np.isnan(scores)):
        n, m = problem.lengths[pair]
        for gradient in cells:
            gradient[pair] = 0
            gradient[pair, :n, :m] = np.nan


def _quick_first(work: Callable[..., None], problem: Problem, scores: np.ndarray) -> Callable[..., None]:
    def both(ring: Semiring, inputs: kernels.Inputs, batch: np.ndarray, *size: int) -> None:
        if isinstance(ring, Soft) and problem.start is None:
            work(Quick(ring.scale), inputs, batch, *size)
            batch = batch[np.isnan(scores[batch])]
        if len(batch):
            work(ring, inputs, batch, *size)

    return both


def read_only(array: object, dtype: str | None = None) -> np.ndarray:
    # One array type, so that each kernel is compiled once.
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def _share_out(work: Callable[..., None], problem: Problem, tau: np.ndarray | None) -> None:
    """Deals the pairs to the threads, largest first."""

    def run(ring: Semiring, batch: np.ndarray) -> None:
        n, m = problem.lengths[batch].max(axis=0).tolist()
        readers = (_source(form, m) for form in (problem.S, problem.O, problem.E, problem.start, problem.end))
        inputs = kernels.Inputs._make([*readers, problem.empty, problem.lengths])
        work(ring, inputs, batch, n, max(-(-m // LANES), 1))

    def ring_at(value: float | None) -> Semiring:
        return Hard() if value is None else Soft(float(np.float32(1 / (value * math.log(2)))))

    if len(problem.lengths) == 1:
        return run(ring_at(None if tau is None else float(tau[0])), np.zeros(1, np.int64))
    cells = problem.lengths.prod(axis=1, dtype=np.int64)
    order = np.argsort(-cells)
    jobs = []
    # There is one temperature, unless vmap runs over several.
    for value in [None] if tau is None else np.unique(tau).tolist():
        ring = ring_at(value)
        same = order if tau is None else order[tau[order] == value]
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


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _source(form: forms.Form | None, m: int) -> sources.Source:
    width = _round_up(max(m, 1), sources.TILE)
    match form:
        case forms.Dense():
            return sources.Dense(np.asarray(form.values))
        case forms.Constant():
            return sources.Constant(np.asarray(form.value))
        case forms.Lookup():
            return sources.Lookup(
                np.asarray(form.matrix),
                np.asarray(form.x),
                np.asarray(form.y),
                memory.scratch(form.matrix.shape[1] + 1, width),
            )
        case forms.LowRank():
            tiles = memory.scratch(width // sources.TILE, form.y.shape[2], sources.TILE)
            return sources.LowRank(
                np.asarray(form.x),
                np.asarray(form.y),
                form.softplus,
                tiles,
                memory.scratch(sources.PANEL, width),
            )
        case forms.Overhangs():
            return sources.Overhangs(np.asarray(form.x), np.asarray(form.y), form.best_only)
    return sources.Free()


def _weights(count: int) -> np.ndarray:
    return memory.scratch(2 * LANES * count)


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step
