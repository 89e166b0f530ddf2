"""The Krylov solvers."""

import numpy as np
import pytest
import scipy.linalg

import gputensor as gt
from gputensor._cuda.tuning import forced
from gputensor.linalg import LinAlgError, eigs, eigsh, expm_multiply
from tests.matrices import (
    DTYPES,
    assert_close,
    assert_orthonormal,
    gaussian,
    hermitian_with,
    widened,
)

SPECTRUM = np.concatenate([[-9, -6, -4], np.linspace(1, 2, 21), [5, 7, 12]])


class Counted:
    """A matrix as an operator on tensors of any shape, which counts its calls."""

    def __init__(self, matrix, device):
        self.matrix = gt.asarray(matrix, device=device)
        self.dtypes = []

    def __call__(self, v):
        self.dtypes.append(v.dtype)
        return (self.matrix @ v.reshape(-1)).reshape(v.shape)


def start(shape, device, dtype="float64"):
    return gt.asarray(gaussian(shape, dtype, seed=5), device=device)


def assert_eigenpairs(found, matrix, expected, limit=1e-12):
    values, vectors = found
    columns = np.stack([widened(vector).ravel() for vector in vectors], axis=1)
    unit = abs(matrix).max() or 1
    np.testing.assert_allclose(widened(values) / unit, np.divide(expected, unit), 0, limit)
    np.testing.assert_allclose(
        matrix / unit @ columns, columns * (widened(values) / unit), 0, limit
    )
    assert_orthonormal(columns.T[..., None], limit)
    return columns


@pytest.mark.parametrize("dtype", DTYPES)
def test_ground_state_of_any_shape(device, dtype):
    matrix, v0 = hermitian_with(SPECTRUM, dtype), start((3, 3, 3), device, dtype)
    values, (vector,) = found = eigsh(Counted(matrix, device), v0.permute((2, 0, 1)))
    assert (values.dtype, vector.dtype, vector.shape) == (matrix.real.dtype, dtype, (3, 3, 3))
    assert_eigenpairs(found, matrix, [-9], 1000 * np.finfo(dtype).eps)
    assert np.array_equal(v0.numpy(), gaussian((3, 3, 3), dtype, seed=5))


@pytest.mark.parametrize(
    ("which", "expected"),
    [("SA", [-9, -6, -4]), ("LA", [5, 7, 12]), ("LM", [-9, 7, 12]), ("BE", [-9, 7, 12])],
)
def test_which_with_restarts(device, which, expected):
    matrix = hermitian_with(SPECTRUM, "complex128")
    found = eigsh(Counted(matrix, device), start(27, device), 3, which, ncv=9)
    assert_orthonormal(assert_eigenpairs(found, matrix, expected), 1e-13)


def test_smallest_magnitude(device):
    matrix = hermitian_with([-3, -2, 0.5, 1, 4, 5])
    assert_eigenpairs(eigsh(Counted(matrix, device), start(6, device), 1, "SM"), matrix, [0.5])


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_extreme_scales(device, scale):
    matrix = hermitian_with(SPECTRUM) * scale
    found = eigsh(Counted(matrix, device), start(27, device) * scale)
    assert_eigenpairs(found, matrix, [-9 * scale])


@pytest.mark.parametrize("blocks", [2, 5])
def test_vectors_that_span_several_blocks(device, blocks):
    diagonal = np.linspace(1, 1.001, 1100)
    diagonal[-1] = -50
    weights = gt.asarray(diagonal, device=device)
    with forced({"linalg.basis_blocks": blocks}):
        found = eigsh(lambda v: weights * v, start(1100, device, "complex128"))
    assert_eigenpairs(found, np.diag(diagonal), [-50])


@pytest.mark.real_gpu
def test_long_vectors(gpu):
    weights = gt.linspace(0, 1, 3_000_001, device=gpu)
    weights[1_234_567] = -1
    values, (vector,) = eigsh(lambda v: weights * v, gt.ones_like(weights))
    assert_close(values, [-1], 1e-13)
    assert_close(abs(vector[1_234_567]), 1, 1e-13)


@pytest.mark.parametrize("solver", [eigsh, eigs])
@pytest.mark.parametrize(
    ("diagonal", "v0", "expected"),
    [
        ([3], [2], [3]),
        ([3, -1], [1, 1], [-1]),
        ([3, -1], [1, 0], [-1]),
        ([3, -1], [1, 1], [-1, 3]),
        (SPECTRUM, np.eye(27)[0], [-9]),
        (SPECTRUM, np.eye(27)[1], [-9]),
        ([0] * 6, [1] * 6, [0, 0]),
        ([1, 1, 1, 2, 2, 2, 2, 2], [1] * 8, [1, 1, 1]),
    ],
)
def test_breakdown_gives_the_exact_answer(device, solver, diagonal, v0, expected):
    matrix = np.diag(diagonal).astype(float)
    which = "SA" if solver is eigsh else "SR"
    found = solver(Counted(matrix, device), gt.asarray(v0, device=device), len(expected), which)
    assert np.linalg.matrix_rank(assert_eigenpairs(found, matrix, expected)) == len(expected)


def heisenberg_ring(sites):
    """The sum of the swaps of neighbouring spins, whose levels are multiplets."""
    states = np.eye(2**sites).reshape((2,) * sites + (-1,))
    swaps = (states.swapaxes(site, (site + 1) % sites) for site in range(sites))
    return sum(swaps).reshape(2**sites, -1)


@pytest.mark.parametrize("tol", [0, 1e-6])
@pytest.mark.parametrize(
    ("solver", "which", "wanted"),
    [
        (eigsh, "SA", [0, 1, 2, 3, 4, 5]),
        (eigsh, "BE", [0, 1, 2, -3, -2, -1]),
        (eigs, "SR", [0, 1, 2, 3, 4]),
        (eigs, "LM", [-1, -2, -3]),
    ],
)
def test_every_copy_of_a_repeated_value(solver, which, wanted, tol):
    matrix = heisenberg_ring(9)
    found = solver(Counted(matrix, "cpu"), start(512, "cpu"), len(wanted), which, tol=tol)
    columns = assert_eigenpairs(found, matrix, np.linalg.eigvalsh(matrix)[wanted], tol or 1e-12)
    assert np.linalg.svdvals(columns).min() > 0.999


def test_copies_beside_a_continuum_take_few_steps(device):
    diagonal = np.r_[-9, -9, -9, -6, np.linspace(1, 2, 300)]
    op = Counted(np.diag(diagonal), device)
    assert_eigenpairs(eigsh(op, start(304, device), 4), np.diag(diagonal), diagonal[:4])
    assert len(op.dtypes) <= 100


def test_several_values_from_a_start_in_one_symmetry_sector():
    diagonal = np.r_[-3, -2.5, -2, np.linspace(0, 1, 400)]
    v0 = gt.asarray(1.0 * (diagonal != -2.5), device="cpu")
    found = eigsh(Counted(np.diag(diagonal), "cpu"), v0, 2)
    assert_eigenpairs(found, np.diag(diagonal), [-3, -2.5])


@pytest.fixture
def few_restarts(monkeypatch):
    monkeypatch.setattr("gputensor.linalg._eigensolvers.DEFAULT_RESTARTS", 60)
    monkeypatch.setattr("gputensor.linalg._search.STRICT_RESTARTS", 30)


@pytest.mark.usefixtures("few_restarts")
@pytest.mark.parametrize(("width", "ncv"), [(3e-5, 8), (1e-4, 6), (3e-4, 6)])
def test_clusters_as_wide_as_the_tolerance(width, ncv):
    matrix = np.diag(np.add.outer([-2, -1, 1, 2], np.linspace(-width, width, 40)).ravel())
    found = eigsh(Counted(matrix, "cpu"), gt.ones(160, device="cpu"), 2, "BE", tol=1e-4, ncv=ncv)
    assert_eigenpairs(found, matrix, [-2 - width, 2 + width], 1e-4)


@pytest.mark.parametrize(("solver", "which"), [(eigsh, "SA"), (eigs, "SR")])
@pytest.mark.parametrize("hidden", [0.5, -0.5])
def test_maxiter_does_not_cut_short_the_search_for_better_pairs(solver, which, hidden):
    diagonal = np.r_[hidden, -1, -0.25, np.linspace(1, 9, 300)]
    v0 = gt.asarray(np.r_[0, 1, 1, np.full(300, 1e-13)], device="cpu")
    found = solver(Counted(np.diag(diagonal), "cpu"), v0, 2, which, tol=1e-9, maxiter=1)
    assert_eigenpairs(found, np.diag(diagonal), np.sort(diagonal)[:2], 1e-9)


@pytest.mark.usefixtures("few_restarts")
def test_a_search_within_the_spectrum_that_stays_undecided_raises():
    diagonal = np.r_[0.01, 0.01, 0.02, np.linspace(-9, -0.03, 150), np.linspace(0.03, 9, 150)]
    v0 = gt.asarray(np.r_[0, 1, 1, np.full(300, 1e-9)], device="cpu")
    op = Counted(np.diag(diagonal), "cpu")
    with pytest.raises(LinAlgError, match="no convergence in 60 iterations"):
        eigsh(op, v0, 2, "SM", ncv=6, tol=1e-3)
    assert_eigenpairs(eigsh(op, v0, 2, "SM", ncv=200), np.diag(diagonal), [0.01, 0.01])


@pytest.mark.usefixtures("few_restarts")
def test_better_pairs_that_do_not_converge_raise():
    diagonal = np.r_[-1, 0, np.linspace(-4, -2, 300), 1, 2, 3, 4, 5, 1e4]
    v0 = gt.asarray(1.0 * (diagonal >= -1), device="cpu")
    with pytest.raises(LinAlgError, match="no convergence in 60 iterations"):
        eigsh(Counted(np.diag(diagonal), "cpu"), v0, 2, ncv=6, tol=1e-3)


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize(("corner", "radius"), [(1, 1), (0, 0)], ids=["cyclic", "nilpotent"])
def test_shifts_on_which_restarts_stall(corner, radius, k):
    matrix = np.eye(50, k=1) + corner * np.eye(50, k=-49)
    values, _ = found = eigs(Counted(matrix, "cpu"), gt.eye(50, device="cpu")[-1], k)
    assert_eigenpairs(found, matrix, values.numpy())
    np.testing.assert_allclose(abs(values.numpy()), radius, atol=1e-13)


@pytest.mark.parametrize(("solver", "which"), [(eigsh, "SA"), (eigs, "SR")])
def test_a_start_near_an_excited_state(device, solver, which):
    energies = gt.asarray(np.r_[-1.2, np.linspace(-1, 1, 199)], device=device)
    v0 = gt.eye(200, device=device)[1] + 1e-10 * start(200, device)
    values, _ = solver(lambda v: energies * v, v0, 1, which, tol=1e-6)
    assert_close(values, [-1.2], 1e-6)


@pytest.mark.parametrize(("given", "made"), [("float32", "float64"), ("float64", "complex64")])
def test_an_operator_in_another_precision(device, given, made):
    matrix, v = hermitian_with(SPECTRUM, made), start(27, device, given)
    op, limit = Counted(matrix, device), 1000 * np.finfo(made).eps
    assert_eigenpairs(eigsh(lambda x: op(x).astype(made), v), matrix, [-9], limit)
    expected = scipy.linalg.expm(-1j * widened(matrix)) @ widened(v)
    assert_close(expm_multiply(lambda x: op(x).astype(made), v, -1j), expected, limit)


def test_arnoldi_beyond_the_rank(device):
    a = gaussian((24, 24), "complex128", seed=99)
    matrix, v0 = a[:, :3] @ a[:3], gaussian(24, "complex128", seed=100)
    found = eigs(Counted(matrix, device), gt.asarray(v0, device=device), 4)
    assert_eigenpairs(
        found, matrix, [*sorted(np.linalg.eigvals(a[:3] @ a[:, :3]), key=abs)[::-1], 0]
    )


def test_fixed_steps(device):
    matrix = hermitian_with(SPECTRUM)
    op, v0 = Counted(matrix, device), start(27, device)
    values, _ = eigsh(op, v0, steps=3)
    assert len(op.dtypes) == 3
    powers = [np.linalg.matrix_power(matrix, power) @ v0.numpy() for power in range(3)]
    basis = np.linalg.qr(np.stack(powers, axis=1))[0]
    assert_close(values, np.linalg.eigvalsh(basis.T @ matrix @ basis)[:1], 1e-13)


def test_fixed_steps_from_an_eigenvector(device):
    matrix = np.diag(SPECTRUM)
    found = eigsh(Counted(matrix, device), gt.eye(27, device=device)[-1], steps=4)
    assert_eigenpairs(found, matrix, [12])


@pytest.mark.parametrize("which", ["SA", "LA"])
@pytest.mark.parametrize(
    ("dtype", "scale", "steps"),
    [
        ("float32", 1e30, 1),
        ("float64", 1e-250, 7),
        ("float64", 0, 3),
        ("complex64", 1, 6),
        ("complex128", 1e250, 40),
    ],
)
def test_fixed_steps_on_the_device_match_the_host(gpu, which, dtype, scale, steps):
    matrix, limit = hermitian_with(SPECTRUM, dtype) * scale, 50 * np.finfo(dtype).eps
    (value, (vector,)), (expected, (direction,)) = (
        eigsh(Counted(matrix, device), start((3, 9), device, dtype), 1, which, steps=steps)
        for device in (gpu, "cpu")
    )
    assert (value.dtype, vector.dtype) == (expected.dtype, direction.dtype)
    assert abs(value.item() - expected.item()) <= 12 * scale * limit
    assert_close(vector, widened(direction) * np.vdot(widened(direction), widened(vector)), limit)
    assert_orthonormal(widened(vector).reshape(-1, 1), limit)


def test_fixed_steps_replay_from_a_graph(gpu):
    lowest = gt.capture(lambda field: eigsh(lambda v: field * v, gt.ones(5), steps=5)[0])
    for seed in range(3):
        field = gaussian(5, seed=seed)
        assert_close(lowest(gt.asarray(field)), [field.min()], 1e-14)


@pytest.mark.parametrize(
    ("factor", "fill", "error", "message"),
    [
        (1, 0, ValueError, "v0 is zero"),
        (np.nan, 1, LinAlgError, "NaN"),
        (1, np.inf, LinAlgError, "NaN"),
    ],
)
def test_fixed_steps_raise_by_the_next_read(device, factor, fill, error, message):
    v0 = gt.full(4, float(fill), device=device)
    with pytest.raises(error, match=f"eigsh: .*{message}"):
        eigsh(lambda v: factor * v, v0, steps=3)[0].item()


def test_tolerance_saves_steps_and_holds(device):
    matrix = hermitian_with(np.linspace(-9, 9, 40))
    loose, tight = Counted(matrix, device), Counted(matrix, device)
    assert_eigenpairs(eigsh(loose, start(40, device), tol=1e-3), matrix, [-9], 9e-3)
    eigsh(tight, start(40, device))
    assert len(loose.dtypes) < len(tight.dtypes)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(
    ("which", "expected"),
    [("LM", [-9, 5 + 6j, 5 - 6j]), ("LR", [7]), ("SR", [-9]), ("LI", [5 + 6j])],
)
def test_arnoldi(device, dtype, which, expected):
    form = scipy.linalg.block_diag([[5, 6], [-6, 5]], -9, 7, np.diag(np.linspace(-1, 1, 16)))
    similarity = np.eye(20) + gaussian((20, 20), dtype) / 10
    matrix = similarity @ form @ np.linalg.inv(similarity)
    op = Counted(matrix, device)
    values, vectors = eigs(op, start((4, 5), device, dtype), len(expected), which, ncv=9)
    assert set(op.dtypes) == {np.dtype(dtype)}
    distances = abs(values.numpy()[:, None] - expected)
    assert distances.min(0).max() < 1e-11
    assert_eigenpairs((values, vectors), matrix, values.numpy())


@pytest.mark.parametrize(
    ("dtype", "t", "options"),
    [
        ("float64", 0.3, {}),
        ("float64", -0.7j, {}),
        ("float32", 0.2 + 0.1j, {}),
        ("complex128", 0, {}),
        ("complex128", 0.4 - 0.2j, {"ncv": 12}),
        ("float64", 0.01, {"steps": 9}),
    ],
)
def test_exponential_of_a_general_operator(device, dtype, t, options):
    matrix, v = gaussian((24, 24), dtype) / 2, start((2, 12), device, dtype)
    found = expm_multiply(Counted(matrix, device), v, t, **options)
    assert found.dtype == (v * t).dtype
    expected = scipy.linalg.expm(t * widened(matrix)) @ widened(v).ravel()
    assert_close(found, expected.reshape(2, 12), 200 * np.finfo(dtype).eps)


@pytest.mark.parametrize("t", [-3, -3j])
def test_exponential_with_a_large_energy_offset(device, t):
    energies = np.linspace(100, 102, 40)
    weights, v = gt.asarray(energies, device=device), start(40, device)
    found = expm_multiply(lambda x: weights * x, v, t, tol=1e-10)
    assert_close(found, np.exp(t * energies) * v.numpy(), 1e-10)


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 0])
def test_exponential_of_two_distant_bands(device, tol):
    energies = np.r_[np.linspace(-1e5, -1e5 + 3, 30), np.linspace(1e5, 1e5 + 3, 30)]
    weights, v = gt.asarray(energies, device=device), start(60, device)
    found = expm_multiply(lambda x: weights * x, v, -3j, tol=tol)
    assert_close(found, np.exp(-3j * energies) * v.numpy(), tol or 1e-9)


@pytest.mark.parametrize(
    ("matrix", "v", "expected"),
    [
        ([[0.0, 3], [0, 0]], [0, 1], [3, 1]),
        (np.diag([1.0, 2, 3]), [0, 2, 0], [0, 2 * np.exp(2), 0]),
        (np.eye(3), [0, 0, 0], [0, 0, 0]),
        (np.eye(0), [], []),
    ],
)
def test_exponential_at_breakdown(device, matrix, v, expected):
    found = expm_multiply(Counted(matrix, device), gt.asarray(v, device=device))
    assert_close(found, expected, 1e-14)


@pytest.mark.parametrize(("start", "t"), [(1e-300, 800.0), (1e300, -800.0)])
def test_exponential_whose_growth_alone_is_out_of_range(device, start, t):
    result = expm_multiply(lambda v: v, gt.asarray([start, 0], device=device), t)
    np.testing.assert_allclose(result.numpy(), [np.exp(np.log(start) + t), 0], rtol=1e-12)


@pytest.mark.parametrize("options", [{}, {"ncv": 8}, {"steps": 5}])
@pytest.mark.parametrize(
    ("dtype", "t"), [("float64", 800), ("float32", 100), ("float64", 1e5 + 1j)]
)
def test_an_exponential_that_overflows(dtype, t, options):
    rates = gt.linspace(0.99, 1, 40, dtype=dtype, device="cpu")
    with pytest.raises(LinAlgError, match="expm_multiply: the result overflows"):
        expm_multiply(lambda v: rates * v, start(40, "cpu", dtype), t, **options)


def test_no_convergence_raises(device):
    op, v0 = Counted(np.diag(np.linspace(0, 1, 50)), device), start(50, device)
    for solver in eigsh, eigs:
        with pytest.raises(LinAlgError, match="no convergence in 2 iterations of 5 vectors"):
            solver(op, v0, ncv=5, maxiter=2)
    with pytest.raises(LinAlgError, match="2 substeps of 4 vectors"):
        expm_multiply(op, v0, 50j, ncv=4, maxiter=2)


def overwrite(v):
    v *= 2
    return v


@pytest.mark.parametrize("solver", [eigsh, eigs, expm_multiply])
@pytest.mark.parametrize(
    ("op", "options", "error", "message"),
    [
        (lambda v: v * np.nan, {}, LinAlgError, "NaN or infinity"),
        (lambda v: v[1:], {}, ValueError, r"shape \(4,\) into shape \(3,\)"),
        (lambda v: None, {}, TypeError, "returned None"),
        (overwrite, {}, ValueError, "read-only"),
        (3, {}, TypeError, "callable, got int"),
        (abs, {"steps": 0}, ValueError, "steps must be at least 1, got 0"),
        (abs, {"ncv": 2.5}, TypeError, "ncv must be an integer"),
        (abs, {"tol": -1}, ValueError, "tol must not be negative"),
    ],
)
def test_bad_operators_and_options(device, solver, op, options, error, message):
    with pytest.raises(error, match=message):
        solver(op, start(4, device), **options)


def test_bad_eigenproblems(device):
    for name in ("k", "tol"):
        with pytest.raises(TypeError, match=f"eigsh: {name} must be .* None"):
            eigsh(lambda v: v, gt.ones(3, device=device), **{name: None})
    with pytest.raises(ValueError, match="eigsh: v0 is zero"):
        eigsh(lambda v: v, gt.zeros(3, device=device))
    with pytest.raises(ValueError, match=r"k is 4, .* \(3,\)"):
        eigsh(lambda v: v, start(3, device), 4)
    with pytest.raises(ValueError, match=r"eigs: which .* 'SA'"):
        eigs(lambda v: v, start(3, device), which="SA")
