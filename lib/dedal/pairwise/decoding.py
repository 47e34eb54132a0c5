"""From one pair's S, O and E to its posteriors and its aligned residues."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dedal.bio.pairing import to_pairs
from dedal.dp import single
from dedal.dp.forms import Lookup, LowRank
from dedal.dp.problem import Mode
from dedal.model.config import Decoding

type Parameters = tuple[LowRank | Lookup, LowRank | float, LowRank | float]  # S, O and E


class Reading(NamedTuple):
    """Changes to a scorer's own way of decoding."""

    warmth: float = 1.0  # multiplies its temperature
    best_path: bool | None = None

    def applied_to(self, own: Decoding) -> Decoding:
        return own if self.best_path is None else replace(own, best_path=self.best_path)


USUAL = Reading()


class Decoded(NamedTuple):
    matrices: Parameters
    posteriors: np.ndarray
    pairs: np.ndarray
    best_score: float  # NaN unless the pairs are the best path
    margins: tuple[tuple[int, int], ...] = ((0, 0), (0, 0))  # the residues of x and of y that were left out
    transposed: bool = False  # whether the query runs along the columns

    @property
    def confidence(self) -> np.ndarray:
        return np.clip(self.posteriors[*self.pairs.T], 0, 1)

    def upright(self, cells: np.ndarray, outside: float = 0) -> np.ndarray:
        """With a row for each residue of the query, and a column for each of the target."""
        cells = np.pad(cells, self.margins, constant_values=outside) if np.any(self.margins) else cells
        return cells.T if self.transposed else cells

    def parameters(self) -> list[np.ndarray]:
        """S, O and E, upright. Cells that were left out are forbidden."""
        return list(map(self.upright, spelt_out(self.matrices), (-np.inf, np.inf, np.inf), strict=True))


def decode(matrices: Parameters, mode: Mode, tau: float, settings: Decoding) -> Decoded:
    S, O, E = matrices
    posteriors = single.posteriors(S, O, E, tau, mode)
    if settings.best_path:
        score, partners = single.best_path(S, O, E, mode)
        return Decoded(matrices, posteriors, to_pairs(partners), score)
    # Relative to the peak, so that even the most doubtful alignment keeps its likeliest stretch.
    threshold, *gaps = posteriors.max() * np.array(
        [settings.threshold, settings.gap_open, settings.gap_extend], "f"
    )
    # As `dp.decode`; but end to end, a doubtful pair is better than two gaps.
    within: Mode = "global" if mode == "global" else "local"
    earnings = posteriors if mode == "global" else posteriors - threshold
    partners = single.best_path(earnings[None], gaps[0], gaps[1], within)[1]
    return Decoded(matrices, posteriors, to_pairs(partners), np.nan)


def spelt_out(matrices: Parameters) -> list[np.ndarray]:
    S = np.asarray(matrices[0].dense()[0])
    gaps = (
        np.asarray(gap.dense()[0]) if isinstance(gap, LowRank) else np.full_like(S, gap)
        for gap in matrices[1:]
    )
    return [S, *gaps]
