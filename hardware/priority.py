"""Real-time scheduling, where the system allows it."""

import os
import sys
from contextlib import suppress
from ctypes import byref, c_uint32, c_void_p, sizeof
from pathlib import Path

import psutil

from hardware.desktop import DLLS

# From Windows's headers.
_THIS_PROCESS = c_void_p(-1)
_NORMAL_PRIORITY_CLASS, _HIGH_PRIORITY_CLASS = 0x20, 0x80
_PROCESS_POWER_THROTTLING = 4
_THROTTLES = 0x1 | 0x4
"""EXECUTION_SPEED and IGNORE_TIMER_RESOLUTION."""


def set_real_time(wanted: bool) -> bool:
    """Put this process's threads ahead of every ordinary program, or back among them.

    Returns whether that was allowed. Child processes are ordinary, as are later threads on Linux.
    """
    if sys.platform == "win32":
        return _set_high_priority(wanted)
    if sys.platform != "linux":
        return False
    threads = [int(each.name) for each in Path("/proc/self/task").iterdir()]
    return all(set_thread_real_time(wanted, thread) for thread in threads)


def set_thread_real_time(wanted: bool, thread: int = 0) -> bool:
    """As `set_real_time`, for one thread on Linux: by default the calling one."""
    if sys.platform != "linux":
        return False
    policy = (os.SCHED_RR if wanted else os.SCHED_OTHER) | os.SCHED_RESET_ON_FORK
    try:
        os.sched_setscheduler(thread, policy, os.sched_param(int(wanted)))
    except OSError as error:
        return isinstance(error, ProcessLookupError)  # a thread that has just ended is no refusal
    return True


def _set_high_priority(wanted: bool) -> bool:
    """On Windows, run ahead of ordinary programs, with waits good to 1 ms in place of 15.6 ms."""
    if wanted:
        DLLS.winmm.timeBeginPeriod(1)  # it lasts until the process ends
        # Windows 11 would ignore that, and slow the process, whenever its window is out of sight.
        never = (c_uint32 * 3)(1, _THROTTLES, 0)
        DLLS.kernel32.SetProcessInformation(
            _THIS_PROCESS, _PROCESS_POWER_THROTTLING, byref(never), sizeof(never)
        )
    priority = _HIGH_PRIORITY_CLASS if wanted else _NORMAL_PRIORITY_CLASS
    return bool(DLLS.kernel32.SetPriorityClass(_THIS_PROCESS, priority))


def lower_priority(*, idle: bool = False) -> None:
    """Yield to the controller. Only with `idle` can a busy computer make this process seem hung."""
    if sys.platform == "win32":
        level = psutil.IDLE_PRIORITY_CLASS if idle else psutil.BELOW_NORMAL_PRIORITY_CLASS
        psutil.Process().nice(level)
    else:
        os.nice(19 if idle else 5)
    if sys.platform == "linux":  # its wake-ups then never take the core from another process
        with suppress(OSError):  # and if it is idle, it yields at once to any of theirs
            os.sched_setscheduler(0, os.SCHED_IDLE if idle else os.SCHED_BATCH, os.sched_param(0))
