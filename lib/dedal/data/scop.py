"""SCOP40 domains and their TM-align alignments."""

from itertools import islice
from typing import NamedTuple

from dedal.bio import cigar
from dedal.bio.families import Reference
from dedal.bio.fasta import entries
from dedal.data.manifests import locate
from dedal.runtime.files import read_lines


class Domain(NamedTuple):
    sequence: str
    fold: str
    superfamily: str
    family: str


class Chain(NamedTuple):
    name: str
    sequence: str
    places: dict[str, slice]  # of its SCOP40 domains


def domains() -> dict[str, Domain]:
    path = locate("scop40", "domains")
    found = {}
    for header, sequence in entries(read_lines(path), str(path)):
        name, family = header.split("/")
        levels = family.split(".")
        found[name] = Domain(sequence.upper(), ".".join(levels[:2]), ".".join(levels[:3]), family)
    return found


def references(among: dict[str, Domain]) -> list[Reference]:
    """The structural alignments with both domains in `among`, grouped by the first one's fold."""
    found = []
    for line in read_lines(locate("scop40", "alignments")):
        first, second, *_, n, m, _, path = line.split()
        if first in among and second in among:
            x, y = among[first], among[second]
            # A few rows were computed on other versions of their domains.
            if (len(x.sequence), len(y.sequence)) == (int(n), int(m)):
                pairs = cigar.to_pairs(path.translate(str.maketrans("PID", "MDI")))
                found.append(Reference(x.fold, first, second, x.sequence, y.sequence, pairs))
    return found


def distinct() -> set[str]:
    """The sequences of SCOP40c. Two of them from different folds can be taken as unrelated."""
    names = {line.strip() for line in read_lines(locate("scop40c", "domains"))}
    return {domain.sequence for name, domain in domains().items() if name in names}


def chains() -> list[Chain]:
    path = locate("scop40_chains", "chains")
    found = {name: Chain(name, text.upper(), {}) for name, text in entries(read_lines(path), str(path))}
    for line in islice(read_lines(locate("scop40_chains", "places")), 1, None):
        chain, domain, _, start, end = line.split()
        found[chain].places[domain] = slice(int(start) - 1, int(end))
    return list(found.values())
