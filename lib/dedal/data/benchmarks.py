"""The test sets. Nothing may be trained, tuned or chosen on them."""

import tarfile
from pathlib import PurePosixPath
from typing import NamedTuple

from dedal.bio.families import Family, Reference, read_families
from dedal.bio.fasta import entries
from dedal.data.manifests import locate, present

MANIFEST_OF = {"RV11": "balibase", "RV12": "balibase", "Malidup": "mali", "Malisam": "mali"}


class Case(NamedTuple):
    """Of multiple alignment. Its sequences may be more than its reference's."""

    source: str
    reference: Family
    sequences: dict[str, str]

    @classmethod
    def of(cls, source: str, family: Family) -> Case:
        return cls(source, family, {member: family.sequence(member) for member in family.rows})


def cases(name: str) -> list[Case]:
    """Of RV11, RV12, balifam100 or balifam1000."""
    if name in MANIFEST_OF:
        return [Case.of(name, family) for family in read_families(locate(MANIFEST_OF[name], name))]
    files = {}
    with tarfile.open(locate("balifam", name)) as archive:
        for member in archive:
            if (path := PurePosixPath(member.name)).parent.name in ("in", "ref") and (
                file := archive.extractfile(member)
            ):
                files[path.parent.name, path.name] = dict(
                    entries(file.read().decode().splitlines(), member.name)
                )
    return [
        Case(name, Family(family, family, rows), {k: s.upper() for k, s in files["in", family].items()})
        for (part, family), rows in sorted(files.items())
        if part == "ref"
    ]


def available() -> bool:
    return all(map(present, set(MANIFEST_OF.values())))


def references(name: str) -> list[Reference]:
    found: list[Reference] = []
    for family in read_families(locate(MANIFEST_OF[name], name)):
        if MANIFEST_OF[name] == "balibase":
            # Case marks the core blocks here, and every column counts.
            family = Family(family.name, family.clan, {k: row.upper() for k, row in family.rows.items()})
        found.extend(family.references())
    return found


def sequences() -> list[str]:
    return sorted({s for name in MANIFEST_OF for r in references(name) for s in (r.query, r.target)})
