"""The CUDA runtime: devices, memory, threads, processes, and what is missing on a machine."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gputensor as gt
from buildtools.kernel_modules import kernel_modules
from gputensor._cuda.modules import module_text
from gputensor._cuda.tuning import forced
from tests import emulator
from tests.grid import assert_same


def test_every_module_is_shipped_at_the_isa_that_cuda_13_0_accepts():
    for module in kernel_modules():
        oldest, hopper = module_text(module.name, 80), module_text(module.name, 90)
        assert b"\n.version 9.0\n.target sm_80\n" in oldest
        assert b"\n.target sm_90\n" in hopper
        # A dependent launch is safe only if every kernel waits.
        assert hopper.count(b"\tgriddepcontrol.wait;") == hopper.count(b".entry ") > 0


def test_only_compute_capability_9_gets_machine_code(run_program):
    source = """
        from buildtools.kernel_modules import kernel_modules
        from gputensor._cuda.modules import module_image
        for capability in 80, 90, 100:
            print(*{module_image(each.name, capability)[1:4] for each in kernel_modules()})
    """
    assert run_program(source, prelude="").stdout == "b'/ m'\nb'ELF'\nb'/ m'\n"


@pytest.mark.emulator
def test_a_small_operation_is_one_driver_launch_and_an_empty_one_none(gpu):
    with forced({"memory.checked": False}):
        a, nothing = gt.ones(576), gt.ones((0, 3))
        for _ in range(2):  # the first round loads the kernel and fills the free lists
            before = emulator.calls()
            a + a
            (nothing.T * 2).contiguous()
        made = emulator.calls() - before
    assert made == {"cuCtxGetCurrent": 1, "cuLaunchKernelEx": 1}


def test_devices_do_not_mix(gpu):
    here, there = gt.ones(2), gt.ones(2, device="cpu")
    with pytest.raises(ValueError, match=r"add: .* different devices, 'cuda:0' and 'cpu'"):
        here += there
    with pytest.raises(ValueError, match=r"setitem: .* different devices"):
        here[...] = there
    assert (np.ones(2) + there + [1, 1]).device == "cpu"
    assert here.tolist() == [1, 1]


def test_a_second_gpu_leaves_the_current_context_alone(gpu):
    from cuda.bindings import driver

    if gt.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    first = gt.arange(6.0).reshape(2, 3)
    context = int(driver.cuCtxGetCurrent()[1])
    second = first.T.to("cuda:1")
    result = (second @ second.T).sum(0) + gt.linalg.svdvals(second)[0] * 0
    assert result.device == "cuda:1"
    assert_same(result, np.array([36.0, 51, 66]))
    assert int(driver.cuCtxGetCurrent()[1]) == context


@pytest.mark.parametrize("checked", [False, True])
def test_memory_is_returned(gpu, checked):
    gc.collect()
    before = gt.cuda.memory_stats()["in_use"]
    with forced({"memory.checked": checked}):
        sizes = [0, 1, 512, 513, 640, 641, 1024, 1025, 4 << 20, (4 << 20) + 1, 9 << 20]
        blocks = [gt.full(size, k, "uint8") for k, size in enumerate(sizes * 2)]
    held = gt.cuda.memory_stats()["in_use"] - before
    assert 2 * sum(sizes) <= held <= 2.1 * sum(sizes)
    assert all((block.numpy() == k).all() for k, block in enumerate(blocks))
    del blocks
    assert gt.cuda.memory_stats()["in_use"] == before
    reserved = gt.cuda.memory_stats()["reserved"]
    gt.cuda.empty_cache()
    assert gt.cuda.memory_stats()["reserved"] <= reserved


@pytest.mark.emulator
def test_out_of_memory_empties_the_cache_and_retries_once(gpu):
    gc.collect()
    gt.cuda.empty_cache()
    with forced({"memory.checked": False}), emulator.capacity(emulator.live_bytes() + (10 << 20)):
        cached = [gt.empty(1 << 20, "uint8") for _ in range(8)]
        del cached
        large = gt.ones(8 << 20, "uint8")
        with pytest.raises(MemoryError, match="cannot allocate 8,388,608 bytes"):
            large + large
        large += large
    assert large[-1].item() == 2


@pytest.mark.emulator
def test_a_failed_allocation_leaves_the_pool_no_spare_memory(gpu):
    """A real pool keeps what it gathered for the attempt, which would starve other libraries."""
    before = emulator.calls()
    for _ in range(2):
        emulator.fail_next("cuMemAllocFromPoolAsync", 2)
    with pytest.raises(MemoryError):
        gt.empty(8 << 20, "uint8")
    assert (emulator.calls() - before)["cuMemPoolTrimTo"] == 2


@pytest.mark.parametrize("nbytes", [1, 7, 16, 4095, 4096, 4097])
@pytest.mark.parametrize("mapped", [False, True])
def test_small_downloads_at_any_alignment(gpu, nbytes, mapped):
    array = np.arange(nbytes + 3).astype("uint8")
    with forced({"download.mapped": mapped}):
        assert_same(gt.asarray(array)[3:], array[3:])
        assert_same(gt.asarray(array)[:-3], array[:-3])


def test_a_block_is_at_most_3_percent_larger_than_its_tensor(gpu):
    edges = [
        (size << octave) + more for size in (512, 528) for octave in range(14) for more in (0, 1)
    ]
    with forced({"memory.checked": False}):
        for nbytes in edges * 2:
            before = gt.cuda.memory_stats()["in_use"]
            tensor = gt.empty(nbytes, "uint8")
            assert nbytes <= gt.cuda.memory_stats()["in_use"] - before <= nbytes * 33 / 32
            del tensor


@pytest.mark.emulator
def test_outgrown_sizes_make_way_for_new_ones(gpu):
    with forced({"memory.checked": False}):
        [gt.empty(4 << 20, "uint8") for _ in range(65)]
        gt.empty(3001, "uint8")
        before = emulator.calls()
        gt.empty(3001, "uint8")
    assert not emulator.calls() - before


def test_offsets_beyond_32_bits(gpu):
    step = 2**30 + 7
    with forced({"memory.checked": False}):
        spread = gt.empty(4 * step + 1, "int8")[::step]
        spread[...] = gt.arange(5)
        spread += spread[::-1] * 2
        assert spread.tolist() == [8, 7, 6, 5, 4]
        assert (spread.sum().item(), spread[::-1].argmax().item()) == (30, 4)


def test_threads(gpu):
    def work(seed):
        gt.set_default_device(gpu)
        total = gt.zeros((8, 8))
        for _ in range(100):
            total = total.T + gt.full((8, 8), seed) @ gt.eye(8)
        return total.sum().item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [6400 * seed for seed in range(4)]


def test_a_deferred_error_goes_to_the_thread_that_caused_it(gpu):
    gt.arange(3) ** gt.asarray([1, -3, 2])
    other = threading.Thread(target=gt.synchronize)
    other.start()
    other.join()
    with pytest.raises(ValueError, match=r"power: .* -3"):
        gt.synchronize()
    gt.synchronize()


def test_first_use_in_a_thread_then_fork_then_exit(run_program):
    run = run_program("""
        import os, threading, warnings
        kept = []
        thread = threading.Thread(target=lambda: kept.append(gt.ones(3, device="cuda") * 2))
        thread.start()
        thread.join()
        capsule = kept[0].__dlpack__()
        warnings.simplefilter("ignore", DeprecationWarning)
        if os.fork() == 0:
            for call in [lambda: kept[0] + 1, kept[0].__dlpack__, gt.cuda.memory_stats]:
                try:
                    call()
                except RuntimeError as error:
                    print(error, flush=True)
            kept.clear()
            os._exit(0)
        os.wait()
        print(kept[0].tolist())
    """)
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.count("forked after its first use") == 3
    assert "[2.0, 2.0, 2.0]" in run.stdout


def test_fork_after_only_asking_for_a_gpu(run_program):
    run = run_program("""
        import os, warnings
        assert gt.cuda.is_available()
        warnings.simplefilter("ignore", DeprecationWarning)
        if os.fork() == 0:
            gt.ones(1, device="cuda")
        os.wait()
    """)
    assert "forked after its first use" in run.stderr


def test_an_unread_error_is_printed_at_exit(run_program):
    run = run_program("gt.arange(2) ** gt.asarray([-5, 1])", GPUTENSOR_DEVICE="cuda")
    assert "never read" in run.stderr
    assert "negative power -5" in run.stderr


@pytest.mark.emulator
def test_with_no_driver_the_default_is_cpu(run_program):
    run = run_program(
        """
        import runpy, sys
        assert not any(name.startswith("cuda") for name in sys.modules)
        runpy.run_module("gputensor", run_name="__main__")
        gt.ones(1, device="cuda")
        """,
        prelude="",
        GPUTENSOR_DEVICE="",
    )
    assert "driver not found\ndevice cpu\ndefault device cpu" in run.stdout
    assert "RuntimeError: ones: cannot use device 'cuda': no NVIDIA driver" in run.stderr


@pytest.mark.emulator
def test_a_broken_driver_is_an_error_and_no_fall_back(run_program):
    run = run_program("emulator.fail_next('cuInit', 803); gt.ones(1)", GPUTENSOR_DEVICE="")
    assert "RuntimeError: cuInit failed" in run.stderr


@pytest.mark.emulator
def test_missing_libraries_name_the_extra(run_program):
    run = run_program(
        """
        a = gt.ones((1500, 1500), device="cuda")
        for call in (lambda: a @ a, lambda: gt.linalg.eig(a)):
            try:
                call()
            except ImportError as error:
                print(error)
        """,
        prelude="emulator.install(libraries=False)",
    )
    assert run.stdout.count("[cuda] extra") == 2, run.stderr
    assert "cuBLAS" in run.stdout
    assert "cuSOLVER" in run.stdout


@pytest.mark.emulator
def test_a_failed_launch_raises(gpu):
    tensor = gt.ones(3)
    emulator.fail_next("cuLaunchKernelEx", 701)
    with pytest.raises(RuntimeError, match="launching map_small of map/arithmetic-float64 failed"):
        tensor += 1
    assert tensor.tolist() == [1, 1, 1]
