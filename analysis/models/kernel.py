"""What every compiled likelihood takes and gives, and the arithmetic that the rules share.

A kernel is `kernel(slots, trials, gradient, trace) -> log-likelihood of the scored trials`. It
fills `gradient` with the derivative by each slot that a parameter can fill. If `trace` has rows, it
fills one per trial with the choice's log probability and the chosen and the other stimulus's value,
before the update. All kernels have one signature, so one compiled optimiser serves them all, a
lab's included.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Trials = NDArray[Any]
Kernel = Callable[[Floats, Trials, Floats, Floats], float]
_Function = TypeVar("_Function", bound=Callable[..., Any])

OPENS_BLOCK, OPENS_SESSION, OPENS_SUBJECT = 1, 2, 3
START_VALUE = 0.5

TRIAL = np.dtype(
    [
        # The value that each stimulus starts this trial with, or NaN if it keeps its state.
        ("chosen_start", "f8"),
        ("other_start", "f8"),
        # What a model works out from earlier trials without any parameter.
        ("chosen_evidence", "f8"),
        ("other_evidence", "f8"),
        ("chosen", "u4"),
        ("other", "u4"),
        ("rewarded", "i1"),
        ("side", "i1"),  # +1 left, -1 right, 0 unknown
        ("opens", "i1"),  # the largest of OPENS_* that applies, or 0
        ("scored", "i1"),
    ],
    align=True,
)
TRIALS_TYPE = numba.from_dtype(TRIAL)[::1]
SIGNATURE = numba.float64(
    numba.float64[::1], TRIALS_TYPE, numba.float64[::1], numba.float64[:, ::1]
)

# Kernels multiply the trials' denominators and take one logarithm when the product gets this
# large, which halves their time and loses nothing.
LARGE_PRODUCT = 1e150


def shared(function: _Function) -> _Function:
    """Mark a function that a learner calls as Python and a kernel calls compiled."""
    register_jitable(error_model="numpy")(function)
    return function


@functools.cache
def compiled(function: Kernel) -> Kernel:
    """Compile a kernel, or load it from Numba's cache on disk."""
    kernel: Kernel = numba.njit(SIGNATURE, cache=True, nogil=True, error_model="numpy")(function)
    return kernel


@shared
def prop(x: float, a: float, b: float) -> float:
    """The point that lies the share x of the way from a to b."""
    return (1 - x) * a + x * b


@shared
def logistic_parts(z: float) -> tuple[float, float, float]:
    """(head, denominator, miss): log logistic(z) = head - log(denominator), miss = logistic(-z)."""
    small = math.exp(-abs(z))
    denominator = 1 + small
    return min(z, 0.0), denominator, (small if z > 0 else 1.0) / denominator


@shared
def stimulus_count(trials: Trials) -> int:
    highest = 0
    for t in range(len(trials)):
        if trials[t]["opens"]:
            highest = max(highest, trials[t]["chosen"], trials[t]["other"])
    return highest + 1


def softmax(preferences: Sequence[float]) -> list[float]:
    top = max(preferences)
    weights = [math.exp(preference - top) for preference in preferences]
    total = sum(weights)
    return [weight / total for weight in weights]


def side_of(index: int, count: int) -> int:
    """+1 for the leftmost of several options, -1 for the rightmost, and 0 for any other."""
    return (index == 0) - (index == count - 1)
