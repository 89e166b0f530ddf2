"""The truncated SVD and its rule."""

import numpy as np
import pytest

import gputensor as gt
from gputensor._cuda.tuning import forced
from gputensor.linalg import svd_truncated
from tests.matrices import (
    DTYPES,
    assert_close,
    assert_orthonormal,
    gaussian,
    tolerance,
    with_spectrum,
)

VALUES = np.array([8, 4, 2, 1, 0.5])


def kept(device, values, dtype="float64", **options):
    a = gt.asarray(with_spectrum(np.array(values), dtype=dtype), device=device)
    return svd_truncated(a, **options).S.size


@pytest.mark.parametrize("scale", [1, 1e150, 1e-150])
@pytest.mark.parametrize(
    ("mode", "power", "edge"),
    [
        ("abs", 1, 1),
        ("rel", 0, 1 / 8),
        ("sum2", 2, 1.25),
        ("rsum2", 0, 1.25 / 85.25),
        ("sum1", 1, 1.5),
        ("rsum1", 0, 1.5 / 15.5),
    ],
)
def test_each_mode_drops_two_values_from_its_edge_on(device, mode, power, edge, scale):
    for factor, expected in (0.999, 4), (1.001, 3):
        cutoff = factor * edge * scale**power
        assert kept(device, VALUES * scale, cutoff=cutoff, cutoff_mode=mode) == expected


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (VALUES, {"cutoff": 100, "cutoff_mode": "abs"}, 1),
        (VALUES, {"cutoff": 2}, 1),
        (VALUES, {"cutoff": 2, "min_bond": 3}, 3),
        (VALUES, {"cutoff": 2, "min_bond": 9}, 5),
        (VALUES, {"min_bond": 4, "max_bond": 2}, 2),
        (VALUES, {"max_bond": 2**40}, 5),
        ([1, 0, 0, 0], {}, 4),
        ([1, 0, 0, 0], {"cutoff": 1e-10}, 1),
        ([0, 0, 0], {"cutoff": 1e-10}, 1),
        ([1, 0.5, 0.5, 0.1], {"cutoff": 0.3, "cutoff_mode": "sum2"}, 3),
        ([1, 0.5, 0.5, 0.1], {"cutoff": 0.3, "cutoff_mode": "sum2", "max_bond": 2}, 2),
        ([1, 0.5, 0.499, 0.1], {"cutoff": 0.3, "cutoff_mode": "sum2"}, 2),
        ([1, 1, 1, 1], {"cutoff": 0.6}, 4),
    ],
)
def test_number_kept(device, dtype, values, options, expected):
    assert kept(device, values, dtype, **options) == expected


def test_a_tail_of_tiny_values_is_not_one_multiplet(device):
    a = gt.asarray(np.diag([1, 4e-15, 2e-15, 1e-15, 0]), device=device)
    assert svd_truncated(a, cutoff=3e-15, cutoff_mode="rel").S.size == 2


@pytest.mark.parametrize("own_kernels", [1, 0])
@pytest.mark.parametrize("shape", [(5, 5), (8, 5), (5, 8)])
@pytest.mark.parametrize("dtype", DTYPES)
def test_factors_and_discarded_weight(device, dtype, shape, own_kernels):
    scale = 1e200 if np.finfo(dtype).bits == 64 else 1e-25
    a = with_spectrum(VALUES * scale, shape, dtype)
    with forced({"linalg.own_kernels": own_kernels}):
        u, s, vh, discarded = svd_truncated(gt.asarray(a, device=device), 3)
    assert_close(s, VALUES[:3] * scale, tolerance(a))
    assert_orthonormal(u, tolerance(a))
    assert_orthonormal(vh.T, tolerance(a))
    assert (discarded.shape, discarded.dtype, discarded.device) == ((), s.dtype, u.device)
    residual = ((u.numpy() * s.numpy()) @ vh.numpy() - a) / scale
    assert_close(discarded, np.linalg.norm(residual) ** 2 / 85.25, 10 * tolerance(a))
    assert_close(discarded, 1.25 / 85.25, 10 * tolerance(a))


@pytest.mark.parametrize(("mode", "order"), [("rsum2", 2), ("abs", 2), ("sum1", 1)])
def test_renorm(device, mode, order):
    a = gt.asarray(with_spectrum(VALUES), device=device)
    _, s, _, discarded = svd_truncated(a, 2, cutoff_mode=mode, renorm=True)
    factor = np.linalg.norm(VALUES, order) / np.linalg.norm(VALUES[:2], order)
    assert_close(s, VALUES[:2] * factor, 1e-13)
    assert_close(discarded, 5.25 / 85.25, 1e-13)


def test_zero_matrix(device):
    u, s, _, discarded = svd_truncated(gt.zeros((3, 4), device=device), 2, renorm=True)
    assert s.tolist() == [0, 0]
    assert discarded.item() == 0
    assert_orthonormal(u, 1e-13)


@pytest.mark.parametrize(("absorb", "power"), [("left", 1), ("right", 0), ("both", 0.5)])
def test_absorbing_while_splitting_a_tensor(device, absorb, power):
    a = gaussian((2, 3, 2, 4), "complex128")
    u, s, vh, _ = svd_truncated(gt.asarray(a, device=device), 3, absorb=absorb, left_axes=(-1, 0))
    assert (u.shape, s, vh.shape) == ((4, 2, 3), None, (3, 3, 2))
    left, values, right = np.linalg.svd(a.transpose(3, 0, 1, 2).reshape(8, 6))
    u, vh = u.numpy().reshape(8, 3), vh.numpy().reshape(3, 6)
    assert_close(u @ vh, (left[:, :3] * values[:3]) @ right[:3], 1e-13)
    assert_close(np.linalg.norm(u, axis=0), values[:3] ** power, 1e-13)


def test_splitting_off_no_axes(device):
    u, s, vh, _ = svd_truncated(gt.asarray([3.0, 4.0], device=device), left_axes=())
    assert (u.shape, vh.shape) == ((1,), (1, 2))
    assert_close(s, [5], 1e-14)


def test_a_batch_keeps_what_its_neediest_matrix_does(device):
    spectra = np.tile([1, 0.01, 0.001, 0.0001], (34, 1))
    spectra[33] = 1, 0.5, 0.01, 0.001
    spectra[5] = 1, 0.01, 0.01, 0.001
    a = gt.asarray((spectra[:, None] * np.eye(4)).reshape(2, 17, 4, 4), device=device)
    with forced({"linalg.own_kernels": 0}):
        u, s, vh, discarded = svd_truncated(a, cutoff=0.1, cutoff_mode="rel")
    assert (u.shape, s.shape, vh.shape) == ((2, 17, 4, 3), (2, 17, 3), (2, 17, 3, 4))
    assert_close(discarded, (spectra[:, 3] ** 2 / (spectra**2).sum(1)).reshape(2, 17), 1e-10)


def test_empty_matrix(device):
    u, s, vh, discarded = svd_truncated(gt.zeros((3, 0), device=device), 2, 0.1)
    assert (u.shape, s.shape, vh.shape, discarded.item()) == ((3, 0), (0,), (0, 0), 0)


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)])
def test_every_kept_value_is_accurate(where):
    values = np.logspace(0, -12, 256)
    s = svd_truncated(gt.asarray(with_spectrum(values), device=where), 192).S
    np.testing.assert_allclose(s.numpy(), values[:192], rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_bond": 0}, ValueError, "max_bond .* got 0"),
        ({"min_bond": -1}, ValueError, "min_bond .* -1"),
        ({"max_bond": 2.5}, TypeError, "svd_truncated: .* integers .* got 2.5"),
        ({"cutoff": None}, TypeError, "svd_truncated: .* None"),
        ({"cutoff": -1.0}, ValueError, "cutoff .* -1"),
        ({"cutoff": np.nan}, ValueError, "cutoff .* nan"),
        ({"cutoff_mode": "sum3"}, ValueError, "cutoff_mode .* 'sum3'"),
        ({"absorb": "up"}, ValueError, "absorb .* 'up'"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        svd_truncated(gt.ones((2, 2), device="cpu"), **options)
