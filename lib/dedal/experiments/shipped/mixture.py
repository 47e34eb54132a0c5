"""Which examples share a batch, in the shipped models' recipe."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from dedal.data.examples import Example, balanced
from dedal.training.buckets import bucket


class Mixture:
    """`mix` gives each kind of example its share. A batch's pairs are of one bucket, and of one pool."""

    def __init__(self, examples: list[Example], mix: Mapping[str, float], buckets: Sequence[int]):
        found = defaultdict(list)
        for kind, share in mix.items():
            if chosen := [example for example in examples if example.kind == kind]:
                for example, weight in zip(chosen, balanced(chosen), strict=True):
                    pools = _pools(example.group)
                    for pool in pools:
                        found[bucket(buckets, example.longer), pool].append(
                            (example, share * weight / len(pools))
                        )
        self._examples = [[example for example, _ in found[key]] for key in sorted(found)]
        self._weights = [np.array([weight for _, weight in found[key]]) for key in sorted(found)]

    def draw(self, rng: np.random.Generator, count: int) -> list[Example]:
        (chosen,) = _draw(np.array([weights.sum() for weights in self._weights]), 1, rng)
        return [self._examples[chosen][k] for k in _draw(self._weights[chosen], count, rng)]


def _pools(group: str) -> list[str]:
    """Folds of one SCOP class are each other's hard negatives. A fold and a clan may be the same thing."""
    return ["folds", f"class {group[0]}"] if re.fullmatch(r"[a-z]\.\d+", group) else ["families"]


def _draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(len(weights), count, p=weights / weights.sum())
