"""Working memory for the kernels. Touching a fresh page costs more than aligning the cells that it holds."""

import ctypes
import math
import mmap
import sys
import threading

import numpy as np

from dedal.dp.cpu.simd import LANES

KEPT_FLOATS = 2**21  # each thread keeps a tape of 8 MB between calls
_HUGE_PAGE = 2**21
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


def use_huge_pages(array: np.ndarray) -> None:
    """As NumPy does for its own large arrays, and XLA does not. It is only advice."""
    if sys.platform == "linux" and array.nbytes >= 2 * _HUGE_PAGE:
        skip = -array.ctypes.data % mmap.PAGESIZE
        start, size = ctypes.c_void_p(array.ctypes.data + skip), ctypes.c_size_t(array.nbytes - skip)
        ctypes.CDLL(None).madvise(start, size, mmap.MADV_HUGEPAGE)
