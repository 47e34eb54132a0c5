"""TAPE's five tasks and their data."""

import lzma
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal, NamedTuple

import ijson
import numpy as np
from xopen import xopen

from dedal.bio.sequences import letter_codes, residues
from dedal.data import pfam
from dedal.data.manifests import locate
from dedal.errors import DedalError, first_line
from dedal.runtime.files import Fields

SOURCES = ("tape", "tape_derived", "toy")


class TapeTask(NamedTuple):
    level: Literal["residue", "pair", "sequence"]  # what has a label
    outputs: int  # classes, or 1 for a regression
    measure: Literal["accuracy", "AUPRC", "MSE"]
    archive: str
    field: str
    test: str = "test"


TASKS = {
    "secondary structure": TapeTask("residue", 3, "accuracy", "secondary_structure", "ss3", "cb513"),
    "contacts": TapeTask("pair", 2, "AUPRC", "proteinnet", "tertiary"),
    "folds": TapeTask("sequence", 1195, "accuracy", "remote_homology", "fold_label", "test_fold_holdout"),
    "fluorescence": TapeTask("sequence", 1, "MSE", "fluorescence", "log_fluorescence"),
    "stability": TapeTask("sequence", 1, "MSE", "stability", "stability_score"),
}


class Labelled(NamedTuple):
    sequence: str
    label: np.ndarray  # -1 for an unknown class. For contacts, coordinates, with NaN where they are unknown


def files(task: TapeTask, source: str) -> list[Path]:
    """For training, validation and test."""
    if source not in SOURCES:
        raise DedalError(f"source must be one of {', '.join(SOURCES)}, not {source!r}")
    if source != "tape_derived":
        return [locate("tape", task.archive) if source == "tape" else locate("sample", "families")] * 3
    name = task.archive.replace("proteinnet", "pdb_contacts")
    return [locate(source, f"{name}_{split}") for split in ("train", "valid", task.test)]


def load(
    task: TapeTask, source: str, longest: int | None, budgets: tuple[int, ...] | None
) -> list[list[Labelled]]:
    """Training, validation and test: a fixed draw from each, up to its budget of residues."""
    splits = []
    for k, (split, path) in enumerate(zip(("train", "valid", task.test), files(task, source), strict=True)):
        records = _toy(task, k) if source == "toy" else read(task, path, f"{task.archive}_{split}.json")
        found = [item for item in records if len(item.sequence) <= (longest or np.inf)]
        if not found:
            raise DedalError(f"{path}: no {split} protein has at most {longest} residues; raise longest")
        if budgets:
            found = [found[n] for n in np.random.default_rng(0).permutation(len(found))]
            found = found[
                : 1 + np.searchsorted(np.cumsum([len(item.sequence) for item in found]), budgets[k])
            ]
        splits.append(found)
    return splits


def read(task: TapeTask, path: Path, member: str) -> Iterator[Labelled]:
    """From a JSON file, or from that member of an archive. ProteinNet's would not fit in memory whole."""
    try:
        with _opened(path, member) as file:
            for n, record in enumerate(ijson.items(file, "item", use_float=True), 1):
                yield _labelled(task, record, f"{path}, record {n}")
    except (OSError, EOFError, lzma.LZMAError, tarfile.TarError, ijson.JSONError) as error:
        raise DedalError(f"{path}: cannot be read as TAPE data: {first_line(error)}") from error


@contextmanager
def _opened(path: Path, member: str) -> Iterator[IO[bytes]]:
    if ".tar" not in path.suffixes:
        with xopen(path, "rb", threads=0) as plain:
            yield plain
        return
    with tarfile.open(path) as archive:
        for entry in archive:
            if Path(entry.name).name == member and (file := archive.extractfile(entry)):
                yield file
                return
    raise DedalError(f"{path}: it holds no {member}")


def _labelled(task: TapeTask, record: Fields, where: str) -> Labelled:
    try:
        text = record["primary"].strip()
        label = np.array(record[task.field], np.int32 if task.measure == "accuracy" else np.float32)
        if task.level == "pair":
            label[~np.array(record["valid_mask"], bool)] = np.nan
        elif task.level == "residue" and "valid_mask" in record:  # residues that the structure lacks
            label[~np.array(record["valid_mask"], bool)] = -1
        label = label.reshape(()) if task.level == "sequence" else label
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise DedalError(f"{where}: a field is missing or malformed ({first_line(error)})") from error
    return Labelled(residues(text, where), label)


def _toy(task: TapeTask, split: int) -> list[Labelled]:
    """Pieces of the sample, with labels made up from their letters."""
    found = []
    for family in list(pfam.families("sample"))[split::3]:
        sequence = family.sequence(next(iter(family.rows)))[:40]
        codes = letter_codes(sequence).astype(np.int32)
        label: np.ndarray = np.asarray(codes.mean(dtype=np.float32))
        if task.level == "pair":
            label = np.outer(codes, [3, 0, 0]).astype(np.float32)
        elif task.measure == "accuracy":
            label = codes % 3 if task.level == "residue" else codes[0]
        found.append(Labelled(sequence, np.asarray(label)))
    return found
