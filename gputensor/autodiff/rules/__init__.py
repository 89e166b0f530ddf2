"""The derivative of each primitive, one module per family. Importing a module registers it.

A cotangent `g` of a complex value is ``∂loss/∂real + i ∂loss/∂imaginary``, so a holomorphic
function multiplies it by the conjugate of its derivative. No rule reads the host.
"""

from gputensor.autodiff.rules import (
    contraction,
    eigh,
    elementwise,
    indexing,
    qr,
    reductions,
    svd,
    systems,
)

__all__ = ["contraction", "eigh", "elementwise", "indexing", "qr", "reductions", "svd", "systems"]
