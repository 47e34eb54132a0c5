"""The result of aligning two sequences."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dedal import cigar, display
from dedal.sequences import Record, letter_codes

if TYPE_CHECKING:
    import Bio.Align


def identity(x: str, y: str, pairs: np.ndarray) -> float:
    """Identical pairs over the columns from the first pair to the last (the paper's equation 7)."""
    if not len(pairs):
        return 0.0
    columns = (pairs[-1] - pairs[0] + 1).sum() - len(pairs)
    return float((letter_codes(x)[pairs[:, 0]] == letter_codes(y)[pairs[:, 1]]).sum() / columns)


def to_pairs(partners: Any) -> np.ndarray:
    """From a path as `dedal.dp` has it: for each residue of x, its partner in y, or -1."""
    rows = np.flatnonzero(np.asarray(partners) >= 0)
    return np.stack([rows, np.asarray(partners)[rows]], axis=1)


def to_partners(pairs: np.ndarray, length: int) -> np.ndarray:
    partners = np.full(length, -1, np.int32)
    partners[pairs[:, 0]] = pairs[:, 1]
    return partners


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    query: Record
    target: Record
    pairs: np.ndarray  # [k, 2]: the 0-based positions of each aligned query and target residue
    confidence: np.ndarray  # [k]: each pair's posterior probability, given that the two are related
    score: float  # what `probability` is computed from
    probability: float  # that the two are homologous
    model: str  # the id of the weights, or the matrix and its gap penalties
    mode: str = "local"
    bits: float = math.nan  # an unrelated pair looks this alike once in 2 ** bits
    trials: int = 1  # how many targets the query met

    @property
    def evalue(self) -> float:
        """How many unrelated targets are expected to look this alike."""
        return self.trials * 2.0**-self.bits

    def among(self, trials: int) -> "Alignment":
        return replace(self, trials=trials)

    @property
    def span(self) -> tuple[slice, slice]:
        """The parts of the query and the target that the columns cover."""
        if self.mode == "global":
            return slice(0, len(self.query.sequence)), slice(0, len(self.target.sequence))
        (i, j), (k, l) = (
            (self.pairs[0].tolist(), (self.pairs[-1] + 1).tolist()) if len(self.pairs) else [(0, 0)] * 2
        )
        return slice(i, k), slice(j, l)

    @property
    def columns(self) -> str:
        """M, I or D for each column: a pair, a query residue alone, a target residue alone."""
        query, target = self.span
        fenced = np.vstack([(query.start - 1, target.start - 1), self.pairs, (query.stop, target.stop)])
        return cigar.operations(fenced)[1:-1]

    @property
    def cigar(self) -> str:
        return cigar.compress(self.columns)

    @property
    def identity(self) -> float:
        return identity(self.query.sequence, self.target.sequence, self.pairs)

    @property
    def rows(self) -> tuple[str, str]:
        """The query and the target over `span`, with - for gaps."""
        columns, (query, target) = self.columns, self.span

        def gapped(residues: str, gap: str) -> str:
            letters = iter(residues)
            return "".join("-" if column == gap else next(letters) for column in columns)

        return gapped(self.query.sequence[query], "D"), gapped(self.target.sequence[target], "I")

    def mirrored(self) -> "Alignment":
        return replace(self, query=self.target, target=self.query, pairs=self.pairs[:, ::-1].copy())

    def to_biopython(self) -> "Bio.Align.Alignment":
        """With the whole sequences, the score, and each column's confidence (NaN at gaps)."""
        from Bio import Align
        from Bio.Seq import Seq
        from Bio.SeqRecord import SeqRecord

        # Biopython puts the target first.
        records = [SeqRecord(Seq(r.sequence), r.id, description="") for r in (self.target, self.query)]
        query, target = self.span
        steps = [
            (count * (letter != "I"), count * (letter != "D")) for count, letter in cigar.runs(self.cigar)
        ]
        coordinates = np.cumsum([(target.start, query.start), *steps], axis=0).T
        converted: Any = Align.Alignment(records, coordinates if steps else coordinates[:, :0])
        converted.score = self.score
        converted.annotations = {"probability": self.probability, "model": self.model}
        converted.column_annotations = {"confidence": display.column_confidence(self).tolist()}
        return converted

    def __repr__(self) -> str:
        return display.text(self)

    def _repr_html_(self) -> str:
        return display.html(self)
