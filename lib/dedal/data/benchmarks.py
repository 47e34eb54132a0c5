"""The test sets. Nothing may be trained, tuned or chosen on them."""

from dedal.data.families import Family, Reference, read_families
from dedal.data.manifests import locate, present

MANIFEST_OF = {"RV11": "balibase", "RV12": "balibase", "Malidup": "mali", "Malisam": "mali"}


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
