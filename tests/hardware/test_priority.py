import subprocess
import sys

PROGRAM = """
import os, subprocess, sys, threading
from hardware.priority import set_real_time

ask = "import os; print(os.sched_getparam(0).sched_priority)"
reader = threading.Thread(target=threading.Event().wait, daemon=True)
reader.start()
print(int(set_real_time(True)), os.sched_getparam(reader.native_id).sched_priority, flush=True)
subprocess.run([sys.executable, "-c", ask])
set_real_time(False)
print(os.sched_getparam(reader.native_id).sched_priority)
"""


def test_real_time_priority_reaches_every_thread_and_no_child_and_is_given_back():
    ran = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, check=True)
    allowed, thread, child, afterwards = map(int, ran.stdout.split())
    assert (thread, child, afterwards) == (allowed, 0, 0)
