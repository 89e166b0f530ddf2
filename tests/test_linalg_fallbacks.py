"""Each driver that declines or fails hands over to a safer one."""

import numpy as np
import pytest

import gputensor as gt
from gputensor import linalg
from gputensor._cuda.tuning import forced
from gputensor._ops import factor
from gputensor.linalg import _drivers
from tests import emulator
from tests.matrices import (
    DTYPES,
    FAMILIES,
    assert_close,
    assert_eigh,
    assert_qr,
    assert_svd,
    gaussian,
    hermitian_with,
    spectrum,
    with_spectrum,
)

CUSOLVER_INTERNAL_ERROR = 7
CUSOLVER_ALLOC_FAILED = 2

MATRIX = gaussian((6, 6), "complex128")
HERMITIAN = hermitian_with([-3, -1, 0, 0, 1, 3], "complex128")


@pytest.fixture
def library(gpu):
    with forced({"linalg.own_kernels": 0}):
        yield gpu


@pytest.fixture
def huge(library, monkeypatch):
    """Every matrix counts as large enough to try cuSOLVER's polar SVD first."""
    monkeypatch.setattr(_drivers, "LARGEST_POLAR_ORDER", {"f": 0, "c": 0})


def spoil(monkeypatch, name, drivers, damage):
    """Make these drivers return `damage(factors)`. Returns the list of the drivers tried."""
    original, tried = getattr(factor, name), []

    def spoiled(operation, a, driver, *options):
        tried.append(driver)
        factors = original(operation, a, driver, *options)
        return damage(factors) if factors and driver in drivers else factors

    monkeypatch.setattr(factor, name, spoiled)
    return tried


@pytest.mark.parametrize(
    "damage",
    [
        lambda factors: None,
        lambda factors: (factors[0] * np.nan, *factors[1:]),
        lambda factors: (factors[0], factors[1] * (1 + 1e-11), factors[2]),
        lambda factors: (factors[0] * 2, factors[1] / 2, factors[2]),
    ],
    ids=["failure", "NaN", "inaccurate", "not orthonormal"],
)
def test_a_bad_polar_svd_is_retried(library, huge, monkeypatch, damage):
    tried = spoil(monkeypatch, "svd", [factor.FAST_DRIVER], damage)
    assert_svd(linalg.svd(gt.asarray(MATRIX, device=library)), MATRIX)
    assert tried == [factor.DIRECT_DRIVER, factor.FAST_DRIVER]
    spoil(monkeypatch, "eigh", [factor.FAST_DRIVER], lambda pair: None)
    assert_svd(linalg.svd(gt.asarray(MATRIX, device=library)), MATRIX)
    assert tried[-1] == factor.SAFE_DRIVER


@pytest.mark.parametrize("dtype", DTYPES)
def test_our_polar_svd_takes_any_rank(library, monkeypatch, dtype):
    tried = spoil(monkeypatch, "svd", [], None)
    batch = [with_spectrum(spectrum(family, 12, dtype), dtype=dtype) for family in FAMILIES]
    batch.append(with_spectrum(np.logspace(0, -40, 12), dtype=dtype))
    for a in (*batch, np.array(batch[:4])):
        assert_svd(linalg.svd(gt.asarray(a, device=library)), a)
    assert set(tried) == {factor.DIRECT_DRIVER}


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_pinv_of_low_rank_in_single_precision(library, dtype):
    a = np.arange(36, dtype=dtype).reshape(6, 6)
    found = linalg.pinv(gt.asarray(a, device=library))
    assert found.dtype == dtype
    assert_close(found, np.linalg.pinv(a), 1e-6)


def test_a_bad_eigh_is_retried_as_an_svd(library, monkeypatch):
    spoil(monkeypatch, "eigh", [factor.FAST_DRIVER], lambda pair: (pair[0] + 1e-10, pair[1]))
    assert_eigh(linalg.eigh(gt.asarray(HERMITIAN, device=library)), HERMITIAN)


@pytest.mark.parametrize("error", [0, 1e-12])
def test_probes_find_one_bad_entry_in_a_large_factor(library, huge, monkeypatch, error):
    def damage(factors):
        factors[0][17, -1] += error
        return factors

    a = with_spectrum(np.logspace(0, -9, 100), dtype="complex128")
    tried = spoil(monkeypatch, "svd", [factor.FAST_DRIVER], damage)
    retried = spoil(monkeypatch, "eigh", [], None)
    assert_svd(linalg.svd(gt.asarray(a, device=library)), a)
    assert factor.FAST_DRIVER in tried
    assert bool(retried) == bool(error)


def test_values_out_of_order_are_sorted(library, huge, monkeypatch):
    def rotate(columns):
        return gt.concatenate([columns[..., 1:], columns[..., :1]], axis=-1)

    drivers = [factor.FAST_DRIVER]
    spoil(monkeypatch, "eigh", drivers, lambda pair: tuple(map(rotate, pair)))
    spoil(monkeypatch, "svd", drivers, lambda f: (rotate(f[0]), rotate(f[1]), rotate(f[2].mT).mT))
    batch = np.array([HERMITIAN, MATRIX + MATRIX.conj().T])
    assert_eigh(linalg.eigh(gt.asarray(batch, device=library)), batch)
    assert_svd(linalg.svd(gt.asarray(batch, device=library)), batch)


def test_a_timed_out_kernel_hands_over_to_cusolver(gpu, monkeypatch):
    a, hermitian = gaussian((70, 70)), hermitian_with(np.arange(70.0))
    tried = [spoil(monkeypatch, name, [], None) for name in ("qr", "eigh")]
    with forced({"factor.patience": 0}):
        assert_qr(linalg.qr(gt.asarray(a)), a)
        assert_svd(linalg.svd(gt.asarray(a)), a)
        assert_eigh(linalg.eigh(gt.asarray(hermitian)), hermitian)
        assert_close(linalg.svd_truncated(gt.asarray(a), 3).S, np.linalg.svdvals(a)[:3], 1e-13)
    assert all(set(drivers) > {factor.DIRECT_DRIVER} for drivers in tried)


def test_numpy_is_retried_with_scipy(monkeypatch):
    def fail(*arguments, **options):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(np.linalg, "svd", fail)
    monkeypatch.setattr(np.linalg, "eigh", fail)
    wide = gaussian((2, 3, 5))
    assert_svd(linalg.svd(gt.asarray(wide, device="cpu")), wide)
    assert_eigh(linalg.eigh(gt.asarray(HERMITIAN, device="cpu")), HERMITIAN)
    assert linalg.svd_truncated(gt.asarray(wide, device="cpu"), 2).S.shape == (2, 2)


@pytest.mark.parametrize(
    "sabotage",
    [
        lambda name: emulator.spoil_next_solver(name),
        lambda name: emulator.spoil_next_solver(name, info=1),
        lambda name: emulator.fail_next(name, CUSOLVER_INTERNAL_ERROR),
    ],
    ids=["success with NaN", "info", "status"],
)
@pytest.mark.emulator
def test_every_way_that_cusolver_fails(library, huge, sabotage, monkeypatch):
    monkeypatch.setattr(_drivers, "LARGEST_HOST_EIG_ORDER", 0)
    a, hermitian = gt.asarray(MATRIX, device=library), gt.asarray(HERMITIAN, device=library)
    before = emulator.calls()
    sabotage("cusolverDnXgesvdp")
    sabotage("cusolverDnXsyevd")
    assert_svd(linalg.svd(a), MATRIX)
    assert (emulator.calls() - before)["cusolverDnXgesvd"] == 1
    sabotage("cusolverDnXsyevd")
    assert_eigh(linalg.eigh(hermitian), HERMITIAN)

    sabotage("cusolverDnXgesvdp")
    sabotage("cusolverDnXsyevd")
    sabotage("cusolverDnXgesvd")
    with pytest.raises(linalg.LinAlgError, match=r"svd: no driver converged .* \(6, 6\)"):
        linalg.svd(a)
    sabotage("cusolverDnXgeev")
    with pytest.raises(linalg.LinAlgError, match="eig: no driver converged"):
        linalg.eig(a)


@pytest.mark.emulator
def test_an_error_leaves_the_handle_usable(library, huge):
    a = gt.asarray(MATRIX, device=library)
    emulator.fail_next("cusolverDnXgesvdp", CUSOLVER_ALLOC_FAILED)
    with pytest.raises(MemoryError, match="Xgesvdp"):
        linalg.svd(a)
    assert_svd(linalg.svd(a), MATRIX)


@pytest.mark.emulator
def test_each_device_has_its_own_handle(library):
    for device in "cuda:0", "cuda:1":
        assert_svd(linalg.svd(gt.asarray(MATRIX, device=device)), MATRIX)


@pytest.mark.emulator
def test_a_missing_cusolver_names_the_extra(run_program):
    result = run_program(
        """
        import nvmath.bindings._internal.cusolverDn as bindings
        from cuda.pathfinder import DynamicLibNotFoundError

        def absent(name):
            raise DynamicLibNotFoundError(name)

        bindings.load_nvidia_dynamic_lib = absent
        a = gt.eye(2, device="cuda")
        print(gt.linalg.det(a).item())
        gt.linalg.eig(gt.eye(300, device="cuda"))
        """
    )
    assert result.stdout == "1.0\n"
    assert "needs cuSOLVER" in result.stderr
    assert "[cuda]" in result.stderr
