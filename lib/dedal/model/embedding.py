"""Running the encoder: on a padded batch, or on one sequence of any length."""

from collections.abc import Iterator

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from dedal.model.config import EncoderConfig
from dedal.model.encoder import Pass, Tokens, encode
from dedal.model.vocabulary import VOCABULARIES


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


def padded_length(length: int) -> int:
    """The next of a few lengths, so that few shapes are compiled. With ESM-2's two end tokens it is round."""
    step = 16 if length <= 254 else 32 if length <= 510 else 64
    return -(-(length + 2) // step) * step - 2


def windows(length: int, size: int) -> Iterator[slice]:
    """Evenly spaced windows that cover a sequence and overlap by at least a quarter."""
    count = 1 + max(0, -(-(length - size) // (size - size // 4)))
    for start in np.linspace(0, max(length - size, 0), count).round().astype(int).tolist():
        yield slice(start, min(start + size, length))


def embed(config: EncoderConfig, params: hk.Params, taps: tuple[int, ...], sequence: str) -> np.ndarray:
    """[residues, taps, width]. Sequences go through alone, so none can affect another's rounding."""
    total = np.zeros((len(sequence), len(taps), config.width), np.float32)
    weights = np.zeros((len(sequence), 1, 1), np.float32)
    for window in windows(len(sequence), config.window):
        size = window.stop - window.start
        tokens = VOCABULARIES[config.vocabulary].encode([sequence[window]], padded_length(size))
        states = np.asarray(residue_states.apply(params, None, config, taps, tokens))[0, :size]
        # Where windows overlap, trust the one that sees more on both sides of the residue.
        margin = np.minimum(np.arange(1, size + 1), np.arange(size, 0, -1)).astype(np.float32)[:, None, None]
        total[window] += margin * states
        weights[window] += margin
    return total / weights
