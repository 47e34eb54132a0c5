"""The DEDAL paper's figures."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from dedal.bio import cigar, pairing
from dedal.data.examples import Example
from dedal.experiments.paper.scoring import ALL
from dedal.figures.style import PALETTE, finished

RIGHT, WRONG, OUTSIDE = PALETTE[0], PALETTE[3], "grey"


def extension(pairs: pd.DataFrame) -> Figure:
    """Figures S1a, S1b and S6."""
    figure, grid = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
    style = {"hue": "setting", "palette": PALETTE[:2]}
    sns.ecdfplot(pairs, x="outside", ax=grid[0], **style)
    sns.move_legend(grid[0], "lower right", title=None, frameon=False)
    sns.kdeplot(pairs, x="length", ax=grid[1], cut=0, common_norm=False, legend=False, **style)
    for (_, part), colour, dashes in zip(pairs.groupby("setting"), PALETTE, ("-", "--"), strict=False):
        sns.kdeplot(part, x="identity", ax=grid[2], cut=0, color=colour, linestyle=dashes)
    grid[0].set(title="S1a", xlabel="Residues outside the alignment", ylabel="Share of pairs")
    grid[1].set(title="S1b", xlabel="Sequence length")
    grid[2].set(title="S6", xlabel="Identity (equation 7)")
    return finished(figure)


def by_identity(summary: pd.DataFrame, measure: str) -> Figure:
    """Figures 2, 4, S4, S5 and S7 to S9: a panel for each setting and split."""
    summary = summary[summary.measure == measure]
    methods = list(summary.method.unique())
    figure, grid = plt.subplots(2, 2, figsize=(12.5, 7.4), sharey=True, layout="constrained")
    for axes, ((setting, split), panel) in zip(
        grid.flat, summary.groupby(["setting", "split"], sort=False), strict=True
    ):
        width = 0.8 / len(methods)
        for k, (method, bars) in enumerate(panel.groupby("method", sort=False)):
            places = np.arange(len(bars)) - 0.4 + (k + 0.5) * width
            errors = (bars.high - bars["mean"]).to_numpy()
            axes.bar(places, bars["mean"], width, yerr=errors, color=PALETTE[k % len(PALETTE)], label=method)
        names = [f"{name}\n({count:,})" for name, count in zip(bars.identity, bars.pairs, strict=True)]
        axes.set_xticks(range(len(names)), names, fontsize=9)
        axes.axvline(list(bars.identity).index(ALL) - 0.5, color="grey", linewidth=0.5)
        axes.set(title=f"{setting.capitalize()}, {split}", ylim=(0, 1))
    for axes in grid[-1]:
        axes.set_xlabel("Identity (homologous pairs)")
    figure.supylabel(measure if measure.startswith("AU") else f"Pooled {measure}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return finished(figure)


def worked_example(
    example: Example, paths: Mapping[str, np.ndarray], matrices: Mapping[str, np.ndarray]
) -> Figure:
    """Figure 3: the reference and each method's alignment, and below them the parameters."""
    paths = {"Reference": example.pairs, **paths}
    figure = plt.figure(figsize=(13, 7), layout="constrained")
    above, below = figure.subfigures(2, 1, squeeze=False).flat
    axes, true = above.subplots(), set(map(tuple, example.pairs.tolist()))
    for k, (name, pairs) in enumerate(paths.items()):
        title = f"{name}: F1 {pairing.f1(pairs, example.pairs):.2f}" if k else name
        axes.text(0, 4 * k, title, va="center", weight="bold")
        fenced, i, j = np.vstack([(-1, -1), pairs, (len(example.x), len(example.y))]), 0, 0
        for column, kind in enumerate(cigar.operations(fenced)[1:-1]):
            colour = OUTSIDE if kind != "M" else RIGHT if (i, j) in true else WRONG
            letters = "-" if kind == "D" else example.x[i], "-" if kind == "I" else example.y[j]
            for row, letter in enumerate(letters, 4 * k + 1):
                style = {
                    "family": "monospace",
                    "size": 9,
                    "weight": "bold" if len(set(letters)) == 1 else None,
                }
                axes.text(column, row, letter, va="center", color=colour, **style)
            i, j = i + (kind != "D"), j + (kind != "I")
        axes.set_xlim(0, max(axes.get_xlim()[1], column + 1))
    axes.set(
        ylim=(4 * len(paths) - 1, -1),
        title="Blue pairs are in the reference and orange ones are not; bold ones are identical",
    )
    axes.axis("off")
    for axes, (title, values) in zip(
        below.subplots(1, len(matrices), sharey=True), matrices.items(), strict=True
    ):
        reach = np.abs(values).max()
        colours = (
            {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach} if values.min() < 0 else {"cmap": "cividis"}
        )
        below.colorbar(axes.imshow(values, aspect="auto", **colours), ax=axes)
        axes.plot(*example.pairs.T[::-1], ".", color="black", markersize=1.5)
        axes.set_title(title)
    return finished(figure)


def tape(results: pd.DataFrame, encoders: Sequence[str]) -> Figure:
    """Table S2, drawn."""
    tasks = results.groupby(["task", "measure"], sort=False)
    figure, grid = plt.subplots(
        1, len(tasks), squeeze=False, sharey=True, figsize=(2.4 * len(tasks) + 2, 3.2), layout="constrained"
    )
    for axes, ((task, measure), part) in zip(grid.flat, tasks, strict=True):
        style = {
            "order": encoders,
            "hue_order": encoders,
            "palette": PALETTE[: len(encoders)],
            "errorbar": "sd",
        }
        sns.barplot(part, x="test", y="encoder", hue="encoder", ax=axes, legend=False, **style)
        axes.locator_params(axis="x", nbins=4)
        better = "lower" if measure == "MSE" else "higher"
        axes.set(title=str(task).capitalize(), xlabel=f"{measure} ({better} is better)", ylabel=None)
    return finished(figure)


def intervals(summary: pd.DataFrame, panels: Mapping[str, Mapping[str, str]], baseline: str) -> Figure:
    """A dot for each method's mean, with its interval, and a dotted line through the `baseline` method's.

    Each panel shows the rows of the summary that have its values.
    """
    rows = summary.method.nunique()
    figure, grid = plt.subplots(
        1,
        len(panels),
        squeeze=False,
        sharey=True,
        figsize=(3.5 + 2.9 * len(panels), 1.3 + 0.4 * rows),
        layout="constrained",
    )
    for axes, (title, keys) in zip(grid.flat, panels.items(), strict=True):
        table = summary[(summary[list(keys)] == pd.Series(keys)).all(axis=1)]
        means, places = table["mean"].to_numpy(), np.arange(len(table))
        axes.axvline(means[table.method == baseline][0], color="grey", linestyle=":")
        axes.errorbar(means, places, xerr=table.high - table["mean"], fmt="o", color=PALETTE[0])
        for mean, place in zip(means, places, strict=True):
            axes.annotate(
                f"{mean:.3f}", (mean, place), (0, 6), textcoords="offset points", ha="center", size=8
            )
        axes.set_yticks(places, table.method, parse_math=False)
        axes.set(xlabel=title, ylim=(rows - 0.5, -0.8), xmargin=0.15)
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="y", color="0.92")
    return finished(figure)
