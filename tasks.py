"""The project's tasks. `invoke --list` describes them."""

import ast
import os
import re
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from itertools import count, product
from pathlib import Path

from invoke import Context, Exit, task

from dedal.errors import DedalError
from dedal.runtime.caches import keep_compiled_code, keep_freed_memory
from dedal.runtime.threads import THREADS, keep_to_share

ROOT = Path(__file__).resolve().parent
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
PROFILES = ("smoke", "laptop", "paper")
# In an order in which few wait for another. 11 times itself, so it runs last, and alone.
ORDER = "02 00 04 03 09 05 07 06 08 12 13 15 01 10 18 14 16 17 11".split()  # noqa: SIM905
NEEDS = {
    "03": ["02"],
    "04": ["02"],
    "05": ["04"],
    "06": ["03", "05"],
    "07": ["04"],
    "08": ["05"],
    "12": ["06"],
}
TIMED = ("11", "17", "18")  # they time commands, which must run as they do for users
SHIPPING = ("15", "16", "17", "18")  # they train and measure the shipped models, which is a job of its own

# Kernels start in other folders.
for variable in ("DEDAL_DATA", "DEDAL_CACHE", "DEDAL_ESM"):
    if os.environ.get(variable):
        os.environ[variable] = str(Path(os.environ[variable]).expanduser().resolve())
keep_compiled_code()
os.environ.setdefault("PYTHONHASHSEED", "0")  # gensim seeds each inferred vector from a string's hash


def python(*arguments: str) -> None:
    if code := subprocess.run([sys.executable, "-m", *arguments], cwd=ROOT).returncode:
        raise Exit(code=code)


def execute(notebook: Path, parameters: Mapping[str, object], report: str) -> None:
    """Runs a notebook, and leaves it and its HTML report in outputs/."""
    import papermill

    known = papermill.inspect_notebook(notebook)
    if unknown := parameters.keys() - known.keys():
        raise Exit(
            f"{notebook.stem} has no parameter {', '.join(sorted(unknown))}; it has {', '.join(known)}. "
            "docs/notebooks.md says which notebook does what"
        )
    # Only now, so that a mistake is reported at once.
    from nbclient.exceptions import DeadKernelError
    from traitlets.config import Config

    from dedal.reports.pages import write_html
    from dedal.runtime.files import atomic

    print(f"Running {notebook.stem}", *(f"{k}={v}" for k, v in parameters.items()), file=sys.stderr)
    keep_freed_memory(notebook.stem[:2] not in TIMED)
    executed, failure = ROOT / "outputs" / f"{report}.ipynb", None
    with atomic(executed) as partial:
        try:
            papermill.execute_notebook(
                notebook,
                partial,
                parameters,
                cwd=ROOT,
                progress_bar=False,
                stdout_file=sys.stdout,
                stderr_file=sys.stderr,
                config=Config(KernelManager={"transport_encryption": "auto"}),
            )
        except papermill.PapermillExecutionError as error:
            failure = f"{notebook.stem}: {error.evalue}"
            if error.ename != "DedalError":
                failure += f" ({error.ename}; see {executed})"
        except DeadKernelError:
            failure = f"{notebook.stem}: its kernel died. If memory ran out in training, lower micro_batch"
    page = write_html(executed)
    if failure:
        raise Exit(failure)
    print(f"Report: {page}")


@task(help={"query": "a FASTA file or a sequence", "target": "likewise"})
def quickstart(context: Context, query: str = "", target: str = "") -> None:
    """Align two proteins, and leave a report in outputs/."""
    given = {"query": query, "target": target}
    parameters = {k: str(Path(v).resolve()) if os.path.isfile(v) else v for k, v in given.items() if v}
    execute(NOTEBOOKS[0], parameters, NOTEBOOKS[0].stem)


@task(
    iterable=["parameter", "grid"],
    help={"parameter": "name=value; may be repeated", "grid": "name=a,b,c; runs every combination"},
)
def run(context: Context, notebook: str, parameter: list[str], grid: list[str] | None = None) -> None:
    """Run one notebook, given its number or name."""
    import papermill

    found = _notebook(notebook)
    known = papermill.inspect_notebook(found)
    axes = {name: [_value(name, text, known)] for name, text in _settings(parameter).items()}
    for name, text in _settings(grid or []).items():
        listed = _literal(text) if text.startswith("[") else None
        axes[name] = (
            listed if isinstance(listed, list) else [_value(name, item, known) for item in text.split(",")]
        )
    executed = {}
    for values in product(*axes.values()):
        parameters, report = dict(zip(axes, values, strict=True)), _dated(found.stem)
        execute(found, parameters, report)
        executed[ROOT / "outputs" / f"{report}.ipynb"] = {
            name: parameters[name] for name in _settings(grid or [])
        }
    if grid:
        from dedal import reports

        stem = ROOT / "outputs" / _dated(f"{found.stem}-grid")
        print(reports.of_grid(executed, stem).to_string(index=False, float_format="%.4g"))
        print(*(f"Summary: {path}" for path in sorted(stem.parent.glob(f"{stem.name}.*"))), sep="\n")


def _notebook(name: str) -> Path:
    for path in NOTEBOOKS:
        if Path(name).stem in (path.stem, path.stem[:2], path.stem[3:]):
            return path
    raise Exit(f"no notebook {name}; there are {', '.join(path.stem for path in NOTEBOOKS)}")


def _dated(name: str) -> str:
    return f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"


def _settings(given: list[str]) -> dict[str, str]:
    if wrong := [setting for setting in given if "=" not in setting]:
        raise Exit(f"a parameter is given as name=value, not {wrong[0]}")
    return {name.strip(): text for name, text in (setting.split("=", 1) for setting in given)}


def _value(name: str, text: str, known: Mapping[str, Mapping[str, str]]) -> object:
    """Of the kind that the parameter's default has. A default of None takes any."""
    default, value = _literal(known.get(name, {}).get("default", "None")), _literal(text)
    if isinstance(default, str) and value is not None:
        return text
    number = "a number", [int, float]
    kinds: dict[type, tuple[str, Sequence[type]]] = {
        bool: ("True or False", [bool]),
        int: number,
        float: number,
    }
    wanted, allowed = kinds.get(type(default), ("", [type(value)]))
    if type(value) not in allowed:
        raise Exit(f"{name} must be {wanted}, not {text!r}")
    return value


def _literal(text: str) -> object:
    words = {"true": "True", "false": "False", "none": "None", "null": "None"}
    try:
        return ast.literal_eval(words.get(text.strip().lower(), text.strip()))
    except ValueError, SyntaxError:
        return text


@task(
    help={
        "profile": "smoke: the bundled sample, in minutes. laptop: real data, in hours. paper: full size",
        "output": "a folder in place of outputs/",
        "only": "numbers with commas between them, to run just those again",
    }
)
def workbook(context: Context, profile: str = "smoke", output: str = "outputs", only: str = "") -> None:
    """Run the notebooks. Those on the shipped models are run only by the smoke profile."""
    import papermill

    if profile not in PROFILES:
        raise Exit(f"the profile must be {' or '.join(PROFILES)}, not {profile}")
    os.chdir(ROOT)  # papermill goes there and back, which threads would trip over
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or the first would take a whole GPU
    given, started = {"profile": profile, "output": output}, dict[str, Future[None]]()
    usual = [number for number in ORDER if profile == "smoke" or number not in SHIPPING]
    numbers = [_notebook(name.strip()).stem[:2] for name in only.split(",")] if only else usual

    def one(notebook: Path) -> None:
        for earlier in started.keys() & NEEDS.get(notebook.stem[:2], ()):
            started[earlier].result()
        known = papermill.inspect_notebook(notebook)
        parameters = {name: value for name, value in given.items() if name in known}
        execute(notebook, parameters, str(ROOT / output / profile / notebook.stem))

    alone = {ORDER[-1]} & set(numbers) if profile != "smoke" else set()
    together = sorted(set(numbers) - alone, key=ORDER.index)
    # A small model cannot keep every core busy, and its idle threads would spin on the others' cores.
    jobs, turns = min(THREADS, len(together) or 1, {"smoke": 4, "laptop": 2, "paper": 1}[profile]), count()
    pool = ThreadPoolExecutor(jobs, initializer=lambda: keep_to_share(next(turns), jobs))
    try:
        for number in together:
            started[number] = pool.submit(one, _notebook(number))
        for finished in as_completed(started.values()):
            if finished.exception():
                print("A notebook has failed. Those under way will finish first.", file=sys.stderr)
            finished.result()
    finally:
        pool.shutdown(cancel_futures=True)
    for number in alone:
        one(_notebook(number))


@task(help={"profile": "only this one", "output": "a folder in place of outputs/"})
def runs(context: Context, profile: str = "", output: str = "outputs") -> None:
    """List the runs so far, with the parameters in which they differ, and their results."""
    from dedal.training import listing

    tables = [
        f"{name}, {stage}:\n{table.to_string(index=False, float_format='%.4g', na_rep='')}"
        for name in ([profile] if profile else PROFILES)
        for stage, table in listing.by_stage(ROOT / output / name).items()
    ]
    print("\n\n".join(tables) or f"There are no runs in {ROOT / output} yet.")


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except DedalError as error:
        raise Exit(str(error)) from error


@task
def report(context: Context, notebook: str) -> None:
    """Write a saved notebook as one HTML page, which needs no network."""
    from dedal.reports.pages import write_html

    with _plain_errors():
        print(f"Report: {write_html(Path(notebook).expanduser())}")


@task
def reference(context: Context) -> None:
    """Replace the executed notebooks and tables in outputs/reference by those of your laptop run."""
    from dedal.reports.reference import keep

    with _plain_errors():
        print(*keep(ROOT / "outputs" / "laptop", ROOT / "outputs" / "reference"), sep="\n")


@task(help={"output": "the folder for it"})
def site(context: Context, output: str = "outputs/site") -> None:
    """Build the manual and the executed notebooks into a static site."""
    from dedal.reports.site import build

    with _plain_errors():
        print(f"Open {build(ROOT, ROOT / output)}")


@task(help={"output": "the folder for them"})
def students(context: Context, output: str = "outputs/students") -> None:
    """Write copies of the notebooks that lack the exercises' solutions."""
    import nbformat

    from dedal.runtime.files import write_text

    if (ROOT / output).resolve() == NOTEBOOKS[0].parent:
        raise Exit("the copies would replace the notebooks themselves; name another folder")
    for path in NOTEBOOKS:
        notebook, copy = nbformat.read(path, 4), ROOT / output / path.name
        for cell in notebook.cells:
            cell.source = re.sub(r"(?s)\n>\n> <details><summary>Solution.*?</details>", "", cell.source)
        if copy.exists():
            print(f"Kept {copy}, which may hold someone's work")
        else:
            write_text(copy, nbformat.writes(notebook))
    print(f"The copies are in {ROOT / output}")


@task(help={"families": "auto, pfam_derived or pfam_seed", "ship": "replace the package's own weights"})
def retrain(context: Context, model: str = "base", families: str = "auto", ship: bool = False) -> None:
    """Train small, base, large or xlarge, into outputs/laptop/. Run it again to resume."""
    run(context, "15", [f"recipe={model}", "profile=laptop", f"families={families}", f"ship={ship}"])


@task(
    help={
        "model": "small, base, large, xlarge, or a checkpoint folder of one of their recipes",
        "parts": "some of profile, codes and statistic, with commas between",
        "families": "auto, pfam_derived or pfam_seed",
        "ship": "replace the package's own weights",
    }
)
def refit(
    context: Context,
    model: str = "base",
    parts: str = "profile,codes,statistic",
    families: str = "auto",
    ship: bool = False,
) -> None:
    """Fit what a search needs again: a model's profile, its quantizers and its E-values."""
    from dedal.experiments.shipped import recipes
    from dedal.model import checkpoint

    if ship:
        recipes.recipe(model, ship=True)  # refuses any other name
    folder = recipes.refit(model, families, ROOT / "outputs" / "laptop", parts.split(","))
    if ship:
        checkpoint.load(folder).save(checkpoint.SHIPPED / model)
    print(f"The model is in {folder}")


@task
def ingredients(context: Context) -> None:
    """Measure what each ingredient of `base` is worth, on validation data."""
    from dedal import reports
    from dedal.experiments.shipped.ingredients import measure

    root = ROOT / "outputs" / "laptop"
    print(reports.save(measure(root), root / "ingredients.tsv"))


@task
def check_device(context: Context) -> None:
    """On this machine's device: train a little, test the kernels, time them, and embed."""
    from dedal.experiments.speed import device

    # First, because these run in other processes, and this one will take most of a GPU's memory.
    workbook(context, "smoke", f"outputs/{_dated('check-device')}", only="02,04,05")
    for title, table in device.tables():
        print(f"\n{title}\n{table.to_string(index=False, float_format='%.3g')}", flush=True)


@task
def lab(context: Context) -> None:
    """Open the notebooks in JupyterLab."""
    python("jupyterlab", str(NOTEBOOKS[0].relative_to(ROOT)))


@task
def lint(context: Context) -> None:
    """Check style, types, and that imports run one way."""
    python("ruff", "check")
    python("ruff", "format", "--check")
    python("mypy")
    if subprocess.run([Path(sys.executable).with_name("lint-imports"), "--no-cache"], cwd=ROOT).returncode:
        raise Exit(code=1)
    if not (npm := shutil.which("npm")):
        print("The widgets' JavaScript was not checked: that needs Node.js 26.", file=sys.stderr)
    elif subprocess.run([npm, "run", "--silent", "lint"], cwd=ROOT).returncode:
        raise Exit(code=1)


@task(lint)
def test(context: Context) -> None:
    """Lint, then run the tests and every notebook's smoke profile."""
    keep_freed_memory()
    python("pytest", "-n", "2", "--dist", "worksteal")
