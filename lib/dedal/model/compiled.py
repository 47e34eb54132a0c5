"""The encoder and the heads through XLA, which compiles them for each of a few lengths."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import batched, groupby

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from dedal.model import networks, precision
from dedal.model.config import EncoderConfig, HeadConfig
from dedal.model.encoder import Pass, Tokens, encode
from dedal.model.head import Residues
from dedal.model.vocabulary import VOCABULARIES
from dedal.model.weights import Modules
from dedal.runtime import devices

TOKENS_AT_ONCE = 2**13


def _residue_states(
    config: EncoderConfig, taps: tuple[int, ...], tokens: Tokens, how: Pass | None = None
) -> Float[Array, "batch residues taps width"]:
    return _stacked(encode(config, tokens, taps, how), config)


@jax.jit(static_argnums=1)
def _stacked(states: list[Array], config: EncoderConfig) -> Array:
    stacked = jnp.stack(states, axis=2)[:, VOCABULARIES[config.vocabulary].offset : -1]
    if not config.pretrained:
        return stacked
    # ESM-2's inner layers differ in scale by orders of magnitude, and would overflow the cache's float16.
    return jax.nn.standardize(stacked, variance=stacked.var(axis=-1, keepdims=True))


residue_states = hk.transform(_residue_states)
_compiled_whole = jax.jit(residue_states.apply, static_argnums=(2, 3, 5))


def padded_length(length: int) -> int:
    """The next of a few lengths, so that few shapes are compiled. With ESM-2's two end tokens it is round."""
    if devices.on_accelerator():  # where compiling costs far more than padding
        return max(1 << (length + 1).bit_length(), 128) - 2
    step = 16 if length <= 254 else 32 if length <= 510 else 64
    return -(-(length + 2) // step) * step - 2


class Encoder:
    def __init__(
        self, config: EncoderConfig, params: Modules, taps: tuple[int, ...], device: jax.Device | None
    ):
        self._config, self._taps, self._how = config, taps, Pass(exact=precision.exact())
        self._params, self._vocabulary = jax.device_put(params, device), VOCABULARIES[config.vocabulary]

    def __call__(self, sequence: str) -> np.ndarray:
        # Our own encoders have few layers, so it pays to compile them whole, and at fewer lengths.
        apply, least = (residue_states.apply, 1) if self._config.pretrained else (_compiled_whole, 127)
        tokens = self._vocabulary.encode([sequence], padded_length(max(len(sequence), least)))
        states = apply(self._params, None, self._config, self._taps, tokens, self._how)
        return np.asarray(states)[0, : len(sequence)]

    def in_batches(self, sequences: Sequence[str]) -> dict[str, np.ndarray]:
        found = dict[str, np.ndarray]()
        for length, alike in groupby(sorted(sequences, key=len), lambda s: padded_length(len(s))):
            rows = max(TOKENS_AT_ONCE // (length + 2), 1)
            for some in batched(alike, rows, strict=False):
                tokens = self._vocabulary.encode(some, length)
                tokens = np.resize(tokens, (rows, tokens.shape[1]))
                states = residue_states.apply(self._params, None, self._config, self._taps, tokens, self._how)
                found |= {s: row[: len(s)] for s, row in zip(some, np.asarray(states), strict=False)}
        return found


def head[Output](
    network: Callable[..., Output], config: HeadConfig, weights: Modules, device: jax.Device | None
) -> Callable[[str, np.ndarray], Output]:
    placed = jax.device_put(weights, device)

    def run(sequence: str, states: np.ndarray) -> Output:
        length = len(sequence)
        size = max(1 << (length - 1).bit_length(), 256) if length <= 4096 else -(-length // 4096) * 4096
        padded = np.zeros((1, size, *states.shape[1:]), np.float32)
        padded[0, :length] = states
        found = _jitted(network)(placed, None, config, padded, Residues.of([sequence], size))
        return jax.tree.map(lambda a: np.asarray(a)[:, :length] if a.ndim > 1 else np.asarray(a), found)

    return run


@cache
def _jitted(network: Callable[..., object]) -> Callable[..., object]:
    exactly = jax.default_matmul_precision("highest")  # an accelerator would round, for little gain
    return jax.jit(exactly(networks.transformed(network).apply), static_argnums=2)
