"""Mapping work over the local cores or a Dask cluster, and saying how far it has got."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from functools import partial
from typing import TypeVar

from analysis.errors import InputError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_CONNECT_S = 10
_LINE_EVERY_S = 20.0


def map_work(
    work: Callable[[_Item], _Result],
    items: Sequence[_Item],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: str | None = "Working",
    threads: bool = False,
    expected_s: float | None = None,
) -> list[_Result]:
    """`[work(item) for item in items]`, in that order, wherever it runs.

    `work` and the items must pickle, and any randomness must be seeded from the item. `jobs` is
    the number of local processes: by default one per core, and with 1 the work stays in this
    process. `scheduler` is the address of a Dask scheduler, whose workers need this package.
    `progress` labels a count that is shown if stderr is a terminal; None hides it. `threads` suits
    work that is mostly compiled: they take the place of local processes, and start at once.
    With `expected_s`, a guess at the processor time of all the items, the time left is shown from
    the start, and a stderr that is no terminal gets a line now and then.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"The number of jobs must be at least 1, not {jobs}.")
    if scheduler is None and (jobs == 1 or len(items) < 2):
        return _collect(map(work, items), len(items), 1, progress, expected_s)

    import joblib

    local_jobs = min(jobs or joblib.cpu_count(), joblib.cpu_count(), len(items))
    backend = "threading" if threads else "loky"
    local = scheduler is None
    with joblib.parallel_config(backend, n_jobs=local_jobs) if local else _dask(scheduler or ""):
        # No memory mapping: it would hand the workers read-only arrays, but only large ones.
        parallel = joblib.Parallel(return_as="generator", max_nbytes=None)
        results = parallel(joblib.delayed(work)(item) for item in items)
        return _collect(results, len(items), local_jobs, progress, expected_s)


@contextmanager
def _dask(address: str) -> Iterator[None]:
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install choicerig with its dask extra.") from None
    try:
        client = Client(address, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Give an address like "
            "tcp://HOST:8786, or leave --scheduler out to use this computer's cores."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_S)
        except TimeoutError:
            raise InputError(
                f"The Dask scheduler at {address} has no workers. "
                f"Start some with: dask worker {address}"
            ) from None
        with joblib.parallel_config(backend="dask", n_jobs=-1):
            yield


def _collect(
    results: Iterable[_Result], total: int, cores: int, label: str | None, expected_s: float | None
) -> list[_Result]:
    """Gather the results, and meanwhile say how far the work has got and how long is left."""
    terminal = sys.stderr and sys.stderr.isatty()
    if label is None or not (terminal or expected_s):
        return list(results)
    from rich.console import Console

    done: list[_Result] = []
    began_s = time.monotonic()
    whole_s = (expected_s or 0) / cores  # how long all of the work will probably take
    status = Console(stderr=True).status(label)
    show = status.update if terminal else partial(print, file=sys.stderr, flush=True)
    over = threading.Event()

    def report() -> None:
        while not over.wait(0.1 if terminal else _LINE_EVERY_S):
            spent_s = time.monotonic() - began_s
            text = f"{label}: {len(done)} of {total} done in {timedelta(seconds=round(spent_s))}"
            if whole_s > spent_s:
                text += f", about {timedelta(seconds=math.ceil(whole_s - spent_s))} left"
            show(text)

    threading.Thread(target=report, daemon=True).start()
    try:
        with status if terminal else nullcontext():
            for result in results:
                done.append(result)
                if len(done) % cores == 0:  # They come in waves, one from each core.
                    waves = math.ceil(total / cores) / (len(done) / cores)
                    whole_s = waves * (time.monotonic() - began_s)
    finally:
        over.set()
    return done
