"""A multiple alignment's confidence, and what consistency does to a pair."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from dedal.bio.display import LABEL_WIDTH, printable
from dedal.figures.style import finished
from dedal.multiple.alignment import MultipleAlignment

MOST_NAMED = 40


def confidence(alignment: MultipleAlignment) -> Figure:
    count, width = alignment.letters.shape
    figure, axes = plt.subplots(figsize=(11, 1.2 + 0.17 * min(count, MOST_NAMED)), layout="constrained")
    extent = 0.5, width + 0.5, count + 0.5, 0.5
    image = axes.imshow(
        alignment.confidence,
        "viridis_r",
        vmin=0,
        vmax=1,
        aspect="auto",
        extent=extent,
        interpolation="nearest",
    )
    if count <= MOST_NAMED:
        names = [printable(name)[:LABEL_WIDTH] for name in alignment.ids]
        axes.set_yticks(range(1, count + 1), names, size=8, parse_math=False)
    axes.set(xlabel="Column")
    axes.grid(False)
    figure.colorbar(image, label="Confidence", pad=0.01)
    return finished(figure)


def before_and_after(alone: np.ndarray, together: np.ndarray, reference: np.ndarray) -> Figure:
    figure, grid = plt.subplots(1, 2, figsize=(10, 5), sharey=True, layout="constrained")
    for axes, title, cells in zip(grid, ("Alone", "With witnesses"), (alone, together), strict=True):
        axes.imshow(cells, "Greys", vmin=0, aspect="auto")
        axes.scatter(reference[:, 1], reference[:, 0], s=6, color="limegreen")
        share = cells[*reference.T].sum() / cells.sum()
        axes.set(title=f"{title}: {share:.0%} lies on the reference", xlabel="Residue of y")
        axes.grid(False)
    grid[0].set_ylabel("Residue of x")
    return finished(figure)
