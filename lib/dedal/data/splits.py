"""The one registry of splits. All that it returns for training or validation has passed the leak filter."""

import json
import zlib
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Literal

from dedal.bio.families import Family, Reference
from dedal.data import benchmarks, homstrad, leaks, pfam, scop
from dedal.data.manifests import MANIFESTS
from dedal.runtime.files import write_text

Split = Literal["train", "validation", "test"]

# What passed the filter when the benchmarks were at hand. They have no download in the form that we read.
CLEARED = MANIFESTS / "cleared.json"
MAX_DOMAIN_LENGTH = 260  # a Pfam family's mean; longer ones cost more to screen and embed than they teach


def split_of(group: str) -> Split:
    """The split of a SCOP fold, a Pfam clan or a HOMSTRAD family, from its name alone."""
    bucket = zlib.crc32(group.encode()) % 10
    return "test" if bucket in (0, 9) else "validation" if bucket == 4 else "train"


@cache
def scop_domains(split: Split) -> dict[str, scop.Domain]:
    domains = scop.domains()
    if split != "test":
        candidates = {name: [d.sequence] for name, d in domains.items() if split_of(d.fold) != "test"}
        clean = _screen("scop", candidates, held_out=[])
        domains = {name: d for name, d in domains.items() if name in clean}
    return {name: d for name, d in domains.items() if split_of(d.fold) == split}


def scop_references(split: Split) -> list[Reference]:
    return scop.references(scop_domains(split))


@cache
def homstrad_families() -> dict[Split, list[Family]]:
    """Its test share validates too."""
    clean = _screen_families("homstrad", homstrad.families())
    return {
        "train": [f for f in clean if split_of(f.clan) == "train"],
        "validation": [f for f in clean if split_of(f.clan) != "train"],
    }


def unused_homstrad() -> list[Family]:
    """What the leak filter dropped: no model has trained or validated on these."""
    cleared = _cleared("homstrad")
    return [family for family in homstrad.families() if family.name not in cleared]


@cache
def pfam_families(source: str) -> dict[Split, list[Family]]:
    """By clan. The test clans are left out, so that every model can be scored on them."""
    usable = (f for f in pfam.families(source) if split_of(f.clan) != "test" and _is_usable(f))
    # The sample is for smoke runs, which download nothing and ship nothing.
    clean = list(usable) if source == "sample" else _screen_families("pfam", usable)
    splits: tuple[Split, ...] = ("train", "validation")
    return {split: [f for f in clean if split_of(f.clan) == split] for split in splits}


def leaking(sequences: Iterable[str]) -> set[str]:
    """For sequences from outside the registry, such as flanks: those that a held-out one finds."""
    known = benchmarks.sequences() if benchmarks.available() else []
    return leaks.found_from(known + _held_out_scop(), sequences)


def write_cleared() -> None:
    """Records the filter's verdicts. Needs the benchmarks and the derived Pfam families."""
    benchmarks.sequences()  # raises if they are missing
    cleared = {
        "scop": [name for split in ("train", "validation") for name in scop_domains(split)],
        "homstrad": [f.name for part in homstrad_families().values() for f in part],
        "pfam": [f.name for part in pfam_families("pfam_derived").values() for f in part],
    }
    write_text(CLEARED, json.dumps({source: sorted(names) for source, names in cleared.items()}) + "\n")


def _cleared(source: str) -> set[str]:
    return set(json.loads(CLEARED.read_text())[source])


def _is_usable(family: Family) -> bool:
    residues = sum(len(family.sequence(member)) for member in family.rows)
    return len(family.rows) > 1 and residues <= MAX_DOMAIN_LENGTH * len(family.rows)


def _held_out_scop() -> list[str]:
    return [d.sequence for d in scop.domains().values() if split_of(d.fold) != "train"]


def _screen_families(source: str, families: Iterable[Family]) -> list[Family]:
    candidates = {family.name: family for family in families}
    members = {name: [f.sequence(member) for member in f.rows] for name, f in candidates.items()}
    clean = _screen(source, members, _held_out_scop())
    return [family for name, family in candidates.items() if name in clean]


def _screen(source: str, groups: Mapping[str, list[str]], held_out: list[str]) -> set[str]:
    """The groups with no member that a benchmark sequence, or one of `held_out`, finds."""
    if benchmarks.available():
        searches = [benchmarks.sequences(), held_out]
    else:
        cleared = _cleared(source)
        groups = {name: members for name, members in groups.items() if name in cleared}
        searches = [held_out]
    for queries in searches:
        found = leaks.found_from(queries, (s for members in groups.values() for s in members))
        groups = {name: members for name, members in groups.items() if found.isdisjoint(members)}
    return set(groups)
