"""How a training run went."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from dedal.figures.style import PALETTE, finished


def learning_curves(history: list[dict[str, float]]) -> Figure:
    """A panel for each loss and each validation measure that the history has."""
    table = pd.DataFrame(history).set_index("step")
    panels = {
        "Alignment loss, training": table.filter(["alignment"]),
        "Homology loss, training": table.filter(["homology"]),
        "Language loss, training": table.filter(["language"]),
        "Language loss, validation": table.filter(regex="targets|unigram").iloc[1:],
        "F1, validation": table.filter(like="F1 ").rename(columns=lambda name: name.removeprefix("F1 ")),
        "Homology, validation": table.filter(regex="AUROC|AUPRC"),
    }
    panels = {title: lines for title, lines in panels.items() if len(lines.columns)}
    figure, grid = plt.subplots(
        1, len(panels), squeeze=False, figsize=(3.2 * len(panels), 4), layout="constrained"
    )
    for axes, (title, lines) in zip(grid.flat, panels.items(), strict=True):
        named = "validation" in title
        sns.lineplot(
            lines, ax=axes, palette=PALETTE[: len(lines.columns)], markers=True, dashes=False, legend=named
        )
        axes.set_title(title)
        if named:
            columns = 1 + (len(lines.columns) > 3)
            sns.move_legend(axes, "upper center", bbox_to_anchor=(0.5, -0.2), frameon=False, ncols=columns)
    return finished(figure)


def overlaid_curves(histories: Mapping[str, list[dict[str, float]]]) -> Figure:
    """A panel for the loss and for each validation measure, with a line for each run."""
    table = pd.concat(pd.DataFrame(history).assign(run=label) for label, history in histories.items())
    names = ["loss", *(name for name in next(iter(histories.values()))[0] if name != "step")]
    long = table.melt(["run", "step"], names, "measure").dropna()
    style = {"hue": "run", "style": "run", "markers": True, "palette": "colorblind", "height": 2.8}
    grid = sns.relplot(
        long,
        x="step",
        y="value",
        col="measure",
        col_wrap=3,
        kind="line",
        facet_kws={"sharey": False},
        **style,
    )
    return finished(grid.set_titles("{col_name}").set_ylabels("").figure)
