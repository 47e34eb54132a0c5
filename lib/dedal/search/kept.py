"""The codes of a database that has no index: made when a search first needs them, and kept in the cache."""

import hashlib
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import numpy as np

from dedal.bio.sequences import MAX_LENGTH
from dedal.pairwise.scorers import LearnedScorer
from dedal.runtime.caches import cache_folder
from dedal.runtime.threads import in_order
from dedal.search.codes import Codec, Codes
from dedal.search.sequences import Sequences


class KeptCodes:
    """By sequence, so any database finds them. Without the cache, they last as long as this object."""

    def __init__(self, scorer: LearnedScorer, codec: Codec, sequences: Sequences):
        self._scorer, self._codec, self._sequences = scorer, codec, sequences
        self._known, self._lock = dict[str, Codes](), threading.Lock()
        self._path = cache_folder() / "targets" / f"{codec.id}-{scorer.arithmetic}.sqlite"

    def __call__(self, targets: np.ndarray) -> Iterator[Codes]:
        wanted = [self._sequences[k].sequence for k in targets]
        if any(sequence not in self._known for sequence in wanted):
            with self._lock:  # so that two queries never embed one target twice
                with suppress(OSError, sqlite3.Error), self._cache() as cache:
                    for sequence in self._missing(wanted):
                        self._recall(cache, sequence)
                missing = self._missing(wanted)
                made = in_order(self._encode, missing, lambda sequence: len(sequence) / MAX_LENGTH)
                self._known.update(zip(missing, made, strict=True))
                with suppress(OSError, sqlite3.Error), self._cache() as cache:
                    cache.executemany("REPLACE INTO codes VALUES (?, ?, ?, ?)", map(self._row, missing))
        return map(self._known.__getitem__, wanted)

    def _missing(self, wanted: list[str]) -> list[str]:
        return [sequence for sequence in dict.fromkeys(wanted) if sequence not in self._known]

    @contextmanager
    def _cache(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path)) as cache, cache:
                cache.execute(
                    "CREATE TABLE IF NOT EXISTS codes (key PRIMARY KEY, residues, vectors, checksum)"
                )
                yield cache
        except sqlite3.DatabaseError as error:
            if not isinstance(error, sqlite3.OperationalError):  # damaged, and not just busy or full
                self._path.unlink()
            raise

    def _encode(self, sequence: str) -> Codes:
        return self._codec.encode(self._scorer.prepare(sequence))

    def _row(self, sequence: str) -> tuple[bytes, bytes, bytes, int]:
        codes = self._known[sequence]
        return (
            _key(sequence),
            codes.residues.tobytes(),
            codes.vectors.tobytes(),
            codes.checksum(sequence.encode()),
        )

    def _recall(self, cache: sqlite3.Connection, sequence: str) -> None:
        with suppress(TypeError, ValueError):  # it is not there, or is damaged
            query = "SELECT residues, vectors, checksum FROM codes WHERE key = ?"
            residues, vectors, checksum = cache.execute(query, [_key(sequence)]).fetchone()
            codes = Codes(
                np.frombuffer(residues, np.uint8).reshape(-1, self._codec.residue_bytes),
                np.frombuffer(vectors, np.uint8).reshape(-1, self._codec.vector_bytes),
            )
            if codes.checksum(sequence.encode()) == checksum:
                self._known[sequence] = codes


def _key(sequence: str) -> bytes:
    return hashlib.sha256(sequence.encode()).digest()
