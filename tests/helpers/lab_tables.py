"""Reading a table as a command does, and following the remedies in a refusal."""

import re
import shlex
from collections import defaultdict

import numpy as np
import pytest
import typer

from analysis.errors import InputError
from analysis.table import offers, rewards, stimulus_rule
from rig.cli.options import with_option_groups
from rig.cli.tables import TrialSource

_app, _read = typer.Typer(), []


@_app.command()
@with_option_groups
def _load(source: TrialSource):
    _read.append(source.load())


_command = typer.main.get_command(_app)


def load(path, options=""):
    """The trials, as a command given these options reads them."""
    _command([str(path), *shlex.split(options)], standalone_mode=False)
    return _read.pop()


def refusal(path, options=""):
    with pytest.raises(InputError) as caught:
        load(path, options)
    return str(caught.value)


def remedies(message):
    """Each run of options that a message tells the user to add."""
    option = r'--(?:graded|training|[a-z]+ (?:"[^"]*"|\S+))'
    return [run.rstrip(".") for run in re.findall(rf"add ({option}(?: {option})*)", message)]


def scores(trials, beta=5):
    """Each subject's trials and log-likelihood under Rescorla-Wagner, with alpha 0.3."""
    values, found = defaultdict(lambda: 0.5), defaultdict(list)
    named = stimulus_rule(trials) == "named"
    rows = trials.to_dict("records")
    for row, offered, chosen, reward in zip(
        rows, *offers(trials)[1:], rewards(trials), strict=True
    ):
        scope = (row["subject"], row.get("context"), named or (row["session"], row["block"]))
        odds = [np.exp(beta * values[scope, label]) * (label >= 0) for label in offered]
        found[row["subject"]].append(np.log(odds[chosen] / sum(odds)))
        values[scope, offered[chosen]] += 0.3 * (reward - values[scope, offered[chosen]])
    return [(len(each), round(sum(each), 4)) for each in found.values()]
