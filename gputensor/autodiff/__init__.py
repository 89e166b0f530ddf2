"""Reverse-mode differentiation, on a tape."""

from gputensor._ops.tape import GradientError
from gputensor.autodiff import rules as rules
from gputensor.autodiff._checkpoint import checkpoint
from gputensor.autodiff._transforms import grad, stop_gradient, value_and_grad, vjp

__all__ = ["GradientError", "checkpoint", "grad", "stop_gradient", "value_and_grad", "vjp"]
