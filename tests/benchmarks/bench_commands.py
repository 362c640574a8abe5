"""Time commands as a user types them, on an input and on ten times as much, with peak memory.

    python -m tests.benchmarks.bench_commands [GROUP...]

The groups are records, matlab, hierarchical and sessions. It fails if any command takes over ten
times as long on the larger input. `open`, `watch` and `describe` have benchmarks of their own, and
`calibrate joystick` has no input that can grow.
"""

import io
import json
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import matio
import numpy as np
import pandas as pd

from rig.subjects.ledger import read_ledger
from tests.benchmarks.bench_colony import animal
from tests.helpers.drug_study import drug_study
from tests.helpers.folders import costa
from tests.helpers.sessions import events, forget, virtual
from tests.helpers.support import CHOICERIG

GROWTH = 10
# A child's peak memory starts at its parent's, so a small process starts each command.
TIMER = """
import json, resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print(json.dumps([time.perf_counter() - began, peak_mb]))
"""


def measured(arguments):
    """A command's seconds, and its peak memory in MB."""
    command = [sys.executable, "-c", TIMER, CHOICERIG, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def records(folder, scale):
    """An animal with 30 sessions of 24 blocks, and a weight and a top-up for each."""
    day, data = costa(folder / "day", blocks=24), folder / "data"
    forget(day)
    read_ledger(animal(data, day, 30 * scale))  # as each of its sessions did when it ended
    rig = "--rig=virtual", "--data", data
    return {
        "subject sheet": ["subject", "sheet", "m", *rig, "--out", folder / "sheet.html"],
        "subject keep": ["subject", "keep", "m", "costa2016", "interval_s=1.5", *rig],
        "refill": ["refill", *rig, "--set=rig.reward.reservoir_ml=500"],
    }


def matlab(folder, scale):
    """1,920 trials in each of MATLAB's two formats, as a table and as a struct for each trial."""
    trials = drug_study(0, animals=1, sessions=4 * scale)[0].reset_index(drop=True)
    structs = np.empty((1, len(trials)), [(name, object) for name in trials])
    for name, column in trials.items():
        structs[name][0] = column.tolist()
    commands = {}
    for shape, value in (("table", trials), ("struct array", structs)):
        for version in ("v7", "v7.3"):
            path = folder / f"{shape} {version}.mat"
            matio.save_to_mat(str(path), {"trials": value}, version=version)
            commands[f"fit, {version} {shape}"] = ["fit", path, "--jobs=1"]
    return commands


def hierarchical(folder, scale):
    """Two animals, each with three sessions of 240 trials on a drug and three without."""
    drug_study(0, 0.15, sessions=3 * scale)[0].to_csv(path := folder / "trials.csv", index=False)
    how = "--hierarchical", "--unit=session", "--by=drug", "--model=RescorlaWagner", "--draws=200"
    return {"fit --unit session": ["fit", path, *how]}


def sessions(folder, scale):
    """3,000 slides in 10 minutes with gaze at 1 kHz, and 40 reaches with a joystick."""
    rig = {"reward.max_ml_per_session": 1500}
    viewing = virtual(folder, "passive-viewing", "viewing", rig=rig, blocks=3 * scale)
    reaching = virtual(folder, "centre-out", "reaching", rig=rig, blocks=scale, block_trials=40)
    edges = pd.DataFrame({"time_s": [1.00005 * each["t"] + 7 for each in events(viewing, "sync")]})
    edges.to_csv(recording := folder / "edges.csv", index=False)
    outputs = "--out", folder / "aligned.csv", "--marks", folder / "marks.csv"
    return {
        "align --marks": ["align", viewing, recording, *outputs],
        "export, gaze and slides": ["export", viewing, "--nwb", folder / "viewing.nwb"],
        "export, joystick": ["export", reaching, "--nwb", folder / "reaching.nwb"],
        "convert, sessions": ["convert", reaching.parent, "--out", folder / "flat.csv"],
    }


GROUPS = {each.__name__: each for each in (records, matlab, hierarchical, sessions)}


def run_group(group, scale):
    with tempfile.TemporaryDirectory() as scratch:
        with redirect_stdout(io.StringIO()):
            commands = group(Path(scratch), scale)
        return {name: measured(arguments) for name, arguments in commands.items()}


def main():
    worst = 0
    for group in sys.argv[1:] or GROUPS:
        print(f"{GROUPS[group].__doc__} Then {GROWTH} times that.", flush=True)
        # The first run fills the caches of compiled code, which would flatter the ratio.
        _, small, large = (run_group(GROUPS[group], scale) for scale in (1, 1, GROWTH))
        for name, (small_s, small_mb) in small.items():
            large_s, large_mb = large[name]
            worst = max(worst, large_s / small_s)
            print(
                f"  {name:24} {small_s:5.1f} s, then {large_s:5.1f} s: {large_s / small_s:4.1f} x."
                f"  Peak {small_mb:4.0f} MB, then {large_mb:4.0f} MB: {large_mb / small_mb:.1f} x."
            )
    sys.exit(worst > GROWTH)


if __name__ == "__main__":
    main()
