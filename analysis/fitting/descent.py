"""A compiled, bounded quasi-Newton search.

SciPy's L-BFGS-B spends several times as long in Python as our kernels take, so the whole descent
is compiled. The kernel comes in as a function pointer: this compiles once, for every model.
Plain loops are used throughout because they compile many times faster than array expressions.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from analysis.models.kernel import SIGNATURE, TRIALS_TYPE, Floats, Kernel, Trials, shared

# The columns of a search space, which has a row per parameter. The search moves in
# u = log((x - POLE_LOW) / (POLE_HIGH - x)). The last four columns are Prior.coefficients.
POLE_LOW, POLE_HIGH, LOW, HIGH, U_LOW, U_HIGH, PRIOR = range(7)

_MAX_STEPS = 300
_LONGEST_STEP = 2.0
_SAME_VALLEY = 0.3


@shared
def parameter_at(space: Floats, i: int, u: float) -> float:
    if u <= space[i, U_LOW]:
        return float(space[i, LOW])
    if u >= space[i, U_HIGH]:
        return float(space[i, HIGH])
    x = space[i, POLE_LOW] + (space[i, POLE_HIGH] - space[i, POLE_LOW]) / (1 + math.exp(-u))
    return float(min(max(x, space[i, LOW]), space[i, HIGH]))


@shared
def _cost(
    kernel: Kernel,
    trials: Trials,
    source: NDArray[np.int64],
    slots: Floats,
    space: Floats,
    u: Floats,
    slope: Floats,
    scratch: Floats,
) -> float:
    """Minus the log of likelihood times prior at u, with its slope by u. Infinite if undefined."""
    x, by_slot = scratch[0], scratch[1]
    for i in range(len(u)):
        x[i], slope[i] = parameter_at(space, i, u[i]), 0.0
    for s in range(len(source)):
        if source[s] >= 0:
            slots[s] = x[source[s]]
    total = kernel(slots, trials, by_slot, scratch[:0])
    for s in range(len(source)):
        if source[s] >= 0:
            slope[source[s]] += by_slot[s]
    for i in range(len(u)):
        if space[i, PRIOR]:
            total += space[i, PRIOR] * math.log(x[i])
            slope[i] += space[i, PRIOR] / x[i]
        if space[i, PRIOR + 1]:
            total += space[i, PRIOR + 1] * math.log1p(-x[i])
            slope[i] -= space[i, PRIOR + 1] / (1 - x[i])
        total += (space[i, PRIOR + 2] + space[i, PRIOR + 3] * x[i]) * x[i]
        slope[i] += space[i, PRIOR + 2] + 2 * space[i, PRIOR + 3] * x[i]
        low, high = space[i, POLE_LOW], space[i, POLE_HIGH]
        slope[i] *= (low - x[i]) * (high - x[i]) / (high - low)
        if not math.isfinite(slope[i]):
            return math.inf
    return -total if math.isfinite(total) else math.inf


@shared
def _newton_step(
    curvature: Floats, slope: Floats, free: Floats, step: Floats, work: Floats
) -> None:
    """Solve curvature @ step = -slope for the free parameters, by elimination."""
    k = len(slope)
    for i in range(k):
        step[i] = -slope[i] * free[i]
        for j in range(k):
            work[i, j] = curvature[i, j] * free[i] * free[j]
        work[i, i] += 1 - free[i]
    for i in range(k):
        for j in range(i + 1, k):
            ratio = work[j, i] / work[i, i]
            step[j] -= ratio * step[i]
            for m in range(i, k):
                work[j, m] -= ratio * work[i, m]
    for i in range(k - 1, -1, -1):
        for j in range(i + 1, k):
            step[i] -= work[i, j] * step[j]
        step[i] /= work[i, i]


@shared
def _update_curvature(curvature: Floats, moved: Floats, turned: Floats, expected: Floats) -> None:
    """BFGS with Powell's damping, which stays positive definite where the cost is not convex."""
    k = len(moved)
    predicted = found = 0.0
    for i in range(k):
        expected[i] = 0.0
        for j in range(k):
            expected[i] += curvature[i, j] * moved[j]
        predicted += moved[i] * expected[i]
        found += moved[i] * turned[i]
    if found < 0.2 * predicted:
        share = 0.8 * predicted / (predicted - found)
        for i in range(k):
            turned[i] = share * turned[i] + (1 - share) * expected[i]
        found = 0.2 * predicted
    for i in range(k):
        for j in range(k):
            curvature[i, j] += turned[i] * turned[j] / found - expected[i] * expected[j] / predicted


@shared
def _is_near_known(known: Floats, u: Floats, cost: float) -> bool:
    k = len(u)
    for m in range(len(known)):
        distance = 0.0
        for i in range(k):
            distance = max(distance, abs(u[i] - known[m, i]))
        if distance < _SAME_VALLEY and cost >= known[m, k]:
            return True
    return False


def _descend(
    kernel: Kernel,
    trials: Trials,
    source: NDArray[np.int64],
    slots: Floats,
    space: Floats,
    held: int,
    tolerance: float,
    known: Floats,
    u: Floats,
    slope: Floats,
    curvature: Floats,
) -> float:
    """Move u to a local minimum, with parameter `held` (or none, -1) fixed, and give its cost.

    `slope` is filled. `curvature` is a guess at the Hessian, or zeros, and is improved in place.
    Each row of `known` is a minimum's u and cost. A descent into one stops early and gives NaN.
    """
    k = len(u)
    rows, work = np.empty((7, k)), np.empty((k, k))
    free, step, ahead, slope_ahead = rows[0], rows[1], rows[2], rows[3]
    moved, turned = rows[4], rows[5]
    scratch = np.empty((2, len(source)))
    cost = _cost(kernel, trials, source, slots, space, u, slope, scratch)
    forget = k > 0 and not curvature[0, 0] > 0
    for _ in range(_MAX_STEPS if cost < math.inf else 0):
        if _is_near_known(known, u, cost):
            return math.nan
        steepest = 0.0
        for i in range(k):
            stopped = u[i] <= space[i, U_LOW] if slope[i] > 0 else u[i] >= space[i, U_HIGH]
            free[i] = 0.0 if stopped or i == held else 1.0
            steepest = max(steepest, abs(slope[i]) * free[i])
        if steepest < tolerance:
            break
        fresh = forget
        if fresh:
            for i in range(k):
                for j in range(k):
                    curvature[i, j] = steepest * (i == j)

        blocked = True
        while blocked:
            _newton_step(curvature, slope, free, step, work)
            blocked = False
            for i in range(k):
                at_bound = u[i] <= space[i, U_LOW] if step[i] < 0 else u[i] >= space[i, U_HIGH]
                if at_bound and step[i] and free[i]:
                    free[i], blocked = 0.0, True
        length, descent = 1.0, 0.0
        for i in range(k):
            length = min(length, _LONGEST_STEP / abs(step[i]))
            descent += step[i] * slope[i]

        gain = -1.0
        for _ in range(30 if descent < 0 else 0):
            promised = 0.0
            for i in range(k):
                ahead[i] = min(max(u[i] + length * step[i], space[i, U_LOW]), space[i, U_HIGH])
                promised -= (ahead[i] - u[i]) * slope[i]
            fall = cost - _cost(kernel, trials, source, slots, space, ahead, slope_ahead, scratch)
            if fall > 0 and fall >= 1e-4 * promised:
                gain = fall
                break
            if -length * descent < 1e-13 * abs(cost):
                break
            length *= (
                min(max(0.1, 0.5 * promised / (promised - fall)), 0.5) if promised > 0 else 0.3
            )
        if gain > 0:
            cost -= gain
            for i in range(k):
                moved[i], turned[i] = ahead[i] - u[i], slope_ahead[i] - slope[i]
                u[i], slope[i] = ahead[i], slope_ahead[i]
            _update_curvature(curvature, moved, turned, rows[6])
        # A step that gains nothing may be the curvature's fault, so try once without it.
        forget = gain < tolerance**2 * 0.01
        if forget and (fresh or steepest < 100 * tolerance):
            break
    return cost


@functools.cache
def pointer_to(kernel: Any) -> object:
    """The kernel as the descent takes it. Numba would otherwise look this up on every call."""
    return numba.types.CompileResultWAP(kernel.get_compile_result(SIGNATURE))


@functools.cache
def compiled_descent() -> Callable[..., float]:
    vector, matrix = numba.float64[::1], numba.float64[:, ::1]
    signature = numba.float64(
        *(numba.types.FunctionType(SIGNATURE), TRIALS_TYPE, numba.int64[::1], vector, matrix),
        *(numba.int64, numba.float64, matrix, vector, vector, matrix),
    )
    descend: Callable[..., float] = numba.njit(signature, cache=True, error_model="numpy")(_descend)
    return descend
