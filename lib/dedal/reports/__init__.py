"""What the notebooks take, and what they leave."""

from dedal.data.manifests import given
from dedal.reports.parameters import choose, folder, listed, model_id, optional, protein, relative, required
from dedal.reports.results import Report, live_curves, of_grid, said, save

__all__ = [
    "Report",
    "choose",
    "folder",
    "given",
    "listed",
    "live_curves",
    "model_id",
    "of_grid",
    "optional",
    "protein",
    "relative",
    "required",
    "said",
    "save",
]
