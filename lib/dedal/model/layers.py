"""The layers that the heads are written in. Haiku's train them, and NumPy's run them on a processor."""

from types import ModuleType
from typing import Protocol

import numpy as np
from jaxtyping import Bool, Float

from dedal.dp.forms import Array, namespace
from dedal.model.weights import Modules


class Layers(Protocol):
    """Each name is that of a module in the checkpoint."""

    @property
    def xp(self) -> ModuleType: ...
    def parameter(self, name: str, key: str, start: np.ndarray, trained: bool = True) -> Array: ...
    def linear(self, name: str, x: Array, size: int, bias: bool = True, from_zero: bool = False) -> Array: ...
    def embed(self, name: str, codes: Array, count: int, size: int) -> Array: ...
    def normalize(self, name: str, x: Array) -> Array: ...
    def gelu(self, x: Array) -> Array: ...
    def dropout(self, x: Array, rate: float) -> Array: ...


class Stored:
    """On trained weights. Nothing is compiled, so no sequence is padded."""

    xp = np

    def __init__(self, weights: Modules):
        self._weights = weights

    def parameter(self, name: str, key: str, start: np.ndarray, trained: bool = True) -> Array:
        return self._weights[name][key]

    def linear(self, name: str, x: Array, size: int, bias: bool = True, from_zero: bool = False) -> Array:
        return x @ self._weights[name]["w"] + self._weights[name].get("b", 0)

    def embed(self, name: str, codes: Array, count: int, size: int) -> Array:
        return self._weights[name]["embeddings"][codes]

    def normalize(self, name: str, x: Array) -> Array:
        x = x - x.mean(axis=-1, keepdims=True)
        x *= (np.vecdot(x, x)[..., None] / x.shape[-1] + 1e-5) ** -0.5
        return x * self._weights[name]["scale"] + self._weights[name]["offset"]

    def gelu(self, x: Array) -> Array:
        return x * (0.5 + 0.5 * np.tanh(x * ((2 / np.pi) ** 0.5 * (1 + 0.044715 * x * x))))

    def dropout(self, x: Array, rate: float) -> Array:
        return x


def neighbourhoods(
    x: Float[Array, "batch n width"], present: Bool[Array, "batch n"], size: int
) -> Float[Array, "batch n size*width"]:
    """A linear map of these is a convolution. XLA's own are slow to differentiate on a CPU."""
    xp = namespace((x, present))
    padded = xp.pad(xp.where(present[..., None], x, 0), ((0, 0), ((size - 1) // 2, size // 2), (0, 0)))
    return xp.concatenate([padded[:, k : k + x.shape[1]] for k in range(size)], axis=-1)


def softplus(x: Array) -> Array:
    return namespace(x).logaddexp(x, 0)


def angles(length: int, size: int) -> Float[np.ndarray, "length half"]:
    """Of each position, for sinusoidal or rotary encoding."""
    frequencies = 10_000.0 ** (-np.arange(0, size, 2) / size)
    return (np.arange(length)[:, None] * frequencies).astype(np.float32)
