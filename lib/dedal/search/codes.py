"""What a search keeps of a target: a row of bytes for each residue, and one for each pooled vector.

A residue's row holds the factors of S, then those of O and E. The top two bits of its last byte are flags.
"""

import hashlib
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import faiss
import numpy as np

from dedal.bio.sequences import letter_codes
from dedal.dp.cpu.table_scan import Terms
from dedal.model.checkpoint import Model
from dedal.model.quantizers import ProductQuantizer, vector_ranges
from dedal.model.weights import Modules
from dedal.pairwise.scorers import Embedded

NOT_NOVEL, UNHEEDED = 0x80, 0x40  # see `Embedded`
S_PARTS, GAP_PARTS = (10, 8, 8), (2, 4, 7)  # how many, their dimensions and their bits
MOST_RESIDUES = 2**16  # that the quantizers are fitted to
SEAL = 0x9E3779B9  # what the 32-bit words of a vector's row sum to


class Codes(NamedTuple):
    residues: np.ndarray
    vectors: np.ndarray

    def checksum(self, sequence: bytes | np.ndarray) -> int:
        return zlib.crc32(self.vectors, zlib.crc32(self.residues, zlib.crc32(sequence)))


def is_sealed(vectors: np.ndarray) -> bool:
    """Whether no row is damaged. The prefilter reads rows of any targets, so each has its own check."""
    return bool((vectors.view("<u4").sum(axis=1, dtype="<u4") == SEAL).all())


def fit(examples: Sequence[Embedded]) -> Modules:
    """The quantizers, as `Model.params["search"]` holds them."""
    letters = np.concatenate([x.letters for x in examples])
    S, gaps = (np.concatenate(each) for each in zip(*map(_factors, examples), strict=True))
    some = np.random.default_rng(0).permutation(np.flatnonzero(S.any(axis=1)))[:MOST_RESIDUES]
    forms = examples[0].forms
    weights = (
        np.asarray(forms["homology"][0].weights[:-1]),
        np.hstack([gap.weights[:-1] for gap in forms["hit"][1:]]),
    )
    return {
        "substitution_codes": ProductQuantizer.fit(S[some], letters[some], weights[0], *S_PARTS)._asdict(),
        "gap_codes": ProductQuantizer.fit(gaps[some], letters[some], weights[1], *GAP_PARTS)._asdict(),
        "vector_codes": {"ranges": vector_ranges(np.concatenate([x.vectors for x in examples]))},
    }


def _factors(x: Embedded) -> tuple[np.ndarray, np.ndarray]:
    S, *gaps = (np.asarray(form.values)[0, :, :-1] for form in x.forms["hit"])
    return S, np.hstack(gaps)


class Codec(ABC):
    """Models with the same `id` make the same codes, and so can share an index."""

    residue_bytes: int
    _scalar: faiss.ScalarQuantizer  # of the vectors

    def __init__(self, model: Model):
        search = {name: each for name, each in model.params["search"].items() if name != "significance"}
        digest = hashlib.sha256()
        for modules in model.params.get("encoder", {}), model.params["head"], search:
            for _, tensors in sorted(modules.items()):
                for name in sorted(tensors):
                    digest.update(np.asarray(tensors[name], "<f4").tobytes())
        self.id, self.dimensions = digest.hexdigest()[:12], len(search["metric"]["b"])

    @staticmethod
    def of(model: Model) -> Codec:
        return Quantized(model) if "vector_codes" in model.params["search"] else Plain(model)

    @property
    def vector_bytes(self) -> int:
        return 4 * (-(-self._scalar.code_size // 4) + 1)

    def encode(self, x: Embedded) -> Codes:
        S, gaps = _factors(x)
        rows = self._rows(S, gaps, x.letters)
        rows[~x.novel, -1] |= NOT_NOVEL
        rows[~S.any(axis=1), -1] |= UNHEEDED
        vectors = np.zeros((len(x.vectors), self.vector_bytes), np.uint8)
        vectors[:, : self._scalar.code_size] = self._scalar.compute_codes(x.vectors.astype(np.float32))
        vectors.view("<u4")[:, -1] = np.uint32(SEAL) - vectors.view("<u4").sum(axis=1, dtype="<u4")
        return Codes(rows, vectors)

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self._scalar.decode(np.ascontiguousarray(rows[:, : self._scalar.code_size]))

    def decode(self, codes: Codes, sequence: str, like: Embedded) -> Embedded:
        """A target as its model would prepare it, but with the factors of a hit as those of its alignment."""
        letters, flags = letter_codes(sequence), codes.residues[:, -1]
        S, gaps = self._restored(codes.residues, letters)
        S[flags & UNHEEDED > 0] = 0
        ones = np.ones((len(letters), 1), np.float32)
        values = [np.hstack([part, ones])[None] for part in (S, *np.hsplit(gaps, 2))]
        # Homology has the same factors of S, and constant gaps.
        tasks = {"alignment": ("hit", values), "homology": ("homology", [values[0], ones[None], ones[None]])}
        forms = {
            task: [form._replace(values=own) for form, own in zip(like.forms[source], each, strict=True)]
            for task, (source, each) in tasks.items()
        }
        return Embedded(letters, forms, self.vectors(codes.vectors), flags & NOT_NOVEL == 0)

    @abstractmethod
    def table(self, query: np.ndarray) -> np.ndarray:
        """From the query's weighted factors, [rank + 1, n], the rows that `terms` refers to."""

    @abstractmethod
    def terms(self, rows: np.ndarray, letters: np.ndarray) -> Terms: ...

    @abstractmethod
    def _rows(self, S: np.ndarray, gaps: np.ndarray, letters: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _restored(self, rows: np.ndarray, letters: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


class Quantized(Codec):
    """A target's row of S is a sum of a few rows that are computed once for the query."""

    def __init__(self, model: Model):
        super().__init__(model)
        search = model.params["search"]
        self._S, self._gaps = (
            ProductQuantizer(**{key: np.asarray(array) for key, array in search[name].items()})
            for name in ("substitution_codes", "gap_codes")
        )
        self._engines = self._S.engine(), self._gaps.engine()
        self.residue_bytes = sum(engine.code_size for engine in self._engines)
        self._scalar = faiss.ScalarQuantizer(self.dimensions, faiss.ScalarQuantizer.QT_4bit)
        faiss.copy_array_to_vector(np.ravel(search["vector_codes"]["ranges"]), self._scalar.trained)
        self._parts, levels, size = self._S.centroids.shape
        centroids = np.vstack([*self._S.centroids @ self._S.out.reshape(self._parts, size, -1)])
        # Then each letter's mean, and for an unheeded residue the bias alone, and nothing.
        self._book = np.pad(np.vstack([centroids, self._S.means]), ((0, 2), (0, 1)))
        self._book[len(centroids) : -1, -1] = 1
        self._offsets = levels * np.arange(self._parts + 1, dtype=np.uint16)

    def table(self, query: np.ndarray) -> np.ndarray:
        return self._book @ query

    def terms(self, rows: np.ndarray, letters: np.ndarray) -> Terms:
        which = rows[:, : self._parts + 1] + self._offsets
        which[:, -1] = letters + self._offsets[-1]
        which[np.flatnonzero(rows[:, -1] & UNHEEDED)] = [len(self._book) - 1] * self._parts + [
            len(self._book) - 2
        ]
        return Terms(which, np.ones((1, self._parts + 1)))

    def _rows(self, S: np.ndarray, gaps: np.ndarray, letters: np.ndarray) -> np.ndarray:
        projected = self._S.projected(S, letters), self._gaps.projected(gaps, letters)
        return np.hstack(
            [engine.compute_codes(z) for engine, z in zip(self._engines, projected, strict=True)]
        )

    def _restored(self, rows: np.ndarray, letters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        S, gaps = (
            engine.decode(np.ascontiguousarray(codes))
            for engine, codes in zip(self._engines, np.hsplit(rows, [self._parts]), strict=True)
        )
        return self._S.restored(S, letters), self._gaps.restored(gaps, letters)


class Plain(Codec):
    """In float16, for a model that has no quantizers."""

    def __init__(self, model: Model):
        super().__init__(model)
        head = model.params["head"]
        self._rank = len(head["homology"]["S_weights"]) + len(head["homology"].get("residue_weights", ()))
        self.residue_bytes = 2 * (self._rank + 2 * model.config.head.hit_gap_rank + 1)
        self._scalar = faiss.ScalarQuantizer(self.dimensions, faiss.ScalarQuantizer.QT_fp16)

    def table(self, query: np.ndarray) -> np.ndarray:
        return query

    def terms(self, rows: np.ndarray, letters: np.ndarray) -> Terms:
        weights = rows.view("<f2")[:, : self._rank + 1].astype(np.float32)
        weights[:, -1] = 1
        return Terms(np.arange(self._rank + 1)[None], weights)

    def _rows(self, S: np.ndarray, gaps: np.ndarray, letters: np.ndarray) -> np.ndarray:
        return np.hstack([S, gaps, np.zeros((len(S), 1))]).astype("<f2").view(np.uint8)

    def _restored(self, rows: np.ndarray, letters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        factors = rows.view("<f2").astype(np.float32)
        return factors[:, : self._rank], factors[:, self._rank : -1]
