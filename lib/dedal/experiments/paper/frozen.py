"""A frozen ESM-2 reads each sequence once, for all the models that are built on it."""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np

from dedal.experiments.paper.variants import taps
from dedal.model import esm
from dedal.model.config import EncoderConfig, ModelConfig
from dedal.model.embedding import Embedder
from dedal.training.cache import EmbeddingCache


class FrozenStates:
    """The layers that one model reads, from a cache that holds those of every variant."""

    def __init__(self, config: ModelConfig):
        self._cache, self._layers = _shared(config.encoder), slice(-len(config.head.taps), None)

    def add(self, sequences: Iterable[str]) -> None:
        self._cache.add(sequences)

    def __call__(self, sequence: str) -> np.ndarray:
        return self._cache[sequence][:, self._layers]

    def padded(self, sequences: list[str], length: int) -> np.ndarray:
        return self._cache.padded(sequences, length)[:, :, self._layers]


@cache
def _shared(encoder: EncoderConfig) -> EmbeddingCache:
    return EmbeddingCache(Embedder(encoder, esm.OnDisk(encoder), taps(encoder)), math.inf)
