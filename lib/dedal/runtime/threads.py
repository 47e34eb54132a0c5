"""Work on all cores, with results in order and a bounded amount under way."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property

import numpy as np  # noqa: F401 (its BLAS must be loaded to be found)
from threadpoolctl import ThreadpoolController

THREADS = os.process_cpu_count() or 1


def keep_to_share(turn: int, shares: int) -> None:
    """Holds this thread, and the programs that it starts, to one share of the cores. Only Linux can."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[turn::shares])


class _OneBlasThread:
    """Keeps NumPy's products to one thread while any caller asks. Its idle threads would spin."""

    def __init__(self) -> None:
        self._lock, self._callers, self._limit = threading.RLock(), 0, ExitStack()

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit.enter_context(self._libraries.limit(limits=1))
            self._callers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers and not sys.is_finalizing():
                self._limit.close()


one_blas_thread = _OneBlasThread()


def in_order[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    share: Callable[[Item], float] = lambda item: 0,
    threads: int = THREADS,
) -> Generator[Result]:
    """Like `map`. An item's `share` is of the memory that all may take at once; one alone may exceed it."""
    waiting: deque[tuple[Future[Result], float]] = deque()
    pool = ThreadPoolExecutor(threads)
    with one_blas_thread:
        try:
            for item in items:
                needed = max(share(item), 1 / (4 * threads))
                while waiting and (waiting[0][0].done() or needed + sum(taken for _, taken in waiting) > 1):
                    yield waiting.popleft()[0].result()
                waiting.append((pool.submit(function, item), needed))
            while waiting:
                yield waiting.popleft()[0].result()
        finally:
            pool.shutdown(not sys.is_finalizing(), cancel_futures=True)  # no thread can be joined at exit
