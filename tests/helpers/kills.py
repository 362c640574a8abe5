"""Kill a real-time session again and again, resume it each time, and check what is left."""

import time
from random import Random

import psutil

from rig.replay.exact import replay
from tests.helpers.bundled_tasks import check_whole, shortened
from tests.helpers.sessions import (
    BRISK,
    NO_WINDOW,
    completed,
    events,
    flows,
    gone,
    only_session,
    run_arguments,
    running,
    virtual,
    wait_for,
    wait_for_events,
)
from tests.helpers.support import choicerig

SCHEDULE = ["block", "trial", "left", "right", "p_left", "p_right", "reversal_trial"]


def kill_and_resume(data, kills, seed, name="costa2016"):
    """Returns what happened. Every other kill comes just after an outcome, the worst moment."""
    random = Random(seed)
    protocol, edits = (name, BRISK) if name == "costa2016" else shortened(name, data)
    rig = NO_WINDOW | {"rig.reward.max_ml_per_minute": 20, "rig.gaze.rate_hz": 250}
    arguments = run_arguments(data / "killed", {"blocks": 1000} | edits | rig, str(protocol))
    for number in range(kills):
        with running(arguments) as session:
            folder = wait_for_events(data / "killed", "resumed", number)
            wait_for(lambda: events(folder, "session_start"))  # noqa: B023
            children = psutil.Process(session.pid).children(recursive=True)
            if number % 2:
                _tail_until(folder / "events.jsonl", b'"outcome":"reward"')
                time.sleep(random.uniform(0, 0.1))
            else:
                time.sleep(random.uniform(0, 3))
            session.kill()
            assert session.wait() < 0
        wait_for(lambda: all(map(gone, children)), 10)  # noqa: B023
        arguments = ["resume", folder, "--no-console"]
    outcomes = len(events(folder, "outcome"))
    with running(arguments) as session:
        wait_for_events(data / "killed", "outcome", outcomes + 1)
        session.send_signal(2)
        assert session.wait() == 0

    rows = completed(only_session(data / "killed"))
    check_whole(folder, name)
    if name == "costa2016":
        plain = BRISK | {"blocks": int(rows.block.max()), "rig": {"gaze.rate_hz": 100}}
        planned = completed(virtual(data / "undisturbed", **plain)).head(len(rows))
        assert rows[SCHEDULE].values.tolist() == planned[SCHEDULE].values.tolist()
    orders, given = events(folder, "reward"), flows(folder)
    causes = [max(o["reward"] for o in orders if o["t"] <= flow["t"]) for flow in given]
    confirmed = {e["reward"] for e in events(folder, "delivery") if e["status"] == "confirmed"}
    assert len(set(causes)) == len(causes), "a reward was paid twice"
    assert confirmed <= set(causes), f"confirmed and never paid: {confirmed - set(causes)}"
    assert choicerig("replay", folder).returncode == 0, replay(folder)
    return {
        "kills": len(events(folder, "resumed")),
        "completed trials": len(rows),
        "rewards ordered": len(orders),
        "logged as unknown": len(orders) - len(confirmed),
        "pulses at the board": len(given),
    }


def _tail_until(path, text):
    with path.open("rb") as file:
        file.seek(0, 2)
        wait_for(lambda: text in file.read())
