"""The sequences that are aligned with each other, and how any other joins them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dedal.multiple import chains, choosing, posteriors, progressive
from dedal.multiple.posteriors import Posteriors
from dedal.pairwise.scorers import Embedded, LearnedScorer, Scorer

STRANGERS_EVALUE = 0.003  # for one pair
# An end is a flank if it has less support than this, on average, over this many residues or more.
LEAST_SUPPORT, SHORTEST_FLANK = 0.1, 30


class Placed(NamedTuple):
    columns: np.ndarray  # for each residue, or -1 if it is aligned with nothing
    support: np.ndarray  # its mean posterior with the residues of its column that it was compared with
    belongs: bool = True


@dataclass(frozen=True)
class Core:
    scorer: Scorer
    members: list[Embedded]
    placed: list[Placed]
    width: int

    @classmethod
    def aligned(cls, scorer: Scorer, candidates: list[Embedded]) -> Core:
        """Of those that have a relative among the others, or of all if no two have."""
        if len(candidates) == 1:
            width = len(candidates[0].letters)
            return cls(scorer, candidates, [Placed(np.arange(width), np.ones(width))], width)
        compared = choosing.compared([x.sequence for x in candidates])
        first = Posteriors.of(scorer, candidates, compared)
        nearest = np.argsort(-first.accuracies, axis=1, kind="stable")[:, : choosing.NEAR + 1]
        related = [
            _belongs(scorer, x, [candidates[j] for j in nearest[k] if j != k])
            for k, x in enumerate(candidates)
        ]
        kept = np.flatnonzero(related) if sum(related) > 1 else np.arange(len(candidates))
        first = first.among(kept)
        columns = progressive.columns(first.consistent())
        support = _support(first, compared[np.ix_(kept, kept)], columns)
        inner = np.concatenate(list(map(_within_flanks, np.split(support, first.starts[1:-1]))))
        shared = np.bincount(columns, inner) > 1
        places = np.where(inner & shared[columns], shared.cumsum()[columns] - 1, -1)
        each = (np.split(values, first.starts[1:-1]) for values in (places, support * (places >= 0)))
        return cls(
            scorer, [candidates[k] for k in kept], list(map(Placed, *each, strict=True)), int(shared.sum())
        )

    @cached_property
    def _sequences(self) -> list[str]:
        return [x.sequence for x in self.members]

    def add(self, x: Embedded) -> Placed:
        """By its posteriors with the nearest members, summed over each column."""
        guides = choosing.by_nearness(x.sequence, self._sequences)[: choosing.NEAR].tolist()
        parts = []
        for k in guides:
            cells, places = posteriors.of_pair(self.scorer, x, self.members[k]), self.placed[k].columns
            i, j = np.nonzero(cells * (places >= 0))
            trust = posteriors.accuracy(cells) ** posteriors.TRUST
            # However close it is to its guide, it is no surer of the column than the guide is.
            sure = np.fmin(cells[i, j], self.placed[k].support[j])
            parts.append((i, places[j], sure, trust * cells[i, j]))
        i, j, sure, trusted = map(np.concatenate, zip(*parts, strict=True))
        columns = chains.heaviest(sparse.coo_array((trusted, (i, j)), (len(x.letters), self.width)))
        present = np.bincount(
            np.concatenate([self.placed[k].columns + 1 for k in guides]), minlength=self.width + 1
        )
        means = np.bincount(i, sure * (columns[i] == j), len(columns)) / np.maximum(present[columns + 1], 1)
        inner, belongs = _within_flanks(means), _belongs(self.scorer, x, [self.members[k] for k in guides])
        return Placed(np.where(inner, columns, -1), means * inner, belongs)


def _within_flanks(support: np.ndarray) -> np.ndarray:
    """Gaps are free, so a flank would otherwise be strewn over whatever columns are left."""
    gains, residues = np.where(support > 0, support - LEAST_SUPPORT, 0), np.arange(len(support))
    weak = np.array([np.append(0, inwards.cumsum()).argmin() for inwards in (gains, gains[::-1])])
    start, stop = weak * (weak >= SHORTEST_FLANK)
    return (start <= residues) & (residues < len(support) - stop)


def _support(first: Posteriors, compared: np.ndarray, columns: np.ndarray) -> np.ndarray:
    cells, owners = first.cells.tocoo(), first.owners
    together = np.bincount(cells.row, cells.data * (columns[cells.row] == columns[cells.col]), len(columns))
    present = np.zeros((columns.max() + 1, len(compared)), bool)
    present[columns, owners] = True
    return together / np.maximum((present[columns] & compared[owners]).sum(axis=1), 1)


def _belongs(scorer: Scorer, x: Embedded, others: list[Embedded]) -> bool:
    """A model without E-values cannot tell."""
    if not isinstance(scorer, LearnedScorer) or "search" not in scorer.model.params:
        return True
    return any(2.0 ** -scorer.judge(x, y).bits <= STRANGERS_EVALUE for y in others)
