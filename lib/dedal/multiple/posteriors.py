"""Pairs' match posteriors as one sparse matrix over all the residues, and the consistency step."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from dedal.pairwise import scorers
from dedal.pairwise.scorers import Embedded, LearnedScorer, Scorer
from dedal.runtime.threads import in_order

LEAST = 0.01  # smaller posteriors are dropped
TRUST = 2.0  # a third sequence counts as its accuracy with each of the two, to this power
LETTERS_SHARE = 0.5  # of PFASUM60 in a pair's posteriors, where it is wholly sure


def of_pair(scorer: Scorer, x: Embedded, y: Embedded) -> np.ndarray:
    """[len(x), len(y)]. The shorter goes first through equation 1, as in `Aligner`."""
    if (len(x.letters), x.sequence) > (len(y.letters), y.sequence):
        return of_pair(scorer, y, x).T
    cells = scorer.posteriors(x, y)
    if isinstance(scorer, LearnedScorer):
        plain = _matrix().posteriors(x, y)
        cells = cells + LETTERS_SHARE * accuracy(plain) * (plain - cells)
    return cells * (cells >= LEAST)


@cache
def _matrix() -> Scorer:
    return scorers.resolve("PFASUM60", None, None, None)


def accuracy(cells: np.ndarray) -> float:
    """About the share of the shorter sequence that can be paired rightly."""
    return float(np.einsum("ij,ij", cells, cells) / min(cells.shape))


@dataclass(frozen=True)
class Posteriors:
    starts: np.ndarray  # of each sequence's residues
    cells: sparse.csr_array  # symmetric; a sequence's own block is empty
    accuracies: np.ndarray  # [sequences, sequences]; 0 for two that were not compared

    @classmethod
    def of(cls, scorer: Scorer, members: list[Embedded], compared: np.ndarray) -> Posteriors:
        starts = np.cumsum([0, *(len(x.letters) for x in members)])
        pairs, accuracies = np.argwhere(np.triu(compared, 1)), np.eye(len(members))

        def entries(pair: np.ndarray) -> tuple[np.ndarray, ...]:
            a, b = pair
            cells = of_pair(scorer, members[a], members[b])
            accuracies[a, b] = accuracies[b, a] = accuracy(cells)
            i, j = np.nonzero(cells)
            return cells[i, j], (i + starts[a]).astype(np.int32), (j + starts[b]).astype(np.int32)

        nothing = np.zeros(0, np.float32), *np.zeros((2, 0), np.int32)
        values, i, j = map(np.concatenate, zip(nothing, *in_order(entries, pairs), strict=True))
        upper = sparse.csr_array((values, (i, j)), shape=(starts[-1], starts[-1]))
        return cls(starts, upper + upper.T, accuracies)

    @property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def between(self, a: int, b: int) -> np.ndarray:
        cells = self.cells[slice(*self.starts[a : a + 2]), slice(*self.starts[b : b + 2])].toarray()
        return np.eye(len(cells)) if a == b else cells

    def among(self, members: np.ndarray) -> Posteriors:
        """`members` are in order."""
        kept = np.isin(self.owners, members)
        starts = np.cumsum([0, *np.diff(self.starts)[members]])
        return Posteriors(starts, self.cells[kept][:, kept], self.accuracies[np.ix_(members, members)])

    def consistent(self) -> Posteriors:
        """Each pair's posteriors become a weighted mean of those by way of every sequence."""
        trust, owners = (self.accuracies**TRUST + 1e-6).astype(np.float32), self.owners

        def scaled(cells: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
            found = cells.tocoo(copy=True)
            found.data *= factors[owners[found.row], owners[found.col]]
            return found.tocsr()

        steps = scaled(self.cells, trust) + sparse.eye_array(len(owners), dtype=np.float32, format="csr")

        def rows(k: int) -> sparse.csr_array:
            own = slice(*self.starts[k : k + 2])
            return (steps[own] @ steps).multiply(self.cells[own] > 0)

        summed = sparse.vstack(list(in_order(rows, range(len(trust)))), format="csr")
        return Posteriors(self.starts, scaled(summed, 1 / (trust @ trust)), self.accuracies)
