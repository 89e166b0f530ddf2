"""Tensors in NumPy's .npy and .npz files."""

import contextlib
import errno
import os
import shutil
import tokenize
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gputensor._core.dtypes import canonical_dtype
from gputensor._devices import get_backend
from gputensor._ops.transfer import share_array, to_device
from gputensor._tensor import Tensor
from gputensor._typing import TensorLike
from gputensor.dtypes import bfloat16

__all__ = ["load", "save", "savez", "savez_compressed"]

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

# How a .npy file, a zip archive and an empty zip archive begin.
_SIGNATURES = (b"\x93NUM", b"PK\x03\x04", b"PK\x05\x06")


def _storable(operation: str, name: str, data: TensorLike) -> NDArray[Any]:
    source = data if isinstance(data, Tensor) else np.asarray(data)
    if canonical_dtype(operation, source.dtype) == bfloat16:
        raise TypeError(
            f"{operation}: {name} is bfloat16, which NumPy's files cannot name; "
            "save it as float32, which holds every value exactly"
        )
    is_shareable = isinstance(source, Tensor) and source.device == "cpu"
    return np.from_dlpack(source) if is_shareable else np.asarray(source)


@contextlib.contextmanager
def _replacing(file: File, suffix: str) -> Iterator[IO[bytes]]:
    """A new file that takes the place of the named one only once it is whole and on the disk."""
    if not isinstance(file, str | os.PathLike):
        yield file
        return
    path = Path(os.fspath(file).removesuffix(suffix) + suffix).resolve()
    partial = path.with_name(f".gputensor-{os.urandom(8).hex()}.partial")
    try:
        with partial.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def save(file: File, arr: TensorLike, allow_pickle: bool = False) -> None:
    """Write a tensor to a .npy file. Synchronises.

    Parameters
    ----------
    file : path or binary file
        A path gains ``.npy`` if it lacks that, and is replaced atomically: an interrupted save
        leaves the old file whole.
    arr : tensor
        Of any dtype but bfloat16, which raises TypeError.
    allow_pickle : bool
        Accepted as in NumPy, and ignored.
    """
    array = _storable("save", "the tensor", arr)
    with _replacing(file, ".npy") as stream:
        np.save(stream, array, allow_pickle=False)


def _save_archive(
    write: Callable[..., None], file: File, unnamed: tuple[Any, ...], named: dict[str, Any]
) -> None:
    operation = write.__name__
    arrays = [_storable(operation, f"arr_{k}", data) for k, data in enumerate(unnamed)]
    named = {name: _storable(operation, name, data) for name, data in named.items()}
    with _replacing(file, ".npz") as stream:
        write(stream, *arrays, **named)


def savez(file: File, *args: TensorLike, **kwds: TensorLike) -> None:
    """Write tensors to a .npz file, as `save` does one. Unnamed ones become ``arr_0``, ..."""
    _save_archive(np.savez, file, args, kwds)


def savez_compressed(file: File, *args: TensorLike, **kwds: TensorLike) -> None:
    """`savez`, with compression."""
    _save_archive(np.savez_compressed, file, args, kwds)


class Archive(dict[str, Tensor]):
    """The tensors of a .npz file by name: a dict that can also stand in for NumPy's NpzFile."""

    @property
    def files(self) -> list[str]:
        """The names."""
        return list(self)

    def close(self) -> None:
        """Do nothing, since the file is closed already."""

    def __enter__(self) -> "Archive":
        return self

    def __exit__(self, *exception: object) -> None:
        pass


@contextlib.contextmanager
def _reading(what: str) -> Iterator[None]:
    """Says what could not be read, whichever layer found it out."""
    from zipfile import BadZipFile  # slow to import

    bad_header = ValueError, EOFError, SyntaxError, tokenize.TokenError
    bad_archive = BadZipFile, RuntimeError, OSError, zlib.error
    try:
        yield
    except bad_header + bad_archive as error:
        # A damaged archive can ask for a seek before its start. Other failures are the disk's.
        if isinstance(error, OSError) and error.errno != errno.EINVAL:
            raise
        if "Object arrays" in str(error):
            raise ValueError(
                f"load: {what} holds Python objects, and load never unpickles"
            ) from None
        raise ValueError(f"load: {what} is truncated or damaged: {error}") from error


def _as_tensor(what: str, array: Any, device: str) -> Tensor:
    if not isinstance(array, np.ndarray):
        raise ValueError(f"load: {what} is not in the .npy format")
    if device == "cpu" and array.dtype.isnative:
        return share_array(f"load: {what}", array)
    return to_device(f"load: {what}", array, device)


def _read(stream: IO[bytes], name: str, device: str) -> Tensor | Archive:
    start = stream.read(4)
    if start not in _SIGNATURES:
        problem = "is truncated" if len(start) < 4 else "is not a .npy or .npz file"
        raise ValueError(f"load: {name} {problem}: it begins with {start!r}")
    stream.seek(-len(start), os.SEEK_CUR)
    with _reading(name):
        content = np.load(stream, allow_pickle=False)
    if isinstance(content, np.ndarray):
        return _as_tensor(name, content, device)
    archive = Archive()
    with content:
        for key in content.files:
            with _reading(f"{key!r} in {name}"):
                array = content[key]
            archive[key] = _as_tensor(f"{key!r} in {name}", array, device)
    return archive


def load(file: File, *, allow_pickle: bool = False, device: str | None = None) -> Any:
    """Read a .npy or .npz file into new tensors. It never unpickles.

    Parameters
    ----------
    file : path or binary file
        In either memory order or byte order, and compressed or not.
    allow_pickle : bool
        Accepted as in NumPy, and ignored.
    device : str, optional
        Where the tensors go.

    Returns
    -------
    Tensor or dict of Tensor
        All of a .npz file is read at once.

    Raises
    ------
    ValueError
        If the file is truncated, is of another format, or holds Python objects.
    TypeError
        If it holds a dtype that tensors lack, such as strings.
    """
    device = get_backend("load", device).name
    if not isinstance(file, str | os.PathLike):
        return _read(file, repr(getattr(file, "name", file)), device)
    with open(file, "rb") as stream:
        return _read(stream, repr(os.fspath(file)), device)
