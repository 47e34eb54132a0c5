"""Padded batches of examples. Each is a function of its step alone, so a resumed run sees the same ones."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dedal.alignment import to_partners
from dedal.model.head import Residues
from dedal.training.buckets import bucket
from dedal.training.examples import balanced
from dedal.training.pairs import Example
from dedal.training.trainer import Part

# Cached states, or tokens for an encoder that is being trained, with room for a given number of residues.
Inputs = Callable[[list[str], int], np.ndarray]


class Side(NamedTuple):
    inputs: Any
    residues: Residues


class Batch(NamedTuple):
    x: Side
    y: Side
    partners: Any  # [batch, n]; all -1 if no alignment is known
    open_ends: Any  # [batch]
    related: Any  # [batch, batch]: x[i] with y[j] is 1 if homologous, 0 if not, -1 if unknown


class Batches:
    """`mix` gives each kind of example its share. A batch's pairs have like lengths, and one pool."""

    def __init__(
        self,
        examples: list[Example],
        mix: Mapping[str, float],
        inputs: Inputs,
        lengths: Sequence[int],
        size: int,
        seed: int,
    ):
        self._inputs, self._size, self._seed = inputs, size, seed
        buckets = defaultdict(list)
        for kind, share in mix.items():
            if chosen := [example for example in examples if example.kind == kind]:
                for example, weight in zip(chosen, balanced(chosen), strict=True):
                    pools = _pools(example.group)
                    for pool in pools:
                        buckets[bucket(lengths, len(example.y)), pool].append(
                            (example, share * weight / len(pools))
                        )
        self._keys = sorted(buckets)
        self._examples = [[example for example, _ in buckets[key]] for key in self._keys]
        self._weights = [np.array([weight for _, weight in buckets[key]]) for key in self._keys]

    def __call__(self, step: int) -> list[Part]:
        rng = np.random.default_rng([self._seed, step])
        (chosen,) = _draw(np.array([weights.sum() for weights in self._weights]), 1, rng)
        examples = [self._examples[chosen][k] for k in _draw(self._weights[chosen], self._size, rng)]
        length, _ = self._keys[chosen]
        return [Part(1.0, collate(examples, length, length, self._inputs))]


def _pools(group: str) -> list[str]:
    """Folds of one SCOP class are each other's hard negatives. A fold and a clan may be the same thing."""
    return ["folds", f"class {group[0]}"] if re.fullmatch(r"[a-z]\.\d+", group) else ["families"]


def _draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(len(weights), count, p=weights / weights.sum())


def collate(examples: list[Example], n: int, m: int, inputs: Inputs, same_group: int = -1) -> Batch:
    """`same_group` labels the x and y of two examples from one group."""

    def side(sequences: list[str], length: int) -> Side:
        return Side(inputs(sequences, length), Residues.of(sequences, length))

    partners = np.array([to_partners(example.pairs, n) for example in examples])
    related = np.array(
        [[same_group if a.group == b.group else 0 for b in examples] for a in examples], np.int32
    )
    np.fill_diagonal(related, [-1 if e.homologous is None else e.homologous for e in examples])
    open_ends = np.array([example.open_ends for example in examples])
    return Batch(
        side([e.x for e in examples], n), side([e.y for e in examples], m), partners, open_ends, related
    )
