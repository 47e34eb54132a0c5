"""How rarely two unrelated proteins look as alike as a given pair."""

from typing import Any

import numpy as np

from dedal.model.head import log_cells

LEVELS = np.array([0.0, 1, 3, 5, 7, 10])  # bits at which the evidence of unrelated pairs is recorded


def evidence(weights: Any, score: Any, similarity: Any, cells: Any) -> Any:
    """What a search ranks by: the homology score, plus the pooled similarity, less a charge for size."""
    return score + weights[0] * similarity - weights[1] * log_cells(cells)


def bits(fitted: Any, score: Any, similarity: Any, cells: Any) -> Any:
    """Minus log2 of that chance: from the recorded levels, and past them from an exponential tail."""
    found, marks = evidence(fitted["weights"], score, similarity, cells), fitted["marks"]
    return np.interp(found, marks, LEVELS) + np.maximum(found - marks[-1], 0) * fitted["slope"][0]
