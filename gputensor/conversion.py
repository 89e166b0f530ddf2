"""Making tensors from other data, and copies and casts of tensors."""

from typing import Any

import numpy as np

from gputensor._core.dtypes import canonical_dtype
from gputensor._devices import get_backend
from gputensor._ops import array_interface, dlpack, transfer
from gputensor._ops.copies import join, write
from gputensor._tensor import Tensor
from gputensor._typing import DTypeLike, Order, TensorLike
from gputensor.dtypes import can_cast, result_type
from gputensor.elementwise import where as select

__all__ = ["array", "asarray", "ascontiguousarray", "astype", "copy", "copyto", "from_dlpack"]


def _convert_tensor(
    operation: str,
    source: Tensor,
    dtype: DTypeLike | None,
    order: Order | None,
    device: str | None,
    copy: bool | None,
) -> Tensor:
    result = source if device is None else source.to(device)
    if dtype is not None or order is not None:
        kept = result.dtype if dtype is None else dtype
        # Here "A" accepts any strides, where astype wants C or Fortran order.
        if order != "A" or kept != result.dtype:
            result = result.astype(kept, order or "K", copy=False)
    if result is source:
        return source.copy(order or "K") if copy else source
    if copy is not None and not copy:
        raise ValueError(
            f"{operation}: making a {result.dtype} tensor on {result.device} in order "
            f"{order or 'K'!r} from a {source.dtype} one on {source.device} with strides "
            f"{source.strides} needs a copy, which copy=False forbids"
        )
    return result


def _convert(
    operation: str,
    data: Any,
    dtype: DTypeLike | None,
    order: Order | None,
    device: str | None,
    copy: bool | None,
) -> Tensor:
    if type(data) is Tensor:
        return _convert_tensor(operation, data, dtype, order, device, copy)
    if dtype is not None:
        dtype = canonical_dtype(operation, dtype)
    may_copy = copy is None or copy
    if may_copy and (inside := transfer.first_tensor(data)) is not None:
        rows = [_convert(operation, x, dtype, None, device or inside.device, None) for x in data]
        stacked = join(operation, rows, 0, new_axis=True)
        return _convert_tensor(operation, stacked, None, order, None, None)
    foreign = None if isinstance(data, np.ndarray) else array_interface.borrow(operation, data)
    if foreign is not None:
        device = get_backend(operation, device).name if may_copy else device
        return _convert_tensor(operation, foreign, dtype, order, device, may_copy)
    if may_copy:
        return transfer.to_device(operation, np.asarray(data, dtype, order), device)
    shared = transfer.share_array(operation, np.asarray(data, dtype, order, copy=False))
    return _convert_tensor(operation, shared, None, None, device, False)


def asarray(
    a: TensorLike,
    dtype: DTypeLike | None = None,
    order: Order | None = None,
    *,
    device: str | None = None,
    copy: bool | None = None,
) -> Tensor:
    """Return `a` as a tensor.

    Parameters
    ----------
    a
        A tensor, a NumPy array, any array with DLPack or the CUDA array interface, nested lists
        or a number.
        Lists that hold tensors are stacked on the device of the first.
    dtype, order
        As in NumPy. By default those of `a` are kept.
    device
        By default a tensor stays where it is, and other data goes to the default device.
    copy
        By default a tensor is copied only if it must be, and other data always. With False,
        memory is shared, on the device where it already is, or ValueError is raised.
    """
    if type(a) is Tensor and dtype is order is device is None and not copy:
        return a
    return _convert("asarray", a, dtype, order, device, copy)


def array(
    object: TensorLike,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: Order | None = "K",
    device: str | None = None,
) -> Tensor:
    """`asarray`, but copying by default."""
    return _convert("array", object, dtype, order, device, copy)


def ascontiguousarray(a: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `a` in C order with at least one axis, copying only if it must."""
    result = _convert("ascontiguousarray", a, dtype, "C", None, None)
    return result if result.ndim else result.reshape(1)


def astype(
    x: Tensor, dtype: DTypeLike, /, *, copy: bool = True, device: str | None = None
) -> Tensor:
    """Return a copy of `x` with another dtype, or with ``copy=False`` `x` itself if it fits."""
    if type(x) is Tensor and device is None:
        return x.astype(dtype, copy=copy)
    return _convert("astype", x, dtype, None, device, copy or None)


def copy(a: TensorLike, order: Order = "K") -> Tensor:
    """Return a copy of `a`, by default in the same memory order."""
    return a.copy(order) if type(a) is Tensor else _convert("copy", a, None, order, None, True)


def copyto(
    dst: Tensor, src: TensorLike, casting: str = "same_kind", where: TensorLike = True
) -> None:
    """Write `src`, broadcast, into the elements of `dst` at which `where` is true."""
    if type(dst) is not Tensor:
        raise TypeError(f"copyto: dst must be a Tensor, not {type(dst).__name__}")
    if type(src) in (bool, int, float, complex):
        held = result_type(dst, src)
    else:
        src = transfer.operands("copyto", (dst, src))[1]
        held = src.dtype
    if not can_cast(held, dst.dtype, casting):
        raise TypeError(f"copyto: {casting!r} forbids {held} to {dst.dtype}")
    if where is not True:
        src = select(where, asarray(src, dst.dtype, device=dst.device), dst)
    write("copyto", dst, src)


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Tensor:
    """Return a tensor that shares the memory of another library's array.

    The tensor stays valid when `x` is deleted, and sees the work already queued on `x`. It is a
    copy if `copy` is true or `device` is another device.
    """
    shared = x if type(x) is Tensor else dlpack.borrow(x)
    return _convert_tensor("from_dlpack", shared, None, None, device, copy)
