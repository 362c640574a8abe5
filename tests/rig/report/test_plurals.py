"""One of anything is said in the singular."""

import json

from rig.session.folder import read_setup
from rig.session.state import SessionState
from rig.terminal import Terminal
from rig.workflows.end_summary import print_summary
from tests.helpers.commands import succeed
from tests.helpers.folders import costa, marmoset

ONE_OF_EACH = {"completed": 1, "no_choice": 1, "rig_fault": 1}


def test_the_status_line_and_the_closing_summary(tmp_path, capsys):
    folder = costa(tmp_path)
    summary = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").write_text(json.dumps(summary | {"results": ONE_OF_EACH}))
    print_summary(folder)
    assert "1 trial completed, 1 abort, 1 rig fault, in" in capsys.readouterr().out
    state = SessionState(read_setup(folder))
    state.results.update(ONE_OF_EACH)
    assert Terminal(state)._status().endswith("1 abort | 0.00 mL | 1 rig fault")


def test_the_commands_after_a_session_of_one_trial(tmp_path):
    folder = marmoset(tmp_path, block_trials=1, criterion_trials=1)
    said = succeed("subject", "show", "m", "--data", tmp_path) + succeed("replay", folder)
    assert "1 session to" in said and "1 trial" in said and "in 1 attempt." in said
    assert "1 trials" not in said
