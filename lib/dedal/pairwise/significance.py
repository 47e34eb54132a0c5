"""How rarely two unrelated proteins look as alike as a given pair. E-value and probability both follow."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from dedal.bio.sequences import HYDROPATHY, STANDARD, blosum62, letter_codes
from dedal.dp import single
from dedal.dp.cpu import byte_scan
from dedal.dp.forms import Lookup
from dedal.model.head import log_cells

# Swiss-Prot's composition, in the order of STANDARD.
_USUAL = np.array([82, 14, 55, 67, 39, 71, 23, 59, 58, 96, 24, 41, 47, 39, 55, 66, 54, 69, 11, 30]) / 1000
_STANDARD = letter_codes(STANDARD)
IGNORED = ord("X") - ord("A")  # stands for each letter that the homology score does not heed
GAPS = 12.0, 1.0  # BLAST's usual ones
LAMBDA, K = 0.267, 0.041  # Karlin and Altschul's, for BLOSUM62 with those gaps

type Values = np.ndarray | float  # for one pair or many


class Verdict(NamedTuple):
    score: float
    probability: float = math.nan
    bits: float = math.nan  # an unrelated pair looks this alike once in 2 ** bits

    @property
    def significant(self) -> bool:
        return self.probability > 0.5

    def at_most(self, other: Verdict) -> Verdict:
        lower = (other.probability, other.bits) < (self.probability, self.bits)
        return other._replace(score=self.score) if lower else self


class Measures(NamedTuple):
    """Of the residues that are novel; see `dedal.model.pieces`."""

    score: Values  # the homology score
    backwards: (
        Values  # the same with one protein's residues in reverse: what its helices and strands earn anywhere
    )
    similarity: Values  # of the pooled vectors
    bias: Values  # see `compositions`
    hydropathy: Values
    letters: Values  # see `letter_scores`
    n: Values
    m: Values


def compositions(x: np.ndarray, targets: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From x's letters and the targets', end to end, two ways in which unrelated proteins can be alike.

    The bias is near 1 if both compositions are unusual in the same way, and otherwise near 0.
    The hydropathy is the lower of the two means, which is above 0 only for two membrane proteins.
    """
    cells = np.append(x, targets) + np.repeat(26 * np.arange(len(lengths) + 1), np.append(len(x), lengths))
    counts = np.bincount(cells, minlength=26 * (len(lengths) + 1)).reshape(-1, 26)[:, _STANDARD]
    totals = counts.sum(axis=1)
    excess = (counts - _USUAL * totals[:, None]) / np.sqrt(_USUAL)
    directions = excess / (np.linalg.norm(excess, axis=1, keepdims=True) + 1e-9)
    means = counts @ HYDROPATHY[_STANDARD] / np.maximum(totals, 1)
    return np.maximum(directions[1:] @ directions[0], 0) ** 4, np.maximum(np.minimum(means[0], means[1:]), 0)


def letter_scores(x: np.ndarray, targets: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Classical Smith-Waterman's, with BLOSUM62 and BLAST's usual gaps. The targets lie end to end."""
    starts, scores = np.cumsum(lengths) - lengths, np.full(len(lengths), byte_scan.CEILING, float)
    if len(lengths) > 1:
        O, E = (np.full(len(x), gap) for gap in GAPS)
        scores[:] = byte_scan.best_scores(_by_code()[x], O, E, targets + np.uint8(1), starts, lengths)
    for k in np.flatnonzero(scores == byte_scan.CEILING):
        pair = Lookup(_by_code(), x[None], targets[None, starts[k] : starts[k] + lengths[k]])
        scores[k] = single.score(pair, *GAPS)
    return scores


@cache
def _by_code() -> np.ndarray:
    table = np.full((26, 26), -1, np.float32)
    table[np.ix_(_STANDARD, _STANDARD)] = blosum62()
    return table


def evidence(weights: np.ndarray, pair: Measures) -> np.ndarray:
    """The score, less what length and composition explain, plus what the letters show beyond chance."""
    similarity, backwards, bias, hydropathy, shortest, growth, letters, knee = weights
    chance = log_cells(pair.n * pair.m)
    excess = pair.score - chance + similarity * pair.similarity
    excess -= (
        backwards * np.maximum(pair.backwards - chance, 0) + bias * pair.bias + hydropathy * pair.hydropathy
    )
    # Unrelated domains share stretches of secondary structure, so their scores grow with the shorter one.
    spread = np.maximum(np.minimum(pair.n, pair.m) / shortest, 1) ** growth
    return excess / spread + letters * np.maximum(LAMBDA * pair.letters - math.log(K) - chance - knee, 0)


class Calibration(NamedTuple):
    """Fitted by `dedal.training.significance`, and kept in the checkpoint."""

    weights: np.ndarray  # of `evidence`
    marks: np.ndarray  # the evidence that unrelated pairs reach
    levels: np.ndarray  # once in 2 ** level; past the last two, the line through them goes on
    odds: np.ndarray  # the slope and the intercept from bits to the log odds of homology

    def bits(self, measures: Measures, contained: Values = 0.0) -> np.ndarray:
        """`contained` is from `dedal.bio.words.contained_bits`."""
        found = evidence(self.weights, measures)
        slope = (self.levels[-1] - self.levels[-2]) / (self.marks[-1] - self.marks[-2])
        learned = np.interp(found, self.marks, self.levels) + slope * np.maximum(found - self.marks[-1], 0)
        return np.maximum(learned, contained)

    def verdict(self, score: Values, bits: Values) -> Verdict:
        return Verdict(float(score), chance_of(float(self.odds[0] * bits + self.odds[1])), float(bits))


def chance_of(log_odds: float) -> float:
    return math.exp(-np.logaddexp(0, -log_odds))
