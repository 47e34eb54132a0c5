"""Pairs of sequences with what is known about each, and ways to choose among them."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from dedal.bio.families import Family

MAX_LENGTH = 448
NO_PAIRS = np.zeros((0, 2), np.int64)
REAL_HOMOLOGS = ("remote", "pfam", "peptide")  # not HOMSTRAD, whose families are often related to each other
PAIRS_PER_GROUP = 12


@dataclass(frozen=True, eq=False)
class Example:
    kind: str
    group: str  # a fold or clan: sequences of different groups count as unrelated
    x: str
    y: str
    pairs: np.ndarray  # empty if no alignment is known
    homologous: bool | None  # None if unknown
    open_ends: bool = False  # whether x and y may go on aligning before the first pair and after the last

    @property
    def longer(self) -> int:
        return max(len(self.x), len(self.y))

    def turned(self) -> Example:
        return replace(self, x=self.y, y=self.x, pairs=self.pairs[:, ::-1])

    def shorter_first(self) -> Example:
        """In the order that `Aligner` would give it to equation 1."""
        return self if (len(self.x), self.x) <= (len(self.y), self.y) else self.turned()

    def flanked(self, x_flanks: tuple[str, str], y_flanks: tuple[str, str]) -> Example:
        shift = np.array([len(x_flanks[0]), len(y_flanks[0])])
        return replace(self, x=self.x.join(x_flanks), y=self.y.join(y_flanks), pairs=self.pairs + shift)


def balanced(examples: list[Example], power: float = 0.5) -> np.ndarray:
    """Probabilities under which a group's share grows as its size to the `power`."""
    sizes = Counter(example.group for example in examples)
    weights = np.array([sizes[example.group] ** (power - 1) for example in examples])
    return weights / weights.sum()


def thin(examples: list[Example], each: int = PAIRS_PER_GROUP) -> list[Example]:
    """A few of each kind from each group, so that no large fold decides."""
    table = pd.DataFrame({"kind": [e.kind for e in examples], "group": [e.group for e in examples]})
    kept = table.sample(frac=1, random_state=0).groupby(["kind", "group"]).head(each)
    return [examples[k] for k in sorted(kept.index)]


def unrelated(examples: list[Example], each: int = 3) -> list[Example]:
    """Real sequences from different groups of one data set, with the lengths of its homologous pairs."""
    rng, found = np.random.default_rng(0), []
    for kind in REAL_HOMOLOGS:
        pool = [example for example in examples if example.kind == kind]
        for a in pool:
            others = (pool[k] for k in rng.integers(len(pool), size=each))
            found += [
                Example("unrelated", a.group, a.x, b.y, NO_PAIRS, False) for b in others if b.group != a.group
            ]
    return [example.shorter_first() for example in found]


def family_pairs(
    kind: str, family: Family, flanks: dict[str, tuple[str, str]], own_flanks: set[str]
) -> list[Example]:
    """Each two of the members in `flanks`. Those in `own_flanks` have their own protein's."""
    examples = []
    for a, b in combinations(flanks, 2):
        if len(pairs := family.pairs(a, b)):
            bare = Example(kind, family.clan, family.sequence(a), family.sequence(b), pairs, True)
            examples.append(replace(bare.flanked(flanks[a], flanks[b]), open_ends={a, b} <= own_flanks))
    return examples
