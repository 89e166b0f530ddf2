"""Compares gradients with central differences."""

import numpy as np

import gputensor as gt
from gputensor._trees import flatten
from tests.grid import make, random_array

STEP = 1e-6


def inside_unit_square(shape, dtype, seed):
    """Parts between 0.1 and 0.9, which is clear of the elementary functions' cuts and poles."""
    parts = np.random.default_rng(seed).uniform(0.1, 0.9, (2, *shape))
    return np.asarray(parts[0] + 1j * parts[1] if dtype == "complex128" else parts[0])


def permuted(shapes, dtypes, device=None, values=random_array):
    """Random operands that are lazy transposes."""
    pairs = enumerate(zip(shapes, dtypes, strict=True))
    return [
        make(shape, dtype, "permuted", device, seed, values)[0] for seed, (shape, dtype) in pairs
    ]


def weighted_sum(result):
    """A real loss in which every element of every result has its own weight."""
    outputs = []
    flatten(result, outputs)
    total = gt.zeros((), device=outputs[0].device)
    for seed, output in enumerate(outputs):
        weights = random_array(output.shape, "complex128", 100 + seed)
        total = total + (output * weights).real.sum()
    return total


def assert_gradient(function, *operands, tolerance=2e-6, step=STEP):
    """Check the derivative of `function`'s results along a random direction for each operand."""

    def loss(*arguments):
        return weighted_sum(function(*arguments))

    def plain(*arguments):
        return loss(*[argument.copy("K") for argument in arguments]).item()

    value, gradients = gt.value_and_grad(loss, range(len(operands)))(*operands)
    np.testing.assert_allclose(value.item(), plain(*operands), tolerance, tolerance)
    for k, (operand, gradient) in enumerate(zip(operands, gradients, strict=True)):
        assert (gradient.shape, gradient.dtype) == (operand.shape, operand.dtype)
        assert gradient.device == operand.device
        direction = random_array(operand.shape, operand.dtype, 200 + k)
        ahead, behind = (
            plain(*operands[:k], operand + shift * direction, *operands[k + 1 :])
            for shift in (step, -step)
        )
        slope = np.vdot(gradient.numpy(), direction).real
        assert np.isfinite(slope)
        np.testing.assert_allclose(slope, (ahead - behind) / (2 * step), tolerance, tolerance)
