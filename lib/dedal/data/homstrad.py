"""HOMSTRAD families, as the structure aligners see them."""

import tarfile
from collections import Counter, defaultdict
from pathlib import PurePosixPath

from dedal.bio.families import Family
from dedal.bio.fasta import entries
from dedal.data.manifests import locate

STRUCTURE_ALIGNERS = ("usalign", "mustang", "mtmalign", "matt", "caretta", "foldmason_refine100_aa")
MAX_MEMBERS = 6  # to choose between the aligners


def families() -> list[Family]:
    """For each family, the structural alignment that agrees most with the other programs'."""
    versions = defaultdict(list)
    with tarfile.open(locate("homstrad", "alignments")) as archive:
        for member in archive:
            path = PurePosixPath(member.name)
            if path.stem in STRUCTURE_ALIGNERS and (file := archive.extractfile(member)):
                lines = file.read().decode().splitlines()
                rows = {name.split(".")[0]: row.upper() for name, row in entries(lines, member.name)}
                name = path.parent.name
                versions[name].append(Family(name, name, dict(sorted(rows.items()))))
    return [_medoid(versions[name]) for name in sorted(versions)]


def _medoid(versions: list[Family]) -> Family:
    versions = [v for v in versions if len({len(row) for row in v.rows.values()}) == 1]
    claims = [_residue_pairs(version) for version in versions]
    votes = Counter(pair for pairs in claims for pair in pairs)
    # Pairs that fewer than half of the programs make count against an alignment.
    support = [sum(votes[pair] - len(versions) / 2 for pair in pairs) for pairs in claims]
    return versions[support.index(max(support))]


def _residue_pairs(family: Family) -> list[tuple[str, str, int, int]]:
    few = Family(family.name, family.clan, dict(list(family.rows.items())[:MAX_MEMBERS]))
    return [(r.query, r.target, i, j) for r in few.references() for i, j in r.pairs.tolist()]
