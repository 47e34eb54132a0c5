"""How like a query each of some targets is, from their codes."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dedal.bio.words import contained_bits
from dedal.dp.cpu.table_scan import Table
from dedal.dp.forms import LowRank
from dedal.model import head
from dedal.pairwise import significance
from dedal.pairwise.scorers import Embedded, LearnedScorer
from dedal.pairwise.significance import Measures
from dedal.search.codes import NOT_NOVEL, UNHEEDED, Codec, Codes
from dedal.search.sequences import Sequences

RESIDUES_AT_ONCE = 2**16


class Ranked(NamedTuple):
    targets: np.ndarray  # best first
    scores: np.ndarray
    bits: np.ndarray
    evalues: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[Ranked]) -> Ranked:
        """Ties go by the place in the database, so that it does not matter which were scored together."""
        whole = cls(*map(np.concatenate, zip(*parts, strict=True)))
        order = np.lexsort((whole.targets, -whole.scores, -whole.bits))
        return cls(*(column[order] for column in whole))


class Ranker:
    """`codes` gives each of some targets' codes, in order."""

    def __init__(
        self,
        scorer: LearnedScorer,
        codec: Codec,
        sequences: Sequences,
        codes: Callable[[np.ndarray], Iterable[Codes]],
    ):
        self.scorer, self.codec, self.sequences, self.codes = scorer, codec, sequences, codes

    def everything(self) -> np.ndarray:
        return np.arange(len(self.sequences))

    def contained(self, query: Embedded, alike: np.ndarray) -> dict[int, float]:
        """`contained_bits`, for targets that share a word with the query. It is 0 for all others."""
        sequence = query.sequence
        return {k: contained_bits(sequence, self.sequences[k].sequence) for k in alike.tolist()}

    def rank(
        self,
        query: Embedded,
        targets: np.ndarray,
        alike: np.ndarray,
        evalue: float = math.inf,
        most: int | None = None,
    ) -> Ranked:
        """The best `most` that reach the E-value, or more. Only the `alike` share a word with the query."""
        known, comparison = self.contained(query, np.intersect1d(targets, alike)), Comparison(self, query)
        contained, measures = (
            np.array([known.get(k, 0.0) for k in targets.tolist()]),
            comparison.forwards(targets),
        )

        def ranked(some: np.ndarray, backwards: np.ndarray | float) -> Ranked:
            own = Measures(*measures[:, some])._replace(backwards=backwards)
            bits = self.scorer.calibration.bits(own, contained[some])
            return Ranked(targets[some], np.asarray(own.score), bits, len(self.sequences) * 2.0**-bits)

        # The backwards score can only count against a target, so those that fail without it are spared it.
        hopes, most = ranked(np.arange(len(targets)), 0.0), most or len(targets)
        waiting = np.argsort(-hopes.bits)[: (hopes.evalues <= evalue).sum()]
        found = ranked(waiting[:most], comparison.backwards(targets[waiting[:most]]))
        rivals = waiting[most:][hopes.bits[waiting[most:]] >= found.bits.min(initial=math.inf)]
        return Ranked.of([found, ranked(rivals, comparison.backwards(targets[rivals]))])

    def stored(self, target: int, sequence: str, like: Embedded) -> Embedded:
        (codes,) = self.codes(np.array([target]))
        return self.codec.decode(codes, sequence, like)


class Comparison:
    """Of one query with many targets. It gives what `LearnedScorer.measure` does for a pair."""

    def __init__(self, ranker: Ranker, query: Embedded):
        self._ranker, self._query = ranker, query.part(query.novel)
        S, O, E = head.matrices(self._query.forms["homology"], self._query.forms["homology"])
        assert not isinstance(O, LowRank) and not isinstance(E, LowRank)
        tau = ranker.scorer.model.config.head.homology_tau
        self._table = Table(ranker.codec.table(np.asarray(S.x[0]).T), O, E, tau)

    def forwards(self, targets: np.ndarray) -> np.ndarray:
        """[measure, target], with 0 for the backwards score."""
        own, found = self._query.heeded(), [np.zeros((len(Measures._fields), 0))]
        for codes, rows, letters, lengths in self._batches(targets):
            scores = self._table.scores(self._ranker.codec.terms(rows, letters), lengths)
            letters[rows[:, -1] & UNHEEDED > 0] = significance.IGNORED
            bias, hydropathy = significance.compositions(own, letters, lengths)
            classical, n = significance.letter_scores(own, letters, lengths), np.full(len(lengths), len(own))
            found.append(
                np.array(
                    Measures(
                        scores, 0 * scores, self._similarities(codes), bias, hydropathy, classical, n, lengths
                    )
                )
            )
        return np.hstack(found)

    def backwards(self, targets: np.ndarray) -> np.ndarray:
        """With constant gaps, turning the target round gives the same score as turning the query."""
        found = [
            self._table.scores(self._ranker.codec.terms(rows[::-1], letters[::-1]), lengths[::-1])[::-1]
            for _, rows, letters, lengths in self._batches(targets)
        ]
        return np.concatenate([np.zeros(0), *found])

    def _batches(
        self, targets: np.ndarray
    ) -> Iterator[tuple[list[Codes], np.ndarray, np.ndarray, np.ndarray]]:
        """Some targets' codes; their novel residues' rows and letters, end to end; and how many each has."""
        sequences = self._ranker.sequences
        for some in sequences.batches(targets, RESIDUES_AT_ONCE):
            codes, letters, lengths = (
                list(self._ranker.codes(some)),
                sequences.letters(some),
                sequences.lengths(some),
            )
            rows = np.concatenate([each.residues for each in codes])
            if (copied := rows[:, -1] & NOT_NOVEL > 0).any():
                lengths = lengths - np.add.reduceat(copied, np.cumsum(lengths) - lengths, dtype=int)
                rows, letters = rows.compress(~copied, axis=0), letters[~copied]
            yield codes, rows, letters, lengths

    def _similarities(self, codes: Sequence[Codes]) -> np.ndarray:
        counts = np.array([len(each.vectors) for each in codes])
        decoded = self._ranker.codec.vectors(np.concatenate([each.vectors for each in codes]))
        closeness = np.einsum("td,qd->qt", decoded, self._query.vectors).max(axis=0)
        return np.maximum.reduceat(closeness, np.cumsum(counts) - counts)
