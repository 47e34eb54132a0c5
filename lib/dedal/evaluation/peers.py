"""Other programs' searches of the same database."""

import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyhmmer

from dedal.bio.sequences import Record
from dedal.data import leaks
from dedal.runtime.threads import THREADS

type Tool = Callable[[list[Record]], list[np.ndarray]]  # each query's targets, as positions, best first


@contextmanager
def prepared(targets: list[Record]) -> Iterator[dict[str, Tool]]:
    """phmmer, and MMseqs2 if it is installed, each with the database in its own form."""
    digital = leaks.digitize([target.sequence for target in targets])

    def phmmer(queries: list[Record]) -> list[np.ndarray]:
        searches = pyhmmer.hmmer.phmmer(
            leaks.digitize([q.sequence for q in queries]), digital, cpus=THREADS, E=1000
        )
        return [np.array([int(hit.name) for hit in hits], int) for hits in searches]

    with TemporaryDirectory() as place:

        def run(*arguments: str) -> None:
            subprocess.run(["mmseqs", *arguments], cwd=place, check=True, capture_output=True)

        def fasta(name: str, records: list[Record]) -> str:
            (Path(place) / name).write_text("".join(f">{k}\n{r.sequence}\n" for k, r in enumerate(records)))
            return name

        def mmseqs(queries: list[Record]) -> list[np.ndarray]:
            options = f"-s 7.5 -e 1000 --max-seqs 1000 --threads {THREADS} --format-output query,target"
            run("easy-search", fasta("queries.fa", queries), "targets", "hits", "work", *options.split())
            asked, found = np.array((Path(place) / "hits").read_text().split(), int).reshape(-1, 2).T
            return [found[asked == k] for k in range(len(queries))]

        tools: dict[str, Tool] = {"phmmer": phmmer}
        if shutil.which("mmseqs"):
            run("createdb", fasta("targets.fa", targets), "targets", "--dbtype", "1")
            tools["MMseqs2, run here"] = mmseqs
        yield tools
