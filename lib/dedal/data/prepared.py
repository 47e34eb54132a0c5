"""The paper's data, prepared once: domains in five splits, their proteins, and a masked-language corpus.

The tables are Arrow files. They are written a batch at a time and read through memory maps.
"""

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from dedal import runs
from dedal.data import manifests, splits
from dedal.data.families import Family, files_of, read_families, ungapped
from dedal.data.proteins import accession, read_proteins
from dedal.errors import DedalError
from dedal.files import atomic, sha256, write_json
from dedal.progress import bar

FORMAT = 1
NOTEBOOK = "02_data_prep"
TRAIN, SEEN, UNSEEN = "train", "in distribution", "out of distribution"
SPLITS = (TRAIN, *(f"{use}, {kind}" for use in ("validation", "test") for kind in (SEEN, UNSEEN)))

_PROTEINS = pa.schema({"accession": pa.string(), "sequence": pa.string()})
_CORPUS = pa.schema({"sequence": pa.string(), "split": pa.int8()})
_DOMAINS = pa.schema(
    dict.fromkeys(["family", "clan", "name", "split", "row"], pa.string())
    | dict.fromkeys(["protein", "start"], pa.int64())  # its row in the proteins, or -1; its place there
)


@dataclass(frozen=True)
class Settings:
    """The defaults are the paper's. A source is a manifest's name, or a path."""

    families: str = "pfam34"
    proteins: str | None = None  # those that hold the domains; by default, the ones in the families' manifest
    corpus: str | None = "uniref50"  # None takes the proteins, or without them the domains
    longest: int = 511
    validation_share: float = 0.025  # of the domains, for each of the two validation splits
    test_share: float = 0.075
    corpus_shares: tuple[float, float] = (0.003, 0.1)  # validation and test
    identity_edges: tuple[float, ...] = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
    remote_identity: float = 0.1
    homology: Literal["family", "clan"] = "family"  # what two homologs share
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.validation_share, self.test_share) <= 0 or self.validation_share + self.test_share >= 0.5:
            raise DedalError("validation_share and test_share must be above 0, and together under 0.5")
        if self.homology not in ("family", "clan"):
            raise DedalError(f"homology must be family or clan, not {self.homology!r}")
        if not 0 < self.remote_identity < 1:
            raise DedalError(f"remote_identity must be between 0 and 1, not {self.remote_identity}")


class Prepared:
    def __init__(self, folder: Path):
        if not (folder / "prepared.json").exists():
            raise DedalError(f"{folder}: no prepared data here; {NOTEBOOK} makes it")
        try:
            self.folder, self.about = folder, json.loads((folder / "prepared.json").read_bytes())
            version, settings = int(self.about["format"]), dict(self.about["settings"])
        except (ValueError, KeyError, TypeError) as error:
            raise DedalError(f"{folder}: damaged; delete it and run {NOTEBOOK} again") from error
        if version > FORMAT:
            raise DedalError(f"{folder}: data format {version} needs a newer dedal-workbook")
        fields: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in settings.items()}
        self.settings = Settings(**fields)
        self.domains, self.proteins, self.corpus = (
            _read(folder / f"{name}.arrow") for name in ("domains", "proteins", "corpus")
        )

    @property
    def provenance(self) -> dict[str, Any]:
        """For the record of each run that uses it."""
        return {"run": self.folder.name, "checksums": self.about["checksums"]}

    @cached_property
    def index(self) -> pd.DataFrame:
        return self.domains.select(["family", "clan", "split"]).to_pandas()

    def row(self, domain: int) -> str:
        return self.domains["row"][domain].as_py()

    def context(self, domain: int) -> tuple[str, str]:
        """All that comes before and after a domain in its protein."""
        protein, start = (self.domains[column][domain].as_py() for column in ("protein", "start"))
        sequence = self.proteins["sequence"][protein].as_py() if protein >= 0 else ""
        return sequence[:start], sequence[start + len(ungapped(self.row(domain))) :]

    def corpus_rows(self, split: Literal["train", "validation", "test"]) -> np.ndarray:
        return np.flatnonzero(self.corpus["split"].to_numpy() == ("train", "validation", "test").index(split))

    def counts(self) -> pd.DataFrame:
        table = self.index.groupby("split").agg(
            domains=("family", "size"), families=("family", "nunique"), clans=("clan", "nunique")
        )
        table = table.reindex(SPLITS, fill_value=0).reset_index()
        return table.assign(share=table.domains / table.domains.sum())

    def assert_disjoint(self) -> None:
        """No sequence is in two splits, and a clan that is out of distribution is in no other split."""
        sequences = pd.Series([hash(ungapped(row.as_py())) for row in self.domains["row"]])
        assert self.index.split.groupby(sequences).nunique().max() == 1, "a sequence is in two splits"
        unseen = self.index[self.index.clan.isin(self.index.clan[self.index.split.str.endswith(UNSEEN)])]
        assert unseen.groupby("clan").split.nunique().max() == 1, "a held-out clan is in two splits"


def prepare(settings: Settings, root: Path) -> Prepared:
    """Does nothing if these settings and files have been prepared in `root` already."""
    sources = {
        "families": _find(settings.families, "families"),
        "proteins": _find(settings.proteins or _own_proteins(settings.families), "proteins"),
        "corpus": _find(settings.corpus, "proteins"),
    }
    checksums = {k: {f.name: sha256(f) for f in files_of(path)} for k, path in sources.items() if path}
    inputs = {"format": FORMAT, "settings": asdict(settings), "checksums": checksums}
    with runs.open_run(root, "data", inputs) as folder:
        if not (folder / "prepared.json").exists():
            dropped = _write_domains(settings, sources["families"], sources["proteins"], folder)
            _write_corpus(settings, sources["corpus"] or sources["proteins"], folder)
            write_json(folder / "prepared.json", inputs | {"dropped": dropped})
    data = Prepared(folder)
    data.assert_disjoint()
    for split in SPLITS:
        sizes = data.index[data.index.split == split].groupby([settings.homology, "family"]).size()
        if sizes[sizes > 1].index.get_level_values(0).nunique() < 2:
            raise DedalError(
                f"{settings.families}: the split {split!r} has pairs from fewer than two unrelated families; "
                "give more or larger families, or raise validation_share and test_share"
            )
    runs.publish(root, NOTEBOOK, [folder])
    return data


def latest(root: Path, folder: Path | None = None) -> Prepared:
    return Prepared(folder or runs.latest(root, NOTEBOOK)[0])


def _own_proteins(source: str) -> str | None:
    return source if source in manifests.names() and "proteins" in manifests.manifest(source).files else None


def _find(source: str | None, role: str) -> Any:
    if source in manifests.names():
        return manifests.locate(source, role)
    return source and manifests.MANIFESTS.parent / Path(source).expanduser()


def _protein_of(family: Family, member: str) -> str:
    return accession(family.accessions.get(member, re.sub(r"/\d+-\d+$", "", member)))


def _write_domains(settings: Settings, source: Path, proteins: Path | None, folder: Path) -> dict[str, int]:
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
    parents = _read(folder / "proteins.arrow")
    parent_of = {name: k for k, name in enumerate(parents["accession"].to_pylist())}

    rng, dropped, seen = np.random.default_rng(settings.seed), Counter[str](), set()
    unseen = _unseen_clans(sizes, settings, rng)
    left = 1 - settings.validation_share - settings.test_share
    edges = np.cumsum([settings.validation_share, settings.test_share]) / left

    def rows() -> Iterator[tuple[Any, ...]]:
        for family in bar(read_families(source), "Splitting", total=len(names)):
            for (member, row), draw in zip(family.rows.items(), rng.random(len(family.rows)), strict=True):
                sequence, parent = ungapped(row), parent_of.get(_protein_of(family, member), -1)
                protein = parents["sequence"][parent].as_py() if parent >= 0 else ""
                if not 0 < len(sequence) <= settings.longest:
                    dropped["too long, or empty"] += 1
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


def _write_corpus(settings: Settings, source: Path | None, folder: Path) -> None:
    if source:
        sequences = (sequence for _, sequence in bar(read_proteins(source), "Reading the corpus"))
    else:
        sequences = (ungapped(row.as_py()) for row in _read(folder / "domains.arrow")["row"])
    validation, test = np.cumsum(settings.corpus_shares).tolist()

    def split(sequence: str) -> int:
        # From the sequence itself, so that copies share a split.
        draw = zlib.crc32(sequence.encode(), settings.seed) / 2**32
        return 1 if draw < validation else 2 if draw < test else 0

    _write(folder / "corpus.arrow", _CORPUS, ((sequence, split(sequence)) for sequence in sequences))


def _write(path: Path, schema: Any, rows: Iterable[tuple[Any, ...]]) -> None:
    rows = iter(rows)
    with (
        atomic(path) as partial,
        pa.OSFile(str(partial), "wb") as file,
        pa.ipc.new_file(file, schema) as table,
    ):
        while batch := list(islice(rows, 16384)):
            table.write(pa.record_batch(list(map(list, zip(*batch, strict=True))), schema=schema))


def _read(path: Path) -> Any:
    try:
        return pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    except (OSError, pa.ArrowInvalid) as error:
        raise DedalError(f"{path}: missing or damaged; delete its folder and run {NOTEBOOK} again") from error
