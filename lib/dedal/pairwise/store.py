"""Holds each sequence's features from its first pair to its last, so that it is embedded once."""

import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import IO

import numpy as np

from dedal.dp.forms import Array
from dedal.model.head import Factors
from dedal.pairwise.scorers import Embedded

MEMORY_BYTES = 2**29  # the rest wait in a temporary file


class FeatureStore:
    def __init__(self, prepare: Callable[[str], Embedded], uses: Counter[str]):
        self._prepare, self._uses = prepare, uses
        self._in_memory: dict[str, Embedded] = {}
        self._on_disk: dict[str, tuple[int, dict[str, int]]] = {}  # where, and each task's forms
        self._bytes = 0
        self._file: IO[bytes] | None = None

    def take(self, sequence: str) -> Embedded:
        self._uses[sequence] -= 1
        if sequence in self._on_disk:
            return self._read(*self._on_disk[sequence])
        if sequence in self._in_memory:
            features = self._in_memory[sequence]
            if not self._uses[sequence]:
                self._bytes -= _size(self._in_memory.pop(sequence))
            return features
        features = self._prepare(sequence)
        if self._uses[sequence] and self._bytes < MEMORY_BYTES:
            self._in_memory[sequence] = features
            self._bytes += _size(features)
        elif self._uses[sequence]:
            self._on_disk[sequence] = self._write(features)
        return features

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _write(self, features: Embedded) -> tuple[int, dict[str, int]]:
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        position = self._file.seek(0, 2)
        for array in _arrays(features):
            np.save(self._file, array)
        return position, {task: len(each) for task, each in features.forms.items()}

    def _read(self, position: int, counts: dict[str, int]) -> Embedded:
        assert self._file
        self._file.seek(position)
        load = partial(np.load, self._file)
        forms = {task: [Factors(load(), load()) for _ in range(count)] for task, count in counts.items()}
        return Embedded(load(), forms, load(), load())


def _arrays(features: Embedded) -> list[Array]:
    factors = [array for each in features.forms.values() for form in each for array in form]
    return [*factors, features.letters, features.vectors, features.novel]


def _size(features: Embedded) -> int:
    return sum(array.nbytes for array in _arrays(features))
