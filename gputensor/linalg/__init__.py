"""Factorisations, linear systems, norms, matrix functions and Krylov solvers.

Functions take a matrix or a batch of them along the leading axes, and never modify it. Integers
and booleans become float64. Results are new tensors on the input's device.
"""

from numpy.linalg import LinAlgError

from gputensor.linalg._decompositions import (
    EighResult,
    EigResult,
    QRResult,
    SVDResult,
    cholesky,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    qr,
    svd,
    svdvals,
)
from gputensor.linalg._eigensolvers import eigs, eigsh
from gputensor.linalg._evolution import expm_multiply
from gputensor.linalg._least_squares import lstsq, matrix_rank, pinv
from gputensor.linalg._matrix_functions import expm, matrix_power
from gputensor.linalg._norms import matrix_norm, norm, vector_norm
from gputensor.linalg._systems import SlogdetResult, det, inv, slogdet, solve, solve_triangular
from gputensor.linalg._truncation import TruncatedSVD, svd_truncated
from gputensor.linalg.array_api import (
    cross,
    diagonal,
    matmul,
    matrix_transpose,
    outer,
    tensordot,
    trace,
    vecdot,
)

__all__ = [
    "EigResult",
    "EighResult",
    "LinAlgError",
    "QRResult",
    "SVDResult",
    "SlogdetResult",
    "TruncatedSVD",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigs",
    "eigsh",
    "eigvals",
    "eigvalsh",
    "expm",
    "expm_multiply",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svd_truncated",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]
