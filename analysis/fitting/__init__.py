"""Maximum-likelihood and MAP fits, with profile intervals. See docs/guides/fitting.md."""

from analysis.fitting.by_group import fit, likelihood
from analysis.fitting.cells import fit_cells, predict_cells, with_cells
from analysis.fitting.prediction import predict

__all__ = ["fit", "fit_cells", "likelihood", "predict", "predict_cells", "with_cells"]
