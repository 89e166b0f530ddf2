"""Products of two tensors, and contraction of whole networks."""

from gputensor._ops.products import dot, inner, kron, matmul, outer, tensordot, vecdot
from gputensor.contraction.interface import einsum, einsum_path, ncon
from gputensor.contraction.report import PathInfo

__all__ = [
    "PathInfo",
    "dot",
    "einsum",
    "einsum_path",
    "inner",
    "kron",
    "matmul",
    "ncon",
    "outer",
    "tensordot",
    "vecdot",
]
