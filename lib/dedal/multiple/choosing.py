"""Which sequences make the core, and which of them are compared."""

import numpy as np
from scipy import sparse

from dedal.bio.sequences import letter_codes
from dedal.pairwise.significance import letter_scores

MOST_MEMBERS, MOST_RESIDUES = 250, 80_000  # of the core
NEAR = 10  # the nearest members, which a sequence is compared with
FEWEST_DRAWN, DRAWN_IN_ALL = 5, 400  # comparisons at random, for each member and for a small core


class Words:
    """Some sequences' words of three letters."""

    def __init__(self, sequences: list[str]):
        each = list(map(_words, sequences))
        self.sizes = np.array(list(map(len, each)))
        cells = np.ones(self.sizes.sum(), "f"), np.concatenate(each), np.append(0, self.sizes.cumsum())
        self._holders = sparse.csr_array(cells, (len(each), 26**3)).tocsc()

    def shared(self, sequence: str) -> np.ndarray:
        return self._holders[:, _words(sequence)].sum(axis=1)


def by_nearness(sequence: str, members: list[str]) -> np.ndarray:
    """By Smith-Waterman. A short or remote sequence shares its words with others only by chance."""
    lengths = np.array(list(map(len, members)))
    return np.argsort(
        -letter_scores(letter_codes(sequence), letter_codes("".join(members)), lengths), kind="stable"
    )


def _words(sequence: str) -> np.ndarray:
    letters = letter_codes(sequence).astype(np.int32)
    return np.unique(676 * letters[:-2] + 26 * letters[1:-1] + letters[2:])


def varied(shuffled: list[str]) -> list[str]:
    """By turns, the next one, which is typical, and the one that is least like those before it."""
    words, covered, found, residues = Words(shuffled), np.zeros(len(shuffled)), list[int](), 0
    while len(found) < min(MOST_MEMBERS, len(shuffled)) and residues < MOST_RESIDUES:
        found.append(k := int((covered if len(found) % 2 else np.isinf(covered)).argmin()))
        # As a share of its own words, so that a fragment of a member has nothing to add.
        covered = np.maximum(covered, (words.shared(shuffled[k]) + 1) / (words.sizes + 1))
        covered[k], residues = np.inf, residues + len(shuffled[k])
    return [shuffled[k] for k in sorted(found)]


def compared(members: list[str]) -> np.ndarray:
    """[members, members]. Near pairs place the gaps, and those drawn at random tie the branches together."""
    found, rng = np.zeros((len(members),) * 2, bool), np.random.default_rng(0)
    drawn = max(FEWEST_DRAWN, DRAWN_IN_ALL // len(members))
    for row, sequence in zip(found, members, strict=True):
        order = by_nearness(sequence, members)
        row[order[: NEAR + 1]] = row[rng.permutation(order[NEAR + 1 :])[:drawn]] = True
    return (found | found.T) & ~np.eye(len(members), dtype=bool)
