"""Pickles of tensors. They hold host data only, and name `restore_v1`, so that name is fixed."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from gputensor._devices import gpu_count

if TYPE_CHECKING:
    from gputensor._tensor import Tensor


def reduce(tensor: Tensor, is_scalar: bool) -> tuple[Callable[..., Tensor], tuple[Any, ...]]:
    """What `Tensor.__reduce__` returns."""
    stored = tensor.permute(tensor.invmapper).numpy()
    return restore_v1, (stored, tensor.mapper, tensor.device, is_scalar)


def if_present(device: str) -> str | None:
    """A pickled device's name, or None for the default if this machine lacks that device."""
    return device if device == "cpu" or int(device.removeprefix("cuda:")) < gpu_count() else None


def restore_v1(
    stored: NDArray[Any], mapper: tuple[int, ...], device: str, is_scalar: bool
) -> Tensor:
    """Rebuild a tensor from its elements in storage order, on its device if that exists here."""
    from gputensor._ops.transfer import to_device  # which imports this module, through Tensor

    tensor = to_device("unpickle", stored, if_present(device)).permute(mapper)
    return tensor[()] if is_scalar else tensor
