"""The fit after each block, and fits.csv."""

import logging
import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import isfinite
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

from analysis import live
from analysis.errors import InputError
from analysis.models import resolve_one
from hardware.child import spawn
from hardware.priority import lower_priority
from rig import events as ev
from rig.engine.inputs import Fit
from rig.engine.rows import whole
from rig.session import disk, journal, progress
from rig.session.table import as_line, read_rows

NAME = "fits.csv"
_START_S = 120.0
_TIMEOUT_S = 60.0
_TRIES = 3
_Priority = Literal["low", "low once ready", "normal"]


class Request(NamedTuple):
    """Fit the earlier sessions, and this one up to the end of a block."""

    models: Sequence[str]
    earlier: Sequence[Path]
    folder: Path
    block: int
    steer: str | None
    store: bool = True


class Result(NamedTuple):
    """What to show, and the lines for fits.csv."""

    text: str
    header: str = ""
    lines: str = ""
    steering: Fit | None = None


def fit_block(request: Request) -> Result:
    """Fit from the journals, which are complete even while a spreadsheet locks trials.csv."""
    try:
        return _fit_block(request)
    except Exception as error:  # a lab's model or a library may raise anything
        logging.getLogger(__name__).info("A fit failed.", exc_info=True)
        return Result(f"The fit of block {request.block} failed: {error!r:.200}")


def _fit_block(request: Request) -> Result:
    import pandas as pd

    rows = [row for folder in request.earlier for row in read_rows(folder)]
    for event in journal.read(request.folder, ev.TrialEnd, ev.BlockEnd):
        if isinstance(event, ev.TrialEnd):
            rows.append(event.row)
        elif isinstance(event, ev.BlockEnd) and event.block == request.block:
            break
    fit = live.refit(pd.DataFrame(map(whole, rows)), request.models)
    true = rows[-1].get("reversal_trial")
    more = {"estimated_reversal": true and fit.estimated_reversal, "reversal_trial": true}
    columns = ["subject", "block", *(name for name in fit.columns if name != "subject"), *more]
    cells = ([(row | more | {"block": request.block})[c] for c in columns] for row in fit.rows)
    lines = "".join(as_line(None if cell != cell else cell for cell in row) for row in cells)
    steered = steering_fit(request.steer, request.block, fit) if request.steer else None
    return Result(f"After block {request.block}: {fit.text}", as_line(columns), lines, steered)


def steering_fit(steer: str, block: int, fit: live.LiveFit) -> Fit | None:
    """The `steer` model's parameters, if it could be fitted."""
    model = resolve_one(steer)
    for row in fit.rows:
        if row["model"] == model.name and all(isfinite(row[key]) for key in model.parameters):
            return Fit(block, {key: float(row[key]) for key in model.parameters})
    return None


class LiveFits:
    """Fits each block: with `apart`, in a low-priority process that is restarted if it fails."""

    def __init__(self, models: Sequence[str], steer: str | None = None, *, apart: bool) -> None:
        self._models, self._steer = models, steer
        self._asked: deque[Request] = deque()
        self._unwritten: deque[tuple[Path, Result]] = deque()
        self._sent_s: float | None = None
        self._tries = 0
        self._warnings: list[str] = []
        self._priority: _Priority = "low"  # of a process that is restarted
        self.child = spawn(_serve, models, "low once ready") if models and apart else None
        self.on_restart: Callable[[], None] = lambda: None
        self.on_fit: Callable[[Fit], None] = lambda fit: None

    def wait_until_ready(self) -> None:
        """Compile or load the models now, so that it never happens during a session.

        A mistake in a model's file is raised. Any other fault is a warning, which `poll` gives.
        """
        fault = _warm_up(self._models) if self._models and not self.child else None
        if self.child:
            try:
                is_up = self.child.pipe.poll(_START_S)
                fault = self.child.pipe.recv() if is_up else f"no answer in {_START_S:g} s"
            except (EOFError, OSError):
                fault = "its process died"
        if isinstance(fault, InputError):
            raise fault
        if fault:
            self._warnings.append(
                f"Warning: the fitter did not start ({fault}). The session goes on without live "
                "fits until it does, and `choicerig fit` can fit it later."
            )

    def ask(self, earlier: Sequence[Path], folder: Path, block: int) -> None:
        """Queue the fit of a block."""
        if self._models:
            self._asked.append(Request(self._models, earlier, folder, block, self._steer))

    def catch_up(self, earlier: Sequence[Path], folder: Path) -> None:
        """Queue the fits that a kill lost: from fits.csv, or on their way to the engine."""
        done = {row.get("block") for row in progress.read_fit_rows(folder / NAME)}
        ended = [each.block for each in journal.read(folder, ev.BlockEnd)]
        steered = {each.block for each in journal.read(folder, ev.ModelFitted)}
        for block in ended:
            if str(block) not in done:
                self.ask(earlier, folder, block)
            elif self._steer and block == ended[-1] and block not in steered:
                again = Request([self._steer], earlier, folder, block, self._steer, store=False)
                self._asked.append(again)

    def poll(self) -> list[str]:
        """The texts of the fits that have come. With a process apart, this never waits."""
        texts, self._warnings = self._warnings, []
        while self._asked and (result := self._next_result()):
            if (request := self._asked.popleft()).store:
                self._unwritten.append((request.folder / NAME, result))
            self._sent_s, self._tries = None, 0
            texts.append(result.text)
            if result.steering:
                self.on_fit(result.steering)
        with suppress(OSError):  # a spreadsheet has the file: try again later
            while self._unwritten:
                path, result = self._unwritten[0]
                with disk.open_lines(path) as file:
                    header = "" if file.seek(0, os.SEEK_END) else result.header
                    disk.append(file, (header + result.lines).encode())
                self._unwritten.popleft()
        return texts

    def _next_result(self) -> Result | None:
        if self.child is None:
            return fit_block(self._asked[0])
        if self._tries >= _TRIES:
            return Result(f"The fitter failed {_TRIES} times on block {self._asked[0].block}.")
        with suppress(EOFError, OSError, psutil.Error):
            if self._sent_s is None:
                self._sent_s = time.monotonic()
                self.child.pipe.send(self._asked[0])
            while self.child.pipe.poll():
                if isinstance(reply := self.child.pipe.recv(), Result):
                    return reply
            stopped = psutil.Process(self.child.process.pid).status() == psutil.STATUS_STOPPED
            if not stopped and time.monotonic() - self._sent_s < _TIMEOUT_S * (self._tries + 1):
                return None
        self._restart()
        self._tries += 1
        self.on_restart()
        return None

    def _restart(self) -> None:
        self.close()
        self.child = spawn(_serve, self._models, self._priority)
        self._sent_s = None

    def finish(self) -> list[str]:
        """Wait for the last fits. The session is over, so they need no longer give way to it."""
        texts = self.poll()
        hurry_s = time.monotonic() + 3.0
        while self._asked:
            if self._priority == "low" and time.monotonic() > hurry_s:
                self._priority = "normal"
                self.on_restart = lambda: None
                self._restart()
            time.sleep(0.02)
            texts += self.poll()
        self.close()
        if self._unwritten:
            path = self._unwritten[0][0].with_stem("fits-continued")
            self._unwritten = deque((path, result) for _, result in self._unwritten)
            texts += [*self.poll(), f"{NAME} is locked, so the last fits are in {path.name}."]
        return texts

    def close(self) -> None:
        if self.child:
            self.child.stop()
        self.child = None


def _warm_up(models: Sequence[str]) -> InputError | str | None:
    """Load the models. Returns what went wrong, if anything did."""
    try:
        live.warm_up(models)
    except InputError as error:
        return error
    except Exception as error:  # a library may raise anything
        logging.getLogger(__name__).info("The fitter did not start.", exc_info=True)
        return f"{error!r:.200}"
    return None


def _serve(pipe: Connection, models: Sequence[str], priority: _Priority) -> None:
    if priority == "low":
        lower_priority(idle=True)
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    fault = _warm_up(models)
    if priority == "low once ready":  # before a session, the animal is waiting for this start
        lower_priority(idle=True)
    pipe.send(fault)
    while True:
        pipe.send(fit_block(pipe.recv()))
