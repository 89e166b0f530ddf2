"""Tensors in NumPy's .npy and .npz files."""

import contextlib
import errno
import os
import shutil
import tokenize
import zlib
from collections.abc import Callable, Iterator, Mapping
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


def _is_text(data: object) -> bool:
    return isinstance(data, np.ndarray) and data.dtype.kind in "SU"


def _storable(operation: str, name: str, data: TensorLike) -> NDArray[Any]:
    source = data if isinstance(data, Tensor) else np.asarray(data)
    if operation != "save" and _is_text(source):
        return np.asarray(source)
    if canonical_dtype(f"{operation}: {name}", source.dtype) == bfloat16:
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
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK, effective_ids=True)):
        # A rename would override a file's write protection, or take a device's or a pipe's place.
        with path.open("wb") as stream:
            yield stream
        return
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


def savez(file: File, *args: Any, allow_pickle: bool = False, **kwds: Any) -> None:
    """Write tensors and text to a .npz file, as `save` does. Unnamed ones become ``arr_0``, ..."""
    _save_archive(np.savez, file, args, kwds)


def savez_compressed(file: File, *args: Any, allow_pickle: bool = False, **kwds: Any) -> None:
    """`savez`, with compression."""
    _save_archive(np.savez_compressed, file, args, kwds)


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


class Archive(Mapping[str, Any]):
    """An open .npz file. Like NumPy's NpzFile, it reads an entry each time that it is asked."""

    def __init__(self, content: np.lib.npyio.NpzFile, name: str, device: str) -> None:
        self._content = content
        self._name = name
        self._device = device
        self.files: list[str] = content.files

    def __getitem__(self, key: str) -> Any:
        if self._content.zip is None:
            raise ValueError(f"load: {self._name} is closed, so {key!r} cannot be read")
        what = f"{key!r} in {self._name}"
        with _reading(what):
            array = self._content[key]
        return array if _is_text(array) else _as_tensor(what, array, self._device)

    def __contains__(self, key: object) -> bool:
        return key in self._content

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def __repr__(self) -> str:
        return f"<Archive {self._name} with keys {self.files}>"

    def close(self) -> None:
        """Close the file. Dropping the archive does so too."""
        self._content.close()

    def __enter__(self) -> "Archive":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _is_archive(stream: IO[bytes], name: str) -> bool:
    """Check the first bytes, since NumPy takes any other file for a pickle."""
    start = stream.read(4)
    if not start and stream.tell():
        raise EOFError(f"load: {name} has no data left")
    if start not in _SIGNATURES:
        problem = "is truncated" if len(start) < 4 else "is not a .npy or .npz file"
        raise ValueError(f"load: {name} {problem}: it begins with {start!r}")
    stream.seek(-len(start), os.SEEK_CUR)
    return start.startswith(b"PK")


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
    Tensor or mapping
        A .npz file stays open, and each look-up reads one entry, as in NumPy. An entry of text
        comes as a NumPy array.

    Raises
    ------
    ValueError
        If the file is truncated, is of another format, or holds Python objects.
    TypeError
        If it holds a dtype that tensors lack, such as dates.
    EOFError
        If an open file has been read to its end.
    """
    device = get_backend("load", device).name
    with contextlib.ExitStack() as opened:
        if isinstance(file, str | os.PathLike):
            stream: IO[bytes] = opened.enter_context(open(file, "rb"))
        elif hasattr(file, "read"):
            stream = file
        else:
            raise TypeError(f"load: expected a path or a binary file, not {file!r}")
        name = repr(getattr(stream, "name", stream))
        is_archive = _is_archive(stream, name)
        with _reading(name):
            if is_archive:
                content = np.lib.npyio.NpzFile(
                    stream, own_fid=stream is not file, allow_pickle=False
                )
                opened.pop_all()
                return Archive(content, name, device)
            array = np.lib.format.read_array(stream, allow_pickle=False)
    return _as_tensor(name, array, device)
