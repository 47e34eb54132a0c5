"""The `dedal` command. Slow imports wait until the input has been checked."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from dedal.errors import DedalError

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
Option = typer.Option


@app.callback()
def dedal() -> None:
    """Learned pairwise protein alignment."""


@app.command()
def align(
    queries: Annotated[
        str, typer.Argument(metavar="A.fasta", help="Plain or compressed; - is standard input.")
    ],
    targets: Annotated[str, typer.Argument(metavar="B.fasta", help="Likewise.")],
    paired: Annotated[
        bool, Option("--paired", help="Align the k-th record of A with the k-th of B only.")
    ] = False,
    model: Annotated[
        str, Option(help="A shipped model, a checkpoint folder, or a matrix such as BLOSUM62.")
    ] = "base",
    format: Annotated[Literal["text", "tsv", "fasta", "json"], Option(help="What to print.")] = "text",
    mode: Annotated[
        Literal["local", "global", "semiglobal"], Option(help="Which unaligned ends are free.")
    ] = "local",
    esm: Annotated[
        Path | None, Option(help="A folder with ESM-2's model.safetensors, in place of a download.")
    ] = None,
    gap_open: Annotated[float | None, Option(help="For a matrix: the cost of a gap's first residue.")] = None,
    gap_extend: Annotated[float | None, Option(help="For a matrix: the cost of each later one.")] = None,
    progress: Annotated[bool, Option(help="Show a progress bar on long work.")] = True,
) -> None:
    """Align every protein in A with every protein in B."""
    from dedal import display, formats
    from dedal.fasta import read_fasta
    from dedal.files import display_name
    from dedal.jobs import Job

    first = read_fasta(queries)
    second = first if targets == queries else read_fasta(targets)
    try:
        Job(first, second, paired)
    except DedalError as error:
        raise DedalError(f"{display_name(queries)} and {display_name(targets)}: {error}") from error

    from tqdm import tqdm

    from dedal.aligner import Aligner

    _keep_compiled_code()
    aligner = Aligner(model, mode=mode, esm=esm, gap_open=gap_open, gap_extend=gap_extend)
    for text in formats.render(aligner.align_many(first, second, paired=paired, progress=progress), format):
        if sys.stdout.isatty():
            tqdm.write(text, end="")  # around the progress bar
        else:
            print(text, end="", flush=True)
    if format == "text":
        print(display.LEGEND, flush=True)


def _keep_compiled_code() -> None:
    import jax

    from dedal.files import cache_folder

    folder = cache_folder() / "xla"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return  # slower to start, and otherwise the same
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def main() -> None:
    # The hub logs each retry of a failing download; we report the failure once.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    try:
        app()
    except (DedalError, OSError) as error:
        sys.exit(f"dedal: {error}")
