"""A padded batch of pairs, as the objective takes it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dedal.bio.pairing import to_partners
from dedal.data.examples import Example
from dedal.model.head import Residues
from dedal.training.buckets import sliced

# Cached states, or tokens for an encoder that is being trained, with room for a given number of residues.
Inputs = Callable[[list[str], int], np.ndarray]


class Side(NamedTuple):
    inputs: np.ndarray
    residues: Residues


class Batch(NamedTuple):
    x: Side
    y: Side
    partners: np.ndarray  # [batch, n]; all -1 if no alignment is known
    open_ends: np.ndarray  # [batch]
    related: np.ndarray  # [batch, batch]: x[i] with y[j] is 1 if homologous, 0 if not, -1 if unknown

    @property
    def weight(self) -> float:
        return len(self.partners)

    def parts(self, size: int) -> list[Batch]:
        """Pairs go in twos, since each gives the other its unrelated sequence."""
        size += size % 2
        return [
            part._replace(related=part.related[:, k * size : (k + 1) * size])
            for k, part in enumerate(sliced(self, size))
        ]


def padded(states: Callable[[str], np.ndarray]) -> Inputs:
    def inputs(sequences: list[str], length: int) -> np.ndarray:
        found = list(map(states, sequences))
        batch = np.zeros((len(found), length, *found[0].shape[1:]), np.float16)
        for row, own in zip(batch, found, strict=True):
            row[: len(own)] = own
        return batch

    return inputs


def collate(
    examples: list[Example],
    n: int,
    m: int,
    inputs: Inputs,
    same_group: int = -1,
    y_inputs: Inputs | None = None,
) -> Batch:
    """`same_group` labels the x and y of two examples from one group."""

    def side(sequences: list[str], length: int, inputs: Inputs) -> Side:
        return Side(inputs(sequences, length), Residues.of(sequences, length))

    partners = np.array([to_partners(example.pairs, n) for example in examples])
    related = np.array(
        [[same_group if a.group == b.group else 0 for b in examples] for a in examples], np.int32
    )
    np.fill_diagonal(related, [-1 if e.homologous is None else e.homologous for e in examples])
    open_ends = np.array([example.open_ends for example in examples])
    x, y = side([e.x for e in examples], n, inputs), side([e.y for e in examples], m, y_inputs or inputs)
    return Batch(x, y, partners, open_ends, related)
