"""A real Dask cluster of two processes, on the loopback interface."""

import os
import signal
import sys
import time

import numpy as np
import pytest

import gputensor as gt
from tests import emulator
from tests.grid import assert_same, make

distributed = pytest.importorskip("distributed")

pytestmark = [
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
]

# Every pair of four tensors shares a label, so each intermediate is larger than the operands.
TETRAHEDRON = "abc,ade,bdf,cef"


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        env={"GPUTENSOR_DEVICE": "cpu"},
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


def network(dtype="float64", layout="contiguous"):
    return [make((7, 7, 7), dtype, layout, "cpu", seed)[0] for seed in range(4)]


@pytest.mark.parametrize(
    ("output", "elements", "dtype", "layout"),
    [
        ("", 7, "float64", "contiguous"),
        ("", 343, "complex64", "permuted"),
        ("fa", 7, "float32", "permuted"),
        ("abcf", 1, "int16", "contiguous"),
        ("a", 49, "bfloat16", "contiguous"),
        ("a", None, "float64", "contiguous"),
    ],
)
def test_the_result_has_the_bits_of_one_process(client, output, elements, dtype, layout):
    tensors = network(dtype, layout)
    equation = f"{TETRAHEDRON}->{output}"
    limit = elements and elements * tensors[0].itemsize
    result = gt.distributed.einsum(equation, *tensors, client=client, memory_limit=limit)
    assert_same(result, gt.einsum(equation, *tensors, memory_limit=limit).numpy())


def test_the_result_returns_to_the_operands_device(client, gpu, capsys):
    arrays = [tensor.numpy() for tensor in network()]
    tensors = [gt.asarray(array) for array in arrays]
    slices = gt.einsum_path(TETRAHEDRON, *tensors, memory_limit=400)[1].slices
    result = gt.distributed.einsum(TETRAHEDRON, *tensors, memory_limit=400)
    assert result.device == "cuda:0"
    assert result.item() == pytest.approx(np.einsum(TETRAHEDRON, *arrays), rel=1e-12)
    assert f"{slices}/{slices}" in capsys.readouterr().err
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "gputensor" not in str(plugins)


def test_a_killed_client_leaves_no_operands_behind(client, run_program):
    run = run_program(
        f"""
        import os, distributed
        from gputensor.contraction import cluster
        cluster._Tasks.wait = lambda *_: os.kill(os.getpid(), 9)
        client = distributed.Client({client.scheduler.address!r})
        gt.distributed.einsum({TETRAHEDRON!r}, *[gt.ones((7, 7, 7))] * 4, memory_limit=400)
        """,
        prelude="",
        GPUTENSOR_DEVICE="cpu",
    )
    assert run.returncode == -signal.SIGKILL
    deadline = time.monotonic() + 20
    while "gputensor" in str(client.run(lambda dask_worker: list(dask_worker.plugins))):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_workers_compute_on_their_own_gpus(client, gpu):
    def use_gpu():
        if os.environ["GPUTENSOR_TEST_GPU"] == "emulator":
            emulator.install()
        gt.set_default_device("cuda")

    client.run(use_gpu)
    tensors = network("complex128", "permuted")
    result = gt.distributed.einsum(TETRAHEDRON, *tensors, client=client, memory_limit=800)
    client.run(gt.set_default_device, "cpu")
    expected = gt.einsum(TETRAHEDRON, *[tensor.to(gpu) for tensor in tensors], memory_limit=800)
    assert_same(result, expected.numpy())
    assert any(client.run(lambda: gt.cuda.memory_stats("cuda")["peak"]).values())


def test_an_error_on_a_worker_reaches_the_caller(client):
    client.run(lambda: setattr(gt._devices, "_default", gt._devices.Backend()))  # cannot allocate
    try:
        with pytest.raises(NotImplementedError):
            gt.distributed.einsum(TETRAHEDRON, *network(), client=client, memory_limit=400)
    finally:
        client.run(gt.set_default_device, "cpu")
    # The remaining slices are cancelled, and must not count as the next test's.
    while any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values()):
        time.sleep(0.01)


def test_a_worker_is_killed_midway(client):
    class DiesAtItsFourthTask(distributed.WorkerPlugin):
        def __init__(self, victim):
            self.victim = victim
            self.started = 0

        def transition(self, key, start, finish, **details):
            self.started += finish == "executing"
            if self.started == 4 and os.getpid() == self.victim:
                os.kill(self.victim, signal.SIGKILL)

    victim, _ = client.run(os.getpid).values()
    client.register_plugin(DiesAtItsFourthTask(victim))
    tensors = network()
    result = gt.distributed.einsum(TETRAHEDRON, *tensors, client=client, memory_limit=56)
    assert victim not in client.run(os.getpid).values()
    assert_same(result, gt.einsum(TETRAHEDRON, *tensors, memory_limit=56).numpy())


def test_a_worker_is_killed_as_the_operands_arrive(client):
    def die_at_the_next_plugin(dask_worker):
        dask_worker.handlers["plugin-add"] = lambda **_: os.kill(os.getpid(), signal.SIGKILL)

    victim = next(iter(client.nthreads()))
    client.run(die_at_the_next_plugin, workers=[victim])
    tensors = network()
    result = gt.distributed.einsum(TETRAHEDRON, *tensors, client=client, memory_limit=400)
    assert victim not in client.nthreads()
    assert_same(result, gt.einsum(TETRAHEDRON, *tensors, memory_limit=400).numpy())


def test_the_extra_is_named_if_dask_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "gputensor.contraction.cluster", raising=False)
    with pytest.raises(ImportError, match=r"gputensor\[distributed\]"):
        gt.distributed.einsum("i,i", [1], [1])
