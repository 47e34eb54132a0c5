"""Training and validation pairs, drawn once, from the registry of splits."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from dedal.bio.families import Family
from dedal.data import pfam, splits, synthetic
from dedal.data.examples import MAX_LENGTH, NO_PAIRS, Example, balanced, family_pairs
from dedal.data.implied import implied

FLANK = 100


@dataclass(frozen=True)
class Draws:
    """How much to draw for training, which decides the size of the embedding cache."""

    families: str = "auto"  # see dedal.data.pfam.choose_source
    structures: bool = True  # SCOP and HOMSTRAD
    pfam_families: int = 1200
    pfam_members: int = 6
    homstrad_members: int = 6
    superfamily_members: int = 12
    flanked_domains: int = 1200
    copies: int = 1800
    peptides: int = 3000
    decoys: int = 1200
    implied: int = 12_000
    validation_share: float = 0.15  # of the last five


def draw(split: splits.Split, draws: Draws, seed: int) -> list[Example]:
    def generator(purpose: int) -> np.random.Generator:
        # One stream a purpose: changing one count leaves the other sequences, and their cache, alone.
        return np.random.default_rng([seed, split == "train", purpose])

    def count(n: int) -> int:
        return n if split == "train" else round(n * draws.validation_share)

    examples: list[Example] = []
    if draws.structures:
        examples += _scop(split, count(draws.flanked_domains), generator(0))
        for family in splits.homstrad_families()[split]:
            members = _choose(family, draws.homstrad_members, generator(1))
            examples += family_pairs("homstrad", family, dict.fromkeys(members, ("", "")), set())
    examples += _pfam(split, draws, generator(2))
    examples = [example for example in examples if max(len(example.x), len(example.y)) <= MAX_LENGTH]

    real = {s: e.group for e in examples if e.kind != "flanked" for s in (e.x, e.y)}
    examples += synthetic.copies(real, count(draws.copies), generator(3))
    examples += synthetic.peptides(real, count(draws.peptides), generator(4))
    examples += synthetic.decoys(real, count(draws.decoys), generator(5))
    if draws.structures:
        examples += _remote(split, set(real), draws.superfamily_members, generator(7))
    examples += implied([e for e in examples if e.kind == "scop"], count(draws.implied), generator(6))
    return [example.shorter_first() for example in examples]


def _scop(split: splits.Split, flanked: int, rng: np.random.Generator) -> list[Example]:
    domains = {k: d for k, d in splits.scop_domains(split).items() if len(d.sequence) <= MAX_LENGTH}
    references = [r for r in splits.scop_references(split) if {r.query_id, r.target_id} <= domains.keys()]
    aligned = []
    for r in references:
        # Domains that share only a fold align, and may or may not be related.
        related = domains[r.query_id].superfamily == domains[r.target_id].superfamily
        aligned.append(Example("scop", r.group, r.query, r.target, r.pairs, related or None))

    used = [
        domains[name] for name in sorted({name for r in references for name in (r.query_id, r.target_id)})
    ]
    # Whole pairs are picked, so that some have flanks on both sequences.
    donors = {domain.sequence: domain.fold for domain in used}
    flanks: dict[str, tuple[str, str]] = {}
    for k in rng.choice(len(aligned), flanked // 2, p=balanced(aligned)):
        for sequence in (aligned[k].x, aligned[k].y):
            flanks[sequence] = synthetic.foreign_flanks(sequence, aligned[k].group, donors, rng)
    extended = [
        replace(e.flanked(flanks.get(e.x, ("", "")), flanks.get(e.y, ("", ""))), kind="flanked")
        for e in aligned
        if e.x in flanks and e.y in flanks
    ]
    return aligned + extended


def _remote(split: splits.Split, drawn: set[str], members: int, rng: np.random.Generator) -> list[Example]:
    """Pairs from one superfamily: of the domains in `drawn`, and of more until it has `members`."""
    superfamilies = defaultdict(list)
    for domain in splits.scop_domains(split).values():
        if len(domain.sequence) <= MAX_LENGTH:
            superfamilies[domain.superfamily].append(domain)
    examples = []
    for domains in superfamilies.values():
        domains.sort(key=lambda domain: domain.sequence not in drawn)
        kept = domains[: max(members, sum(domain.sequence in drawn for domain in domains))]
        pairs = list(combinations(kept, 2))
        for x, y in (pairs[k] for k in rng.permutation(len(pairs))[: 4 * len(kept)]):
            examples.append(Example("remote", x.fold, x.sequence, y.sequence, NO_PAIRS, True))
    return examples


def _pfam(split: splits.Split, draws: Draws, rng: np.random.Generator) -> list[Example]:
    """A third of the members are bare, a third have their own flanks, and a third another protein's."""
    source = pfam.choose_source(draws.families)
    families = splits.pfam_families(source)[split]
    families = [families[k] for k in rng.permutation(len(families))[: draws.pfam_families]]
    chosen = [(family, _choose(family, draws.pfam_members, rng)) for family in families]
    parents = pfam.proteins(source)
    own = {m: pfam.flanks(m, parents, FLANK) for _, members in chosen for m in members[1::3]}
    if source != "sample":
        leaking = splits.leaking(flank for both in own.values() for flank in both if flank)
        own = {member: both for member, both in own.items() if leaking.isdisjoint(both)}
    donors = {family.sequence(members[0]): family.clan for family, members in chosen}

    examples = []
    for family, members in chosen:
        flanks = dict.fromkeys(members, ("", ""))
        for member in members[1::3]:
            before, after = own.get(member, ("", ""))
            flanks[member] = before[rng.integers(len(before) + 1) :], after[: rng.integers(len(after) + 1)]
        for member in members[2::3]:
            flanks[member] = synthetic.foreign_flanks(family.sequence(member), family.clan, donors, rng)
        examples += family_pairs("pfam", family, flanks, set(members[1::3]))
    return examples


def _choose(family: Family, count: int, rng: np.random.Generator) -> list[str]:
    members = list(family.rows)
    return [members[k] for k in rng.permutation(len(members))[:count]]
