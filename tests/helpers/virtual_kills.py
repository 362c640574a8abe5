"""Kill sessions in virtual time, and compare each with one that was left alone.

Every run is forked from this process, which has loaded everything, so a kill costs little. Run it
as a program, with a data folder: it prints what it found for each bundled task, as JSON.
"""

import gc
import json
import os
import signal
import sys
import traceback
from contextlib import redirect_stdout
from itertools import count, takewhile
from pathlib import Path
from random import Random

from rig.replay.exact import replay
from rig.session import recorder
from rig.session.summary import summarise
from rig.session.table import read_rows
from rig.subjects.history import read_history
from rig.subjects.registry import Subject
from rig.workflows import launch
from tests.helpers.bundled_tasks import SHORTENED, check_whole, completed_rows, shortened
from tests.helpers.sessions import events, only_session, virtual

_RIG = {"gaze.rate_hz": 120, "reward.max_ml_per_minute": 30}
_OF_THE_ATTEMPT = ("attempt", "cues_seen_before", "reward_status", "reward_ml")
_REORDERED = ("saccade-adaptation",)
"""Tasks in which an abort changes the order of the trials, and a kill can bring one."""
_MEASURED = ("_s", "_ms", "_x_deg", "_y_deg")


def kill_and_compare(data, name, blocks, seed, *, timed=False, most_writes=150):
    """Each run dies just before or after a write to the journal or, if `timed`, anywhere.

    Half of them wait for a write that orders a reward, the worst moment.
    """
    random = Random(f"{name}/{seed}")
    protocol, edits = shortened(name, data)
    edits = {"blocks": blocks, "seed": seed, "rig": _RIG} | edits
    undisturbed = virtual(data / "undisturbed", protocol, **edits)
    planned = completed_rows(undisturbed)

    def run():
        started = list((data / "killed").glob("*/*/0*/session.json"))
        launch.resume(started[0].parent) if started else virtual(data / "killed", protocol, **edits)

    kills = 0
    while _killed(run, random.randint(2, most_writes), random.randrange(3 if timed else 2), random):
        kills += 1
        if summarise(only_session(data / "killed")).finished:
            read_history(Subject(only_session(data / "killed").parent))  # as any next command would
            break
    folder = only_session(data / "killed")
    check_whole(folder, name)
    done = completed_rows(folder)
    comparable = _until_aborts_differ(folder, undisturbed) if name in _REORDERED else None
    for ours, theirs in list(zip(done, planned, strict=True))[:comparable]:
        if ours.get("stimulator_pulse_status") == "unknown":  # the kill came before the report
            assert theirs["stimulator_pulse_status"] == "done"
            theirs = theirs | {
                "stimulator_pulse_status": "unknown",
                "stimulator_pulses_fired": None,
            }
        if name == "hand-mapping":  # its pay follows the eye, which a kill moves
            theirs = theirs | {key: ours[key] for key in ("drops", "outcome", "reward_ml")}
        assert _decided(ours) == _decided(theirs), (ours, theirs)
        assert ours["reward_ml"] == theirs["reward_ml"] or name == "tokens"
    if name == "tokens":  # drops that a kill left owing come with the next trial
        paid_ml = sum(row["reward_ml"] for row in done) + 0.085 * done[-1]["drops_owed"]
        assert abs(paid_ml - sum(row["reward_ml"] for row in planned)) < 1e-6
    assert "exactly" in replay(folder)
    unknown = sum(each["status"] == "unknown" for each in events(folder, "delivery"))
    orders = len(events(folder, "reward"))
    return {"kills": kills, "trials": len(done), "rewards": orders, "unknown": unknown}


def _until_aborts_differ(*folders):
    """How many trials were completed before the animal aborted in only one of two sessions.

    A kill moves its eye, so it may then abort where it otherwise would not.
    """
    results = (
        [row["result"] for row in read_rows(each) if row["result"] != "rig_fault"]
        for each in folders
    )
    alike = takewhile(lambda pair: pair[0] == pair[1], zip(*results, strict=False))
    return sum(ours == "completed" for ours, _ in alike)


def _decided(row):
    if "drops_owed" in row:
        row = {k: v for k, v in row.items() if k not in ("drops_owed", "outcome")}
    return {k: v for k, v in row.items() if k not in _OF_THE_ATTEMPT and not k.endswith(_MEASURED)}


def _killed(run, write, manner, random):
    """Whether the run was killed before it could end."""
    soon_s, at_a_reward = random.uniform(1e-4, 0.02), random.random() < 0.5
    gc.freeze()  # or each child would copy every page, to look for garbage
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status <= 0, "the run failed"
        return status < 0
    append, writes = recorder.append, count(1)

    def dying(file, lines):
        due = next(writes) >= write and (not at_a_reward or b'"event":"reward"' in lines)
        if due and manner == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        append(file, lines)
        if due and manner == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        if due and not signal.getitimer(signal.ITIMER_PROF)[0]:
            # Nothing handles this timer's signal, so it ends the process as a kill does.
            signal.setitimer(signal.ITIMER_PROF, soon_s)

    recorder.append = dying
    try:
        run()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    found = {}
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        for name in sys.argv[2:] or SHORTENED:
            try:
                found[name] = kill_and_compare(Path(sys.argv[1]) / name, name, blocks=2, seed=1)
            except Exception:
                found[name] = traceback.format_exc()
    print(json.dumps(found))
