"""A query's profile, and how sensitive a search is for its time."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from dedal.bio.sequences import letter_codes
from dedal.evaluation.sensitivity import LEVELS
from dedal.figures.style import finished

BY_KIND = "FWYILMVCAGPSTNQDEHKR"


def profile(sequence: str, S: np.ndarray, O: np.ndarray) -> Figure:
    figure, (scores, gaps) = plt.subplots(
        2, figsize=(11, 4.4), sharex=True, height_ratios=(3.5, 1), layout="constrained"
    )
    places, extent = np.arange(1, len(sequence) + 1), (0.5, len(sequence) + 0.5, len(BY_KIND) - 0.5, -0.5)
    image = scores.imshow(
        S[:, letter_codes(BY_KIND)].T, "RdBu_r", vmin=-2, vmax=2, aspect="auto", extent=extent
    )
    scores.scatter(
        places, [BY_KIND.index(a) if a in BY_KIND else np.nan for a in sequence], s=5, color="black"
    )
    scores.set_yticks(range(len(BY_KIND)), list(BY_KIND), size=8)
    scores.set(ylabel="Target's letter")
    scores.grid(False)
    figure.colorbar(image, label="Score, in nats", extend="both", pad=0.01)
    gaps.plot(places, O, drawstyle="steps-mid")
    gaps.set(xlabel="Query's residue", ylabel="Cost to\nopen a gap", ylim=(0, None))
    return finished(figure)


def sensitivity(table: pd.DataFrame) -> Figure:
    """A method with no time, because we did not run it, is a level line."""
    figure, grid = plt.subplots(1, len(LEVELS), figsize=(11, 3.6), sharex=True, layout="constrained")
    timed = table["seconds a query"].notna()
    style = {"hue": "method", "style": "method", "palette": "colorblind", "s": 70}
    for axes, level in zip(grid, LEVELS, strict=True):
        for method, value in table[~timed][["method", level]].itertuples(index=False):
            axes.axhline(value, color="grey", linestyle=":", linewidth=1)
            axes.text(
                0.02, value, method, color="grey", va="bottom", size=8, transform=axes.get_yaxis_transform()
            )
        sns.scatterplot(
            table[timed], x="seconds a query", y=level, ax=axes, legend=level == LEVELS[0], **style
        )
        axes.set(xscale="log", title=level.capitalize(), xlabel="Seconds a query", ylabel=None, xmargin=0.25)
    grid[0].set_ylabel("Share found before the first error")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    grid[0].get_legend().remove()
    return finished(figure)
