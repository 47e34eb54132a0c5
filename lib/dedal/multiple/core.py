"""The few sequences that are aligned all against all, and how any other joins them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dedal.bio.sequences import letter_codes
from dedal.multiple import posteriors, progressive
from dedal.multiple.posteriors import Posteriors
from dedal.pairwise import significance
from dedal.pairwise.scorers import Embedded, LearnedScorer, Scorer

MOST_MEMBERS, FEWEST_MEMBERS = 32, 8
MOST_RESIDUES = 20_000  # in all; long proteins make a smaller core
MOST_CANDIDATES = 500
GUIDES = 6  # members that a sequence is compared with, to add it
ROUNDS = 2  # of consistency
STRANGERS_EVALUE = 0.1


class Placed(NamedTuple):
    columns: np.ndarray  # for each residue, or -1 if it is aligned with nothing
    support: np.ndarray  # its mean posterior with the other residues of its column
    belongs: bool = True


def chosen(sequences: list[str]) -> list[int]:
    """Each in turn is the one that most improves the others' best matches, by words of three letters."""
    size = max(min(MOST_MEMBERS, MOST_RESIDUES * len(sequences) // sum(map(len, sequences))), FEWEST_MEMBERS)
    if len(sequences) <= size:
        return list(range(len(sequences)))
    words = sparse.vstack(list(map(_words, sequences[:MOST_CANDIDATES])), format="csr")
    norms = np.sqrt(np.maximum(np.diff(words.indptr), 1))
    closeness = (words @ words.T).toarray() / np.outer(norms, norms)
    best, found = np.zeros(len(norms)), list[int]()
    for _ in range(size):
        gains = np.maximum(closeness - best, 0).sum(axis=1)
        gains[found] = -1
        found.append(int(gains.argmax()))
        best = np.maximum(best, closeness[found[-1]])
    return sorted(found)


def _words(sequence: str) -> sparse.csr_array:
    letters = letter_codes(sequence).astype(int)
    words = np.unique(676 * letters[:-2] + 26 * letters[1:-1] + letters[2:])
    return sparse.csr_array((np.ones(len(words)), words, [0, len(words)]), shape=(1, 26**3))


@dataclass(frozen=True)
class Core:
    scorer: Scorer
    members: list[Embedded]
    placed: list[Placed]
    width: int

    @classmethod
    def aligned(cls, scorer: Scorer, candidates: list[Embedded]) -> Core:
        """Of those that have a relative among the others, or of all if none has."""
        first = Posteriors.of(scorer, candidates)
        nearest = np.argsort(-first.accuracies, axis=1, kind="stable")[:, : GUIDES + 1]
        related = [
            _belongs(scorer, x, [candidates[j] for j in nearest[k] if j != k])
            for k, x in enumerate(candidates)
        ]
        kept = np.flatnonzero(related) if any(related) else np.arange(len(candidates))
        first = agreed = first.among(kept)
        for _ in range(ROUNDS if len(kept) > 2 else 0):
            agreed = agreed.consistent()
        columns = progressive.columns(agreed)
        shared = np.bincount(columns) > 1
        places = np.where(shared, shared.cumsum() - 1, -1)[columns]
        each = (np.split(values, first.starts[1:-1]) for values in (places, support(first, columns)))
        return cls(
            scorer, [candidates[k] for k in kept], list(map(Placed, *each, strict=True)), int(shared.sum())
        )

    def add(self, x: Embedded) -> Placed:
        """By its posteriors with the nearest members, summed over each column."""
        lengths = np.array([len(y.letters) for y in self.members])
        scores = significance.letter_scores(
            x.letters, np.concatenate([y.letters for y in self.members]), lengths
        )
        guides = np.argsort(-scores, kind="stable")[:GUIDES].tolist()
        earnings, plain = np.zeros((2, self.width + 1, len(x.letters)), np.float32)  # the last is for -1
        for k in guides:
            cells = posteriors.of_pair(self.scorer, self.members[k], x)
            earnings[self.placed[k].columns] += posteriors.accuracy(cells) ** posteriors.TRUST * cells
            plain[self.placed[k].columns] += cells
        columns = progressive.path(earnings[:-1].T) if self.width else np.full(len(x.letters), -1)
        present = np.bincount(
            np.concatenate([self.placed[k].columns + 1 for k in guides]), minlength=self.width + 1
        )
        means = plain[columns, np.arange(len(columns))] / np.maximum(present[columns + 1], 1)
        return Placed(
            columns, means * (columns >= 0), _belongs(self.scorer, x, [self.members[k] for k in guides])
        )


def support(first: Posteriors, columns: np.ndarray) -> np.ndarray:
    cells = first.cells.tocoo()
    together = np.bincount(cells.row, cells.data * (columns[cells.row] == columns[cells.col]), len(columns))
    return together / np.maximum(np.bincount(columns)[columns] - 1, 1)


def _belongs(scorer: Scorer, x: Embedded, others: list[Embedded]) -> bool:
    """A model without E-values cannot tell."""
    if not isinstance(scorer, LearnedScorer) or "search" not in scorer.model.params:
        return True
    return any(MOST_MEMBERS * 2.0 ** -scorer.judge(x, y).bits <= STRANGERS_EVALUE for y in others)
