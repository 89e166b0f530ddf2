"""Pairwise contraction on the GPU: picks the cheapest route, and remembers its plan.

Each route, in routes/, estimates its time in microseconds and can then make a plan. The estimates
were fitted to thousands of timings on an H100, and most are within 25%.

`tuning.forced({"contract.route": ROUTES.index(name)})` takes a route wherever it is possible.
"""

cimport cython
from libc.math cimport INFINITY, cbrt, ceil, sqrt
from libc.stdint cimport INT32_MAX, UINT32_MAX, int64_t, uint32_t, uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memcmp, memcpy, memmove, memset
from libcpp.vector cimport vector

from gputensor._core.backend cimport Storage
from gputensor._core.dtypes cimport (
    DT_BOOL,
    DT_COMPLEX64,
    DT_COMPLEX128,
    DT_FLOAT32,
    DT_FLOAT64,
    DT_INT8,
    DT_UINT8,
    DType,
    dtype_name,
    is_complex,
    is_half,
    is_inexact,
    is_signed,
    itemsize,
    real_dtype,
)
from gputensor._core.layout cimport MAX_RANK, copy_axes, set_c_order, share_elements
from gputensor._cuda cimport tuning
from gputensor._cuda.blas cimport Gemm, Matrices, gemm, gemm_calls
from gputensor._cuda.launch cimport Kernel, ceil_div
from gputensor._cuda.planner cimport (
    Divisor,
    Space,
    SpaceAxis,
    divisor_of,
    merge_axes,
    sort_axes,
    space_size,
    write_axes,
)
from gputensor._cuda.tuning cimport choice

include "routes/problem.pxi"
include "routes/plan.pxi"
include "routes/copies.pxi"
include "routes/dots.pxi"
include "routes/tiles.pxi"
include "routes/panels.pxi"
include "routes/stream.pxi"
include "routes/gemm.pxi"

ROUTES = ("dots", "tiles", "stream", "gemm", "panels")

cdef enum:
    DOTS
    TILES
    STREAM
    GEMM
    PANELS
    ROUTE_COUNT

cdef enum:
    MAX_PLANS = 4096
    MAX_KEY = 2 + 4 * MAX_RANK

# Below this estimate a call takes as long as its launch, so no other route is worth planning.
cdef double LAUNCH_BOUND = 4.7

# Up to these sizes that is so in any layout, and estimates would only slow a shape's first call.
cdef enum:
    TINY_RESULTS = 1 << 14
    TINY_TERMS = 32

# Below this estimate, copies gain our kernels less than it takes to plan them.
cdef double BRIEF = 25

# The microseconds for which the host is busy.
cdef double LAUNCH_HOST_TIME = 3.5
cdef double GEMM_HOST_TIME = 10

# cuBLAS wins near ties, since our kernels suffer more from layouts that the estimates misjudge.
cdef double GEMM_PREFERENCE = 0.94

# On the estimates of the other routes, when one is forced.
cdef double UNWANTED = 1e9

cdef dict plans = {}
cdef dict forced_when_planned = {}
cdef Plan latest = None


# The best route for one set of copies.
cdef struct Candidate:
    Copies copies
    Problem problem
    int route
    double cost
    DotsChoice dots
    TilesChoice tiles
    PanelsChoice panels
    StreamChoice stream
    GemmChoice gemm


cdef double route_cost(Candidate* c, int route) except -1:
    if route == DOTS:
        return choose_dots(&c.dots, &c.problem)
    if route == TILES:
        return choose_tiles(&c.tiles, &c.problem)
    if route == PANELS:
        return choose_panels(&c.panels, &c.problem)
    if route == STREAM:
        return choose_stream(&c.stream, &c.problem)
    return choose_gemm(&c.gemm, &c.problem)


cdef Plan plan_route(const Candidate* c):
    if c.route == DOTS:
        return plan_dots(&c.dots, &c.problem)
    if c.route == TILES:
        return plan_tiles(&c.tiles)
    if c.route == PANELS:
        return plan_panels(&c.panels)
    if c.route == STREAM:
        return plan_stream(&c.stream, &c.problem)
    return plan_gemm(&c.gemm, &c.problem)


cdef int choose_route(Candidate* c, int wanted, bint gemm_only) except -1:
    cdef int route, copied = c.copies.copied
    cdef double cost, host, copying = copies_cost(&c.problem, &c.copies)
    cdef double launching = LAUNCH_HOST_TIME * ((copied & 1) + (copied >> 1 & 1) + (copied >> 2))
    c.cost = INFINITY
    for route in range(ROUTE_COUNT):
        if gemm_only and route != GEMM:
            continue
        cost = copying + route_cost(c, route)
        host = launching + (GEMM_HOST_TIME if route == GEMM else LAUNCH_HOST_TIME)
        cost = max(host, cost * GEMM_PREFERENCE if route == GEMM else cost)
        if wanted not in (-1, route):
            cost *= UNWANTED
        if cost < c.cost:
            c.cost = cost
            c.route = route
        if c.cost <= (LAUNCH_BOUND if route == DOTS else LAUNCH_HOST_TIME):
            break
    return 0


cdef double least_time(const Problem* p) noexcept:
    """No route is estimated to take less."""
    cdef double products = <double>p.m * p.n * p.k * p.batches * (4 if is_complex(p.dtype) else 1)
    return 3 + GEMM_PREFERENCE * max(memory_time(p), 0 if is_half(p.dtype) else products / 30.5e6)


cdef Plan plan_tiny(const Problem* p):
    cdef DotsChoice dots
    arrange_dots(&dots, p)
    cdef Plan plan = plan_dots(&dots, p)
    plan.route = DOTS
    plan.cost = LAUNCH_HOST_TIME
    return plan


cdef Plan make_plan(Device device, const View* out, const View* a, const View* b):
    cdef Problem problem
    cdef Candidate[2] candidates
    cdef Candidate* best = &candidates[0]
    cdef Candidate* trial = &candidates[1]
    cdef int copied, turned
    cdef int wanted = choice("contract.route", -1)
    cdef int required = choice("contract.copied", -1)
    cdef int forced_turns = choice("contract.turned", -1)
    describe(&problem, device, out, a, b)
    if wanted < 0 and required < 0:
        if problem.k <= TINY_TERMS and problem.m * problem.n * problem.batches <= TINY_RESULTS:
            return plan_tiny(&problem)
    cdef double least = least_time(&problem)
    best.cost = INFINITY
    for copied in range(8):
        if required >= 0 and (copied & required != required or best.cost < UNWANTED):
            continue
        if GEMM_PREFERENCE * least_copying(&problem, copied) + least >= best.cost:
            continue
        if copied and not copies_fit(&problem, copied, device.total_bytes):
            continue
        # cuBLAS's speed depends on which way its operands lie. Our kernels take the cheapest copy.
        for turned in range(1 << OUT):
            if turned != copied & (turned if forced_turns < 0 else forced_turns):
                continue
            trial.copies.copied = copied
            trial.copies.turned = turned
            if copied:
                apply_copies(&trial.problem, &trial.copies, &problem)
            else:
                copy_problem(&trial.problem, &problem, False)
            choose_route(trial, wanted, best.cost < BRIEF or turned and forced_turns < 0)
            if trial.cost < best.cost:
                best, trial = trial, best

    cdef Plan plan = plan_route(best)
    if best.copies.copied:
        plan = plan_copies(&best.copies, &problem, plan)
    plan.route = best.route
    plan.copied = best.copies.copied
    plan.cost = best.cost
    return plan


cdef Plan cached_plan(Device device, const View* out, const View* a, const View* b):
    global forced_when_planned
    cdef int64_t[MAX_KEY] key
    cdef size_t i, length = 2
    cdef uint64_t digest = 0
    cdef int axis
    key[0] = device.ordinal
    key[1] = out.dtype
    for axis in range(out.ndim):
        key[length] = out.shape[axis]
        key[length + 1] = out.strides[axis]
        key[length + 2] = a.strides[axis]
        key[length + 3] = b.strides[axis]
        length += 4
    for i in range(length):
        digest = (digest ^ (digest >> 29) ^ <uint64_t>key[i]) * 0x9e3779b97f4a7c15ULL

    if (tuning.overrides or forced_when_planned) and tuning.overrides != forced_when_planned:
        forced_when_planned = dict(tuning.overrides)
        plans.clear()
    slot = digest >> 34
    cdef Plan plan = plans.get(slot)
    if plan is None or plan.key.size() != length or memcmp(plan.key.data(), key, 8 * length):
        plan = make_plan(device, out, a, b)
        plan.key.assign(&key[0], &key[length])
        if len(plans) >= MAX_PLANS:
            plans.clear()
        plans[slot] = plan
    return plan


cdef bint sums_nothing(const View* out) noexcept:
    cdef int axis
    for axis in range(out.ndim):
        if out.strides[axis] == 0 and out.shape[axis] > 1:
            return False
    return True


cdef int contract(Device device, const View* out, const View* a, const View* b) except -1:
    global latest
    cdef const View* inputs[2]
    if sums_nothing(out):
        inputs[0] = a
        inputs[1] = b
        return device.map("multiply", out.dtype, out, inputs, 2)
    cdef Plan plan = cached_plan(device, out, a, b)
    latest = plan
    return plan.run(device, out, b, a) if plan.swapped else plan.run(device, out, a, b)


def latest_plan():
    """Of the latest contraction that summed anything: its route, its estimated microseconds, and
    bits that say whether it copied the larger operand, the smaller one and the result.
    """
    return None if latest is None else (ROUTES[latest.route], latest.cost, latest.copied)
