"""Pfam families: the derived set with its proteins, the bundled sample, or Pfam's own seed file."""

import re
from collections.abc import Iterator

from dedal.bio.families import Family, read_families
from dedal.data.manifests import locate, manifest, present
from dedal.data.proteins import accession, read_proteins
from dedal.errors import DedalError

SOURCES = ("pfam_derived", "pfam_seed", "sample")


def choose_source(source: str) -> str:
    """For "auto", the derived families if they are in the data folder, and otherwise the seed file."""
    if source == "auto":
        return "pfam_derived" if present("pfam_derived") else "pfam_seed"
    if source not in SOURCES:
        raise DedalError(f"families must be auto or one of {', '.join(SOURCES)}, not {source!r}")
    return source


def families(source: str) -> Iterator[Family]:
    return read_families(locate(source, "families"))


def proteins(source: str) -> dict[str, str]:
    """The proteins that hold the domains; none, for the seed file."""
    if "proteins" not in manifest(source).files:
        return {}
    return dict(read_proteins(locate(source, "proteins")))


def flanks(member: str, parents: dict[str, str], length: int) -> tuple[str, str]:
    """Up to `length` residues on each side of the domain named ACCESSION/start-end."""
    place = re.fullmatch(r"(.+)/(\d+)-(\d+)", member)
    if not place or accession(place[1]) not in parents:
        return "", ""
    protein, start, end = parents[accession(place[1])], int(place[2]) - 1, int(place[3])
    return protein[max(start - length, 0) : start], protein[end : end + length]
