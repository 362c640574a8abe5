"""Kills of each bundled task, each followed by `resume`: 91 on virtual, and 9 on simulated.

To run a part, give the rig, the kills for each task, and optionally the tasks. If a check fails,
the session is kept in the folder that is printed first.
"""

import os
import shutil
import signal
import sys
import tempfile
from collections import Counter
from contextlib import redirect_stdout
from itertools import count
from pathlib import Path

from hardware import lsl
from tests.helpers.bundled_tasks import EVERY_TASK
from tests.helpers.kills import kill_and_resume
from tests.helpers.virtual_kills import kill_and_compare


def on_virtual(data, name, kills):
    total, seeds = Counter(), count(1)
    while total["kills"] < kills:
        seed = next(seeds)
        total.update(kill_and_compare(data / str(seed), name, 4, seed, timed=True, most_writes=50))
    return total


def on_simulated(data, name, kills):
    return kill_and_resume(data, kills, 2, name)


def run(data, rig, kills, *names):
    total, kill = Counter(), {"virtual": on_virtual, "simulated": on_simulated}[rig]
    for name in names or EVERY_TASK:
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
            found = kill(data / rig / name, name, int(kills))
        print(f"{name}: {dict(found)}", flush=True)
        total.update(found)
    print(f"On {rig}: {dict(total)}", flush=True)


if __name__ == "__main__":
    lsl.configure()
    # As a background job this ignores SIGINT, and so would the sessions that it has to stop.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    data = Path(tempfile.mkdtemp())
    print(data, flush=True)
    for part in [sys.argv[1:]] if sys.argv[1:] else [("virtual", 91), ("simulated", 9)]:
        run(data, *part)
    shutil.rmtree(data)
