"""A database's records: their text end to end, and where each one starts in it and in the codes."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Protocol

import numpy as np

from dedal.bio.sequences import Record
from dedal.model import pooling


class Sink(Protocol):
    def write(self, data: bytes, /) -> int: ...


class Sequences:
    """Each array of starts also has where the last one ends."""

    def __init__(
        self, text: np.ndarray, text_starts: np.ndarray, residue_starts: np.ndarray, vector_starts: np.ndarray
    ):
        self.text, self.text_starts = text[: text_starts[-1]], text_starts
        self.residue_starts, self.vector_starts = residue_starts, vector_starts

    def __len__(self) -> int:
        return len(self.text_starts) - 1

    def __getitem__(self, k: int) -> Record:
        return parsed(self.text[self.text_starts[k] : self.text_starts[k + 1]].tobytes())

    def __iter__(self) -> Iterator[Record]:
        return map(self.__getitem__, range(len(self)))

    @property
    def starts(self) -> list[np.ndarray]:
        return [self.text_starts, self.residue_starts, self.vector_starts]

    def first(self, count: int) -> Sequences:
        return Sequences(self.text, *(starts[: count + 1] for starts in self.starts))

    def lengths(self, which: np.ndarray) -> np.ndarray:
        return self.residue_starts[which + 1] - self.residue_starts[which]

    def batches(self, which: np.ndarray, residues: int) -> list[np.ndarray]:
        """In order, with about so many residues in each."""
        parts = np.cumsum(self.lengths(which)) // residues
        return np.split(which, np.flatnonzero(np.diff(parts)) + 1) if len(which) else []

    def places(self, which: np.ndarray) -> np.ndarray:
        """Where their residues start in the text."""
        return self.text_starts[which + 1] - 1 - self.lengths(which)

    def residues(self, k: int) -> np.ndarray:
        stop = self.text_starts[k + 1] - 1
        return self.text[stop - (self.residue_starts[k + 1] - self.residue_starts[k]) : stop]

    def letters(self, which: np.ndarray) -> np.ndarray:
        """End to end. A is 0."""
        return self.text[ranges(self.places(which), self.lengths(which))] - np.uint8(ord("A"))


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The numbers in each range, end to end."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def without_repeats(targets: np.ndarray) -> np.ndarray:
    return targets[np.sort(np.unique(targets, return_index=True)[1])]


def parsed(line: bytes) -> Record:
    name, _, sequence = line[:-1].decode(errors="replace").rpartition("\t")
    return Record(name, sequence)


def write(records: Iterable[Record], ends: list[int], text: Sink, *starts: Sink) -> int:
    """Goes on from `ends`, which the files of starts hold already. Gives the number of records."""
    count = 0
    for name, sequence in records:
        sizes = text.write(f"{name}\t{sequence}\n".encode()), len(sequence), _vectors(len(sequence))
        ends, count = [end + size for end, size in zip(ends, sizes, strict=True)], count + 1
        for file, end in zip(starts, ends, strict=True):
            file.write(end.to_bytes(8, "little"))
    return count


@cache
def _vectors(length: int) -> int:
    return len(pooling.spans(length))
