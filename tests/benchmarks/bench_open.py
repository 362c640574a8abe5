"""How soon the start window is usable, against a bare Qt window with the same imports.

    python -m tests.benchmarks.bench_open [ANIMALS SESSIONS]

It is usable once it is up and the first animal can be weighed and started. The other rows fill in
meanwhile, and the time to the last is given too. By default, 20 animals have 250 sessions each.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median

from rig.subjects.ledger import read_ledger
from tests.benchmarks.bench_colony import animal
from tests.helpers.folders import costa
from tests.helpers.sessions import forget

PROGRAM = """
import gc, json, os, sys, time
from pathlib import Path
import rig.cli
gc.set_threshold(50_000)  # as every command does
from rig.console.app import load_qt
load_qt(offscreen=True)
from PyQt6.QtWidgets import QApplication, QWidget
from rig.console import theme
from rig.start.lab import Lab
from rig.start.window import StartWindow
app, times = QApplication(["bench"]), []
data, animals = Path(sys.argv[1]), int(sys.argv[2])
if animals:
    theme.application()
window = StartWindow(Lab(None, data)) if animals else QWidget()
window.show()
for rows in (min(1, animals), animals):
    app.processEvents()
    while rows and window.table.topLevelItemCount() < rows:
        time.sleep(0.005)
        app.processEvents()
    times.append(time.time())
before_s = time.process_time()
while animals and time.time() < times[-1] + float(sys.argv[3]):
    time.sleep(0.05)
    app.processEvents()
print(json.dumps([*times, time.process_time() - before_s]), flush=True)
os._exit(0)
"""
IDLE_S = 10


def opened(data, animals, idle_s=0):
    """Seconds to the first row and to the last, and processor seconds while it then stands open."""
    start = time.time()
    command = [sys.executable, "-c", PROGRAM, data, str(animals), str(idle_s)]
    first, last, busy_s = json.loads(subprocess.check_output(command))
    return first - start, last - start, busy_s


def copy_as(folder, name):
    """Another animal with the same history. Its sessions' files are links, to save time."""

    def copy(source, target):
        if Path(source).name == "sessions.jsonl":
            Path(target).write_text(
                Path(source).read_text().replace(f'"{folder.name}"', f'"{name}"')
            )
        else:
            (os.link if Path(source).parent.name.isdecimal() else shutil.copy2)(source, target)

    shutil.copytree(folder, folder.with_name(name), copy_function=copy)


def main():
    animals, sessions = map(int, sys.argv[1:] or (20, 250))
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        with redirect_stdout(io.StringIO()):
            day = costa(Path(scratch, "day"), blocks=24, models=["FeedbackRL"])
        forget(day)
        first = animal(data, day, sessions, "m00")
        read_ledger(first)  # as each of its sessions did when it ended
        for number in range(1, animals):
            copy_as(first.folder, f"m{number:02}")
        runs = [(opened(data, 0)[0], *opened(data, animals)[:2]) for _ in range(5)]
        bare, usable, full = map(median, zip(*runs, strict=True))
        share = opened(data, animals, IDLE_S)[2] / IDLE_S
    print(f"{animals} animals of {sessions} sessions. A bare window takes {bare:.2f} s.")
    print(f"The start window is usable in {usable:.2f} s: {usable / bare:.2f} times that.")
    print(f"It has every row in {full:.2f} s: {full / bare:.2f} times that.")
    print(f"Left open, it uses {share:.1%} of a core.")
    sys.exit(usable > 2 * bare)


if __name__ == "__main__":
    main()
