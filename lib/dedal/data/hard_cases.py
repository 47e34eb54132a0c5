"""Pairs of the kinds that whole, real proteins bring: repeats, tags, fusions, membranes and peptides.

All are made from one split's domains, so that validation folds can tune what the test folds measure.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from dedal.bio.families import Family
from dedal.bio.sequences import HYDROPATHY, letter_codes
from dedal.data.examples import NO_PAIRS, Example
from dedal.data.scop import Domain

LENGTHS = (50, 250)  # of the domains that are used
# What common expression vectors put before and after a protein.
VECTORS = (
    ("MGSSHHHHHHSSGLVPRGSHM", ""),
    ("MHHHHHHSSGVDLGTENLYFQSNA", ""),
    ("MGSDKIHHHHHHENLYFQG", ""),
    ("MSYYHHHHHHDYDIPTTENLYFQGAMDPEF", ""),
    ("MRGSHHHHHHGMASMTGGQQMGRDLYDDDDKDRWGS", ""),
    ("MDYKDHDGDYKDHDIDYKDDDDKGGS", ""),
    ("MASWSHPQFEKGGGSGGGSGGSAWSHPQFEKLEVLFQGP", ""),
    ("", "KLAAALEHHHHHH"),
    ("", "GSEQKLISEEDLNSAVDHHHHHH"),
    ("", "KGELNSKLEGKPIPNPLLGLDSTRTGHHHHHH"),
    ("", "GGGGSGLNDIFEAQKIEWHEGSYPYDVPDYA"),
)


def membrane_domains(families: Iterable[Family]) -> list[Domain]:
    """Domains with two or more stretches of 19 residues that are hydrophobic enough to span a membrane."""

    def spans_twice(sequence: str) -> bool:
        means = np.convolve(HYDROPATHY[letter_codes(sequence)], np.ones(19) / 19, "valid")
        places = np.flatnonzero(means > 1.8)
        return bool(len(places) and np.ptp(places) >= 19)

    found = []
    for family in families:
        members = [s for s in map(family.sequence, family.rows) if spans_twice(s) and len(s) <= 400]
        if 2 * len(members) > len(family.rows):
            found += [Domain(s, family.clan, family.clan, family.name) for s in members[:2]]
    return found


class Cases:
    """Each method gives `count` pairs of one kind, the same ones whatever else is asked for."""

    def __init__(self, domains: Sequence[Domain], membranes: Sequence[Domain], count: int):
        self._membranes, self._count = membranes, count
        self._domains = [
            d for d in domains if LENGTHS[0] <= len(d.sequence) <= LENGTHS[1] and "X" not in d.sequence
        ]

    def _unrelated(
        self, kind: str, change: Callable[[str, int], str], domains: Sequence[Domain]
    ) -> list[Example]:
        """Two domains of different folds, each changed alike. `change` also gets the pair's number."""
        rng, found = np.random.default_rng(0), list[Example]()
        while len(found) < self._count and len({d.fold for d in domains}) > 1:
            x, y = (domains[k] for k in rng.integers(len(domains), size=2))
            if x.fold != y.fold:
                both = (change(d.sequence, len(found)) for d in (x, y))
                found.append(Example(kind, x.fold, next(both), next(both), NO_PAIRS, False))
        return found

    def repeated(self) -> list[Example]:
        return self._unrelated("repeated", lambda sequence, k: 3 * sequence, self._domains)

    def membranes(self) -> list[Example]:
        return self._unrelated("membranes", lambda sequence, k: sequence, self._membranes)

    def tagged(self) -> list[Example]:
        return self._unrelated("tagged", lambda s, k: s.join(VECTORS[k % len(VECTORS)]), self._domains)

    def shuffled(self) -> list[Example]:
        rng = np.random.default_rng(1)
        return self._against_itself(
            "shuffled", lambda sequence: "".join(rng.permutation(list(sequence))), False
        )

    def reversed(self) -> list[Example]:
        return self._against_itself("reversed", lambda sequence: sequence[::-1], False)

    def deleted(self) -> list[Example]:
        """From 20 to 60 residues, with at least 20 left on each side."""

        def shortened(sequence: str) -> str:
            size = int(rng.integers(20, 61))
            start = int(rng.integers(20, len(sequence) - size - 19))
            return sequence[:start] + sequence[start + size :]

        rng = np.random.default_rng(2)
        return self._against_itself("deleted", shortened, True, shortest=100)

    def peptides(self) -> list[Example]:
        """Of 10 to 20 residues."""

        def peptide(sequence: str) -> str:
            size = int(rng.integers(10, 21))
            return sequence[rng.integers(len(sequence) - size + 1) :][:size]

        rng = np.random.default_rng(3)
        return self._against_itself("peptide", peptide, True)

    def plain(self) -> list[Example]:
        """Made-up collagens and protamines, each against itself."""
        rng, found = np.random.default_rng(7), []
        for k in range(self._count):
            if k % 2:
                sequence = "MA" + "".join(rng.choice(list("RRRRRRRRRCCSSQYT"), rng.integers(30, 60)))
            else:
                pairs = rng.choice(list("PPPPPPPAAAERKSDQLV"), (rng.integers(15, 80), 2))
                sequence = "".join(f"G{x}{y}" for x, y in pairs)
            found.append(Example("plain", "", sequence, sequence, NO_PAIRS, True))
        return found

    def relatives(self) -> list[Example]:
        """Two domains of one superfamily. Large superfamilies count for no more than small ones."""
        rng, members = np.random.default_rng(4), defaultdict(list)
        for domain in self._domains:
            members[domain.superfamily].append(domain)
        groups, found = [group for group in members.values() if len(group) > 1], []
        for k in range(self._count):
            x, y = (groups[k % len(groups)][j] for j in rng.permutation(len(groups[k % len(groups)]))[:2])
            found.append(Example("relatives", x.fold, x.sequence, y.sequence, NO_PAIRS, True))
        return found

    def fused(self) -> list[tuple[Example, str]]:
        """Relatives, each pair with a domain of another fold to put before both."""
        rng, found = np.random.default_rng(5), []
        for example in self.relatives():
            others = [domain for domain in self._domains if domain.fold != example.group]
            found.append((example, others[rng.integers(len(others))].sequence))
        return found

    def _against_itself(
        self, kind: str, change: Callable[[str], str], related: bool, shortest: int = 0
    ) -> list[Example]:
        domains = [domain for domain in self._domains if len(domain.sequence) >= shortest]
        chosen = np.resize(np.random.default_rng(6).permutation(len(domains)), self._count)
        return [
            Example(kind, d.fold, d.sequence, change(d.sequence), NO_PAIRS, related)
            for d in (domains[k] for k in chosen)
        ]
