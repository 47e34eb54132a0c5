"""How rarely two unrelated proteins look as alike as a given pair."""

import math
from functools import cache
from typing import Any

import numpy as np
from scoring_matrices import ScoringMatrix

from dedal import dp
from dedal.model.head import log_cells
from dedal.sequences import STANDARD, letter_codes

LEVELS = np.array([0.0, 1, 3, 5, 7, 10, 13])  # bits at which the evidence of unrelated pairs is recorded
# Unrelated domains share stretches of secondary structure, so their best scores grow with the shorter one.
SHORTEST, GROWTH = 80, 0.3
LAMBDA, K = 0.267, 0.041  # Karlin and Altschul's, for BLOSUM62 with BLAST's usual gaps
MARGIN = 20  # bits, for the biased compositions that those leave out


def evidence(weight: Any, score: Any, similarity: Any, n: Any, m: Any) -> Any:
    """What a search ranks by: the homology score and the pooled similarity, corrected for the two lengths."""
    spread = np.maximum(np.minimum(n, m) / SHORTEST, 1) ** GROWTH
    return (score + weight * similarity - log_cells(n * m)) / spread


def bits(fitted: Any, score: Any, similarity: Any, n: Any, m: Any) -> Any:
    """Minus log2 of that chance: from the recorded levels, and past them from an exponential tail."""
    found, marks = evidence(fitted["weight"][0], score, similarity, n, m), fitted["marks"]
    return np.interp(found, marks, LEVELS) + np.maximum(found - marks[-1], 0) * fitted["slope"][0]


def letter_bits(x: np.ndarray, y: np.ndarray) -> float:
    """The same chance by classical statistics, from two sequences' `masked_codes`.

    The learned tail is so heavy that it could pass over a small domain that is nearly identical.
    """
    score = float(dp.score(dp.Lookup(_blosum62(), x[None], y[None]), 12.0, 1.0, backend="cpu")[0])
    return (LAMBDA * score - math.log(K * len(x) * len(y))) / math.log(2) - MARGIN


@cache
def _blosum62() -> np.ndarray:
    table, codes = np.full((26, 26), -1, np.float32), letter_codes(STANDARD)
    table[np.ix_(codes, codes)] = np.array(ScoringMatrix.from_name("BLOSUM62").shuffle(STANDARD))
    return table
