"""The project's tasks. `invoke --list` describes them."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from invoke import Context, Exit, task

ROOT = Path(__file__).resolve().parent
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
PROFILES = ("smoke", "laptop")

# Kernels start in other folders.
for variable in ("DEDAL_DATA", "DEDAL_CACHE", "DEDAL_ESM"):
    if os.environ.get(variable):
        os.environ[variable] = str(Path(os.environ[variable]).expanduser().resolve())


def python(*arguments: str) -> None:
    if code := subprocess.run([sys.executable, "-m", *arguments], cwd=ROOT).returncode:
        raise Exit(code=code)


def execute(notebook: Path, parameters: dict[str, Any], report: str) -> None:
    """Runs a notebook, and leaves it and its HTML report in outputs/."""
    import papermill
    from nbconvert import HTMLExporter
    from traitlets.config import Config

    from dedal.files import atomic, write_text

    known = papermill.inspect_notebook(notebook)
    if unknown := parameters.keys() - known.keys():
        raise Exit(
            f"{notebook.stem} has no parameter {', '.join(sorted(unknown))}; it has {', '.join(known)}"
        )
    print(f"Running {notebook.stem}", file=sys.stderr)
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
    page, _ = HTMLExporter().from_filename(str(executed))
    write_text(executed.with_suffix(".html"), page)
    if failure:
        raise Exit(failure)
    print(f"Report: {executed.with_suffix('.html')}")


@task(help={"query": "a FASTA file or a sequence", "target": "likewise"})
def quickstart(context: Context, query: str = "", target: str = "") -> None:
    """Align two proteins, and leave a report in outputs/."""
    given = {"query": query, "target": target}
    parameters = {k: str(Path(v).resolve()) if os.path.isfile(v) else v for k, v in given.items() if v}
    execute(NOTEBOOKS[0], parameters, NOTEBOOKS[0].stem)


@task(iterable=["parameter"], help={"parameter": "name=value; may be repeated"})
def run(context: Context, notebook: str, parameter: list[str]) -> None:
    """Run one notebook, given its number or name."""
    found = [path for path in NOTEBOOKS if Path(notebook).stem in (path.stem, path.stem[:2], path.stem[3:])]
    if not found:
        raise Exit(f"no notebook {notebook}; there are {', '.join(path.stem for path in NOTEBOOKS)}")
    if wrong := [setting for setting in parameter if "=" not in setting]:
        raise Exit(f"a parameter is given as name=value, not {wrong[0]}")
    settings = {name: _value(text) for name, text in (setting.split("=", 1) for setting in parameter)}
    execute(found[0], settings, f"{found[0].stem}-{time.strftime('%Y%m%d-%H%M%S')}")


def _value(text: str) -> Any:
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text


@task(help={"profile": "smoke: the bundled sample, in minutes. laptop: the real data"})
def workbook(context: Context, profile: str = "smoke") -> None:
    """Run every notebook."""
    import papermill

    if profile not in PROFILES:
        raise Exit(f"the profile must be {' or '.join(PROFILES)}, not {profile}")
    for notebook in NOTEBOOKS:
        parameters = {"profile": profile} if "profile" in papermill.inspect_notebook(notebook) else {}
        execute(notebook, parameters, f"{profile}/{notebook.stem}")


@task(help={"families": "auto, pfam_derived or pfam_seed", "ship": "replace the package's own weights"})
def retrain(context: Context, families: str = "auto", ship: bool = False) -> None:
    """Train the model `base` again, into outputs/runs/. Run it again to resume."""
    run(context, "05", ["profile=laptop", f"families={families}", f"ship={ship}"])


@task
def lab(context: Context) -> None:
    """Open the notebooks in JupyterLab."""
    python("jupyterlab", str(NOTEBOOKS[0].relative_to(ROOT)))


@task
def lint(context: Context) -> None:
    """Check style and types."""
    python("ruff", "check")
    python("ruff", "format", "--check")
    python("mypy")


@task(lint)
def test(context: Context) -> None:
    """Lint, then run the tests, which run every notebook's smoke profile too."""
    python("pytest", "-n", "2", "--dist", "worksteal")
