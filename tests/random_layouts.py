"""Random shapes, views and tile choices, for the kernels whose work depends on the layout."""

import math
from dataclasses import dataclass

import numpy as np

import gputensor as gt
from tests.grid import random_array

EXTENTS = [2, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 31, 32, 33, 64, 100, 257, 600]


def random_shape(rng, most_elements):
    """Many short axes, or a few long ones."""
    extents = EXTENTS[: rng.choice([3, 8, len(EXTENTS), len(EXTENTS)])]
    shape = [int(rng.choice(extents))]
    for extent in rng.choice(extents, 14):
        if math.prod(shape) * extent <= most_elements:
            shape.append(int(extent))
    return tuple(shape)


def random_tile_choices(rng):
    """Tiles small enough that a small tensor has many, under each way of walking them."""
    options = {
        "bytes": [256, 1000, 4096, 32768],
        "search": [False, True],
        "row_weight": [1, 4, 64],
        "order_weight": [1, 16],
        "strip_words": [3, 8, 32],
        "swizzle": [0, 3, 4, 6, 9],
        "turns": [1, 3],
        "overlap": [False, True, True],
        "threads": [256, 512],
    }
    choices = {f"tiles.{name}": int(rng.choice(values)) for name, values in options.items()}
    if rng.random() < 0.2:
        choices["offsets.narrow_bits"] = 2
    return {name: value for name, value in choices.items() if rng.random() < 0.8}


@dataclass
class Operand:
    """One view of equal storage in both libraries."""

    tensor: gt.Tensor
    array: np.ndarray
    stored_tensor: gt.Tensor
    stored_array: np.ndarray

    def storage_matches(self):
        """Bit for bit, outside the view as well."""
        return self.stored_tensor.numpy().tobytes() == self.stored_array.tobytes()


def random_operand(rng, shape, dtype, *, is_target=False):
    """Permuted and misaligned, and at times sliced, stepped, reversed or broadcast."""
    order = rng.permutation(len(shape)) if rng.random() < 0.7 else np.arange(len(shape))
    if rng.random() < 0.25:
        order = np.array([*order[order != len(shape) - 1], len(shape) - 1])
    odds = rng.choice([0, 1]) / len(shape)
    stored_shape, index = [], []
    for axis in order:
        extent = 1 if not is_target and rng.random() < odds / 2 else shape[axis]
        step = int(rng.choice([-1, -1, 2, -3])) if rng.random() < odds else 1
        margin = int(rng.integers(1, 4)) if rng.random() < odds else 0
        stored_shape.append(extent * abs(step) + margin)
        index.append(slice(margin, None, step) if step > 0 else slice(-1 - margin, None, step))
    start = int(rng.choice([0, 0, 1, 3, 8]))
    stored = random_array(start + math.prod(stored_shape) + 2, dtype, int(rng.integers(1 << 30)))

    def view(library, flat):
        sliced = flat[start:-2].reshape(stored_shape)[tuple(index)]
        arranged = sliced.transpose(np.argsort(order).tolist())
        return arranged if is_target else library.broadcast_to(arranged, shape)

    on_device = gt.asarray(stored)
    return Operand(view(gt, on_device), view(np, stored), on_device, stored)


def long_steps(count, period):
    """arange(count) % period as bytes, made on the device. An odd period shows a wrapped index."""
    whole = gt.empty((-(-count // period), period), "uint8")
    whole[...] = gt.asarray(np.arange(period, dtype=np.uint8))
    return whole.reshape(-1)[:count]
