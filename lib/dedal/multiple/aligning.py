"""`dedal.msa`."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from dedal.bio.families import read_families
from dedal.bio.pairing import ungapped
from dedal.bio.sequences import Record, clean
from dedal.errors import DedalError
from dedal.multiple import choosing
from dedal.multiple.alignment import MultipleAlignment
from dedal.multiple.core import Core, Placed
from dedal.pairwise import scorers
from dedal.pairwise.jobs import Protein, as_records
from dedal.pairwise.scorers import Scorer
from dedal.runtime.progress import bar
from dedal.runtime.threads import in_order

MOST_SEQUENCES, LONGEST = 20_000, 5_000
AGREEMENT = 1.2  # a column is right more often than its pairs' posteriors say, since many agree on it


def msa(
    sequences: Iterable[Protein] | Protein,
    *,
    model: str | Path | Scorer = "base",
    add_to: str | Path | None = None,
    esm: str | Path | None = None,
    progress: bool = True,
) -> MultipleAlignment:
    """`add_to` names an alignment's file. Its rows come first, and its columns stay as they are."""
    records = as_records(sequences, "sequence")
    held, rows, matched = _read(Path(add_to).expanduser()) if add_to else ([], [], None)
    _check(held + records)
    scorer = scorers.resolve(model, esm, None, None) if isinstance(model, str | Path) else model
    if matched is not None:
        known = {
            r.sequence: row for r, row in sorted(zip(held, rows, strict=True), key=lambda two: two[0].id)
        }
        members = choosing.varied(_shuffled(known))
        middle = Core(
            scorer,
            list(scorer.prepare_many(members)),
            [_outside(known[s], matched) for s in members],
            len(matched),
        )
        placed = {
            s: Placed(known[s].columns, np.ones(len(s))) for s in known.keys() & {r.sequence for r in records}
        }
    else:
        members = choosing.varied(_shuffled(record.sequence for record in records))
        middle = Core.aligned(scorer, list(scorer.prepare_many(members)))
        placed = {x.sequence: row for x, row in zip(middle.members, middle.placed, strict=True)}
    others = [s for s in dict.fromkeys(record.sequence for record in records) if s not in placed]
    added = in_order(lambda s: middle.add(scorer.prepare(s)), others, lambda s: len(s) / (2 * LONGEST))
    placed.update(zip(others, bar(added, "Adding", total=len(others), disable=not progress), strict=True))
    rows += [placed[record.sequence] for record in records]
    confidence = [1 - (1 - row.support.clip(0, 1)) ** AGREEMENT for row in rows]
    alignment = MultipleAlignment.laid_out(
        held + records, [row.columns for row in rows], confidence, middle.width, scorer.id
    )
    if matched is not None:
        alignment.matched[alignment.matched] = matched
    return replace(alignment, strangers=tuple(r.id for r in records if not placed[r.sequence].belongs))


def _read(path: Path) -> tuple[list[Record], list[Placed], np.ndarray]:
    """Its rows, and which of its columns are no insertions."""
    family, *others = read_families(path)
    if others:
        raise DedalError(f"{path}: it holds {len(others) + 1} alignments; give one to add to")
    records = [
        Record(name, clean(ungapped(row), f"{path}, row {name!r}")) for name, row in family.rows.items()
    ]
    letters = np.array([np.frombuffer(row.encode(), np.uint8) for row in family.rows.values()])
    rows = [Placed(own, np.full(len(own), np.nan)) for own in map(np.flatnonzero, letters >= ord("A"))]
    return records, rows, ((letters >= ord("A")) & (letters <= ord("Z"))).any(axis=0)


def _outside(row: Placed, matched: np.ndarray) -> Placed:
    """Nothing is aligned with an insertion."""
    return row._replace(columns=np.where(matched[row.columns], row.columns, -1))


def _shuffled(sequences: Iterable[str]) -> list[str]:
    """The distinct ones, in an order that does not depend on theirs."""
    return sorted(set(sequences), key=lambda sequence: hashlib.sha256(sequence.encode()).digest())


def _check(records: list[Record]) -> None:
    if not 0 < len(records) <= MOST_SEQUENCES:
        raise DedalError(
            f"a multiple alignment takes 1 to {MOST_SEQUENCES:,} sequences, not {len(records):,}"
        )
    for name, sequence in records:
        if len(sequence) > LONGEST:
            raise DedalError(
                f"{name!r}: {len(sequence):,} residues is past a multiple alignment's limit of {LONGEST:,}; "
                "cut out the part that the others share"
            )
