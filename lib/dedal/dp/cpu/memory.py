"""Working memory for the kernels. Touching a fresh page costs more than aligning the cells that it holds."""

import math
import threading

import numpy as np

from dedal.dp.cpu.simd import LANES

KEPT_FLOATS = 2**21  # each thread keeps a tape of 8 MB between calls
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
