"""The deciding threads never wait for a file to be kept."""

import threading

import pytest
from PIL import Image

from rig.session import kept_files
from rig.session.folder import read_setup
from tests.helpers.commands import succeed
from tests.helpers.lab_tasks import write_task
from tests.helpers.sessions import NO_WINDOW, completed, only_session, run_arguments

# Only a real attempt is this late, so neither the rehearsal nor the preview meets `late.png`.
TRIAL = """
if plan.columns['n'] == 3:
    late = rig.time_s > 0.3
    await rig.show(Stimulus('a', 'image', source='late.png' if late else 'large.png'))
await rig.reward()
"""


@pytest.mark.realtime
def test_a_file_that_was_not_foreseen_is_shown_while_another_is_copied(tmp_path, monkeypatch):
    from hardware.reward.line import RewardLine

    for name, colour in (("late", "red"), ("large", "blue")):
        Image.new("RGB", (4, 4), colour).save(tmp_path / f"{name}.png")
    paid, waits, threads = threading.Semaphore(0), [], set()

    def slow_disk(*args, real=kept_files.hashlib.file_digest):
        threads.add(threading.current_thread().name)
        if not waits:  # the first copy lasts until the third reward
            waits.append(None)
            waits[0] = all(paid.acquire(timeout=10) for _ in range(3))
        return real(*args)

    def deliver(*order, real=RewardLine.deliver):
        real(*order)
        paid.release()

    monkeypatch.setattr(kept_files.hashlib, "file_digest", slow_disk)
    monkeypatch.setattr(RewardLine, "deliver", deliver)
    edits = NO_WINDOW | {"blocks": 1, "block_trials": 3, "reward_ml": 0.03}
    succeed(*run_arguments(tmp_path, edits, write_task(tmp_path, TRIAL, pointer="touch")))
    folder = only_session(tmp_path)
    assert len(completed(folder)) == 3 and waits == [True]
    assert all(name.startswith("loader") for name in threads)
    kept = kept_files.KeptFiles(folder, read_setup(folder)).find("late.png")
    assert kept.parent == tmp_path / "files"
