"""Families of aligned sequences, and the reference pairs that they imply."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, combinations
from pathlib import Path
from string import digits

import numpy as np

from dedal.bio.fasta import entries
from dedal.bio.pairing import aligned_pairs, ungapped
from dedal.errors import DedalError
from dedal.runtime.files import read_lines

_NOT_ALIGNED_TEXT = re.compile(r"[^A-Za-z.\-]")
_CLUSTAL = re.compile(r"\s*(CLUSTAL|\w+ .*multiple sequence alignment)", re.IGNORECASE)
_ANNOTATIONS = ("ss_pred", "ss_conf", "ss_dssp", "sa_dssp")  # rows of HH-suite's files that are no proteins
_INSERT = re.compile(r"[a-z.]+")


@dataclass(frozen=True, eq=False)
class Reference:
    """A known alignment. `group` is its family or fold: pairs in one group are not independent."""

    group: str
    query_id: str
    target_id: str
    query: str
    target: str
    pairs: np.ndarray


@dataclass(frozen=True)
class Family:
    name: str
    clan: str  # its own name, if it has no clan
    rows: dict[str, str]  # gapped; lower case is not aligned
    accessions: dict[str, str] = field(default_factory=dict)  # of members' proteins, where names differ

    def sequence(self, member: str) -> str:
        return ungapped(self.rows[member])

    def pairs(self, first: str, second: str) -> np.ndarray:
        return aligned_pairs(self.rows[first], self.rows[second])

    def reference(self, a: str, b: str) -> Reference:
        return Reference(self.name, a, b, self.sequence(a), self.sequence(b), self.pairs(a, b))

    def references(self) -> Iterator[Reference]:
        return (self.reference(a, b) for a, b in combinations(self.rows, 2))


def files_of(path: Path) -> list[Path]:
    """The file itself, or a folder's files."""
    if not path.exists():
        raise DedalError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    if files := sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith(".")):
        return files
    raise DedalError(f"{path}: the folder holds no files")


def read_families(path: Path) -> Iterator[Family]:
    """One family at a time, from Stockholm, aligned FASTA, A2M or Clustal. A3M is read as A2M."""
    for file in files_of(path):
        lines, opening = read_lines(file), []
        for line in lines:
            opening.append(line)
            if line.strip() and not line.lstrip().startswith(("#", ";")):
                break
        else:
            raise DedalError(f"{file}: it is empty, or holds no alignment")
        name = file.name.removesuffix(".gz").removesuffix(".xz").removesuffix(".bz2")
        parse = _aligned_fasta if opening[-1].lstrip().startswith(">") else _stockholm
        parse = _clustal if _CLUSTAL.match(opening[-1]) else parse
        yield from parse(chain(opening, lines), file, Path(name).stem)


def _stockholm(lines: Iterable[str], path: Path, unnamed: str) -> Iterator[Family]:
    """Named by its accession without the version, or else by its ID.

    pyhmmer's and Biopython's readers both drop the clan, and neither names a row of the wrong length.
    """
    tags: dict[str, str] = {}
    rows: dict[str, str] = {}
    accessions: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        words = line.replace("\ufeff", "").split()
        if words == ["//"]:
            name = tags["AC"].split(".")[0] if "AC" in tags else tags.get("ID", f"{unnamed}:{number}")
            yield Family(name, tags.get("CL", name), _checked(rows, f"{path}, family {name}"), accessions)
            tags, rows, accessions = {}, {}, {}
        elif len(words) > 2 and words[0] == "#=GF":
            tags[words[1]] = words[2]
        elif len(words) > 3 and words[0] == "#=GS" and words[2] == "AC":
            accessions[words[1]] = words[3]
        elif words and not words[0].startswith("#"):
            if len(words) != 2:
                raise DedalError(
                    f"{path}, line {number}: expected a name and an aligned sequence; "
                    "give Stockholm, aligned FASTA, A3M or Clustal"
                )
            rows[words[0]] = rows.get(words[0], "") + words[1]
    if rows:
        raise DedalError(f"{path}: the last family has no closing //; is the file cut short?")


def _clustal(lines: Iterable[str], path: Path, name: str) -> Iterator[Family]:
    rows: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        if line.strip(" \t\r\n*:.") and not _CLUSTAL.match(line) and not line.startswith(("#", ";")):
            member, *pieces = line.split()
            if not pieces:
                raise DedalError(f"{path}, line {number}: expected a name and an aligned sequence")
            rows[member] = rows.get(member, "") + "".join(pieces).rstrip(digits).upper()
    yield Family(name, name, _checked(rows, str(path)))


def _aligned_fasta(lines: Iterable[str], path: Path, name: str) -> Iterator[Family]:
    rows: dict[str, str] = {}
    for number, (header, text) in enumerate(entries(lines, str(path)), 1):
        member = next(iter(header.split()), f"record{number}")
        if member not in _ANNOTATIONS:
            rows[f"{member}#{number}" if member in rows else member] = "".join(text.split())
    # In A2M, every row has the same number of upper-case or - columns, and lower case is not aligned.
    mixed = any(row != row.upper() for row in rows.values()) and not all(map(str.islower, rows.values()))
    if mixed and len({len(_INSERT.sub("", row)) for row in rows.values()}) == 1:
        rows = dict(zip(rows, _with_inserts_padded(list(rows.values())), strict=True))
    else:
        rows = {member: row.upper() for member, row in rows.items()}
    yield Family(name, name, _checked(rows, str(path)))


def _with_inserts_padded(rows: list[str]) -> list[str]:
    """A2M may leave out the dots that pad other rows' inserts."""
    pieces = [re.split(r"([^a-z.])", row) for row in rows]
    widths = [max(map(len, column)) for column in zip(*pieces, strict=True)]
    return ["".join(piece.ljust(w, ".") for piece, w in zip(row, widths, strict=True)) for row in pieces]


def _checked(rows: dict[str, str], where: str) -> dict[str, str]:
    if not rows:
        raise DedalError(f"{where}: it has no rows")
    rows = {member: re.sub(r"\*(?=[.\-]*$)", "-", row) if "*" in row else row for member, row in rows.items()}
    first, width = next((member, len(row)) for member, row in rows.items())
    for member, row in rows.items():
        if bad := _NOT_ALIGNED_TEXT.search(row):
            raise DedalError(f"{where}, row {member!r}: {bad[0]!r} is not an amino acid or a gap")
        if len(row) != width:
            raise DedalError(
                f"{where}: rows {first!r} and {member!r} differ in length ({width} and {len(row)}); "
                "are they aligned?"
            )
    # With no upper case at all, lower case marks nothing.
    return {k: row.upper() for k, row in rows.items()} if all(map(str.islower, rows.values())) else rows
