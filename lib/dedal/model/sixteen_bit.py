"""Runs ESM-2 on one sequence through `dedal.model.kernels`, on the CPUs that gain from it."""

import threading
from functools import partial

import ml_dtypes
import numpy as np
from jaxtyping import Float

from dedal.dp.cpu import halves, memory
from dedal.dp.forms import Array
from dedal.model import kernels
from dedal.model.config import EncoderConfig
from dedal.model.kernels import BLOCK, CHUNK
from dedal.model.layers import angles
from dedal.model.vocabulary import VOCABULARIES
from dedal.model.weights import Readable
from dedal.runtime.threads import in_order


class Encoder:
    """Nothing is compiled for a length, and threads may share it."""

    def __init__(self, config: EncoderConfig, params: Readable, taps: tuple[int, ...]):
        self._config, self._taps, self._local = config, taps, threading.local()
        self._table = np.asarray(params["input/embed"]["embeddings"]) * VOCABULARIES[config.vocabulary].scale
        self._output_norm = _norm(params["output/norm"])
        self._layers = list(in_order(partial(_layer, params), range(max(taps))))

    def __call__(self, sequence: str) -> Float[np.ndarray, "residues taps width"]:
        vocabulary = VOCABULARIES[self._config.vocabulary]
        tokens = vocabulary.encode([sequence], len(sequence))[0]
        if not hasattr(self._local, "memory"):
            self._local.memory = _allocate(self._config)
        (x, work), count, width = self._local.memory, len(tokens), self._config.width
        x = x[: -(-count // BLOCK)]
        x[:] = self._table[np.resize(tokens, (len(x), BLOCK))].swapaxes(1, 2)
        states = np.empty((len(x), BLOCK, len(self._taps), width), np.float32)
        for depth, layer in enumerate(self._layers, 1):
            kernels.layer(layer, x, count, work)
            if depth in self._taps:
                tapped = _standardized(x)
                if depth == self._config.layers:
                    tapped = _standardized(
                        tapped * self._output_norm[0, :, None] + self._output_norm[1, :, None]
                    )
                states[:, :, self._taps.index(depth)] = tapped.swapaxes(1, 2)
        return states.reshape(-1, *states.shape[2:])[vocabulary.offset : count - 1]


def _standardized(x: np.ndarray) -> np.ndarray:
    x = x - x.mean(axis=1, keepdims=True)
    x /= np.sqrt(np.einsum("bft,bft->bt", x, x)[:, None] / x.shape[1] + 1e-5)
    return x


def _layer(params: Readable, k: int) -> kernels.Layer:
    return kernels.Layer._make(
        (_norm if name.endswith("norm") else _linear)(params[f"layer_{k}/{name}"])
        for name in kernels.Layer._fields
    )


def _norm(params: dict[str, Array]) -> np.ndarray:
    return np.array([params["scale"], params["offset"]])


def _linear(params: dict[str, Array]) -> kernels.Linear:
    rows = np.ascontiguousarray(np.asarray(params["w"]).T)
    units = np.sqrt(np.einsum("oi,oi->o", rows, rows) + 1e-12) / kernels.NORM
    whole = halves.integers_pay()
    rounded = np.rint(rows / units[:, None]).astype(np.int16) if whole else rows.astype(ml_dtypes.bfloat16)
    return kernels.Linear(rounded.view(np.float32), np.array(params["b"]), units)


def _allocate(config: EncoderConfig) -> tuple[np.ndarray, kernels.Workspace]:
    blocks, width = -(-(config.window + 2) // BLOCK), config.width
    turns = angles(blocks * BLOCK, width // config.heads)
    rotation = np.hstack([np.cos(turns), np.sin(turns)]).reshape(blocks, BLOCK, -1).swapaxes(1, 2).copy()
    return memory.scratch(blocks, width, BLOCK), kernels.Workspace(
        rotation,
        queries=memory.scratch(blocks, width // 2, BLOCK),
        keys=memory.scratch(blocks, width // 2, BLOCK),
        values=memory.scratch(width, (blocks + 1) * BLOCK // 2),  # an odd stride spreads rows over the cache
        scores=memory.scratch(blocks * BLOCK + 1, BLOCK),
        inputs=memory.scratch(CHUNK, width // 2, BLOCK),
        outputs=memory.scratch(CHUNK, width, BLOCK),
        hidden=memory.scratch(CHUNK, 2 * width, BLOCK),
        units=memory.scratch(CHUNK, BLOCK),
    )
