"""The Arnoldi process, which every Krylov solver is built on."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from gputensor._ops import factor
from gputensor._ops.transfer import operands
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.conversion import asarray
from gputensor.creation import empty, zeros
from gputensor.linalg._matrices import epsilon

Operator: TypeAlias = Callable[[Tensor], Tensor]

# A convergence check drains the GPU's queue, and costs about as much as two small steps.
STEPS_PER_CHECK = 5

# A new direction that is shorter than this many epsilons of the operator's norm is rounding.
BREAKDOWN_EPSILONS = 16


def check_count(operation: str, name: str, value: int, least: int) -> None:
    if not isinstance(value, int | np.integer):
        raise TypeError(f"{operation}: {name} must be an integer, got {value!r}")
    if value < least:
        raise ValueError(f"{operation}: {name} must be at least {least}, got {value}")


def check_tolerance(operation: str, tol: float) -> None:
    if not isinstance(tol, int | float | np.integer | np.floating):
        raise TypeError(f"{operation}: tol must be a real number, got {tol!r}")
    if not tol >= 0:
        raise ValueError(f"{operation}: tol must not be negative, got {tol}")


class KrylovSpace:
    """Orthonormal vectors v[0] to v[length], and what an operator makes of all but the last.

    op(v[j]) is the sum of projection[i, j] * v[i]. The vectors and the coefficients stay on the
    device while the space grows, and the coefficients then come to the host in one read.

    Attributes
    ----------
    epsilon
        The rounding error of the vectors, or of the operator's results if that is larger.
    invariant
        Whether the operator maps the first `length` vectors into their own span.
    scale
        The largest coefficient so far, which estimates the operator's norm.
    start_norm
        The norm of the first vector as it was given; known after the first `grow`.
    """

    def __init__(self, operation: str, op: Operator, start: Tensor, capacity: int) -> None:
        if not callable(op):
            raise TypeError(f"{operation}: op must be callable, got {type(op).__name__}")
        self.operation = operation
        self.op = op
        self.shape = start.shape
        self.size = start.size
        self.device = start.device
        self.capacity = min(capacity, self.size)
        self._begin(start)

    def _begin(self, start: Tensor) -> None:
        self.start = start
        self.dtype = start.dtype
        self.epsilon = epsilon(start)
        self.length = self._known = 0
        self.invariant = False
        self.scale = 0.0
        self.start_norm = 0.0
        rows = self.capacity + 1
        self._vectors = empty((rows, self.size), dtype=self.dtype, device=self.device)
        self._coefficients = zeros((rows, rows), dtype=self.dtype, device=self.device)
        self._projection = np.zeros((rows, self.capacity), np.promote_types(self.dtype, float))
        factor.extend_basis(self._vectors, self._coefficients, 0, start)

    @property
    def projection(self) -> np.ndarray:
        """The operator within the first `length` vectors."""
        return self._projection[: self.length, : self.length]

    @property
    def leakage(self) -> np.ndarray:
        """How much of the last vector the operator makes from each of the others."""
        return self._projection[self.length, : self.length]

    def grow(self, steps: int) -> None:
        """Apply the operator up to `steps` times, then synchronise."""
        self.apply(steps)
        self.read()

    def apply(self, steps: int) -> None:
        """The first half of `grow`, which does not wait."""
        row = self.length
        self.length = min(row + steps, self.capacity)
        while unusual := factor.extend_by_images(
            self.op, self._vectors, self._coefficients, row, self.length, self.start
        ):
            row, image = unusual[0] + 1, self._checked(unusual[1])
            wider = np.promote_types(self.dtype, image.dtype)
            if np.finfo(wider).bits > np.finfo(self.dtype).bits:
                # The vectors so far are not orthonormal in the operator's precision.
                self._begin(self.start.astype(wider))
                self.apply(steps)
                return
            self.epsilon = max(self.epsilon, epsilon(image))
            if wider != self.dtype:
                self._make_complex(wider, row)
            factor.extend_basis(self._vectors, self._coefficients, row, image)

    def extreme_pair(self, highest: bool) -> tuple[Tensor, list[Tensor]] | None:
        """The lowest or highest pair in a full space, if the device can find it with no `read`."""
        found = factor.extreme_pair(self._coefficients, highest, BREAKDOWN_EPSILONS * self.epsilon)
        if found is None:
            return None
        value, weights = found
        return value, [(weights @ self._vectors[:-1]).reshape(self.shape)]

    def _checked(self, image: TensorLike | None) -> Tensor:
        """The operator's result as a tensor on our device, in its own precision."""
        if image is None:
            raise TypeError(f"{self.operation}: op returned None")
        _, tensor = operands(self.operation, (self.start, image))
        if tensor.shape != self.shape:
            raise ValueError(
                f"{self.operation}: op turned shape {self.shape} into shape {tensor.shape}"
            )
        return factor.as_operand(self.operation, tensor)

    def _make_complex(self, dtype: np.dtype, rows_in_use: int) -> None:
        used = self._vectors[:rows_in_use]
        self.dtype = dtype
        self._vectors = empty(self._vectors.shape, dtype=dtype, device=self.device)
        self._vectors[:rows_in_use] = used
        self._coefficients = self._coefficients.astype(dtype)
        self._projection = self._projection.astype(complex)

    def read(self) -> None:
        """The second half of `grow`, which brings the new coefficients to the host."""
        first = self._known
        coefficients = self._coefficients.numpy()
        columns = coefficients[first + 1 : self.length + 1].T
        self.start_norm = float(coefficients[0, 0].real)
        largest = float(np.abs(columns).max())
        if not (math.isfinite(largest) and math.isfinite(self.start_norm)):
            raise np.linalg.LinAlgError(
                f"{self.operation}: the start vector or the operator's result holds NaN or infinity"
            )
        self.scale = max(self.scale, largest)
        self._projection[:, first : self.length] = columns
        threshold = BREAKDOWN_EPSILONS * self.epsilon * self.scale
        for row in range(first + 1, self.length + 1):
            if row == self.size or coefficients[row, row].real <= threshold:
                self.length = row
                self.invariant = True
                self.leakage[:] = 0
                break
        self._known = self.length

    def combine(self, weights: np.ndarray) -> Tensor:
        """For each column of `weights`, that combination of the vectors, as a row."""
        dtype = (
            np.promote_types(self.dtype, np.complex64) if weights.dtype.kind == "c" else self.dtype
        )
        return asarray(weights.T, dtype=dtype, device=self.device) @ self._vectors[: self.length]

    def shrink(self, isometry: np.ndarray) -> None:
        """Keep the subspace that `isometry` spans, which `projection` must leave invariant."""
        kept = isometry.shape[1]
        projection = isometry.conj().T @ self.projection @ isometry
        leakage = self.leakage @ isometry
        self._vectors[:kept] = self.combine(isometry)
        self._vectors[kept] = self._vectors[self.length]
        self._projection[:] = 0
        self.length = self._known = kept
        self.projection[:] = projection
        self.leakage[:] = leakage

    def escape(self, seed: int) -> None:
        """Take the vectors so far as an invariant subspace, and leave it in a random direction."""
        self.leakage[:] = 0
        direction = np.random.default_rng([seed, self.size]).standard_normal(self.size)
        fresh = asarray(direction, dtype=self.dtype, device=self.device)
        factor.extend_basis(self._vectors, self._coefficients, self.length, fresh)
        self.invariant = False
