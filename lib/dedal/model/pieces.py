"""Cuts a protein into the pieces that the encoder reads one at a time.

Beside a copy of itself, a domain is embedded by what the copy says, and no longer by its fold. So each copy
is a piece. So is a tag at either end, which leaves the protein as it would be embedded without one.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dedal.bio.pairing import to_pairs
from dedal.bio.sequences import letter_codes, uninformative
from dedal.bio.tags import tagged
from dedal.dp import single
from dedal.model.embedding import windows

SHORTEST = 30  # residues in a repeat's unit; fewer would be read as a peptide
LEAST_EXCESS = 15  # of identical pairs over other pairs and gaps, between a stretch and its copy
REACH = 1024  # copies that are further apart never meet in the encoder


class Pieces(NamedTuple):
    parts: list[slice]
    novel: np.ndarray  # false in a tag at an end, and in a copy of an earlier stretch: neither is evidence


def cut(sequence: str) -> Pieces:
    tags = tagged(sequence)
    start, stop = int(tags.argmin()), len(sequence) - int(tags[::-1].argmin())
    originals = _originals(sequence[start:stop])
    cuts = [start]
    for copy in np.flatnonzero(originals >= 0).tolist():
        if start + originals[copy] >= cuts[-1]:
            cuts.append(start + copy)
    edges = sorted({0, *cuts, stop, len(sequence)})
    return Pieces(
        [slice(*two) for two in pairwise(edges)], np.pad(originals < 0, (start, len(sequence) - stop))
    )


def _originals(sequence: str) -> np.ndarray:
    """For each residue, the earlier one that it is a copy of, or -1."""
    found, letters, plain = np.full(len(sequence), -1), letter_codes(sequence), uninformative(sequence)
    for window in windows(len(sequence), 2 * REACH, REACH):
        x = letters[window]
        profile = np.where(np.arange(26)[:, None] == x, np.float32(1), np.float32(-1))
        profile[:, plain[window]] = -1 / SHORTEST  # a run inside a repeat neither makes one nor ends it
        apart = np.arange(1 - len(x), len(x), dtype=np.float32)
        costs = np.where(apart < SHORTEST, np.inf, 1e-5 * apart)  # of equal copies, the nearest wins
        S = profile[x]
        S -= sliding_window_view(costs, len(x))[::-1]
        while True:
            S[:, found[window] >= 0] = -np.inf
            excess, partners = single.best_path(S[None], 3.0, 1.0)
            if excess < LEAST_EXCESS:
                break
            earlier, later = (to_pairs(partners) + window.start).T
            found[later[0] : later[-1] + 1] = np.interp(np.arange(later[0], later[-1] + 1), later, earlier)
    return found
