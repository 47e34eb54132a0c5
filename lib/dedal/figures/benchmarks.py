"""Accuracy and calibration on the benchmarks."""

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from dedal.figures.style import PALETTE, finished


def accuracy(summary: pd.DataFrame) -> Figure:
    """A panel for each test set, with each method's mean F1 and its interval."""
    colours = dict(zip(summary.method.unique(), PALETTE, strict=False))
    sets = summary.groupby("set", sort=False)
    heights = sets.size().to_numpy() + 0.5
    size = 8, 0.27 * heights.sum() + 0.35 * len(heights) + 0.6
    figure, grid = plt.subplots(
        len(sets), squeeze=False, sharex=True, figsize=size, height_ratios=heights, layout="constrained"
    )
    for axes, (name, part) in zip(grid.flat, sets, strict=True):
        errors = [part.f1 - part.low, part.high - part.f1]
        axes.barh(part.method, part.f1, xerr=errors, color=[colours[method] for method in part.method])
        for k, (f1, high) in enumerate(zip(part.f1, part.high, strict=True)):
            axes.text(high + 0.01, k, f"{f1:.3f}", va="center")
        axes.set_title(f"{name} ({part.pairs.max():,} pairs)", loc="left", parse_math=False)
        axes.invert_yaxis()
    axes.set(xlim=(0, 1.02), xlabel="Mean F1, with a 95% interval over families")
    return finished(figure)


def homology(table: pd.DataFrame, reliability: pd.DataFrame) -> Figure:
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), width_ratios=(3, 2), layout="constrained")
    sns.stripplot(
        table,
        x="probability",
        y="kind",
        hue="kind",
        ax=left,
        size=2.5,
        alpha=0.5,
        jitter=0.3,
        palette="colorblind",
    )
    left.set(xlabel="Homology probability", ylabel=None, xlim=(-0.02, 1.02))
    right.plot([0, 1], [0, 1], color="grey", linestyle=":")
    right.plot(reliability.predicted, reliability.observed, marker="o", color=PALETTE[0])
    right.set(xlabel="Mean probability in a bin", ylabel="Share that is homologous", aspect="equal")
    return finished(figure)


def release(bins: pd.DataFrame, reliability: pd.DataFrame) -> Figure:
    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4.2), width_ratios=(2, 1), layout="constrained")
    long = bins.assign(bin=bins.bin.where(bins.by != "length", bins.bin + " aa")).melt(
        "bin", ["ours", "PFASUM60"]
    )
    sns.barplot(long, x="bin", y="value", hue="variable", palette="colorblind", ax=left)
    left.set(xlabel="By the reference's identity, by the longer sequence, and with flanks", ylabel="Mean F1")
    left.tick_params("x", labelrotation=60)
    sns.move_legend(left, "lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, title=None)
    right.plot([0, 1], [0, 1], color="grey", linestyle=":")
    sns.lineplot(
        reliability, x="predicted", y="observed", hue="set", palette="colorblind", marker=".", ax=right
    )
    right.set(xlabel="Column confidence", ylabel="Share that is right", aspect="equal")
    sns.move_legend(right, "center left", bbox_to_anchor=(1, 0.5), frameon=False, title=None, fontsize=8)
    return finished(figure)


def before_and_after(scores: pd.DataFrame) -> Figure:
    """Each family's mean F1, under the methods "before" and "after"."""
    means = scores.pivot_table("f1", ["set", "group"], "method").reset_index()
    figure, axes = plt.subplots(figsize=(6.4, 5), layout="constrained")
    sns.scatterplot(means, x="before", y="after", hue="set", style="set", palette="colorblind", ax=axes)
    axes.axline((1, 1), slope=1, color="grey", linestyle=":")
    axes.set(xlabel="A family's mean F1, before", ylabel="After")
    sns.move_legend(axes, "lower right", title=None, frameon=False)
    return finished(figure)
