"""ncon's sign convention, orders and errors."""

import numpy as np
import pytest

import gputensor as gt
from tests.grid import assert_same
from tests.test_einsum import operands, peak_host_bytes

LABELS = [[-2, 1, 2], [2, 3, -1, 3], [1, -3], [-4]]
SHAPES = [(2, 3, 4), (4, 2, 5, 2), (3, 3), (2,)]


@pytest.mark.parametrize("order", [None, [1, 2, 3], (3, 2, 1)])
def test_traces_bonds_and_outer_products(device, order):
    tensors, arrays = operands(SHAPES, device, ("complex128", "float64"))
    assert_same(gt.ncon(tensors, LABELS, order), np.einsum("Bij,jkAk,iC,D->ABCD", *arrays))


def test_forder_and_host_operands(device):
    tensors, arrays = operands(SHAPES, device)
    result = gt.ncon([tensors[0], *arrays[1:]], LABELS, forder=[-3, -1, -4, -2], memory_limit=64)
    assert_same(result, np.einsum("Bij,jkAk,iC,D->CADB", *arrays))


def test_a_closed_network_and_a_lone_tensor(device):
    (a,), (host,) = operands([(3, 3)], device)
    assert_same(gt.ncon([a, a], [[1, 2], [2, 1]]), np.trace(host @ host))
    assert_same(gt.ncon([a], np.array([[-2, -1]])), host.T)


def test_the_order_is_followed():
    tall = gt.ones((500, 2), device="cpu")

    def peak(order):
        labels = [[-1, 1], [2, 1], [2, -2]]
        return peak_host_bytes(lambda: gt.ncon([tall] * 3, labels, order))

    assert peak([2, 1]) < 8 * 500 * 500 < peak([1, 2])


@pytest.mark.parametrize(
    ("labels", "options", "error", "message"),
    [
        ([[-1, 1], [-2, 1]], {}, ValueError, "label 1 has extent 3, but extent 4"),
        ([[-1, 1], [2, -2]], {}, ValueError, "label 1 appears 1 time"),
        ([[-1, 1], [1, -1]], {}, ValueError, "label -1 appears 2 time"),
        ([[0, 1], [1, -1]], {}, ValueError, "label 0"),
        ([[-1, "j"], ["j", -2]], {}, TypeError, "labels must be integers"),
        ([[-1, [1]], [[1], -2]], {}, TypeError, "labels must be integers"),
        ([[-1, 1], [1, -2]], {"order": 1}, TypeError, "order=1"),
        ([-1, -2], {}, TypeError, "a sequence of labels"),
        ([[-1, -2]], {}, ValueError, "labels for 1 operand"),
        ([[-1, 1], [1, -2]], {"order": [2]}, ValueError, "not an order of the positive"),
        ([[-1, 1], [1, -2]], {"forder": [-1]}, ValueError, "not an order of the open"),
    ],
)
def test_bad_input(labels, options, error, message):
    tensors = [gt.ones((2, 3), device="cpu"), gt.ones((3, 4), device="cpu")]
    with pytest.raises(error, match=f"ncon: .*{message}"):
        gt.ncon(tensors, labels, **options)
