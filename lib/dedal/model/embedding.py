"""Running the encoder: on a padded batch, or on one sequence of any length."""

from collections.abc import Iterator, Sequence
from itertools import batched, groupby
from pathlib import Path

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from dedal.model import esm, precision, sixteen_bit
from dedal.model.checkpoint import Model
from dedal.model.config import EncoderConfig
from dedal.model.encoder import Pass, Tokens, encode
from dedal.model.vocabulary import VOCABULARIES
from dedal.model.weights import Modules
from dedal.runtime.threads import in_order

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


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def padded_length(length: int) -> int:
    """The next of a few lengths, so that few shapes are compiled. With ESM-2's two end tokens it is round."""
    if on_accelerator():  # where compiling costs far more than padding
        return max(1 << (length + 1).bit_length(), 128) - 2
    step = 16 if length <= 254 else 32 if length <= 510 else 64
    return -(-(length + 2) // step) * step - 2


def windows(length: int, size: int, overlap: int) -> Iterator[slice]:
    """Evenly spaced windows that cover a sequence, and overlap by at least so much."""
    count = 1 + max(0, -(-(length - size) // (size - overlap)))
    for start in np.linspace(0, max(length - size, 0), count).round().astype(int).tolist():
        yield slice(start, min(start + size, length))


class Embedder:
    """Gives a sequence's [residues, taps, width]. Each goes alone, so none affects another's rounding."""

    def __init__(
        self, config: EncoderConfig, params: Modules, taps: tuple[int, ...], device: jax.Device | None = None
    ):
        self.config, self.taps = config, taps
        self.arithmetic = precision.arithmetic(bool(config.pretrained))
        quick = self.arithmetic in precision.OURS
        self._kernels = sixteen_bit.Encoder(config, params, taps) if quick else None
        self._how = Pass(exact=precision.exact())
        self._params = None if self._kernels else jax.device_put(params, device)

    @classmethod
    def of(
        cls, model: Model, esm_folder: str | Path | None = None, device: jax.Device | None = None
    ) -> Embedder:
        params = model.params.get("encoder") or esm.load(model.config.encoder, esm_folder)
        return cls(model.config.encoder, params, model.config.head.taps, device)

    def __call__(self, sequence: str) -> np.ndarray:
        if len(sequence) <= self.config.window:
            return self._whole(sequence)
        total = np.zeros((len(sequence), len(self.taps), self.config.width), np.float32)
        weights = np.zeros((len(sequence), 1, 1), np.float32)
        # Where windows overlap, trust the one that sees more on both sides of the residue.
        rising = np.arange(1, self.config.window + 1, dtype=np.float32)
        margin = np.minimum(rising, rising[::-1])[:, None, None]
        for window in windows(len(sequence), self.config.window, self.config.window // 4):
            total[window] += margin * self._whole(sequence[window])
            weights[window] += margin
        total /= weights
        return total

    def many(self, sequences: Sequence[str]) -> list[np.ndarray]:
        """An accelerator takes them in batches, since one alone would leave it idle."""
        if not on_accelerator():
            return list(in_order(self, sequences))
        found, vocabulary = dict[str, np.ndarray](), VOCABULARIES[self.config.vocabulary]
        short = sorted((s for s in sequences if len(s) <= self.config.window), key=len)
        for length, alike in groupby(short, lambda sequence: padded_length(len(sequence))):
            rows = max(TOKENS_AT_ONCE // (length + 2), 1)
            for some in batched(alike, rows, strict=False):
                tokens = np.resize(vocabulary.encode(some, length), (rows, vocabulary.offset + length + 1))
                states = residue_states.apply(self._params, None, self.config, self.taps, tokens, self._how)
                found |= {s: row[: len(s)] for s, row in zip(some, np.asarray(states), strict=False)}
        return [found[s] if s in found else self(s) for s in sequences]

    def _whole(self, sequence: str) -> np.ndarray:
        vocabulary = VOCABULARIES[self.config.vocabulary]
        if self._kernels:
            return self._kernels(vocabulary.encode([sequence], len(sequence))[0])[vocabulary.offset : -1]
        # Our own encoders have few layers, so it pays to compile them whole, and at fewer lengths.
        apply, least = (residue_states.apply, 1) if self.config.pretrained else (_compiled_whole, 127)
        tokens = vocabulary.encode([sequence], padded_length(max(len(sequence), least)))
        states = apply(self._params, None, self.config, self.taps, tokens, self._how)
        return np.asarray(states)[0, : len(sequence)]
