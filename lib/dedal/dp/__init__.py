"""Differentiable alignment with position-specific affine gaps, on batches of arrays.

S holds the score of pairing x[i] with y[j]. O and E hold the penalties, which are subtracted, for the
first cell of a gap and for each later one. Each is [batch, n, m], a `LowRank` or a `Lookup`. O and E may
be scalars, and without E gaps are linear. `lengths` is [batch, 2]; cells beyond them are never used.
A path is [batch, n]: for each residue of x, its partner in y, or -1.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dedal.dp.api import best_path, decode, path_score, posteriors, sample, score
    from dedal.dp.forms import Lookup, LowRank
    from dedal.dp.losses import crf_loss, fenchel_young_loss, perceptron_loss

__all__ = [
    "Lookup",
    "LowRank",
    "best_path",
    "crf_loss",
    "decode",
    "fenchel_young_loss",
    "path_score",
    "perceptron_loss",
    "posteriors",
    "sample",
    "score",
]


# Imported on first use, so that `dp.single` does not wait for JAX.
def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'dedal.dp' has no attribute {name!r}")
    homes = [import_module(f"dedal.dp.{home}") for home in ("api", "forms", "losses")]
    globals()[name] = next(getattr(home, name) for home in homes if hasattr(home, name))
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
