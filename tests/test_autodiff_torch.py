"""The same gradients as PyTorch, on a real GPU."""

import numpy as np
import pytest

import gputensor as gt
from benches import gradients
from benches.libraries import Ours, Torch
from gputensor.autodiff.rules.elementwise import PULLBACKS
from tests.gradient_check import inside_unit_square
from tests.grid import random_array

pytestmark = [
    pytest.mark.real_gpu,
    # From PyTorch's backward thread, if a product is the first thing that it ever runs.
    pytest.mark.filterwarnings("ignore:Attempting to run cuBLAS, but there was no current CUDA"),
]

TORCH_NAMES = {"conjugate": "conj", "power": "pow", "rint": "round"}
NOT_IN_TORCH = {"clip", "floor_divide", "nextafter", "where"}


def truncated(xp, a):
    u, s, vh = gt.linalg.svd_truncated(a, 9)[:3] if xp.__name__ == "gputensor" else svd(xp, a)
    return (u[:, :9] * s[:9]) @ vh[:9]


def svd(xp, a):
    return xp.linalg.svd(a, full_matrices=False)


def eigh(xp, a):
    values, vectors = xp.linalg.eigh(a + a.conj().T)
    return abs(vectors) * values


def qr(xp, a):
    q, r = xp.linalg.qr(a)
    return abs(q) @ abs(r)


def written(xp, a):
    b = 2 * a
    b[1:, ::2] += a[0, ::2]
    b[[3, 0]] = a[[1, 1]]
    return xp.concatenate([b, a])


def expm(xp, a):
    return (gt.linalg.expm if xp.__name__ == "gputensor" else xp.linalg.matrix_exp)(a / 4)


SQUARE, TALL, WIDE = (40, 40), (70, 33), (33, 70)
CALLS = {
    "reductions": (TALL, lambda xp, a: a.sum(0) * a.mean(0) * xp.var(a, 0) + xp.max(a.real, 0)),
    "products": (WIDE, lambda xp, a: xp.cumprod(a / 2, 0) + a.prod(0) + xp.cumsum(a, 1)),
    "norm": (TALL, lambda xp, a: a / xp.linalg.norm(a) * xp.trace(a)),
    "einsum": (TALL, lambda xp, a: xp.einsum("ab,cb,cd->da", a, a.conj(), a)),
    "repeat": (WIDE, lambda xp, a: xp.repeat(a, xp.asarray(np.arange(33) % 4), 0)),
    "writes": (TALL, written),
    "solve": (SQUARE, lambda xp, a: xp.linalg.solve(a, a.T) + xp.linalg.inv(a)),
    "slogdet": (SQUARE, lambda xp, a: sum(xp.linalg.slogdet(a))),
    "expm": (SQUARE, expm),
    "eigh": (SQUARE, eigh),
    **{f"qr {shape}": (shape, qr) for shape in (SQUARE, TALL, WIDE)},
    **{f"svd {shape}": (shape, truncated) for shape in (SQUARE, TALL, WIDE)},
    "vectors": (TALL, lambda xp, a: abs(svd(xp, a)[0]) @ abs(svd(xp, a)[2])),
}


@pytest.fixture
def libraries(gpu):
    pytest.importorskip("torch")
    return Ours(gpu), Torch(gpu)


def assert_same_gradients(libraries, call, arrays):
    ours, torch = libraries
    result, pullback = gt.vjp(lambda *tensors: call(ours.xp, *tensors), *arrays)
    cotangent = random_array(result.shape, result.dtype, 9)
    leaves = [torch.xp.asarray(array).requires_grad_() for array in arrays]
    expected = torch.xp.autograd.grad(call(torch.xp, *leaves), leaves, torch.xp.asarray(cotangent))
    for found, wanted in zip(pullback(cotangent), map(torch.to_numpy, expected), strict=True):
        np.testing.assert_allclose(found.numpy(), wanted, 1e-8, 1e-8 * abs(wanted).max())


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", CALLS)
def test_operations(libraries, name, dtype):
    shape, call = CALLS[name]
    assert_same_gradients(libraries, call, [random_array(shape, dtype)])


@pytest.mark.parametrize("name", sorted(PULLBACKS.keys() - NOT_IN_TORCH))
def test_elementwise(libraries, name):
    def call(xp, *operands):
        spelling = name if xp is libraries[0].xp else TORCH_NAMES.get(name, name)
        return getattr(xp, spelling)(*operands)

    arrays = [inside_unit_square((5, 7), "float64", k) for k in range(getattr(np, name).nin)]
    assert_same_gradients(libraries, call, [array + (name == "arccosh") for array in arrays])


def test_ctmrg(libraries):
    site, corner, edge = gradients.ctmrg_inputs(np.random.default_rng(0), 12, 2)

    def call(xp, a):
        return gradients.ctmrg_loss(xp, a, xp.asarray(corner), xp.asarray(edge), 3, "svd")

    assert_same_gradients(libraries, call, [site])
