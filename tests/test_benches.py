"""The benchmark harness: what it accepts, what it catches, and that every suite loads."""

import json
import math

import numpy as np
import pytest

import benches.__main__ as command
import gputensor as gt
from benches import Case, Input, compare, runner, timing
from benches.cases import select, suite_names
from benches.inputs import PERIOD, InputSource
from benches.libraries import NumPy

OPERANDS = [Input((5, 6, 7), permute=(2, 0, 1)), Input((7, 5, 6))]


def add(xp, a, b):
    return a + b


def refuse(xp, *operands):
    raise TypeError("not today")


def spoil_last_element(error):
    def call(xp, a, b):
        total = a + b
        total[-1, -1, -1] += error
        return total

    return call


@pytest.fixture(autouse=True)
def quick_harness(monkeypatch):
    monkeypatch.setattr(timing, "BATCH_SECONDS", 1e-5)
    monkeypatch.setattr(runner, "COPY_ELEMENTS", {"cpu": 1000, "cuda": 1000})
    monkeypatch.setattr(runner, "GEMM_SIDE", {"cpu": 8, "cuda": 8})
    default = gt.get_default_device()
    yield
    gt.set_default_device(default)


def run(case, device="cpu", peers=("numpy",), **options):
    return runner.Runner(device, [NumPy("cpu") for _ in peers], **options).run(case)


def test_a_right_result_gets_its_ratios(device):
    row = run(Case("add", OPERANDS, add), device)
    assert (row.verdict, row.failures) == ("right", {})
    assert row.speedup == row.peer_seconds["numpy"] / row.seconds
    assert row.efficiency == row.limit_seconds / row.seconds


@pytest.mark.parametrize("host_elements", [0, 1000])
@pytest.mark.parametrize(
    "call",
    [
        spoil_last_element(1e-8),
        spoil_last_element(math.nan),
        lambda xp, a, b: (a + b)[None],
        lambda xp, a, b: (a + b, a),
    ],
)
def test_a_wrong_result_is_caught(monkeypatch, call, host_elements):
    monkeypatch.setattr(compare, "HOST_ELEMENTS", host_elements)
    row = run(Case("add", OPERANDS, call, peers={"numpy": add}))
    assert (row.verdict, row.speedup, row.efficiency) == ("WRONG", None, None)


@pytest.mark.parametrize(("theirs", "same"), [(-np.inf, True), (np.inf, False), (-6e4, False)])
def test_an_overflow_agrees_only_with_itself(theirs, same):
    ours = gt.asarray(-np.inf, "float16", device="cpu")
    assert compare.same_result(ours, np.float16(theirs), NumPy("cpu"), None) is same


def test_numpy_checks_what_no_peer_ran(monkeypatch):
    case = Case("add", OPERANDS, spoil_last_element(1), peers={"numpy": add})
    assert run(case, peers=()).verdict == "WRONG"
    monkeypatch.setattr(runner, "HOST_CHECK_ELEMENTS", 0)
    assert run(case, peers=()).verdict == "unchecked"
    assert run(case, peers=(), checking="always").verdict == "WRONG"


def test_a_case_can_check_its_own_result():
    def check(total, a, b):
        return np.array_equal(total, a + b)

    assert run(Case("add", OPERANDS, add, check=check)).verdict == "right"
    assert run(Case("add", OPERANDS, spoil_last_element(1), check=check)).verdict == "WRONG"


def test_a_peer_that_fails_does_not_stop_the_others():
    row = run(Case("add", OPERANDS, add, peers={"numpy": refuse, "numpy:other": add}))
    assert row.verdict == "right"
    assert row.failures == {"numpy": "TypeError: not today"}
    assert list(row.peer_seconds) == ["numpy:other"]


def test_the_limit_is_the_slowest_resource():
    assert run(Case("add", OPERANDS, add, bytes=1e15, flops=1)).limited_by == "memory"
    assert run(Case("add", OPERANDS, add, flops=1e15)).limited_by == "flops"
    assert run(Case("add", OPERANDS, add, launches=0)).efficiency is None


def test_unseen_shapes_are_each_timed_once():
    sizes = []

    def call(xp, a):
        sizes.append(a.size)
        return a + a

    unseen = [[Input((size,))] for size in range(2, 20)]
    run(Case("add", [Input((1,))], call, unseen=unseen), peers=(), checking="never")
    assert sorted(sizes) == list(range(1, 20))


@pytest.mark.parametrize("shape", [(), (0, 3), (4, 5), (3, PERIOD // 2)])
def test_operands_depend_only_on_seed_and_position(shape):
    def values(seed, position):
        return InputSource("cpu", seed).make(Input(shape, "float32"), position).numpy()

    first = values(0, 0)
    assert (first.shape, first.dtype) == (shape, np.float32)
    assert np.array_equal(first, values(0, 0))
    assert np.all(first != values(0, 1))
    assert np.all(first != values(1, 0))


@pytest.mark.parametrize(
    ("call", "verdict"), [(add, "right"), (spoil_last_element(1), "WRONG"), (refuse, "FAILED")]
)
def test_the_exit_status_and_the_report_tell(monkeypatch, capsys, tmp_path, call, verdict):
    case = Case("add", OPERANDS, call, group="sums", peers={"numpy": add})
    monkeypatch.setattr(command, "select", lambda filters, seed: [case])
    status = command.main(["--device", "cpu", "--json", str(tmp_path / "rows.json")])
    assert status == (verdict != "right")
    assert (f"*** {verdict} *** sums: add" in capsys.readouterr().out) == (verdict != "right")
    assert json.loads((tmp_path / "rows.json").read_text())["rows"][0]["verdict"] == verdict


@pytest.mark.parametrize("suite", suite_names())
def test_every_suite_lists_its_cases(capsys, suite):
    assert command.main([suite, "--list"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines
    assert all(line.startswith(suite) for line in lines)


def test_the_small_calls_are_right():
    harness = runner.Runner("cpu", [NumPy("cpu")])
    rows = [harness.run(case) for case in select(["overhead", "views", "576"], seed=0)]
    assert {(row.verdict, *row.failures.values()) for row in rows} == {("right",)}
