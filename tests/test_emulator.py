"""The emulator runs correct kernels, and catches the mistakes that it exists to catch."""

import ctypes
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from cuda.bindings import driver as cu
from numpy.testing import assert_allclose, assert_array_equal
from nvmath.bindings import cublas, cusolver, cusolverDn

from tests import emulator

pytestmark = pytest.mark.skipif(
    os.environ.get("GPUTENSOR_TEST_GPU") == "real", reason="a process can hold only one driver"
)

KERNELS = Path(emulator.__file__).parent / "selftest"
LANE = np.arange(64) % 32
TYPE_CODES = {
    "float32": 0,
    "float64": 1,
    "float16": 2,
    "complex64": 4,
    "complex128": 5,
    "bfloat16": 14,
}


class DriverError(Exception):
    pass


class Params(ctypes.Structure):
    _fields_ = (("out", ctypes.c_uint64), ("counter", ctypes.c_uint64), ("option", ctypes.c_int))


def call(function, *arguments):
    status, *results = function(*arguments)
    if status != cu.CUresult.CUDA_SUCCESS:
        raise DriverError(f"{status.name}: {emulator.last_error()}")
    return results[0] if results else None


class Device:
    """The test kernels, and memory that is freed after the test."""

    def __init__(self):
        names = re.findall(r"GT_KERNEL\((\w+)", (KERNELS / "selftest.cu").read_text())
        entries = "".join(f".entry {name}(\n" for name in names)
        self.module = call(cu.cuModuleLoadData, f"// module selftest 0\n{entries}".encode())
        self.addresses = []

    def upload(self, array):
        """A column-major copy of `array` in device memory, which the host can also read."""
        address = int(call(cu.cuMemAlloc, array.nbytes))
        self.addresses.append(address)
        memory = (ctypes.c_char * array.nbytes).from_address(address)
        copy = np.ndarray(array.shape, array.dtype, memory, order="F")
        copy[...] = array
        return copy

    def kernel(self, name):
        return call(cu.cuModuleGetFunction, self.module, name.encode())

    def run(self, name, blocks=1, threads=64, *, option=0, shared=0, stream=0, cooperative=False):
        out = self.upload(np.zeros(blocks * threads, np.int32))
        counter = self.upload(np.zeros(1, np.int32))
        padding = (ctypes.c_uint8 * 16)()
        values = Params(out.ctypes.data, counter.ctypes.data, option), padding
        params = np.array(list(map(ctypes.addressof, values)), np.uintp)
        arguments = (
            self.kernel(name),
            blocks,
            1,
            1,
            threads,
            1,
            1,
            shared,
            stream,
            params.ctypes.data,
        )
        if cooperative:
            call(cu.cuLaunchCooperativeKernel, *arguments)
        else:
            call(cu.cuLaunchKernel, *arguments, 0)
        return out


@pytest.fixture(scope="module", autouse=True)
def _installed():
    emulator.install()
    emulator.add_sources(KERNELS)
    call(cu.cuInit, 0)


@pytest.fixture
def device():
    call(cu.cuCtxPushCurrent, call(cu.cuDevicePrimaryCtxRetain, 0))
    device = Device()
    yield device
    for address in device.addresses:
        call(cu.cuMemFree, address)
    call(cu.cuCtxPopCurrent)


@pytest.fixture
def capturing_stream(device):
    stream = call(cu.cuStreamCreate, cu.CUstream_flags.CU_STREAM_NON_BLOCKING)
    call(cu.cuStreamBeginCapture, stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
    yield stream
    call(cu.cuStreamDestroy, stream)


def test_every_thread_runs_and_is_counted(device):
    before = emulator.launched()
    assert_array_equal(device.run("store_at_offset", 5, 100), np.arange(500))
    assert emulator.launched() - before == {"selftest:store_at_offset": 1}


@pytest.mark.parametrize("writer", [0, 63])
def test_a_missing_barrier_shows_in_either_direction(device, writer):
    def is_right(name):
        return all((device.run(name, option=writer) == 7).all() for _ in range(2))

    assert is_right("share_with_barrier")
    assert not is_right("share_without_barrier")


def test_exited_threads_hold_nobody_up(device):
    out = device.run("count_survivors", 2, 96)
    survivors_in_warp = np.repeat([11, 11, 10], 32)
    assert_array_equal(out, np.tile((32 + survivors_in_warp) * (np.arange(96) % 3 == 0), 2))


@pytest.mark.parametrize(
    ("option", "expected"),
    list(
        enumerate(
            [
                LANE // 8 * 8 + 3,
                np.where(LANE % 16 < 2, LANE, LANE - 2),
                np.where(LANE < 30, LANE + 2, LANE),
                LANE ^ 5,
                3,
                496 - 31,
                31 - LANE,
            ]
        )
    ),
)
def test_warp_collectives(device, option, expected):
    assert_array_equal(device.run("collective", 2, 32, option=option), expected)


def test_a_cooperative_grid_can_poll(device):
    out = device.run("pass_round_the_grid", 20, 64, option=3, cooperative=True)
    assert_array_equal(out, np.repeat((np.arange(20) + 3) % 20, 64))


@pytest.mark.parametrize(
    ("name", "launch", "message"),
    [
        ("store_at_offset", {"option": 1}, "ILLEGAL_ADDRESS.*byte 256 of an allocation of 256"),
        ("store_at_offset", {"option": 1, "threads": 3}, "ILLEGAL_ADDRESS.*byte 12 of 12"),
        ("store_at_offset", {"option": -1}, "ILLEGAL_ADDRESS.*byte -4 of 256"),
        ("reverse_in_dynamic_shared", {"shared": 252}, "ILLEGAL_ADDRESS.*dynamic shared"),
        ("store_vector", {"option": 2}, r"MISALIGNED_ADDRESS.*selftest.cu:\d+"),
        ("divide", {"option": 0}, "division by zero"),
        ("mismatched_barriers", {}, "deadlock in block"),
        ("pass_round_the_grid", {"blocks": 2}, "deadlock: threads poll"),
        ("pass_round_the_grid", {"blocks": 5000, "cooperative": True}, "LAUNCH_TOO_LARGE"),
        ("store_at_offset", {"threads": 257}, "launch bound of 256"),
        ("store_at_offset", {"shared": 49153}, "limit of 49152"),
        ("absent", {}, "NOT_FOUND"),
    ],
)
def test_a_mistake_fails_only_its_own_launch(device, name, launch, message):
    with pytest.raises(DriverError, match=message):
        device.run(name, **launch)
    assert_array_equal(device.run("reverse_in_dynamic_shared", shared=256), np.arange(64)[::-1])


def test_calls_need_the_right_context(device):
    with ThreadPoolExecutor(1) as pool, pytest.raises(DriverError, match="INVALID_CONTEXT"):
        pool.submit(call, cu.cuMemAlloc, 8).result()
    call(cu.cuCtxSetCurrent, call(cu.cuDevicePrimaryCtxRetain, 1))
    with pytest.raises(DriverError, match="INVALID_HANDLE"):
        device.run("store_at_offset")


def test_memory_is_poisoned_and_limited(device):
    before = emulator.live_bytes()
    with emulator.capacity(4 << 30), pytest.raises(DriverError, match="OUT_OF_MEMORY"):
        call(cu.cuMemAlloc, 5 << 30)
    with emulator.capacity(16 << 30):
        address = call(cu.cuMemAlloc, 5 << 30)
    assert emulator.live_bytes() - before == 5 << 30
    first = np.zeros(4)
    call(cu.cuMemcpyDtoH, first, address, first.nbytes)
    call(cu.cuMemFree, address)
    assert np.isnan(first).all()
    assert emulator.live_bytes() == before


def test_an_injected_failure_happens_once(device):
    emulator.fail_next("cuCtxSynchronize", cu.CUresult.CUDA_ERROR_UNKNOWN)
    assert cu.cuCtxSynchronize() == (cu.CUresult.CUDA_ERROR_UNKNOWN,)
    assert cu.cuCtxSynchronize() == (cu.CUresult.CUDA_SUCCESS,)


def test_captured_work_runs_at_replay(device, capturing_stream):
    out = device.run("store_at_offset", stream=capturing_stream)
    graph = call(cu.cuStreamEndCapture, capturing_stream)
    executable = call(cu.cuGraphInstantiate, graph, 0)
    call(cu.cuGraphDestroy, graph)
    assert not out.any()
    call(cu.cuGraphLaunch, executable, 0)
    call(cu.cuGraphExecDestroy, executable)
    assert_array_equal(out, np.arange(64))


def test_synchronising_invalidates_a_capture(capturing_stream):
    with pytest.raises(DriverError, match="CAPTURE_UNSUPPORTED"):
        call(cu.cuStreamSynchronize, capturing_stream)
    with pytest.raises(DriverError, match="CAPTURE_INVALIDATED"):
        call(cu.cuStreamEndCapture, capturing_stream)


def random_matrix(shape, dtype):
    real, imaginary = np.random.default_rng(0).integers(-4, 5, (2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def address(array):
    return array.ctypes.data


def typed(array):
    """The type, address and (for a matrix) leading dimension, as cuSOLVER takes them."""
    return TYPE_CODES[array.dtype.name], address(array), *array.shape[: array.ndim - 1]


def gemm_ex(handle, a, b, c, *, lda=None):
    """c = a @ b^H"""
    scalars = np.array([1, 0], np.promote_types(np.float32, c.dtype))
    code = TYPE_CODES[c.dtype.name]
    cublas.gemm_ex_64(
        handle,
        *(cublas.Operation.N, cublas.Operation.C, *c.shape, a.shape[1], address(scalars)),
        *(address(a), code, lda or len(a), address(b), code, len(b), address(scalars[1:])),
        *(address(c), code, len(c)),
        cublas.ComputeType[f"COMPUTE_{8 * scalars.real.itemsize}F"],
        cublas.GemmAlgo.DEFAULT,
    )


@pytest.fixture
def blas(device):
    handle = cublas.create()
    yield handle
    cublas.destroy(handle)


@pytest.fixture
def solve(device):
    """Calls a generic cuSOLVER routine with the workspace that it asks for, and returns `info`."""
    handle = cusolverDn.create()

    def solve(name, *arguments):
        sizes = getattr(cusolverDn, f"{name}_buffer_size")(handle, 0, *arguments)
        on_device, on_host = device.upload(np.zeros(sizes[0], "u1")), np.zeros(sizes[1], "u1")
        workspace = address(on_device), sizes[0], address(on_host), sizes[1]
        info = device.upload(np.full(1, -1, np.int32))
        getattr(cusolverDn, name)(handle, 0, *arguments, *workspace, address(info))
        return info[0]

    yield solve
    cusolverDn.destroy(handle)


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16, "float32", "complex128"])
def test_gemm_is_captured_and_replayed(device, blas, capturing_stream, dtype):
    a, b = (device.upload(random_matrix(shape, dtype)) for shape in [(3, 4), (5, 4)])
    c = device.upload(np.full((3, 5), np.nan, dtype))
    cublas.set_stream(blas, int(capturing_stream))
    gemm_ex(blas, a, b, c)
    graph = call(cu.cuStreamEndCapture, capturing_stream)
    assert np.isnan(c).all()
    call(cu.cuGraphLaunch, call(cu.cuGraphInstantiate, graph, 0), 0)
    assert_array_equal(c.astype(complex), a.astype(complex) @ b.astype(complex).conj().T)


@pytest.mark.parametrize(("lda", "message"), [(2, "INVALID_VALUE"), (4, "EXECUTION_FAILED")])
def test_gemm_checks_its_matrices(device, blas, lda, message):
    a, b, c = (device.upload(np.ones((3, 3))) for _ in range(3))
    with pytest.raises(cublas.cuBLASError, match=message):
        gemm_ex(blas, a, b, c, lda=lda)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_gesvdp_returns_v(device, solve, dtype):
    matrix = random_matrix((3, 5), dtype)
    a, u, v = map(device.upload, [matrix, np.zeros((3, 3), dtype), np.zeros((5, 3), dtype)])
    s = device.upload(np.zeros(3))
    arguments = 1, 1, 3, 5, *typed(a), *typed(s), *typed(u), *typed(v), TYPE_CODES[dtype]
    assert solve("xgesvdp", *arguments) == 0
    assert_allclose(u * s @ v.conj().T, matrix, atol=1e-13)
    with pytest.raises(cusolver.cuSOLVERError, match="INVALID_VALUE"):
        solve("xgesvd", ord("S"), ord("S"), *arguments[2:])


@pytest.mark.parametrize("info", [0, 2])
def test_a_solver_can_be_spoiled_once(device, solve, info):
    def eigenvalues():
        a, w = device.upload(np.diag([2.0, 1.0])), device.upload(np.zeros(2))
        return solve("xsyevd", 1, 0, 2, *typed(a), *typed(w), TYPE_CODES["float64"]), *w

    emulator.spoil_next_solver("cusolverDnXsyevd", info=info)
    assert_array_equal(eigenvalues(), [info, np.nan, np.nan])
    assert_array_equal(eigenvalues(), [0, 1, 2])
