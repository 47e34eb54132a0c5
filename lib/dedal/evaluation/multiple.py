"""Scoring multiple alignments against references, beside other programs."""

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
from dedal.data.benchmarks import Case
from dedal.multiple.aligning import msa
from dedal.pairwise.scorers import Scorer
from dedal.runtime.progress import bar
from dedal.runtime.threads import THREADS

type Method = Callable[[list[str]], list[str]]  # from sequences to their rows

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
    found: dict[str, Method] = {"ours": lambda sequences: msa(sequences, model=scorer, progress=False).rows}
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
    with TemporaryDirectory() as place:
        (Path(place) / "in.fa").write_text("".join(f">{k}\n{s}\n" for k, s in enumerate(sequences)))
        text = subprocess.run(command, cwd=place, check=True, capture_output=True, text=True).stdout
    rows = dict(entries(text.splitlines(), command[0]))
    return [rows[str(k)] for k in range(len(sequences))]


def compare(cases: Iterable[Case], tools: Mapping[str, Method]) -> pd.DataFrame:
    """A row for each family and method."""
    found = []
    for case in bar(list(cases), "Families"):
        for name, tool in tools.items():
            began = sum(os.times()[:4])
            rows = dict(zip(case.sequences, tool(list(case.sequences.values())), strict=True))
            seconds = sum(os.times()[:4]) - began
            found.append((case.source, case.reference.name, name, *scores(case.reference, rows), seconds))
    return pd.DataFrame(found, columns=["set", "family", "method", "SP", "TC", "processor seconds"])
