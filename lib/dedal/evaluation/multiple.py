"""Scoring multiple alignments against references, beside other programs."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from dedal.bio.families import Family
from dedal.bio.fasta import entries
from dedal.data import leaks, splits
from dedal.data.benchmarks import MANIFEST_OF, Case
from dedal.evaluation import measures
from dedal.multiple.aligning import msa
from dedal.multiple.alignment import GAP, MultipleAlignment
from dedal.pairwise.scorers import Scorer
from dedal.runtime.files import fingerprint, write_json
from dedal.runtime.progress import bar
from dedal.runtime.threads import THREADS

type Method = Callable[[list[str]], list[str] | MultipleAlignment]  # from sequences to their rows

MOST_FOR_MUSCLE = 500  # sequences; past this it runs -super5, which does not compare every pair
COMMANDS = {
    "MUSCLE 5": f"muscle -align in.fa -output /dev/stdout -threads {THREADS}",
    "MAFFT": f"mafft --auto --anysymbol --thread {THREADS} in.fa",
}


def scores(reference: Family, rows: Mapping[str, str]) -> tuple[float, float]:
    """SP and TC: the shares of the reference's pairs and columns that are kept, in its upper case."""
    letters = np.array([np.frombuffer(row.encode(), np.uint8) for row in reference.rows.values()])
    found = np.full(letters.shape, -1)
    for k, member in enumerate(reference.rows):
        found[k, letters[k] >= ord("A")] = np.flatnonzero(
            np.frombuffer(rows[member].encode(), np.uint8) >= ord("A")
        )
    trusted = (letters >= ord("A")) & (letters <= ord("Z"))
    counts = [
        np.unique(column[kept], return_counts=True)[1]
        for column, kept in zip(found.T, trusted.T, strict=True)
    ]
    kept, wanted = np.array([((c * (c - 1)).sum(), c.sum() * (c.sum() - 1)) for c in counts if c.sum() > 1]).T
    return float(kept.sum() / wanted.sum()), float((kept == wanted).mean())


def methods(scorer: Scorer) -> dict[str, Method]:
    """Ours, and each of the others that is installed."""
    found: dict[str, Method] = {"ours": partial(msa, model=scorer, progress=False)}
    found |= {
        name: partial(_run, line.split()) for name, line in COMMANDS.items() if shutil.which(line.split()[0])
    }
    with suppress(ImportError):
        import pyfamsa

        def famsa(sequences: list[str]) -> list[str]:
            given = [pyfamsa.Sequence(str(k).encode(), s.encode()) for k, s in enumerate(sequences)]
            rows = {
                int(row.id): row.sequence.decode() for row in pyfamsa.Aligner(threads=THREADS).align(given)
            }
            return [rows[k] for k in range(len(sequences))]

        found["FAMSA"] = famsa
    return found


def _run(command: list[str], sequences: list[str]) -> list[str]:
    if len(sequences) > MOST_FOR_MUSCLE:
        command = ["-super5" if word == "-align" else word for word in command]
    with TemporaryDirectory() as place:
        (Path(place) / "in.fa").write_text("".join(f">{k}\n{s}\n" for k, s in enumerate(sequences)))
        text = subprocess.run(command, cwd=place, check=True, capture_output=True, text=True).stdout
    rows = dict(entries(text.splitlines(), command[0]))
    return [rows[str(k)] for k in range(len(sequences))]


def compare(
    cases: Iterable[Case], tools: Mapping[str, Method], kept: Path
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each family and method. And one for each residue that has a confidence, and a truth.

    `kept` holds each finished family until all are, so that a killed run goes on from there.
    """
    files = []
    for case in bar(list(cases), "Families"):
        files.append(kept / f"{fingerprint([case.source, case.sequences, list(tools)])}.json")
        if not files[-1].exists():
            write_json(files[-1], _measured(case, tools))
    found = [json.loads(file.read_text()) for file in files]
    shutil.rmtree(kept)
    each, residues = ([row for family in found for row in family[part]] for part in range(2))
    return (
        pd.DataFrame(each, columns=["set", "family", "method", "SP", "TC", "processor seconds"]),
        pd.DataFrame(residues, columns=["claimed", "right", "set"]),
    )


def _measured(case: Case, tools: Mapping[str, Method]) -> tuple[list[object], list[object]]:
    each, residues = list[object](), list[object]()
    for name, tool in tools.items():
        began = sum(os.times()[:4])
        made = tool(list(case.sequences.values()))
        seconds = sum(os.times()[:4]) - began
        if isinstance(made, MultipleAlignment):
            if case.sequences.keys() == case.reference.rows.keys():
                residues += claims(case.reference, made).assign(set=case.source).to_numpy().tolist()
            made = made.rows
        rows = dict(zip(case.sequences, made, strict=True))
        each.append((case.source, case.reference.name, name, *scores(case.reference, rows), seconds))
    return each, residues


def claims(reference: Family, alignment: MultipleAlignment) -> pd.DataFrame:
    """Each aligned residue's confidence, and the share of its column that is right. Case is not heeded."""
    truth = np.full(alignment.letters.shape, -1)
    for own, letters, row in zip(truth, alignment.letters, reference.rows.values(), strict=True):
        own[letters != GAP] = np.flatnonzero(np.frombuffer(row.encode(), np.uint8) >= ord("A"))
    held = (truth >= 0) & alignment.matched
    right = ((truth[:, None] == truth).sum(axis=1) - 1) / np.maximum(held.sum(axis=0) - 1, 1)
    return pd.DataFrame({"claimed": alignment.confidence[held], "right": right[held]})


def calibration_error(residues: pd.DataFrame) -> float:
    claimed, right = residues.claimed.to_numpy(), residues.right.to_numpy()
    return measures.calibration_error(measures.reliability(claimed, right, np.ones(len(right))))


def familiar(cases: Iterable[Case]) -> set[str]:
    """The families whose reference's first sequence finds one that the shipped models could train on."""
    screened = (case for case in cases if case.source not in MANIFEST_OF)
    if not (asked := {c.reference.name: c.sequences[next(iter(c.reference.rows))] for c in screened}):
        return set()
    families = splits.homstrad_families()["train"] + splits.pfam_families("pfam_derived")["train"]
    known = [family.sequence(member) for family in families for member in family.rows]
    known += [domain.sequence for domain in splits.scop_domains("train").values()]
    return {name for name, sequence in asked.items() if leaks.found_from([sequence], known)}
