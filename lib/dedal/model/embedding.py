"""Running a trained encoder, and a trained head, on one sequence of any length."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dedal.model import esm, precision, sixteen_bit
from dedal.model.checkpoint import Model
from dedal.model.config import EncoderConfig, HeadConfig
from dedal.model.head import Residues
from dedal.model.layers import Stored
from dedal.model.weights import Modules, Readable
from dedal.runtime import devices
from dedal.runtime.devices import jax
from dedal.runtime.threads import in_order, one_blas_thread

if TYPE_CHECKING:
    from dedal.model import compiled


def windows(length: int, size: int, overlap: int) -> Iterator[slice]:
    """Evenly spaced windows that cover a sequence, and overlap by at least so much."""
    count = 1 + max(0, -(-(length - size) // (size - overlap)))
    for start in np.linspace(0, max(length - size, 0), count).round().astype(int).tolist():
        yield slice(start, min(start + size, length))


class Embedder:
    """Gives a sequence's [residues, taps, width]. Each goes alone, so none affects another's rounding."""

    def __init__(
        self, config: EncoderConfig, params: Readable, taps: tuple[int, ...], device: jax.Device | None = None
    ):
        self.config, self.taps = config, taps
        self.arithmetic = precision.arithmetic(bool(config.pretrained))
        self._whole: sixteen_bit.Encoder | compiled.Encoder
        if self.arithmetic in precision.OURS:
            self._whole = sixteen_bit.Encoder(config, params, taps)
        else:
            from dedal.model.compiled import Encoder

            self._whole = Encoder(config, dict(params), taps, device)

    @classmethod
    def of(
        cls, model: Model, esm_folder: str | Path | None = None, device: jax.Device | None = None
    ) -> Embedder:
        params = model.params.get("encoder") or esm.OnDisk(model.config.encoder, esm_folder)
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

    def many(self, sequences: Sequence[str]) -> Iterator[np.ndarray]:
        """An accelerator takes them in batches, since one alone would leave it idle."""
        if isinstance(self._whole, sixteen_bit.Encoder) or not devices.on_accelerator():
            return in_order(self, sequences)
        found = self._whole.in_batches([s for s in sequences if len(s) <= self.config.window])
        return (found[s] if s in found else self(s) for s in sequences)


def head_of[Output](
    network: Callable[..., Output], config: HeadConfig, weights: Modules, device: jax.Device | None = None
) -> Callable[[str, np.ndarray], Output]:
    """From a sequence and its states to the network's output, as a batch of one."""
    if devices.on_accelerator():
        from dedal.model import compiled

        return compiled.head(network, config, weights, device)
    stored: Modules = {name: {k: np.asarray(v) for k, v in own.items()} for name, own in weights.items()}

    def run(sequence: str, states: np.ndarray) -> Output:
        with one_blas_thread:  # so that it rounds alike, whoever calls
            return network(Stored(stored), config, states[None], Residues.of([sequence], len(sequence)))

    return run
