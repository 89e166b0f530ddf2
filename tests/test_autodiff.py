"""The transforms, and everything that must raise rather than be wrong."""

import gc
import pickle
import sys
import weakref
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gputensor as gt
import variational
from tests import emulator
from tests.gradient_check import assert_gradient, permuted, weighted_sum
from tests.grid import assert_same

Pair = namedtuple("Pair", "first second")

SIX_SITES = -2.493577133888  # the open Heisenberg chain, by exact diagonalisation


def squares(x):
    return gt.vdot(x, x).real


def test_arguments_may_be_nested(device):
    def loss(tree, scale, *, offset):
        first, second = tree["pair"]
        return (first * second[0]).sum() * scale + offset

    tree = {"pair": Pair(gt.ones(2), [np.arange(2.0), None]), "unused": (gt.ones(3), 1.5)}
    value, (of_tree, of_scale) = gt.value_and_grad(loss, (0, -1))(tree, 3.0, offset=1)
    assert (value.item(), of_scale.item()) == (4, 1)
    assert of_tree["pair"].first.tolist() == [0, 3]
    assert of_tree["pair"].second[0].tolist() == [3, 3]
    assert of_tree["pair"].second[1] is None
    assert [part.tolist() for part in of_tree["unused"]] == [[0, 0, 0], 0]


def test_auxiliary_results_come_back_as_plain_tensors(device):
    gradient, aux = gt.grad(lambda x: (squares(x), {"twice": 2 * x}), has_aux=True)(gt.ones(2))
    assert gradient.tolist() == aux["twice"].tolist() == [2, 2]
    assert gt.grad(lambda x: gt.vdot(x, aux["twice"]) * float(aux["twice"][0]))(gradient)[0] == 4


def test_a_step_against_a_complex_gradient_descends(device):
    z = gt.asarray([3 + 4j, -1j])
    assert (z - 0.5 * gt.grad(squares)(z)).tolist() == [0, 0]


def test_control_flow_comparisons_and_printing_are_free(device, capsys):
    def loss(x):
        while x.sum() < 10 and x[0]:
            x = 2 * x
        print(x, repr(x), f"{x[0]:.1f}", 4.0 in x, gt.allclose(x, x))
        return x[int(x.argmax())] * float(gt.stop_gradient(x[0]))

    assert gt.grad(loss)(gt.asarray([1.0, 2.0])).tolist() == [0, 16]
    assert "4.0 True True" in capsys.readouterr().out


def test_an_argument_is_distinct_from_its_aliases(device):
    x = gt.asarray([1.0, 2.0])
    assert gt.grad(lambda y: gt.vdot(y, x))(x).tolist() == [1, 2]
    first, second = gt.grad(lambda a, b: gt.vdot(a, 3 * b[::-1]), (0, 1))(x, x[::-1])
    assert (first.tolist(), second.tolist()) == ([3, 6], [6, 3])


def test_gradients_share_no_memory(device):
    seed = gt.ones(3)
    gradients = gt.vjp(lambda a, b: a + b, gt.ones(3), gt.ones(3))[1](seed)
    gradients += gt.grad(lambda a, b: (a + b).sum(), (0, 1))(gt.ones(3), gt.ones(3))
    for gradient in gradients:
        gradient += 1
    assert [each.tolist() for each in (seed, *gradients)] == [[1] * 3] + [[2] * 3] * 4


def test_a_pullback_can_be_used_many_times(device):
    x = gt.asarray([1.0, 2.0])
    result, pullback = gt.vjp(lambda x: {"a": x * x, "b": (x[::-1], x.argmax())}, x)
    x[...] = 0
    assert result["a"].tolist() == [1, 4]
    assert pullback({"b": None, "a": [1, 1]})[0].tolist() == [2, 4]
    assert pullback({"a": gt.ones(2), "b": (np.array([1, 0]), None)})[0].tolist() == [2, 5]
    with pytest.raises(ValueError, match="does not match a dict"):
        pullback({"a": gt.ones(2)})
    with pytest.raises(ValueError, match=r"shape \(3,\), but its result \(2,\)"):
        pullback({"a": gt.ones(3), "b": None})


def test_empty_arguments_and_constant_losses(device):
    gradients = gt.grad(lambda x: x[0].sum() + gt.ones(()))(
        [gt.ones((0, 3)), gt.ones(2, "float32")]
    )
    assert_same(gradients[0], np.zeros((0, 3)))
    assert_same(gradients[1], np.zeros(2, "float32"))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gt.grad(gt.sin)(gt.ones(2)), TypeError, r"float64 of shape \(2,\)"),
        (lambda: gt.grad(gt.sum)(gt.ones(2, complex)), TypeError, "real floating-point scalar"),
        (lambda: gt.grad(lambda x: 1.0)(gt.ones(2)), TypeError, "must be a tensor, not float"),
        (lambda: gt.grad(gt.sum)(gt.arange(2)), TypeError, "with respect to int64"),
        (lambda: gt.grad(gt.sum)({gt.sum}), TypeError, "got set"),
        (lambda: gt.grad(gt.sum, 1)(gt.ones(2)), TypeError, "argnums is 1"),
        (lambda: gt.grad(gt.sum, (0, -1))(gt.ones(2)), ValueError, "twice"),
        (lambda: gt.grad(gt.sum, has_aux=True)(gt.ones(2)), TypeError, "pair"),
    ],
)
def test_bad_calls(call, error, message, device):
    with pytest.raises(error, match=message):
        call()


def write_to_numpy(x):
    gt.asarray(np.zeros(()), device="cpu", copy=False)[...] = x.to("cpu")


@pytest.mark.parametrize(
    "leave",
    [
        float,
        complex,
        int,
        np.asarray,
        np.from_dlpack,
        pickle.dumps,
        write_to_numpy,
        gt.arange,
    ],
)
def test_a_traced_value_cannot_leave(device, leave):
    with pytest.raises(gt.GradientError, match="stop_gradient"):
        gt.grad(lambda x: leave(x.sum()))(gt.ones(2))
    assert gt.grad(squares)(gt.ones(2)).tolist() == [2, 2]


@pytest.mark.parametrize(
    "outer",
    [
        lambda x: gt.grad(squares)(x).sum(),
        lambda x: gt.grad(lambda y: gt.vdot(x, y))(gt.ones(2)).sum(),
        lambda x: gt.vjp(gt.sin, gt.ones(2))[1](x)[0].sum(),
    ],
)
def test_a_gradient_of_a_gradient_raises(device, outer):
    with pytest.raises(gt.GradientError, match="gradient of a gradient"):
        gt.grad(outer)(gt.ones(2))


def test_a_traced_value_cannot_leave_by_the_cuda_array_interface(gpu):
    with pytest.raises(gt.GradientError, match="stop_gradient"):
        gt.grad(lambda x: x.__cuda_array_interface__)(gt.ones(2))


def test_a_gradient_of_constants_inside_another_is_a_constant(device):
    outer = gt.grad(lambda x: gt.vdot(x, gt.grad(squares)(gt.stop_gradient(x))))
    assert outer(gt.ones(2)).tolist() == [2, 2]


@pytest.mark.parametrize("work", [squares, gt.capture(squares), gt.linalg.svdvals, gt.Tensor.numpy])
def test_another_thread_cannot_use_a_traced_tensor(device, work):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work, gt.eye(2)).result()
        with pytest.raises(gt.GradientError, match="another thread"):
            gt.grad(lambda x: pool.submit(work, x).result())(gt.eye(2))


def test_threads_take_their_own_gradients(device):
    def loss(x):
        return gt.vdot(x, pool.submit(gt.grad(squares), gt.stop_gradient(x)).result())

    with ThreadPoolExecutor(1) as pool:
        assert gt.grad(loss)(gt.ones(2)).tolist() == [2, 2]


def test_only_what_a_rule_needs_is_kept(gpu):
    def loss(x):
        for _ in range(20):
            x = (x + 1) * 0.5
        held.append(gt.cuda.memory_stats()["in_use"] - before)
        return x.sum()

    x, held = gt.ones(1024), []
    before = gt.cuda.memory_stats()["in_use"]
    gt.grad(loss)(x)
    assert held[0] <= 2 * x.nbytes


def test_a_large_product_of_small_tensors_is_not_kept(gpu):
    def loss(a, b, weights):
        total = sum(gt.vdot(a @ b, weights) for _ in range(5))
        held.append(gt.cuda.memory_stats()["in_use"] - before)
        return total

    a, weights, held = gt.ones((200, 2)), gt.ones((200, 200)), []
    gt.vdot(a @ a.T, weights)  # The first use allocates workspaces.
    before = gt.cuda.memory_stats()["in_use"]
    *_, gradient = gt.grad(loss, (0, 1, 2))(a, a.T, weights)
    assert held[0] < 1.1 * weights.nbytes
    assert (gradient == 10).all()


def written_product(a, b):
    product = a @ b
    product += 1
    return product**2


def written_factor(a, b):
    grown = gt.tensordot(factor := a @ b, b[0, :3], 0)
    factor += 1
    return grown**2


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: gt.sin(gt.einsum("ik,kj->ji", a, b).T[::-1, 1:]),
        lambda a, b: (a @ b).imag * (a @ b).real,
        lambda a, b: gt.linalg.norm(gt.broadcast_to(a @ b, (2, 8, 7)), axis=0),
        lambda a, b: (product := a @ b) @ product.H @ product,
        lambda a, b: gt.checkpoint(lambda: (a @ b) ** 2)(),
        written_product,
        written_factor,
    ],
)
def test_a_product_that_is_made_again_is_the_same(device, monkeypatch, function):
    monkeypatch.setattr("gputensor.autodiff._tape.LEAST_BYTES", 0)
    assert_gradient(function, *permuted([(8, 2), (2, 7)], ["complex128"] * 2))


def test_the_backward_pass_frees_as_it_goes(gpu):
    def loss(xs):
        return sum(gt.exp(gt.exp(x)).sum() for x in xs)

    xs = [gt.zeros(1024) for _ in range(20)]
    gt.grad(loss)(xs[:1])
    gt.cuda.empty_cache()
    before = gt.cuda.memory_stats()["in_use"]
    gt.grad(loss)(xs)
    # Each argument has a copy and two saved results, and its gradient takes the place of those.
    assert gt.cuda.memory_stats()["peak"] - before < 3.2 * 20 * xs[0].nbytes
    assert gt.cuda.memory_stats()["in_use"] == before


def test_dropping_a_pullback_frees_its_tensors_at_once(device):
    def function(x):
        saved.append(weakref.ref(y := gt.exp(x)))
        return gt.checkpoint(gt.sin)(y)

    saved = []
    gc.disable()
    try:
        _, pullback = gt.vjp(function, gt.ones(2))
        assert saved[0]() is not None
        del pullback
        assert saved[0]() is None
    finally:
        gc.enable()


def a_bit_of_everything(a, counts):
    q, r = gt.linalg.qr(gt.tanh(a))
    left, _, right, discarded = gt.linalg.svd_truncated(r, 2, absorb="both", renorm=True)
    values, vectors = gt.linalg.eigh(gt.checkpoint(lambda x: x.H @ x)(a))
    rows = gt.repeat(q @ left @ right, counts, 0, output_size=6)
    rows[counts] = gt.linalg.solve(r, abs(vectors))[0]
    u, s, vh = gt.linalg.svd(a, full_matrices=False)
    joined = gt.concatenate([rows[counts].max(0), values.cumprod()])
    return weighted_sum([joined, rows, discarded, (u * s**2) @ vh, a.prod(0)])


def test_forward_and_backward_replay_as_one_graph(gpu):
    eager = gt.value_and_grad(a_bit_of_everything)
    captured = gt.capture(eager)
    for scale, counts in [(1, [2, 0, 1, 3]), (0.5, [1, 1, 2, 2]), (2, [0, 3, 3, 0])]:
        arguments = permuted([(4, 3)], ["complex128"])[0] * scale, gt.asarray(counts)
        for replayed, expected in zip(captured(*arguments), eager(*arguments), strict=True):
            np.testing.assert_allclose(replayed.numpy(), expected.numpy(), 1e-12, 1e-12)


@pytest.mark.emulator
def test_a_replayed_gradient_is_one_launch_of_a_graph(gpu):
    captured = gt.capture(gt.value_and_grad(lambda x: squares(x @ x)))
    captured(gt.eye(3))
    before = emulator.calls()["cuGraphLaunch"]
    assert captured(gt.eye(3))[1].diagonal().tolist() == [4, 4, 4]
    assert emulator.calls()["cuGraphLaunch"] == before + 1


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)])
def test_the_example_finds_the_ground_state(monkeypatch, capsys, where):
    monkeypatch.setattr(sys, "argv", ["variational.py", "--length", "6", "--bond", "8"])
    default = gt.get_default_device()
    gt.set_default_device(where)
    try:
        variational.main()
    finally:
        gt.set_default_device(default)
    printed = dict(line.split() for line in capsys.readouterr().out.splitlines())
    assert float(printed["energy"]) == pytest.approx(SIX_SITES, abs=1e-7)
    assert abs(float(printed["error"])) < 1e-7
