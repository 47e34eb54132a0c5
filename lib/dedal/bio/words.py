"""Words of a few letters, and what it means when one protein holds most of another's."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dedal.bio.sequences import STANDARD, letter_codes, uninformative
from dedal.bio.tags import tagged

SIZE = 7  # two unrelated domains seldom share so many letters in a row
EVERYWHERE = slice(None)


def words(sequence: str) -> np.ndarray:
    """The word that starts at each residue, as a number with five bits a letter."""
    return _each_word(letter_codes(sequence) + 1) @ 32 ** np.arange(SIZE)[::-1]


def contained_bits(x: str, y: str, x_part: slice = EVERYWHERE, y_part: slice = EVERYWHERE) -> float:
    """Minus log2 of the chance that the longer holds so much of the shorter, within these parts.

    This is all that a peptide can show, or a collagen, whose low complexity the homology score ignores.
    """
    if (len(x), x) > (len(y), y):
        return contained_bits(y, x, y_part, x_part)
    common = set(_texts(x[x_part])).intersection(_texts(y[y_part]))
    if not common:
        return 0.0
    own, shared = words(x), np.array([word in common for word in _texts(x)])
    _, which, counts = np.unique(own, return_inverse=True, return_counts=True)
    once = counts[which] == 1  # a word that recurs is part of a run
    if not (shared & once).any():
        return 0.0
    # Where the shorter has any ordinary stretch, a shared tag or run cannot stand in for it.
    ordinary = once & ~_each_word(uninformative(x)).any(axis=1)
    untagged = shared & ~_each_word(tagged(x)).any(axis=1)
    share = 1.0 if shared.all() else untagged[ordinary if ordinary.any() else once].mean()
    in_runs = np.convolve(~once, np.ones(SIZE)) > 0
    return max((2 * share - 1) * _information(letter_codes(x)[~in_runs]) - math.log2(len(y)), 0.0)


def _texts(sequence: str) -> list[str]:
    return [sequence[k : k + SIZE] for k in range(len(sequence) - SIZE + 1)]


def _information(letters: np.ndarray) -> float:
    """The bits that it takes to spell these to someone who learns their composition on the way."""
    counts = np.bincount(letters, minlength=26)[letter_codes(STANDARD)].tolist()
    prior = len(counts) / 2  # Krichevsky and Trofimov's: half a count for each letter
    nats = math.lgamma(sum(counts) + prior) - math.lgamma(prior)
    return (nats - sum(math.lgamma(count + 0.5) - math.lgamma(0.5) for count in counts)) / math.log(2)


def _each_word(values: np.ndarray) -> np.ndarray:
    return sliding_window_view(values, SIZE) if len(values) >= SIZE else np.zeros((0, SIZE), values.dtype)
