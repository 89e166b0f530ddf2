"""The truncated SVD. The rule that says how many values stay is src/linalg/truncation_rule.h."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from gputensor._ops import factor, tape
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.linalg import _drivers
from gputensor.linalg._matrices import fuse_axes, unfuse_axes
from gputensor.ufuncs import sqrt

ABSORB_CHOICES = (None, "left", "right", "both")


class TruncatedSVD(NamedTuple):
    """The kept factors, and the share of the squared norm that was dropped."""

    U: Tensor
    S: Tensor | None
    Vh: Tensor
    discarded: Tensor


def absorbed(u: Tensor, s: Tensor, vh: Tensor, absorb: str | None) -> tuple[Tensor, Tensor]:
    """U and Vh, with the values multiplied into the side that `absorb` names, if any."""
    weights = sqrt(s) if absorb == "both" else s
    if absorb in ("left", "both"):
        u = u * weights[..., None, :]
    if absorb in ("right", "both"):
        vh = vh * weights[..., None]
    return u, vh


@tape.replaceable("svd_truncated")
def leading_triplets(
    operation: str, a: Tensor, truncation: factor.Truncation, absorb: str | None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The kept U, S and Vh, with `absorb` applied, and the discarded weight."""
    if factors := factor.svd_truncated(a, truncation):
        u, s, vh, discarded, kept = factors
    else:
        u, s, vh = _drivers.indirect_svd(operation, a)
        s, discarded, kept = factor.truncate(s, truncation)
    if kept < u.shape[-1]:
        u, vh = u[..., :kept], vh[..., :kept, :]
    s = s[..., :kept]
    u, vh = absorbed(u, s, vh, absorb)
    return u, s, vh, discarded


def svd_truncated(
    a: TensorLike,
    max_bond: int | None = None,
    cutoff: float = 0.0,
    *,
    cutoff_mode: str = "rsum2",
    min_bond: int = 1,
    absorb: Literal["left", "right", "both"] | None = None,
    renorm: bool = False,
    left_axes: Sequence[int] | None = None,
) -> TruncatedSVD:
    """The SVD without its smallest singular values. Synchronises, to read how many are kept.

    Parameters
    ----------
    a : (..., m, n) tensor
        With `left_axes`, a tensor of any rank. All the matrices of a batch keep as many values
        as the one that needs most.
    max_bond : int, optional
        Keep at most this many values, whatever the other arguments say.
    cutoff : float
        How much may be dropped; 0 drops nothing. Values that are equal to rounding stay together.
    cutoff_mode : {"rsum2", "sum2", "rsum1", "sum1", "rel", "abs"}
        What `cutoff` bounds: the sum of the dropped values' squares ("sum2"), their sum
        ("sum1"), or each of them ("abs"). "rsum2", "rsum1" and "rel" bound the same things
        relative to the sum of all squares, the sum of all values, and the largest value.
    min_bond : int
        Keep at least this many values, if there are as many.
    absorb : {"left", "right", "both"}, optional
        Multiply S into U, into Vh, or its square root into each, and return None for S.
    renorm : bool
        Scale the kept values so that the sum of squares is as before; in the modes "sum1" and
        "rsum1", the plain sum.
    left_axes : sequence of int, optional
        Split `a` between these axes, in this order, and the rest. U then has shape
        ``(*left, k)`` and Vh has shape ``(k, *rest)``.

    Returns
    -------
    TruncatedSVD
        ``(U, S, Vh, discarded)``, where `discarded` is ``‖a − U S Vh‖² / ‖a‖²`` before any
        renormalisation, as a tensor on the device.

    Raises
    ------
    LinAlgError
        If `a` holds NaN or infinity.
    """
    if absorb not in ABSORB_CHOICES:
        raise ValueError(f"svd_truncated: absorb must be one of {ABSORB_CHOICES}, got {absorb!r}")
    truncation = factor.Truncation(max_bond, cutoff, cutoff_mode, min_bond, renorm)
    if left_axes is None:
        matrices = factor.as_matrices("svd_truncated", a)
    else:
        matrices, rows, columns = fuse_axes("svd_truncated", a, left_axes)

    u, s, vh, discarded = leading_triplets("svd_truncated", matrices, truncation, absorb)
    if left_axes is not None:
        u, vh = unfuse_axes(u, vh, rows, columns)
    return TruncatedSVD(u, s if absorb is None else None, vh, discarded)
