import pytest

from analysis.fitting.choice_curves import choice_curves
from analysis.fitting.settings import FitSettings
from analysis.fitting.simulation import GroupDesign
from analysis.models import MODELS
from analysis.models.history import encode
from analysis.table import tidy
from tests.helpers.players import play_with_laser


def means(history):
    return list(choice_curves([(history, None)]).groupby("measure")["mean"].mean())


def test_with_borrowed_outcomes_the_true_model_still_behaves_like_the_data():
    history = encode(tidy(play_with_laser(1, length=8000)))
    played = GroupDesign(history, None, FitSettings()).simulate(
        MODELS["RescorlaWagner"], [0.3, 5], 0
    )
    assert (played.place != history.place).mean() > 0.05
    assert means(played) == pytest.approx(means(history), abs=0.04)
