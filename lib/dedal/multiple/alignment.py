"""The result of aligning several sequences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dedal.bio.sequences import Record
from dedal.errors import DedalError
from dedal.multiple import trees, writing

if TYPE_CHECKING:
    import Bio.Align

GAP = ord("-")


@dataclass(frozen=True, eq=False, repr=False)
class MultipleAlignment:
    ids: list[str]
    letters: np.ndarray  # [rows, columns] of ASCII codes
    confidence: np.ndarray  # the same shape: the share of a residue's column that it is rightly aligned with
    matched: np.ndarray  # false for a column of insertions, which stand side by side only to save room
    model: str
    strangers: tuple[str, ...] = ()  # ids that seem unrelated to the rest

    @classmethod
    def laid_out(
        cls,
        records: Sequence[Record],
        columns: Sequence[np.ndarray],
        confidence: Sequence[np.ndarray],
        width: int,
        model: str,
    ) -> MultipleAlignment:
        """From each residue's column among `width`, or -1. Columns of insertions are put between those."""
        room, slots = np.zeros(width + 1, int), [_slots(each) for each in columns]
        for each, (slot, _) in zip(columns, slots, strict=True):
            room = np.maximum(room, np.bincount(slot[each < 0], minlength=width + 1))
        ends = room.cumsum() + np.arange(width + 1)  # the column after each slot
        letters = np.full((len(records), ends[-1]), GAP, np.uint8)
        sure = np.full(letters.shape, np.nan, np.float32)
        for k, (each, (slot, offset)) in enumerate(zip(columns, slots, strict=True)):
            places = np.where(each >= 0, ends[each], ends[slot] + offset - room[slot] * (offset >= 0))
            letters[k, places], sure[k, places] = (
                np.frombuffer(records[k].sequence.encode(), np.uint8),
                confidence[k],
            )
        return cls(
            [record.id for record in records], letters, sure, np.isin(np.arange(ends[-1]), ends), model
        )

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def rows(self) -> list[str]:
        return [row.tobytes().decode() for row in self.letters]

    @cached_property
    def column_confidence(self) -> np.ndarray:
        """The mean over a column's residues. NaN if it has none, or if they came aligned."""
        known = ~np.isnan(self.confidence)
        with np.errstate(invalid="ignore"):
            return self.confidence.sum(axis=0, where=known) / known.sum(axis=0)

    @cached_property
    def branching(self) -> trees.Tree:
        return trees.Tree.of(writing.names(self.ids), self.letters[:, self.matched])

    @cached_property
    def tree(self) -> str:
        """In Newick format."""
        return self.branching.newick(writing.names(self.ids))

    def trimmed(self, least: float) -> MultipleAlignment:
        """Without the columns whose confidence is lower."""
        if not 0 <= least <= 1:
            raise DedalError(f"the confidence to trim by must be from 0 to 1, not {least}")
        if not (kept := ~(self.column_confidence < least)).any():
            raise DedalError(f"no column has a confidence of {least}; trim by less")
        return replace(
            self,
            letters=self.letters[:, kept],
            confidence=self.confidence[:, kept],
            matched=self.matched[kept],
        )

    def format(self, kind: writing.Format = "fasta") -> str:
        return writing.written(self, kind)

    def to_biopython(self) -> Bio.Align.MultipleSeqAlignment:
        from Bio.Align import MultipleSeqAlignment
        from Bio.Seq import Seq
        from Bio.SeqRecord import SeqRecord

        records = [
            SeqRecord(Seq(row), name, description="", letter_annotations={"confidence": sure.tolist()})
            for name, row, sure in zip(self.ids, self.rows, self.confidence, strict=True)
        ]
        return MultipleSeqAlignment(
            records, column_annotations={"confidence": self.column_confidence.tolist()}
        )

    def __repr__(self) -> str:
        return writing.shown(self)


def _slots(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each unaligned residue, the column that it comes before, and its place there.

    It stays next to its sequence's previous aligned residue. Those before the first count back from that.
    """
    aligned, residues = columns >= 0, np.arange(len(columns))
    previous, first = np.maximum.accumulate(np.where(aligned, residues, -1)), int(aligned.argmax())
    if not aligned.any():
        return np.zeros(len(columns), int), residues
    leading = previous < 0
    return (
        np.where(leading, columns[first], columns[previous] + 1),
        np.where(leading, residues - first, residues - previous - 1),
    )
