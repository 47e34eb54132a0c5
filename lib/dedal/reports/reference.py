"""Keeps a run of the workbook in outputs/reference, for those who only read."""

import shutil
from pathlib import Path

import nbformat

from dedal.data.manifests import ROOT
from dedal.errors import DedalError
from dedal.reports.pages import still
from dedal.reports.results import places
from dedal.runtime.files import write_text

LONGEST_HTML = 200_000  # characters; a code host does not show a large notebook
LEFT_OUT = "This interactive chart is left out here. Run the notebook to see it."


def keep(run: Path, reference: Path) -> list[Path]:
    """Each executed notebook, and its tables. Its figures are inside it."""
    notebooks = {path: still(path) for path in sorted(run.glob("[0-9]*.ipynb"))}
    if not notebooks:
        raise DedalError(f"{run}: no executed notebooks here; `invoke workbook --profile laptop` makes them")
    if failed := [path for path, book in notebooks.items() if book.metadata.papermill.exception]:
        raise DedalError(f"{failed[0]}: it ended in an error; run it again")
    for path, notebook in notebooks.items():
        notebook.metadata.papermill = {"duration": round(notebook.metadata.papermill.duration)}
        for cell in notebook.cells:
            cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
            for output in cell.get("outputs", ()):
                if len(output.get("data", {}).get("text/html", "")) > LONGEST_HTML:
                    output.data = {"text/markdown": LEFT_OUT}
        text = nbformat.writes(nbformat.from_dict(notebook)).replace(f"{ROOT}/", "")
        write_text(reference / "notebooks" / path.name, text + "\n")
        for place in places(path):
            (reference / path.stem).mkdir(exist_ok=True)
            for file in (*place.glob("*.tsv"), *place.glob("*.json")):
                shutil.copy(file, reference / path.stem)
    return [reference / "notebooks" / path.name for path in notebooks]
