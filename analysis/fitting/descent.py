"""A compiled, bounded quasi-Newton search.

SciPy's L-BFGS-B spends several times as long in Python as our kernels take, so the whole descent
is compiled. The kernel comes in as an address: this compiles once, for every model. A kernel takes
several sets of parameters at once, so several descents go side by side, each in a lane.
Plain loops are used throughout because they compile many times faster than array expressions.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, register_jitable

from analysis.arrays import Floats
from analysis.models.compiler import LANES

_Function = TypeVar("_Function", bound=Callable[..., Any])

# The columns of a search space, which has a row per parameter. The search moves in
# u = log((x - POLE_LOW) / (POLE_HIGH - x)). The last four columns are Prior.coefficients.
POLE_LOW, POLE_HIGH, LOW, HIGH, U_LOW, U_HIGH, PRIOR = range(7)

# Marks a function that compiled code can call, as well as Python.
shared: Callable[[_Function], _Function]
shared = register_jitable(error_model="numpy", no_cpython_wrapper=True)

_MAX_STEPS = 300
_LONGEST_STEP = 2.0
_SAME_VALLEY = 0.3

# How far one descent has come. It is at `u`, and is trying the point `length` along `step`.
_LANE = np.dtype(
    [(name, "i8") for name in ("start", "steps", "tries", "fresh")]
    + [(name, "f8") for name in ("cost", "length", "descent", "steepest")]
)


@intrinsic  # type: ignore[untyped-decorator]
def call_kernel(typing: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an address, with a tuple of integers and of arrays, as pointers."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        words = numba.core.cgutils.unpack_tuple(builder, given[1])
        for i, kind in enumerate(arguments):
            if isinstance(kind, numba.types.Array):
                words[i] = context.make_array(kind)(context, builder, words[i]).data
        kind = ir.FunctionType(ir.VoidType(), [word.type for word in words])
        builder.call(builder.inttoptr(given[0], kind.as_pointer()), words)
        return context.get_dummy_value()

    return numba.void(address, arguments), generate


@shared
def parameter_at(space: Floats, i: int, u: float) -> float:
    if u <= space[i, U_LOW]:
        return float(space[i, LOW])
    if u >= space[i, U_HIGH]:
        return float(space[i, HIGH])
    x = space[i, POLE_LOW] + (space[i, POLE_HIGH] - space[i, POLE_LOW]) / (1 + math.exp(-u))
    return float(min(max(x, space[i, LOW]), space[i, HIGH]))


@shared
def _cost(space: Floats, values: Floats, sums: Floats, lane: int, slope: Floats) -> float:
    """Minus the log of likelihood times prior, with its slope by u. Infinite if undefined."""
    total = sums[0, lane]
    for i in range(len(slope)):
        x, slope[i] = values[i, lane], sums[1 + i, lane]
        if space[i, PRIOR]:
            total += space[i, PRIOR] * math.log(x)
            slope[i] += space[i, PRIOR] / x
        if space[i, PRIOR + 1]:
            total += space[i, PRIOR + 1] * math.log1p(-x)
            slope[i] -= space[i, PRIOR + 1] / (1 - x)
        total += (space[i, PRIOR + 2] + space[i, PRIOR + 3] * x) * x
        slope[i] += space[i, PRIOR + 2] + 2 * space[i, PRIOR + 3] * x
        low, high = space[i, POLE_LOW], space[i, POLE_HIGH]
        slope[i] *= (low - x) * (high - x) / (high - low)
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
def _is_near_known(points: Floats, costs: Floats, u: Floats, cost: float) -> bool:
    for m in range(len(costs)):
        if cost >= costs[m]:
            distance = 0.0
            for i in range(len(u)):
                distance = max(distance, abs(u[i] - points[m, i]))
            if distance < _SAME_VALLEY:
                return True
    return False


@shared
def _aim(
    lane: Any,
    space: Floats,
    held: int,
    u: Floats,
    slope: Floats,
    curvature: Floats,
    step: Floats,
    work: Floats,
) -> None:
    """Choose the next step, which no bound blocks, and find the steepest slope that is left."""
    k = len(u)
    free = work[k]
    lane.steepest = 0.0
    for i in range(k):
        stopped = u[i] <= space[i, U_LOW] if slope[i] > 0 else u[i] >= space[i, U_HIGH]
        free[i] = 0.0 if stopped or i == held else 1.0
        lane.steepest = max(lane.steepest, abs(slope[i]) * free[i])
    if lane.fresh and lane.steepest:
        for i in range(k):
            for j in range(k):
                curvature[i, j] = lane.steepest * (i == j)
    blocked = True
    while blocked:
        _newton_step(curvature, slope, free, step, work)
        blocked = False
        for i in range(k):
            at_bound = u[i] <= space[i, U_LOW] if step[i] < 0 else u[i] >= space[i, U_HIGH]
            if at_bound and step[i] and free[i]:
                free[i], blocked = 0.0, True
    lane.length, lane.descent, lane.tries = 1.0, 0.0, 0
    for i in range(k):
        lane.length = min(lane.length, _LONGEST_STEP / abs(step[i]))
        lane.descent += step[i] * slope[i]
    if not lane.descent < 0:
        for i in range(k):
            step[i] = lane.descent = 0.0


@shared
def _judge(lane: Any, cost: float, u: Floats, slope: Floats, ahead: Floats) -> float:
    """What the point ahead gains: -1 if no point on this line does, or 0 to try a nearer one."""
    fall = lane.cost - cost
    promised = 0.0
    for i in range(len(u)):
        promised -= (ahead[i] - u[i]) * slope[i]
    if fall > 0 and fall >= 1e-4 * promised:
        return float(fall)
    lane.tries += 1
    if lane.tries >= 30 or -lane.length * lane.descent <= 1e-13 * abs(lane.cost):
        return -1.0
    lane.length *= min(max(0.1, 0.5 * promised / (promised - fall)), 0.5) if promised > 0 else 0.3
    return 0.0


def _descend(
    kernel: tuple[int, ...],
    space: Floats,
    held: int,
    tolerance: float,
    waiting: int,
    costs: Floats,
    points: Floats,
    slopes: Floats,
    curvatures: Floats,
) -> None:
    """Move each point from row `waiting` on to a local minimum, but for parameter `held` (or -1).

    Its slope and its cost, which comes in as NaN, are filled. Its curvature is a guess at the
    Hessian, or zeros, and is improved in place. Earlier rows are minima that are known already. A
    descent into a minimum that has been found stops early, and its cost stays NaN.
    """
    address, count, steps, inputs, state_size = kernel
    k = len(space)
    values, sums = np.empty((k, LANES)), np.empty((1 + k, LANES))
    state, work = np.empty((state_size + LANES, 1)), np.empty((k + 4, k))
    aheads, directions, lanes = np.empty((LANES, k)), np.empty((LANES, k)), np.empty(LANES, _LANE)
    slope_ahead, moved, turned = work[k + 1], work[k + 2], work[k + 3]
    for n in range(LANES):
        lanes[n].start = -1
        for i in range(k):
            values[i, n] = parameter_at(space, i, points[waiting, i])
    while True:
        busy = False
        for n in range(LANES):
            lane = lanes[n]
            if lane.start < 0 and waiting < len(costs):
                lane.start, lane.steps, waiting = waiting, 0, waiting + 1
            for i in range(k if lane.start >= 0 else 0):
                at = points[lane.start, i] + (lane.length * directions[n, i] if lane.steps else 0.0)
                aheads[n, i] = min(max(at, space[i, U_LOW]), space[i, U_HIGH])
                values[i, n] = parameter_at(space, i, aheads[n, i])
            busy |= lane.start >= 0
        if not busy:
            return
        call_kernel(address, (values, sums, count, steps, inputs, state, 0))
        for n in range(LANES):
            lane, ahead = lanes[n], aheads[n]
            if lane.start < 0:
                continue
            u, slope, curvature = points[lane.start], slopes[lane.start], curvatures[lane.start]
            cost = _cost(space, values, sums, n, slope_ahead)
            gain = _judge(lane, cost, u, slope, ahead) if lane.steps else math.inf
            if gain == 0:
                continue
            if gain > 0:
                lane.cost = cost
                for i in range(k):
                    moved[i], turned[i] = ahead[i] - u[i], slope_ahead[i] - slope[i]
                    u[i], slope[i] = ahead[i], slope_ahead[i]
                if lane.steps:
                    _update_curvature(curvature, moved, turned, work[k])
            # A step that gains nothing may be the curvature's fault, so try once without it.
            stalled = gain < tolerance**2 * 0.01
            done = stalled and (lane.fresh > 0 or lane.steepest < 100 * tolerance)
            lane.fresh = stalled or (lane.steps == 0 and k > 0 and not curvature[0, 0] > 0)
            lane.steps += 1
            if not (done or lane.steps > _MAX_STEPS or lane.cost == math.inf):
                if _is_near_known(points, costs, u, lane.cost):
                    lane.start = -1
                    continue
                _aim(lane, space, held, u, slope, curvature, directions[n], work)
                if lane.steepest >= tolerance:
                    continue
            costs[lane.start], lane.start = lane.cost, -1


@functools.cache
def compiled_descent() -> Callable[..., None]:
    whole, number = numba.int64, numba.float64
    vector, matrix = number[::1], number[:, ::1]
    problem = (numba.types.UniTuple(whole, 5), matrix, whole, number, whole)
    signature = numba.void(*problem, vector, matrix, matrix, number[:, :, ::1])
    descend: Callable[..., None]
    descend = numba.njit(signature, cache=True, nogil=True, error_model="numpy")(_descend)
    return descend
