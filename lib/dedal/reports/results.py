"""Where the notebooks leave their tables and figures."""

import json
import re
from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
from IPython.display import HTML, Markdown, display
from matplotlib.figure import Figure

from dedal.figures.training import learning_curves, overlaid_curves
from dedal.formats import as_text
from dedal.reports.parameters import folder, relative
from dedal.runtime.files import atomic, write_text
from dedal.training import listing, runs

if TYPE_CHECKING:
    import altair as alt

    from dedal.training.trainer import Watch

RESULTS_ARE_IN = "Results are in "


def said(*paragraphs: str) -> Markdown:
    """Prose that follows from a run's figures."""
    return Markdown("\n\n".join(paragraphs))


def live_curves() -> Watch:
    """For a trainer's `watch`: a picture that is drawn again at each checkpoint, until its cell succeeds."""
    place, events = display(HTML(""), display_id=True), InteractiveShell.instance().events

    def make_way(cell: ExecutionResult) -> None:
        events.unregister("post_run_cell", make_way)
        if cell.success:  # the cell then shows the finished curves
            place.update(HTML(""))

    events.register("post_run_cell", make_way)
    return lambda history: place.update(learning_curves(history))


class Report:
    """Saves tables and figures in a folder, each with the caption that says at what size it was measured."""

    def __init__(self, place: Path, caption: str):
        self.place, self.caption = place, caption
        print(f"{caption}.\n{RESULTS_ARE_IN}{relative(place)}")

    @classmethod
    def of(cls, root: Path, name: str, inputs: Mapping[str, object], caption: str) -> Report:
        """In a folder of its own for these inputs."""
        with runs.open_run(root, name, inputs) as place:
            return cls(place, caption)

    def table(self, table: pd.DataFrame, name: str) -> pd.DataFrame:
        save(table.assign(caption=self.caption), self.place / f"{name}.tsv")
        return table.map(_rounded)

    def headline(self, figures: Mapping[str, object] | pd.Series) -> None:
        """What `invoke runs` and a grid's table show of this run."""
        listing.record(self.place, pd.Series(figures).to_dict())

    def figure(self, figure: Figure, name: str) -> Figure:
        figure.suptitle(self.caption, fontsize=9, color="dimgrey", x=0.99, ha="right", parse_math=False)
        save(figure, self.place / f"{name}.png")
        return figure

    def chart(self, chart: alt.TopLevelMixin, name: str) -> HTML:
        """An Altair chart as a page that needs no network."""
        page = chart.properties(title=self.caption).to_html(inline=True, embed_options={"actions": False})
        write_text(self.place / f"{name}.html", page)
        frame = f'<iframe srcdoc="{escape(page)}" style="width:100%;height:420px;border:0"></iframe>'
        return HTML(f"<div>{frame}</div>")


def _rounded(cell: object) -> object:
    """To three places, but never to nothing: a learning rate may be smaller than that."""
    return (round(cell, 3) or float(f"{cell:.1g}")) if isinstance(cell, float) else cell


def save(result: pd.DataFrame | Figure, path: Path) -> pd.DataFrame | Figure:
    """Returns the result, for the notebook to show."""
    with atomic(path) as partial:
        if isinstance(result, Figure):
            result.savefig(partial, dpi=110)
        else:
            result.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell).to_csv(
                partial, sep="\t", index=False, float_format="%.4g"
            )
    return result


def places(notebook: Path) -> list[Path]:
    """The folders in which an executed notebook left its results."""
    outputs = (o for cell in json.loads(notebook.read_bytes())["cells"] for o in cell.get("outputs", ()))
    printed = "".join(line for output in outputs for line in output.get("text", ()))
    return list(map(folder, re.findall(f"(?m)^{RESULTS_ARE_IN}(.*)", printed)))


def of_grid(executed: Mapping[Path, Mapping[str, object]], stem: Path) -> pd.DataFrame:
    """From a grid's notebooks, each with its parameters: one table, and one figure if they trained."""
    rows, histories = [], {}
    for notebook, parameters in executed.items():
        for place in places(notebook):
            rows.append({**parameters, "run": place.name, **listing.results(place)})
            if (place / "history.json").exists():
                label = ", ".join(f"{name} {value}" for name, value in parameters.items())
                histories[label] = json.loads((place / "history.json").read_text())
    save(table := pd.DataFrame(rows), stem.with_suffix(".tsv"))
    if histories:
        save(overlaid_curves(histories), stem.with_suffix(".png"))
    return table
