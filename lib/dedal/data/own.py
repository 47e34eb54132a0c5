"""A user's own alignments, divided into pairs to train on and pairs to test on."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dedal.bio.families import Family, Reference, read_families
from dedal.bio.pairing import ungapped
from dedal.bio.sequences import clean
from dedal.data import pfam, synthetic
from dedal.data.examples import MAX_LENGTH, Example, family_pairs
from dedal.errors import DedalError

HELD_OUT = 0.25
MOST_MEMBERS = 64  # of a family; its pairs grow as the square of this
TEST_PAIRS = 28  # of a family
RESIDUES = 200_000


class Division(NamedTuple):
    training: list[Example]
    test: list[Reference]
    counts: pd.DataFrame  # of each family's sequences: in the file, to train on, and to test on


def read(path: Path) -> list[Family]:
    """Each sequence is kept where it first comes, so that none can be both trained and tested on."""
    families, seen = [], {""}
    for family in read_families(path):
        rows = {}
        for member, row in family.rows.items():
            if (sequence := ungapped(row)) not in seen:
                seen.add(sequence)
                clean(sequence, f"{path}, family {family.name}, row {member!r}")
                rows[member] = row
        families.append(replace(family, rows=rows))
    return families


def divide(families: list[Family], source: str, residues: int = RESIDUES, seed: int = 0) -> Division:
    """A quarter of each family is held out. Of the families too small for that, a quarter are held out whole.

    Sequences are taken from the families in turn, until there are about so many `residues`.
    """
    rng, training, test, counts = np.random.default_rng(seed), list[Example](), list[Reference](), []
    bundled = dict.fromkeys((f.sequence(next(iter(f.rows))) for f in pfam.families("sample")), "bundled")
    given = {ungapped(row) for family in families for row in family.rows.values()}
    donors = {sequence: group for sequence, group in bundled.items() if sequence not in given}
    small = 0
    for family, members in zip(families, _taken(families, residues, rng), strict=True):
        held = max(round(HELD_OUT * len(members)), 2) if len(members) >= 4 else 0
        if 1 < len(members) < 4:
            small += 1
            held = len(members) * (small % round(1 / HELD_OUT) == 2)
        references = [
            r for a, b in combinations(members[:held], 2) if len((r := family.reference(a, b)).pairs)
        ]
        test += [references[k] for k in sorted(rng.permutation(len(references))[:TEST_PAIRS])]
        for rows in _stretches([family.rows[member] for member in members[held:]]):
            training += _examples(
                replace(family, rows=dict(zip(members[held:], rows, strict=True))), donors, rng
            )
        counts.append((family.name, len(family.rows), len(members) - held, held))
    if not training or not test:
        raise DedalError(
            f"{source}: too few aligned sequences to train on some and test on others. It takes one family "
            "of four different sequences, or two families of two; if there are that many, raise residues"
        )
    return Division(training, test, pd.DataFrame(counts, columns=["family", "sequences", "training", "test"]))


def _taken(families: list[Family], residues: int, rng: np.random.Generator) -> list[list[str]]:
    """Four of each family first, since fewer give no test pair, and then one of each at a time."""
    queue, taken = [], [list[str]() for _ in families]
    for k, (family, place) in enumerate(zip(families, rng.permutation(len(families)), strict=True)):
        members = list(family.rows)
        order = rng.permutation(len(members))[: MOST_MEMBERS if len(members) > 1 else 0]
        queue += [(max(turn, 3), place, k, members[n]) for turn, n in enumerate(order)]
    for *_, k, member in sorted(queue, key=lambda entry: entry[:2]):
        if residues > 0:
            taken[k].append(member)
            residues -= len(families[k].sequence(member))
    return taken


def _stretches(rows: list[str]) -> Iterator[list[str]]:
    """The alignment's columns, in stretches that are short enough to train on."""
    if max(map(len, map(ungapped, rows)), default=0) > MAX_LENGTH:
        for start, stop in pairwise((0, len(rows[0]) // 2, len(rows[0]))):
            yield from _stretches([row[start:stop] for row in rows])
    else:
        yield rows


def _examples(family: Family, donors: dict[str, str], rng: np.random.Generator) -> Iterable[Example]:
    """A third of the members get other proteins' ends as flanks, or the model would forget where to stop."""
    flanks = {
        member: synthetic.foreign_flanks(family.sequence(member), "", donors, rng)
        if rng.random() < 1 / 3
        else ("", "")
        for member in family.rows
    }
    examples = family_pairs("own", replace(family, clan=family.name), flanks, set())
    return map(Example.shorter_first, examples)
