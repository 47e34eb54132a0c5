"""The explorer's input: its examples, and what is pasted or uploaded."""

import io
import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dedal.bio import cigar
from dedal.bio.fasta import entries
from dedal.bio.pairing import aligned_pairs
from dedal.bio.sequences import Record
from dedal.errors import DedalError
from dedal.pairwise.jobs import as_record, names_a_file
from dedal.runtime.files import read_lines

MOST_CELLS = 25_000_000
MOST_BYTES = 1_000_000


class Pair(NamedTuple):
    query: Record
    target: Record
    reference: np.ndarray | None = None

    def checked(self) -> Pair:
        n, m = len(self.query.sequence), len(self.target.sequence)
        if n * m > MOST_CELLS:
            raise DedalError(
                f"{n:,} x {m:,} residues is past the explorer's limit of {MOST_CELLS:,} cells; "
                "give a part of one protein, or use `dedal align`"
            )
        if self.reference is not None:
            pairs = np.asarray(self.reference)
            shaped = pairs.ndim == 2 and pairs.shape[1] == 2 and pairs.dtype.kind in "iu"
            if not shaped or (np.diff([(-1, -1), *pairs, (n, m)], axis=0) < 1).any():
                raise DedalError(
                    "the reference must be rows of 0-based positions that rise in both sequences"
                )
            return self._replace(reference=pairs)
        return self

    def texts(self) -> list[str]:
        return [f">{record.id}\n{record.sequence}" for record in self[:2]]


def from_texts(query: str, target: str) -> Pair:
    """Each is a sequence or a FASTA record. If they are two rows of an alignment, that is the reference."""
    texts = [text.replace("\ufeff", "").strip() for text in (query, target)]
    rows = [next(entries(t.splitlines(), ""))[1] if t.startswith(">") else t for t in texts]
    rows = ["".join(row.split()).upper().replace("*", "-") for row in rows]
    gapped = any(gap in row for gap in "-." for row in rows) and not any(map(names_a_file, texts))
    aligned = gapped and len(rows[0]) == len(rows[1])
    if aligned:  # so a dot is a gap, even in a row with no dash
        texts = [
            f"{t.splitlines()[0]}\n{row.replace('.', '-')}" if t.startswith(">") else row.replace(".", "-")
            for t, row in zip(texts, rows, strict=True)
        ]
    x, y = (as_record(text, role) for text, role in zip(texts, ("query", "target"), strict=True))
    return Pair(x, y, aligned_pairs(*rows) if aligned else None).checked()


def uploaded(name: str, content: bytes) -> list[str]:
    """The text of each record."""
    if len(content) > MOST_BYTES:
        raise _too_large(name)
    return split_records(list(read_lines(name, io.BytesIO(content))), name)


def records_in(text: str, role: str) -> list[str]:
    """The text of each record in a box, or in the file that it names. A bare sequence is one."""
    if names_a_file(text.strip()):
        if (path := Path(text.strip()).expanduser()).is_file() and path.stat().st_size > MOST_BYTES:
            raise _too_large(str(path))
        return split_records(list(read_lines(path)), str(path))
    return split_records(text.splitlines(), role) if text.lstrip("\ufeff \n").startswith(">") else [text]


def split_records(lines: list[str], name: str) -> list[str]:
    """A record is checked only once it is chosen, so that one bad one does not bar the rest."""
    return [f">{header}\n{text}" for header, text in entries(lines, name)]


def _too_large(name: str) -> DedalError:
    return DedalError(f"{name}: it is past the limit of {MOST_BYTES:,} bytes; give fewer proteins")


@cache
def examples() -> dict[str, Pair]:
    """After the globins, the first pairs of the bundled sample that fit each name, from held-out clans."""
    stored = json.loads(Path(__file__).with_name("examples.json").read_bytes())
    return {
        name: Pair(
            Record(*e["query"]),
            Record(*e["target"]),
            cigar.to_pairs(*e["reference"]) if "reference" in e else None,
        )
        for name, e in stored.items()
    }
