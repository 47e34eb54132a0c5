"""An index on disk: flat files that only grow, and index.json, which says how much of each counts."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from dedal.errors import DedalError, first_line
from dedal.runtime.files import fingerprint, write_json
from dedal.search.codes import Codec, Codes, is_sealed
from dedal.search.sequences import Sequences

FORMAT = 3  # formats 1 and 2 hold their sequences in the same way, with other codes and no checksums
HEADER, TEXT = "index.json", "sequences.tsv"
STARTS = "text.starts", "residues.starts", "vectors.starts"
KINDS = "residues", "vectors", "checksums"  # of the files of codes
NO_SEQUENCES = Sequences(np.zeros(0, np.uint8), *np.zeros((len(STARTS), 1), np.int64))


@dataclass(frozen=True)
class Header:
    model: str  # a shipped model's name, or a checkpoint's folder
    model_id: str
    codec: str = ""  # its id; empty in an earlier format
    stored: int = 0  # sequences
    embedded: int = 0  # the first so many of them
    clustered: int = 0  # the first so many vectors; see `dedal.search.prefilter`
    checksums: dict[str, int] = field(default_factory=dict)  # of the files that every search reads whole

    @classmethod
    def read(cls, folder: Path) -> Header:
        if not (folder / HEADER).is_file():
            raise DedalError(f"{folder}: not an index; make one with `dedal index`")
        try:
            fields = json.loads((folder / HEADER).read_bytes())
            if fields["format"] in (1, 2) and "residue_bytes" in fields:
                stored = abs(int(fields["stored"]))
                return cls(fields["model"], fields["model_id"], "", stored, stored)
            if (version := fields["format"]) <= FORMAT:
                if fields.pop("checksum") != fingerprint(fields):
                    raise ValueError("wrong checksum")
                return cls(**{name: value for name, value in fields.items() if name != "format"})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DedalError(
                f"{folder / HEADER}: damaged, or not an index's ({first_line(error)}); "
                "copy it again, or index its FASTA file into a new folder"
            ) from error
        raise DedalError(f"{folder}: index format {version} needs a newer dedal-workbook, or is damaged")

    def write(self, folder: Path) -> None:
        fields = {"format": FORMAT, **asdict(self)}
        write_json(folder / HEADER, fields | {"checksum": fingerprint(fields)})

    @property
    def files(self) -> list[str]:
        """Named by the codec, so that a rebuild spares the old ones until it is done."""
        return [f"{self.codec}.{kind}" for kind in KINDS]

    @property
    def clusters(self) -> str:
        return f"{self.codec}.{self.clustered}.clusters"


class Snapshot:
    """An index's files as they are now. A build that ends later may delete some, and these stay readable."""

    def __init__(self, folder: Path, header: Header):
        self.folder, self.header = folder, header
        self._data = {
            name: _mapped(folder / name) for name in (TEXT, *STARTS, *header.files, header.clusters)
        }

    def array(self, name: str, dtype: str, *shape: int) -> np.ndarray:
        """From the start of a file."""
        needed, data = int(np.prod(shape)) * np.dtype(dtype).itemsize, self._data[name]
        if len(data) < needed:
            raise damaged(self.folder / name, f"truncated, with {len(data):,} of {needed:,} bytes")
        return data[:needed].view(dtype).reshape(shape)

    def checked(self, name: str, size: int) -> np.ndarray:
        data = self.array(name, "u1", size)
        if self.header.checksums.get(name) not in (None, zlib.crc32(data)):
            raise damaged(self.folder / name, "damaged")
        return data

    def sequences(self) -> Sequences:
        """All that are stored."""
        if not self.header.stored:
            return NO_SEQUENCES
        starts = [self.checked(name, 8 * (self.header.stored + 1)).view("<i8") for name in STARTS]
        return Sequences(self.checked(TEXT, starts[0][-1]), *starts)


def _mapped(path: Path) -> np.ndarray:
    empty = not path.exists() or not path.stat().st_size
    return np.zeros(0, np.uint8) if empty else np.asarray(np.memmap(path, np.uint8, "r"))


def checksums(sequences: Sequences) -> dict[str, int]:
    return dict(zip((TEXT, *STARTS), map(zlib.crc32, (sequences.text, *sequences.starts)), strict=True))


def damaged(path: Path, how: str) -> DedalError:
    remedy = "`dedal index` again with its FASTA file" if path.name == TEXT else "`dedal reindex`"
    return DedalError(f"{path}: {how}; copy it again, or run {remedy}")


class StoredCodes:
    """Each target's are checked the first time that a search reads them."""

    def __init__(self, files: Snapshot, sequences: Sequences, codec: Codec):
        self._folder, self._sequences = files.folder, sequences
        residues, vectors, checksums = files.header.files
        self._residues = files.array(residues, "u1", sequences.residue_starts[-1], codec.residue_bytes)
        self._vectors = files.array(vectors, "u1", sequences.vector_starts[-1], codec.vector_bytes)
        self._checksums, self._sound = files.array(checksums, "<u4", len(sequences)), set[int]()

    def __call__(self, targets: np.ndarray) -> Iterator[Codes]:
        _, residues, vectors = self._sequences.starts
        bounds = np.stack(
            [targets, residues[targets], residues[targets + 1], vectors[targets], vectors[targets + 1]]
        )
        for k, a, b, c, d in bounds.T.tolist():
            codes = Codes(self._residues[a:b], self._vectors[c:d])
            if k not in self._sound:
                if codes.checksum(self._sequences.residues(k)) != self._checksums[k]:
                    raise damaged(self._folder, f"damaged at record {k + 1} ({self._sequences[k].id!r})")
                self._sound.add(k)
            yield codes

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        if not is_sealed(found := self._vectors.take(rows, axis=0)):
            raise damaged(self._folder, "its vectors are damaged")
        return found
