"""The SVD, QR, eigenvalue and Cholesky decompositions."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, overload

from gputensor._ops import factor
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.linalg import _drivers
from gputensor.linalg._matrices import fuse_axes, hermitian_from, unfuse_axes

QR_MODES = ("reduced", "complete", "r")


class SVDResult(NamedTuple):
    """The factors in ``a = (U * S) @ Vh``."""

    U: Tensor
    S: Tensor
    Vh: Tensor


class QRResult(NamedTuple):
    """The factors in ``a = Q @ R``."""

    Q: Tensor
    R: Tensor


class EighResult(NamedTuple):
    """Real, ascending eigenvalues, and orthonormal eigenvectors as columns."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class EigResult(NamedTuple):
    """Complex eigenvalues, and unit right eigenvectors as columns."""

    eigenvalues: Tensor
    eigenvectors: Tensor


@overload
def svd(
    a: TensorLike,
    full_matrices: bool = True,
    compute_uv: Literal[True] = True,
    hermitian: bool = False,
) -> SVDResult: ...
@overload
def svd(
    a: TensorLike, full_matrices: bool, compute_uv: Literal[False], hermitian: bool = False
) -> Tensor: ...
@overload
def svd(
    a: TensorLike,
    full_matrices: bool = True,
    *,
    compute_uv: Literal[False],
    hermitian: bool = False,
) -> Tensor: ...
def svd(
    a: TensorLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> SVDResult | Tensor:
    """Singular value decomposition. Synchronises.

    Parameters
    ----------
    a : (..., m, n) tensor
    full_matrices : bool
        Whether U and Vh are square. Otherwise they have ``min(m, n)`` vectors, which is faster.
    compute_uv : bool
        If false, return only the singular values.
    hermitian : bool
        Take `a` as Hermitian, and read only its lower triangle.

    Returns
    -------
    SVDResult or Tensor
        The singular values descend. Each is accurate relative to the largest.

    Raises
    ------
    LinAlgError
        If `a` holds NaN or infinity.
    """
    matrices = factor.as_matrices("svd", a, hermitian)
    if hermitian:
        matrices = hermitian_from(matrices)
    if not compute_uv:
        return _drivers.svdvals("svd", matrices)
    if full_matrices:
        return SVDResult(*_drivers.full_svd("svd", matrices))
    return SVDResult(*_drivers.svd("svd", matrices))


def svdvals(x: TensorLike, /) -> Tensor:
    """The singular values of each matrix, in descending order. Synchronises."""
    return _drivers.svdvals("svdvals", factor.as_matrices("svdvals", x))


@overload
def qr(
    a: TensorLike,
    mode: Literal["reduced", "complete"] = "reduced",
    *,
    nonnegative: bool = False,
    left_axes: Sequence[int] | None = None,
) -> QRResult: ...
@overload
def qr(
    a: TensorLike,
    mode: Literal["r"],
    *,
    nonnegative: bool = False,
    left_axes: Sequence[int] | None = None,
) -> Tensor: ...
def qr(
    a: TensorLike,
    mode: str = "reduced",
    *,
    nonnegative: bool = False,
    left_axes: Sequence[int] | None = None,
) -> QRResult | Tensor:
    """Factorise into orthonormal columns Q and an upper triangular R. Synchronises.

    Parameters
    ----------
    a : (..., m, n) tensor
        With `left_axes`, a tensor of any rank.
    mode : {"reduced", "complete", "r"}
        Q has ``min(m, n)`` columns, or is square, or is left out.
    nonnegative : bool
        Make the diagonal of R real and non-negative, which fixes the factors if `a` has full rank.
    left_axes : sequence of int, optional
        Split `a` between these axes, in this order, and the rest. Q then has shape
        ``(*left, k)`` and R has shape ``(k, *rest)``.

    Returns
    -------
    QRResult or Tensor

    Raises
    ------
    LinAlgError
        If `a` holds NaN or infinity.
    """
    if mode not in QR_MODES:
        raise ValueError(f"qr: mode must be one of {QR_MODES}, got {mode!r}")
    if left_axes is None:
        matrices = factor.as_matrices("qr", a)
    else:
        matrices, rows, columns = fuse_axes("qr", a, left_axes)
    if mode == "r":
        r = _drivers.triangular_factor("qr", matrices, nonnegative)
        return r if left_axes is None else r.reshape((r.shape[0], *columns))
    q, r = _drivers.qr("qr", matrices, mode, nonnegative)
    return QRResult(q, r) if left_axes is None else QRResult(*unfuse_axes(q, r, rows, columns))


def _reads_lower(operation: str, triangle: str) -> bool:
    if triangle not in ("L", "U", "l", "u"):
        raise ValueError(f"{operation}: UPLO must be 'L' or 'U', got {triangle!r}")
    return triangle in "Ll"


def eigh(a: TensorLike, UPLO: str = "L") -> EighResult:
    """Eigenvalues and eigenvectors of Hermitian matrices. Synchronises.

    Parameters
    ----------
    a : (..., n, n) tensor
    UPLO : {"L", "U"}
        The triangle that is read.

    Returns
    -------
    EighResult

    Raises
    ------
    LinAlgError
        If that triangle holds NaN or infinity.
    """
    lower = _reads_lower("eigh", UPLO)
    return EighResult(*_drivers.eigh("eigh", factor.as_matrices("eigh", a, True), lower))


def eigvalsh(a: TensorLike, UPLO: str = "L") -> Tensor:
    """The ascending eigenvalues of Hermitian matrices, as in `eigh`. Synchronises."""
    lower = _reads_lower("eigvalsh", UPLO)
    return _drivers.eigvalsh("eigvalsh", factor.as_matrices("eigvalsh", a, True), lower)


def eig(a: TensorLike) -> EigResult:
    """Eigenvalues and right eigenvectors of square matrices, in no set order. Synchronises.

    Both results are complex, even where every eigenvalue is real. Up to order 128, a GPU's
    matrices are copied to the host for LAPACK, which is faster there, and the results copied back.

    Raises
    ------
    LinAlgError
        If `a` holds NaN or infinity, or the iteration does not converge.
    """
    values, vectors = _drivers.eig("eig", factor.as_matrices("eig", a, True), with_vectors=True)
    assert vectors is not None
    return EigResult(values, vectors)


def eigvals(a: TensorLike) -> Tensor:
    """The complex eigenvalues of square matrices. Synchronises.

    As in `eig`, those up to order 128 are solved on the host.
    """
    return _drivers.eig("eigvals", factor.as_matrices("eigvals", a, True), with_vectors=False)[0]


def cholesky(a: TensorLike, /, *, upper: bool = False) -> Tensor:
    """The triangular L in ``a = L @ L.H``, read from the lower triangle. Synchronises.

    Parameters
    ----------
    a : (..., n, n) tensor
    upper : bool
        Read the upper triangle instead, and return the U in ``a = U.H @ U``.

    Raises
    ------
    LinAlgError
        If a matrix is not positive definite, or holds NaN or infinity.
    """
    matrices = factor.as_matrices("cholesky", a, True)
    return factor.cholesky(matrices.mT).mT.contiguous() if upper else factor.cholesky(matrices)
