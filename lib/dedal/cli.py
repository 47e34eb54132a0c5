"""The `dedal` command. Slow imports wait until the input has been checked."""

import gc
import os
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import typer

from dedal.errors import DedalError
from dedal.runtime.caches import keep_compiled_code

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
Option, FASTA = typer.Option, "Plain or compressed; - is standard input."
Esm = Annotated[Path | None, Option(help="A folder with ESM-2's model.safetensors, in place of a download.")]
Progress = Annotated[bool, Option(help="Show a progress bar on long work.")]
Folder = Annotated[Path, typer.Argument(metavar="INDEX", help="The index's folder.")]
PairModel = Annotated[
    str, Option(help="small, base, large, xlarge, a checkpoint folder, or a matrix such as BLOSUM62.")
]
IndexModel = Annotated[
    str | None,
    Option(help="small, base, large, xlarge or a checkpoint folder.  [default: the index's own, or base]"),
]
SkipInvalid = Annotated[
    bool, Option("--skip-invalid", help="Leave out records that are no protein, such as DNA, and list them.")
]
Hosts = Annotated[
    str | None, Option(help='To share the work among hosts: "auto" or "address:port,count,rank".')
]


@app.callback()
def dedal() -> None:
    """Learned protein alignment and homology search."""


@app.command()
def align(
    queries: Annotated[str, typer.Argument(metavar="A.fasta", help=FASTA)],
    targets: Annotated[str, typer.Argument(metavar="B.fasta", help="Likewise.")],
    paired: Annotated[
        bool, Option("--paired", help="Align the k-th record of A with the k-th of B only.")
    ] = False,
    all: Annotated[
        bool, Option("--all", help="Give every significant local alignment of a pair, and only those.")
    ] = False,
    model: PairModel = "base",
    format: Annotated[Literal["text", "tsv", "fasta", "json"], Option(help="What to print.")] = "text",
    mode: Annotated[
        Literal["local", "global", "semiglobal"], Option(help="Which unaligned ends are free.")
    ] = "local",
    esm: Esm = None,
    gap_open: Annotated[float | None, Option(help="For a matrix: the cost of a gap's first residue.")] = None,
    gap_extend: Annotated[float | None, Option(help="For a matrix: the cost of each later one.")] = None,
    progress: Progress = True,
) -> None:
    """Align every protein in A with every protein in B."""
    from dedal import formats
    from dedal.bio.fasta import read_fasta
    from dedal.pairwise.jobs import Job
    from dedal.runtime.files import display_name

    first = read_fasta(queries)
    second = first if targets == queries else read_fasta(targets)
    try:
        Job(first, second, paired)
    except DedalError as error:
        raise DedalError(f"{display_name(queries)} and {display_name(targets)}: {error}") from error

    from dedal.pairwise.aligner import Aligner

    aligner = Aligner(model, mode=mode, esm=esm, gap_open=gap_open, gap_extend=gap_extend)
    found = aligner.align_many(first, second, paired=paired, all=all, progress=progress)
    _print(formats.render(found, format), format)


@app.command()
def index(
    database: Annotated[str, typer.Argument(metavar="DB.fasta", help=FASTA)],
    folder: Folder,
    model: IndexModel = None,
    append: Annotated[bool, Option("--append", help="Add these to an index of other proteins.")] = False,
    skip_invalid: SkipInvalid = False,
    esm: Esm = None,
    hosts: Hosts = None,
    progress: Progress = True,
) -> None:
    """Embed a database for searching. Run it again to resume, or once DB.fasta has grown."""
    from dedal.runtime.hosts import join
    from dedal.search.index import Index

    join(hosts)
    built = Index.build(
        Path(database),
        folder,
        model=model,
        append=append,
        skip_invalid=skip_invalid,
        esm=esm,
        progress=progress,
    )
    print(repr(built).strip("<>"), file=sys.stderr)


@app.command()
def reindex(
    folder: Folder, model: IndexModel = None, esm: Esm = None, hosts: Hosts = None, progress: Progress = True
) -> None:
    """Repair an index, or move it to another model or a newer format."""
    from dedal.runtime.hosts import join
    from dedal.search.index import Index

    join(hosts)
    print(repr(Index.rebuild(folder, model=model, esm=esm, progress=progress)).strip("<>"), file=sys.stderr)


@app.command()
def search(
    queries: Annotated[str, typer.Argument(metavar="QUERIES.fasta", help=FASTA)],
    database: Annotated[
        Path, typer.Argument(metavar="INDEX|DB.fasta", help="An index's folder, or a FASTA file.")
    ],
    evalue: Annotated[float, Option(help="The highest E-value to report.")] = 10.0,
    max_hits: Annotated[int, Option(help="The most targets for each query.")] = 100,
    format: Annotated[
        Literal["blast", "a3m", "text", "tsv", "fasta", "json"], Option(help="What to print.")
    ] = "blast",
    exhaustive: Annotated[
        bool, Option("--exhaustive", help="Score every target, with no prefilter.")
    ] = False,
    realign: Annotated[bool, Option("--realign", help="Align the hits as `dedal align` would.")] = False,
    a3m_folder: Annotated[Path | None, Option(help="Also write an A3M file for each query here.")] = None,
    skip_invalid: SkipInvalid = False,
    model: Annotated[
        str | None,
        Option(
            help="small, base, large, xlarge or a checkpoint folder. An index needs it only if its "
            "checkpoint has moved.  [default: the index's own, or base]"
        ),
    ] = None,
    esm: Esm = None,
    progress: Progress = True,
) -> None:
    """Find each query's homologs in an index or a FASTA file."""
    from dedal.bio.fasta import read_fasta
    from dedal.runtime.files import display_name

    records = read_fasta(queries, skip_invalid=skip_invalid)
    if a3m_folder is None and format == "a3m" and len(records) > 1:
        raise DedalError(
            f"{display_name(queries)}: it has {len(records)} queries, and an A3M file holds one; "
            "give --a3m-folder for a file each"
        )

    from dedal.search import hits
    from dedal.search.database import Database
    from dedal.search.index import Index

    if database.is_dir():
        targets: Database = Index(database, model=model, esm=esm)
    else:
        same = str(database) == queries  # which may be a pipe
        targets = Database(records if same else database, model=model, skip_invalid=skip_invalid, esm=esm)
    results = targets.search(
        records, evalue=evalue, max_hits=max_hits, exhaustive=exhaustive, realign=realign, progress=progress
    )
    if a3m_folder:
        results = hits.saved_as_a3m(results, a3m_folder)
        format = "blast" if format == "a3m" else format
    _print(hits.render(results, format), format)


@app.command()
def msa(
    sequences: Annotated[str, typer.Argument(metavar="SEQUENCES.fasta", help=FASTA)],
    format: Annotated[
        Literal["fasta", "a3m", "clustal", "stockholm"], Option(help="What to print.")
    ] = "fasta",
    tree: Annotated[Path | None, Option(metavar="OUT.nwk", help="Also write a tree here.")] = None,
    add_to: Annotated[
        Path | None, Option(metavar="ALIGNMENT", help="Add them to this alignment, whose columns stay.")
    ] = None,
    trim: Annotated[float, Option(min=0, max=1, help="Leave out the columns of lower confidence.")] = 0.0,
    model: PairModel = "base",
    esm: Esm = None,
    progress: Progress = True,
) -> None:
    """Align all the proteins of a family."""
    from dedal.bio.display import printable
    from dedal.bio.fasta import read_fasta
    from dedal.runtime.files import write_text

    records = read_fasta(sequences)

    from dedal.multiple import aligning

    whole = aligning.msa(records, model=model, add_to=add_to, esm=esm, progress=progress)
    for name in whole.strangers:
        print(f"{printable(name)} seems unrelated to the rest; check whether it belongs", file=sys.stderr)
    alignment = whole.trimmed(trim)
    _print([alignment.format(format)], format)
    if tree:
        write_text(tree, alignment.tree)


def _print(texts: Iterable[str], format: str) -> None:
    from tqdm import tqdm

    from dedal.bio.display import LEGEND

    for text in chain(texts, [f"{LEGEND}\n"] if format == "text" else []):
        try:
            if sys.stdout.isatty():
                tqdm.write(text, end="")  # around the progress bar
            else:
                print(text, end="", flush=True)
        except BrokenPipeError:
            raise  # Typer ends quietly
        except OSError as error:
            os.dup2(
                os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno()
            )  # or Python would fail again at exit
            raise DedalError(f"standard output: cannot be written: {error.strerror}") from error


def main() -> None:
    # The hub logs each retry of a failing download; we report the failure once.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    keep_compiled_code()
    # Importing JAX makes so many objects that looking for garbage among them, now and at exit, is slow.
    gc.set_threshold(1_000_000)
    try:
        app()
    except (DedalError, OSError) as error:
        sys.exit(f"dedal: {error}")
    finally:
        gc.freeze()
