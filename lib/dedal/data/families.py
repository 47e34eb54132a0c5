"""Families of aligned sequences, and the reference pairs that they imply."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from dedal.errors import DedalError
from dedal.files import read_lines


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

    def sequence(self, member: str) -> str:
        return self.rows[member].replace("-", "").replace(".", "").upper()

    def pairs(self, first: str, second: str) -> np.ndarray:
        rows = np.array([np.frombuffer(self.rows[member].encode(), np.uint8) for member in (first, second)])
        residue = rows >= ord("A")
        aligned = (residue & (rows <= ord("Z"))).all(axis=0)
        return (residue.cumsum(axis=1) - 1).T[aligned]

    def references(self) -> Iterator[Reference]:
        for a, b in combinations(self.rows, 2):
            yield Reference(self.name, a, b, self.sequence(a), self.sequence(b), self.pairs(a, b))


def read_stockholm(path: Path) -> Iterator[Family]:
    """One family at a time, named by its accession without the version, or else by its ID."""
    tags: dict[str, str] = {}
    rows: dict[str, str] = {}
    for number, line in enumerate(read_lines(path), 1):
        words = line.split()
        if words == ["//"]:
            name = tags["AC"].split(".")[0] if "AC" in tags else tags.get("ID", f"line{number}")
            if len({len(row) for row in rows.values()}) != 1:
                raise DedalError(f"{path}, family {name}: its rows are missing or differ in length")
            yield Family(name, tags.get("CL", name), rows)
            tags, rows = {}, {}
        elif len(words) > 2 and words[0] == "#=GF":
            tags[words[1]] = words[2]
        elif words and not words[0].startswith("#"):
            if len(words) != 2 or not words[1].isascii():
                raise DedalError(f"{path}, line {number}: expected a name and an aligned sequence")
            rows[words[0]] = rows.get(words[0], "") + words[1]
    if rows:
        raise DedalError(f"{path}: the last family has no closing //; is the file cut short?")
