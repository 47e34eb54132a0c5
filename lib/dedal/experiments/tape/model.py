"""An encoder with a TAPE head on it, and its batches."""

from dataclasses import dataclass
from typing import NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dedal.experiments.tape import heads
from dedal.experiments.tape.tasks import Labelled, TapeTask
from dedal.model import head, networks
from dedal.model.compiled import residue_states
from dedal.model.config import EncoderConfig, HeadConfig
from dedal.model.encoder import Pass
from dedal.model.weights import Modules, Weights
from dedal.training.batches import Inputs
from dedal.training.buckets import sliced
from dedal.training.language import mean_cross_entropy

CONTACT_DISTANCE = 8.0  # ångströms
MEDIUM_RANGE = (12, 24)  # residues apart, from the first and short of the second
LEAST_SEPARATION = 6  # closer pairs are not trained on


class Item(NamedTuple):
    protein: Labelled
    start: int = 0  # contacts are predicted in a window along the diagonal, which begins here


class LabelledBatch(NamedTuple):
    inputs: np.ndarray  # tokens, or a frozen encoder's states
    residues: head.Residues
    starts: np.ndarray
    labels: np.ndarray  # a class, which is -1 if unknown, or a measured value

    @property
    def weight(self) -> float:
        return float(len(self.labels) if self.labels.dtype.kind == "f" else (self.labels >= 0).sum())

    def parts(self, size: int) -> list[LabelledBatch]:
        return sliced(self, size)


@dataclass(frozen=True)
class Predictor:
    task: TapeTask
    encoder: EncoderConfig
    taps: tuple[int, ...]
    trunk: HeadConfig | None  # a shipped model's, which lies between its encoder and its embeddings
    window: int
    channels: int
    how: Pass

    def __call__(self, params: Weights, key: Array, batch: LabelledBatch) -> tuple[Array, dict[str, Array]]:
        outputs = self.outputs(params, key, batch)
        if self.task.measure == "MSE":
            return jnp.mean((outputs[:, 0] - batch.labels) ** 2), {}
        return mean_cross_entropy(outputs, batch.labels), {}

    def outputs(self, params: Weights, key: Array | None, batch: LabelledBatch) -> Array:
        """With dropout only if there is a key."""
        keys = (None, None) if key is None else jax.random.split(key)
        x = jnp.asarray(batch.inputs)
        if "encoder" in params:
            how = self.how._replace(dropout=key is not None)
            x = residue_states.apply(params["encoder"], keys[0], self.encoder, self.taps, x, how)
        if self.trunk:
            x = networks.features.apply(params["head"], None, self.trunk, x, batch.residues).embedding
        else:
            x = x[:, :, -1].astype(np.float32)
        present = batch.residues.letters >= 0
        return hk.transform(self._head).apply(
            params["task"], keys[1], x, present, batch.starts, key is not None
        )

    @jax.jit(static_argnums=0)  # or each of its many small steps would be compiled alone
    def new_head(self, key: Array) -> Modules:
        x = jnp.zeros((1, 1, (self.trunk and self.trunk.width) or self.encoder.width))
        return hk.transform(self._head).init(key, x, jnp.ones((1, 1), bool), jnp.zeros(1, int), False)

    def _head(self, x: Array, present: Array, starts: Array, training: bool) -> Array:
        if self.task.level == "pair":
            place = starts[:, None] + np.arange(self.window)
            x = jnp.take_along_axis(x, place[..., None], axis=1, fill_value=0)
            present = jnp.take_along_axis(present, place, axis=1, fill_value=False)
            return heads.per_pair(x, present, self.task.outputs, self.channels)
        by_level = heads.per_residue if self.task.level == "residue" else heads.per_sequence
        return by_level(x, present, self.task.outputs, training)

    def draw(self, proteins: list[Labelled], rng: np.random.Generator, count: int) -> list[Item]:
        drawn = (proteins[rng.integers(len(proteins))] for _ in range(count))
        return [Item(p, int(rng.integers(max(len(p.sequence) - self.window, 0) + 1))) for p in drawn]

    def cover(self, proteins: list[Labelled]) -> list[Item]:
        """Items in which every label that is scored comes up once."""
        if self.task.level != "pair":
            return [Item(protein) for protein in proteins]
        stride = self.window - MEDIUM_RANGE[1]
        return [
            Item(p, start) for p in proteins for start in range(0, len(p.sequence) - MEDIUM_RANGE[0], stride)
        ]

    def collate(self, inputs: Inputs, items: list[Item], length: int, scored: bool = False) -> LabelledBatch:
        sequences = [item.protein.sequence for item in items]
        labels = [item.protein.label for item in items]
        if self.task.level == "residue":
            labels = [np.pad(label, (0, length - len(label)), constant_values=-1) for label in labels]
        elif self.task.level == "pair":
            labels = [self._contacts(item, scored) for item in items]
        starts = np.array([item.start for item in items], np.int32)
        return LabelledBatch(
            inputs(sequences, length), head.Residues.of(sequences, length), starts, np.stack(labels)
        )

    def _contacts(self, item: Item, scored: bool) -> np.ndarray:
        """Training sees all but near neighbours. Scoring sees the medium range, in this window's rows."""
        places = item.protein.label[item.start : item.start + self.window]
        places = np.pad(places, ((0, self.window - len(places)), (0, 0)), constant_values=np.nan)
        distances = np.linalg.norm(places[:, None] - places, axis=-1)
        i, j = np.indices(distances.shape)
        known = abs(j - i) >= LEAST_SEPARATION
        if scored:
            known = (
                (j - i >= MEDIUM_RANGE[0]) & (j - i < MEDIUM_RANGE[1]) & (i < self.window - MEDIUM_RANGE[1])
            )
        return np.where(known & np.isfinite(distances), distances < CONTACT_DISTANCE, -1).astype(np.int32)
