"""Working memory for the kernels. Touching a fresh page costs more than aligning the cells that it holds."""

import ctypes
import math
import mmap
import threading

import numpy as np

from dedal.dp.cpu.simd import LANES

KEPT_FLOATS = 2**21  # each thread keeps a tape of 8 MB between calls
HUGE_BYTES = 2**25  # from this size on, malloc maps fresh pages each time; below it, huge ones can do harm
_local = threading.local()


def scratch(*shape: int) -> np.ndarray:
    """Starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    raw = np.empty(size + LANES, np.float32)
    skip = -raw.ctypes.data // 4 % LANES
    return raw[skip : skip + size].reshape(shape)


def tape(size: int) -> np.ndarray:
    if size > KEPT_FLOATS:
        return scratch(size)
    if not hasattr(_local, "tape"):
        _local.tape = scratch(KEPT_FLOATS)
    return _local.tape[:size]


def ask_for_huge_pages(array: np.ndarray) -> np.ndarray:
    """XLA does not, and so a large gradient would spend half of its time on page faults."""
    if array.nbytes >= HUGE_BYTES and hasattr(mmap, "MADV_HUGEPAGE"):
        start = ctypes.c_void_p(array.ctypes.data // mmap.PAGESIZE * mmap.PAGESIZE)
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(array.nbytes), mmap.MADV_HUGEPAGE)
    return array
