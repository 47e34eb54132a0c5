"""The explorer's input: its examples, and what is pasted or uploaded."""

import io
from functools import cache
from typing import NamedTuple

import numpy as np

from dedal.alignment import identity
from dedal.data import pfam, splits
from dedal.data.families import aligned_pairs
from dedal.data.manifests import MANIFESTS
from dedal.errors import DedalError
from dedal.fasta import entries, parse_fasta, read_fasta
from dedal.files import read_lines
from dedal.jobs import as_record
from dedal.sequences import Record
from dedal.training.pairs import Example

MOST_CELLS = 25_000_000
MOST_BYTES = 1_000_000
FLANK = 70


class Pair(NamedTuple):
    query: Record
    target: Record
    reference: np.ndarray | None = None

    def checked(self) -> "Pair":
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
    if not target.strip() and sum(line.lstrip().startswith(">") for line in query.splitlines()) > 1:
        query, target = split_records(query.splitlines(), "query")
    texts = [text.replace("\ufeff", "").strip() for text in (query, target)]
    x, y = (as_record(text, role) for text, role in zip(texts, ("query", "target"), strict=True))
    rows = [next(entries(t.splitlines(), ""))[1] if t.startswith(">") else t for t in texts]
    rows = ["".join(row.split()).upper().replace("*", "-") for row in rows]
    aligned = len(rows[0]) == len(rows[1]) and any(gap in row for gap in "-." for row in rows)
    return Pair(x, y, aligned_pairs(*rows) if aligned else None).checked()


def uploaded(name: str, content: bytes) -> list[str]:
    """The text of each record."""
    if len(content) > MOST_BYTES:
        raise DedalError(f"{name}: it is past the limit of {MOST_BYTES:,} bytes; give one or two proteins")
    return split_records(list(read_lines(name, io.BytesIO(content))), name)


def split_records(lines: list[str], name: str) -> list[str]:
    if (count := len(parse_fasta(lines, name))) > 2:
        raise DedalError(f"{name}: it has {count} records; the explorer takes two, and `dedal align` many")
    return [f">{header}\n{text}" for header, text in entries(lines, name)]


@cache
def examples() -> dict[str, Pair]:
    """After the globins, the sample's first pairs that fit each name, from clans that no model trains on."""
    x, y = (
        read_fasta(MANIFESTS.parent / "examples" / f"{n}.fasta")[0] for n in ("hemoglobin", "leghemoglobin")
    )
    found, parents = {"Two distant globins": Pair(x, y)}, pfam.proteins("sample")
    families = [family for family in pfam.families("sample") if splits.split_of(family.clan) == "test"]
    unused = (r for family in families for r in family.references() if 60 < len(r.query) < 140)
    for name, low, high, flank in (
        ("Remote domains", 0.12, 0.18, 0),
        ("Domains with their flanks", 0.2, 0.25, FLANK),
        ("Close domains", 0.5, 0.7, 0),
    ):
        r = next(r for r in unused if low < identity(r.query, r.target, r.pairs) < high)
        flanks = (pfam.flanks(member, parents, flank) for member in (r.query_id, r.target_id))
        e = Example("pfam", r.group, r.query, r.target, r.pairs, True).flanked(*flanks)
        names = [member.split("/")[0] if flank else member for member in (r.query_id, r.target_id)]
        found[name] = Pair(Record(names[0], e.x), Record(names[1], e.y), e.pairs)
    return found | {"Unrelated proteins": Pair(x, Record(r.target_id, r.target))}
