"""How rarely two unrelated proteins look as alike as a given pair."""

from typing import Any

import numpy as np

from dedal.model.head import log_cells

LEVELS = np.array([0.0, 1, 3, 5, 7, 10, 13])  # bits at which the evidence of unrelated pairs is recorded
# Unrelated domains share stretches of secondary structure, so their best scores grow with the shorter one.
SHORTEST, GROWTH = 80, 0.3


def evidence(weight: Any, score: Any, similarity: Any, n: Any, m: Any) -> Any:
    """What a search ranks by: the homology score and the pooled similarity, corrected for the two lengths."""
    spread = np.maximum(np.minimum(n, m) / SHORTEST, 1) ** GROWTH
    return (score + weight * similarity - log_cells(n * m)) / spread


def bits(fitted: Any, score: Any, similarity: Any, n: Any, m: Any) -> Any:
    """Minus log2 of that chance: from the recorded levels, and past them from an exponential tail."""
    found, marks = evidence(fitted["weight"][0], score, similarity, n, m), fitted["marks"]
    return np.interp(found, marks, LEVELS) + np.maximum(found - marks[-1], 0) * fitted["slope"][0]
