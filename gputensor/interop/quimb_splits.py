"""quimb's two main ways to split a matrix, on our fused factorisations.

Both return ``(left, values, right)``, with None for whatever was absorbed or not asked for.
"""

from typing import Any, Literal, TypeAlias

from gputensor import linalg
from gputensor._tensor import Tensor

Split: TypeAlias = tuple[Tensor | None, Tensor | None, Tensor | None]
Side: TypeAlias = Literal["left", "right", "both"] | None

_CUTOFF_MODES = dict(enumerate(("abs", "rel", "sum2", "rsum2", "sum1", "rsum1"), start=1))

# For each of quimb's codes: where the values go, and whether each factor is wanted.
_ABSORB_CODES: dict[int | None, tuple[Side, bool, bool]] = {
    None: (None, True, True),
    2: (None, False, False),
    -12: ("both", True, False),
    -11: ("left", False, True),
    -10: ("left", True, False),
    -1: ("left", True, True),
    0: ("both", True, True),
    1: ("right", True, True),
    10: ("right", True, False),
    11: ("right", False, True),
    12: ("both", False, True),
}


def _general(name: str) -> Any:
    """quimb's own form, for rare options. It also stays on the device, but makes more calls."""
    from quimb.tensor import decomp

    return getattr(decomp, name).__wrapped__


def svd_truncated(
    x: Tensor,
    cutoff: float = -1.0,
    cutoff_mode: Any = 2,
    max_bond: int = -1,
    absorb: Any = 0,
    renorm: int = 0,
    info: dict[str, Any] | None = None,
    **options: Any,
) -> Split:
    """`renorm` is the power of the values whose sum is kept. `info` may ask for the error."""
    mode = _CUTOFF_MODES.get(cutoff_mode)
    natural_power = 1 if mode in ("sum1", "rsum1") else 2
    usual = x.ndim == 2 and absorb in _ABSORB_CODES and renorm in (0, natural_power)
    if mode is None or options or not usual:
        general = _general("svd_truncated")
        split: Split = general(x, cutoff, cutoff_mode, max_bond, absorb, renorm, info, **options)
        return split
    side, wants_left, wants_right = _ABSORB_CODES[absorb]
    left, values, right, discarded = linalg.svd_truncated(
        x,
        max_bond if max_bond > 0 else None,
        max(cutoff, 0.0),
        cutoff_mode=mode,
        absorb=side,
        renorm=bool(renorm),
    )
    if info is not None and (not info or "error" in info):
        info["error"] = discarded**0.5 * linalg.norm(x)
    return left if wants_left else None, values, right if wants_right else None


def qr_stabilized(x: Tensor, absorb: Any = 1, stabilized: bool = True, **options: Any) -> Split:
    """QR if the values go right, and LQ if left. `stabilized` makes the diagonal non-negative."""
    side, wants_left, wants_right = _ABSORB_CODES.get(absorb, (None, False, False))
    if side not in ("left", "right") or options:
        split: Split = _general("qr_stabilized")(x, absorb, stabilized, **options)
        return split
    wants_isometry = wants_left if side == "right" else wants_right
    matrix = x if side == "right" else x.mT
    if not wants_isometry:
        triangle = linalg.qr(matrix, "r", nonnegative=stabilized)
        return (None, None, triangle) if side == "right" else (triangle.mT, None, None)
    isometry, triangle = linalg.qr(matrix, nonnegative=stabilized)
    left, right = (isometry, triangle) if side == "right" else (triangle.mT, isometry.mT)
    return left if wants_left else None, None, right if wants_right else None
