"""Recomputing in the backward pass."""

import functools

import numpy as np
import pytest

import gputensor as gt
from tests.gradient_check import assert_gradient, permuted, weighted_sum


def closures_and_nesting(x, w, wrap):
    def layer(x):
        return gt.tanh(x @ w)

    def block(state, *, times):
        x = state["x"]
        for _ in range(times):
            x = wrap(layer)(x)
        joined = gt.concatenate([x, w])
        return {"x": joined[:3], "rest": [joined.T, state["x"][0], w, gt.ones(2), times]}

    state = wrap(block)({"x": x}, times=2)
    state["x"] += 1
    return state["rest"], wrap(block)(state, times=1), wrap(lambda: w.sum())()


def test_a_checkpoint_changes_nothing(device):
    operands = permuted([(3, 3), (3, 3)], ["complex128"] * 2)
    assert_gradient(lambda x, w: closures_and_nesting(x, w, gt.checkpoint), *operands)
    plain, checkpointed = (
        gt.grad(lambda x, w, wrap: weighted_sum(closures_and_nesting(x, w, wrap)), 1)(
            *operands, wrap
        )
        for wrap in (lambda f: f, gt.checkpoint)
    )
    np.testing.assert_allclose(checkpointed.numpy(), plain.numpy(), 1e-12)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "complex64"])
def test_results_of_any_dtype_are_recognised(device, dtype):
    x = gt.full(300, 2, dtype)
    gradient = gt.grad(lambda x: gt.checkpoint(gt.square)(x).real.sum())(x)
    assert (gradient == 4).all()


def test_the_function_runs_again_only_where_its_result_matters(device):
    calls = []

    @gt.checkpoint
    def step(x, label):
        calls.append(label)
        return x * x

    step(gt.ones(2), "outside")
    _, pullback = gt.vjp(lambda x: [step(x, "unused"), step(x, "used")][1], gt.ones(2))
    assert [pullback(gt.ones(2))[0].tolist() for _ in range(2)] == [[2, 2]] * 2
    assert calls == ["outside", "unused", "used", "used", "used"]


def test_memory_grows_by_one_steps_inputs_per_step(gpu):
    @gt.checkpoint
    def step(x):
        return gt.sin(gt.sin(gt.sin(x)))

    def loss(x, steps):
        for _ in range(steps):
            x = step(x)
        return x.sum()

    def peak(steps):
        gt.cuda.empty_cache()
        before = gt.cuda.memory_stats()["in_use"]
        gt.grad(loss)(x, steps)
        return gt.cuda.memory_stats()["peak"] - before

    x = gt.ones(2048)
    peak(1)
    assert (peak(100) - peak(10)) / 90 == pytest.approx(x.nbytes, rel=0.01)


def rebound_tensor(x, wrap):
    for weight in (x + 2, gt.full(2, 3.0)):
        x = wrap(lambda x: x * weight)(x)  # noqa: B023
    return x


def rebound_number(x, wrap):
    def scaled(x):
        return x * weight

    for weight in (2, 3):  # noqa: B007
        x = wrap(functools.partial(lambda f, x: f(scaled(x)), gt.sin))(x)
    return x


def counts_its_calls(x, wrap):
    def step(x):
        nonlocal calls
        calls += 1
        return x * calls

    calls = 1
    return wrap(step)(wrap(step)(x))


def rewritten_array(x, wrap):
    weight = np.ones(2)
    x = wrap(gt.multiply)(x, weight)
    weight[0] = 7
    return x


@pytest.mark.parametrize(
    "function", [rebound_tensor, rebound_number, counts_its_calls, rewritten_array]
)
def test_the_second_call_sees_variables_as_they_were(device, function):
    # At zero, the results are the same whatever the weights.
    plain, checkpointed = (
        gt.grad(lambda x, wrap: function(x, wrap).sum())(gt.zeros(2), wrap).tolist()
        for wrap in (lambda f: f, gt.checkpoint)
    )
    assert checkpointed == plain


def changes_only_the_order(x):
    options = {"shift": 1}
    x = gt.checkpoint(lambda x: gt.roll(x + gt.arange(2), options["shift"]))(x)
    options["shift"] = 2
    return x


def rewritten_constant(x):
    constant = gt.ones(2)
    x = gt.checkpoint(gt.checkpoint(lambda x: x * constant))(x - 1)
    constant[0] = 2
    return x


def rewritten_argument(x):
    result = gt.checkpoint(gt.sin)(x)
    x += 1
    return result


def writes_to_its_closure(x):
    gt.checkpoint(lambda: x.fill(1))()
    return x


def leaks(x):
    kept = []
    gt.checkpoint(lambda x: kept.append(2 * x))(x)
    return kept[0]


def draws(x):
    rng = np.random.default_rng(0)
    return gt.checkpoint(lambda x: x * rng.random(2))(x)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (changes_only_the_order, "did something else"),
        (rewritten_constant, "did something else"),
        (draws, "did something else"),
        (gt.checkpoint(lambda x: x * gt.random.random(2)), "other random numbers"),
        (rewritten_argument, "written in place"),
        (writes_to_its_closure, "must not write in place"),
        (leaks, "left the function"),
    ],
)
def test_what_cannot_be_repeated_raises(device, function, message):
    with pytest.raises(gt.GradientError, match=message):
        gt.grad(lambda x: function(x).sum())(gt.ones(2))
