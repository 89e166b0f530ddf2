"""Gradients through in-place writes."""

import copy
import random

import numpy as np
import pytest

import gputensor as gt
from tests.gradient_check import assert_gradient, permuted


def accumulate(x, y):
    total = gt.zeros_like(x)
    for k in range(3):
        total += x * y**k
        total[k] -= y[0]
    return total


def scale_in_place(x, y):
    z = x + 1
    z *= y
    z[1:] /= y[0]
    z.T[0] **= 2
    return z


def shift_and_swap(x, y):
    x[1:] = x[:-1]
    x += x.T
    x[0, 1], x[2, 2] = x[2, 2], y[0, 1]
    return x


def alias_made_before_the_write(x, y):
    buffer = gt.ones((2, 3, 3), x.dtype)
    alias = buffer.reshape(-1)[::-2]
    before = alias.sum()
    buffer[0] = x
    between = gt.sin(alias.copy())
    buffer[:, 1] = y[0]
    buffer[0, 0] = 7
    return before, between, alias


def parts(x, y):
    z = gt.zeros((3, 3), complex)
    z.imag = x.real
    z.real[1] = y.imag[0]
    z.imag[::2] += z.real[1]
    return z, z.imag


def out_arguments(x, y):
    products = gt.empty((3, 3, 3), complex)
    gt.matmul(x, y, out=products[0])
    gt.multiply(x, y, out=products[1])
    gt.sum(x, 0, out=products[2, 0])
    products[2, 1:] = 0
    return products


def copies(x, y):
    return copy.copy(x), copy.deepcopy([y]), x.real.astype(int) * y


@pytest.mark.parametrize(
    "function",
    [
        accumulate,
        scale_in_place,
        shift_and_swap,
        alias_made_before_the_write,
        parts,
        out_arguments,
        copies,
    ],
)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_writes_are_followed_through_every_view(device, function, dtype):
    assert_gradient(function, *permuted([(3, 3), (3, 3)], [dtype] * 2))


VIEWS = [
    lambda a: a,
    lambda a: a.T,
    lambda a: a[::-1],
    lambda a: a.reshape(2, 8).T.reshape(4, 4),
    lambda a: a.T.reshape(2, 2, 4).permute(1, 0, 2).reshape(4, 4),
    lambda a: a.imag,
    lambda a: gt.broadcast_to(a.diagonal(), (4, 4)),
]
REGIONS = [np.s_[...], np.s_[1:3], np.s_[::2, ::-3], np.s_[2, 1], np.s_[[3, 0, 3], 1:]]


@pytest.mark.parametrize("seed", range(20))
def test_random_programs_of_views_and_writes(device, seed):
    def program(x, y):
        choose = random.Random(seed).choice
        pool = [x, y, gt.ones((4, 4), complex), gt.zeros((4, 4), complex).T]
        for _ in range(12):
            first, second = (choose(VIEWS)(choose(pool)) for _ in range(2))
            target, region = choose(VIEWS[:-1])(choose(pool)), choose(REGIONS)
            value = choose([first, first - second, gt.sin(first.copy()) @ second.copy() / 9])
            value = value if target.dtype == complex else value.real
            if choose([True, False]):
                target[region] += value[region]
            else:
                target[region] = value[region]
        return pool

    assert_gradient(program, *[a / 4 for a in permuted([(4, 4)] * 2, ["complex128"] * 2)])


def test_a_buffer_from_outside_is_followed_each_time(device):
    buffer = gt.zeros(4)
    alias = buffer[2:]

    def loss(x):
        buffer[1:3] = x
        return gt.vdot(alias, alias)

    assert [gt.grad(loss)(gt.full(2, value)).tolist() for value in (1.0, 2.0)] == [[0, 2], [0, 4]]
    assert buffer.tolist() == [0, 2, 2, 0]


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("multiply", lambda x, constant: (x * constant, constant)),
        ("sin", lambda x, constant: (gt.sin(x), x)),
        ("exp", lambda x, constant: (y := gt.exp(x), y)),
        ("contract", lambda x, constant: (x @ constant, constant)),
        ("svd", lambda x, constant: (u := gt.linalg.svd(x).U, u)),
        ("gather", lambda x, constant: (x[index := gt.zeros((2, 2), int)], index)),
    ],
)
def test_overwriting_what_a_gradient_needs_raises(device, name, function):
    def loss(x):
        result, needed = function(x, gt.ones((2, 2)))
        needed.T[0] += 1
        return result.sum()

    with pytest.raises(gt.GradientError, match=f"{name}: .* written in place.*stop_gradient"):
        gt.grad(loss)(gt.eye(2))


def test_a_constant_that_another_library_rewrites_keeps_the_values_that_were_used():
    def loss(x):
        total = 0
        for value in (1, 2, 2, 4):
            array[:] = value
            total = total + (x * constant).sum() + x[index].sum()
        array[:] = positions[:] = 1
        return total

    array, positions = np.empty(2), np.zeros(1, int)
    constant, index = gt.from_dlpack(array), gt.from_dlpack(positions)
    assert gt.grad(loss)(gt.ones(2, device="cpu")).tolist() == [13, 9]
