"""The part of `gputensor.linalg` that is in `scipy.linalg` and not in NumPy."""

from gputensor.linalg import expm, solve_triangular

__all__ = ["expm", "solve_triangular"]
