"""From a query's ranked targets to its aligned hits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import numpy as np

from dedal.bio.alignment import Alignment
from dedal.bio.sequences import Record
from dedal.model import pooling
from dedal.pairwise.aligner import Aligner
from dedal.pairwise.boxes import Box
from dedal.pairwise.decoding import Decoded
from dedal.pairwise.scorers import Embedded
from dedal.search.hits import Hits
from dedal.search.ranking import Ranked, Ranker

MOST_CELLS = 8000**2  # of a hit's alignment
type Candidate = tuple[int, float, float]  # its place in the index, its score and its bits


@dataclass(frozen=True)
class HitAligner:
    ranker: Ranker
    evalue: float
    max_hits: int
    realign: bool

    def __call__(self, query: Record, x: Embedded, ranked: Ranked) -> Hits:
        count, targets = min(self.max_hits, int((ranked.evalues <= self.evalue).sum())), []
        for candidate in zip(ranked.targets[:count], ranked.scores, ranked.bits, strict=False):
            rows = [
                (alignment.among(len(self.ranker.sequences)), partial(self._again, query, candidate, k))
                for k, (alignment, _) in enumerate(self._explain(query, x, candidate))
            ]
            targets.append([row for row in rows if row[0].evalue <= self.evalue])
        found = list(chain(*sorted(filter(None, targets), key=lambda rows: -rows[0][0].bits)))
        return Hits(query, [alignment for alignment, _ in found], [working for _, working in found])

    def _again(self, query: Record, candidate: Candidate, row: int) -> Decoded:
        rows = self._explain(query, self.ranker.scorer.prepare(query.sequence), candidate)
        return next(islice(rows, row, None))[1]

    def _explain(
        self, query: Record, x: Embedded, candidate: Candidate
    ) -> Iterator[tuple[Alignment, Decoded]]:
        k, score, bits = candidate
        target, verdict = self.ranker.sequences[k], None
        if self.realign:
            y = self.ranker.scorer.prepare(target.sequence)
        else:
            x = x._replace(forms=x.forms | {"alignment": x.forms["hit"]})
            y, verdict = (
                self.ranker.stored(k, target.sequence, x),
                self.ranker.scorer.calibration.verdict(score, bits),
            )
        return Aligner(self.ranker.scorer).explain(
            query, target, x, y, verdict=verdict, within=_affordable(x, y)
        )


def _affordable(x: Embedded, y: Embedded) -> Box | None:
    """One giant hit must not end a search, so it is aligned around its two most similar windows."""
    lengths = len(x.letters), len(y.letters)
    if math.prod(lengths) <= MOST_CELLS:
        return None
    size = max(MOST_CELLS // min(lengths), math.isqrt(MOST_CELLS))
    closeness, parts = x.vectors[1:] @ y.vectors[1:].T, []
    for length, window in zip(lengths, np.unravel_index(closeness.argmax(), closeness.shape), strict=True):
        start = max(min(pooling.spans(length)[window + 1].start - size // 2, length - size), 0)
        parts.append(slice(start, min(start + size, length)))
    return Box(*parts)
