"""Maximum-likelihood and MAP fits, with profile intervals. See docs/guides/fitting.md."""

from analysis.fitting.by_group import fit
from analysis.fitting.cells import fit_cells, predict_cells, with_cells
from analysis.fitting.prediction import predict
from analysis.fitting.settings import FitSettings
from analysis.models.likelihood import likelihood

__all__ = [
    "FitSettings",
    "fit",
    "fit_cells",
    "likelihood",
    "predict",
    "predict_cells",
    "with_cells",
]
