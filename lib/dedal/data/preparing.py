"""Writes the tables of `dedal.data.prepared`, a batch at a time."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from dedal.bio.families import Family, read_families
from dedal.bio.pairing import ungapped
from dedal.data import splits
from dedal.data.prepared import SPLITS, TRAIN, UNSEEN, Settings, read_table
from dedal.data.proteins import accession, read_proteins
from dedal.errors import DedalError
from dedal.runtime.files import atomic
from dedal.runtime.progress import bar

TOO_LONG = "too long, or empty"
_PROTEINS = pa.schema({"accession": pa.string(), "sequence": pa.string()})
_CORPUS = pa.schema({"sequence": pa.string(), "split": pa.int8()})
_DOMAINS = pa.schema(
    dict.fromkeys(["family", "clan", "name", "split", "row"], pa.string())
    | dict.fromkeys(["protein", "start"], pa.int64())  # its row in the proteins, or -1; its place there
)


def _protein_of(family: Family, member: str) -> str:
    return accession(family.accessions.get(member, re.sub(r"/\d+-\d+$", "", member)))


def write_domains(settings: Settings, source: Path, proteins: Path | None, folder: Path) -> dict[str, int]:
    """Two passes over the families, and one over the proteins. Returns how many were dropped, by cause."""
    sizes: Counter[str] = Counter()
    wanted: set[str] = set()
    names: set[str] = set()
    for family in bar(read_families(source), "Reading families"):
        if family.name in names:
            raise DedalError(f"{source}: two families are named {family.name!r}")
        names.add(family.name)
        members = [member for member in family.rows if len(family.sequence(member)) <= settings.longest]
        sizes[family.clan] += len(members)
        wanted.update(_protein_of(family, member) for member in members)

    records = bar(read_proteins(proteins), "Reading proteins") if proteins else ()
    _write(folder / "proteins.arrow", _PROTEINS, (record for record in records if record[0] in wanted))
    parents = read_table(folder / "proteins.arrow")
    parent_of = {name: k for k, name in enumerate(parents["accession"].to_pylist())}

    rng, dropped, seen = np.random.default_rng(settings.seed), Counter[str](), set()
    unseen = _unseen_clans(sizes, settings, rng)
    left = 1 - settings.validation_share - settings.test_share
    edges = np.cumsum([settings.validation_share, settings.test_share]) / left

    def rows() -> Iterator[tuple[str | int, ...]]:
        for family in bar(read_families(source), "Splitting", total=len(names)):
            for (member, row), draw in zip(family.rows.items(), rng.random(len(family.rows)), strict=True):
                sequence, parent = ungapped(row), parent_of.get(_protein_of(family, member), -1)
                protein = parents["sequence"][parent].as_py() if parent >= 0 else ""
                if not 0 < len(sequence) <= settings.longest:
                    dropped[TOO_LONG] += 1
                elif hash(sequence) in seen or protein.count(sequence) > 1:
                    dropped["repeated"] += 1
                else:
                    seen.add(hash(sequence))
                    start = protein.find(sequence)  # not from the row's name: proteins get revised
                    use = (SPLITS[1], SPLITS[3], TRAIN)[np.searchsorted(edges, draw)]
                    place = (parent, start) if start >= 0 else (-1, 0)
                    yield family.name, family.clan, member, unseen.get(family.clan, use), row, *place

    _write(folder / "domains.arrow", _DOMAINS, rows())
    return dict(dropped)


def _unseen_clans(sizes: Counter[str], settings: Settings, rng: np.random.Generator) -> dict[str, str]:
    """Whole clans, until each share is reached. The registry's own validation and test clans come first."""
    chosen: dict[str, str] = {}
    clans = [str(clan) for clan in rng.permutation(sorted(clan for clan in sizes if sizes[clan] > 1))]
    for use, share in ("validation", settings.validation_share), ("test", settings.test_share):
        room, count = share * sizes.total(), 0
        for clan in sorted(
            clans, key=lambda clan: (splits.split_of(clan) != use, splits.split_of(clan) != TRAIN)
        ):
            if clan not in chosen and (sizes[clan] <= room or count < 2):
                chosen[clan], room, count = f"{use}, {UNSEEN}", room - sizes[clan], count + 1
    return chosen


def write_corpus(settings: Settings, source: Path | None, folder: Path) -> None:
    if source:
        sequences = (sequence for _, sequence in bar(read_proteins(source), "Reading the corpus"))
    else:
        sequences = (ungapped(row.as_py()) for row in read_table(folder / "domains.arrow")["row"])
    validation, test = np.cumsum(settings.corpus_shares).tolist()

    def split(sequence: str) -> int:
        # From the sequence itself, so that copies share a split.
        draw = zlib.crc32(sequence.encode(), settings.seed) / 2**32
        return 1 if draw < validation else 2 if draw < test else 0

    _write(folder / "corpus.arrow", _CORPUS, ((sequence, split(sequence)) for sequence in sequences))


def _write(path: Path, schema: pa.Schema, rows: Iterable[tuple[str | int, ...]]) -> None:
    rows = iter(rows)
    with (
        atomic(path) as partial,
        pa.OSFile(str(partial), "wb") as file,
        pa.ipc.new_file(file, schema) as table,
    ):
        while batch := list(islice(rows, 16384)):
            table.write(pa.record_batch(list(map(list, zip(*batch, strict=True))), schema=schema))
