"""Zero-copy exchange by version 3 of the CUDA array interface."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gputensor._devices import get_backend
from gputensor._ops import dlpack

if TYPE_CHECKING:
    from gputensor._tensor import Tensor

LEGACY_STREAM = 1


def describe(tensor: Tensor) -> dict[str, Any]:
    """A tensor's `__cuda_array_interface__`.

    Where it has none, consumers take the AttributeError as a sign to try DLPack or NumPy's way.
    """
    if tensor.device == "cpu" or tensor.dtype.name == "bfloat16":
        raise AttributeError(
            f"__cuda_array_interface__: it cannot describe {tensor.dtype} on {tensor.device}"
        )
    try:
        address, readonly = dlpack.lend_address(tensor)
    except BufferError as error:
        raise AttributeError(f"__cuda_array_interface__: {error}; pass a copy") from None
    return {
        "version": 3,
        "shape": tensor.shape,
        "typestr": tensor.dtype.str,
        "strides": None if tensor.is_contiguous else tensor.strides,
        "data": (address if tensor.size else 0, readonly),
        # PyTorch ignores a stream named here, so the values have been waited for instead.
        "stream": None,
    }


def borrow(operation: str, producer: Any) -> Tensor | None:
    """A tensor on another library's memory, by DLPack if it can be, or None if neither way can."""
    if hasattr(producer, "__dlpack__"):
        return dlpack.borrow(producer)
    interface = getattr(producer, "__cuda_array_interface__", None)
    if interface is None:
        return None
    from gputensor._cuda import foreign  # which needs the CUDA bindings

    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    address, readonly = interface["data"]
    stream = interface.get("stream")
    if interface.get("mask") is not None:
        raise BufferError(f"{operation}: the array has a mask, which a tensor cannot hold")
    if not dtype.isnative:
        raise BufferError(f"{operation}: GPU memory of dtype {dtype.str} is big-endian")
    if stream == 0:
        raise ValueError(f"{operation}: stream 0 is not valid; 1 means the legacy default stream")

    default = get_backend(operation, None)
    backend = get_backend(operation, "cuda") if default.is_host else default
    if 0 not in shape:
        ordinal = foreign.ordinal_of(backend, address)
        if ordinal is None:
            raise BufferError(f"{operation}: address {address:#x} is not in a GPU's memory")
        backend = get_backend(operation, f"cuda:{ordinal}")
    if stream not in (None, LEGACY_STREAM):
        foreign.wait_for_stream(backend, stream)
    strides = interface.get("strides")
    return dlpack.borrow_address(
        operation, backend, address, dtype, shape, strides, producer, readonly
    )
