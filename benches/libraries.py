"""Thin adapters that let one NumPy-spelled call run on gputensor and on each peer."""

import functools
import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

import gputensor as gt
from benches.case import Input

Call = Callable[..., Any]


def namespace(library: ModuleType, **spellings: Any) -> Any:
    """A copy of `library` with some names replaced. Lookups in it cost what they do in a module."""
    xp = ModuleType(library.__name__)
    vars(xp).update(vars(library), **spellings)
    return xp


class Library:
    """The adapter for a library that needs no special care, on one device."""

    name: str
    xp: Any

    def __init__(self, device: str) -> None:
        self.device = device

    def adopt(self, tensor: gt.Tensor) -> Any:
        """This library's array with the values of a contiguous tensor, shared where possible."""
        return self.xp.from_dlpack(tensor)

    def to_numpy(self, array: Any) -> Any:
        return np.asarray(array)

    def bind(self, call: Call, inputs: Sequence[Input], stored: Sequence[Any]) -> tuple[Call, Any]:
        """The function and the arguments whose call is timed."""
        operands = (spec.operand(self.xp, a) for spec, a in zip(inputs, stored, strict=True))
        return call, (self.xp, *operands)

    def wait(self, result: Any) -> None:
        """Block until `result`, and all that was queued before it, is computed."""

    def release_memory(self) -> None:
        """Hand cached device memory back, for the other libraries to use."""


class Ours(Library):
    name = "gputensor"

    def __init__(self, device: str) -> None:
        super().__init__(device)
        gt.set_default_device(device)
        self.xp = namespace(gt, contiguous=gt.Tensor.contiguous)

    def adopt(self, tensor: gt.Tensor) -> Any:
        return tensor

    def to_numpy(self, array: Any) -> Any:
        return array.numpy() if isinstance(array, gt.Tensor) else np.asarray(array)

    def wait(self, result: Any) -> None:
        gt.synchronize()

    def release_memory(self) -> None:
        if self.device == "cuda":
            gt.cuda.empty_cache()


class NumPy(Library):
    name = "numpy"
    xp = namespace(np, contiguous=np.ascontiguousarray)

    def adopt(self, tensor: gt.Tensor) -> Any:
        return tensor.numpy()


class CuPy(Library):
    name = "cupy"

    def __init__(self, device: str) -> None:
        import cupy

        super().__init__(device)
        self.xp = namespace(cupy, contiguous=cupy.ascontiguousarray)

    def to_numpy(self, array: Any) -> Any:
        return self.xp.asnumpy(array)

    def wait(self, result: Any) -> None:
        self.xp.cuda.runtime.deviceSynchronize()

    def release_memory(self) -> None:
        self.xp.get_default_memory_pool().free_all_blocks()


class Torch(Library):
    name = "torch"

    def __init__(self, device: str) -> None:
        import torch

        def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
            return torch.diagonal(a, offset, axis1, axis2).sum(-1)

        def with_ddof(statistic: Call) -> Call:
            return lambda a, axis=None, ddof=0, keepdims=False: statistic(
                a, axis, correction=ddof, keepdim=keepdims
            )

        def astype(a: Any, dtype: Any) -> Any:
            return a.to(getattr(torch, dtype) if isinstance(dtype, str) else dtype, copy=True)

        super().__init__(device)
        # PyTorch itself takes `axis` and `keepdims` for `dim` and `keepdim`.
        self.xp = namespace(
            torch,
            asarray=functools.partial(torch.asarray, device=device),
            astype=astype,
            conj=torch.conj_physical,
            contiguous=torch.Tensor.contiguous,
            copy=torch.clone,
            diagonal=lambda a, offset=0, axis1=0, axis2=1: torch.diagonal(a, offset, axis1, axis2),
            equal=torch.eq,
            max=torch.amax,
            min=torch.amin,
            permute_dims=torch.permute,
            power=torch.pow,
            repeat=torch.repeat_interleave,
            std=with_ddof(torch.std),
            tensordot=lambda a, b, axes=2: torch.tensordot(a, b, axes),
            trace=trace,
            transpose=torch.permute,
            var=with_ddof(torch.var),
            vdot=lambda a, b: torch.vdot(a.reshape(-1), b.reshape(-1)),
            vecdot=torch.linalg.vecdot,
            zeros=functools.partial(torch.zeros, device=device),
        )

    def to_numpy(self, array: Any) -> Any:
        array = self.xp.as_tensor(array)
        return (array.float() if array.dtype == self.xp.bfloat16 else array).numpy(force=True)

    def wait(self, result: Any) -> None:
        if self.device == "cuda":
            self.xp.cuda.synchronize()

    def release_memory(self) -> None:
        self.xp.cuda.empty_cache()


class Jax(Library):
    """JAX under `jit`, with the compile time left out."""

    name = "jax"

    def __init__(self, device: str) -> None:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax

        super().__init__(device)
        jax.config.update("jax_platforms", device)
        jax.config.update("jax_enable_x64", True)
        # The default multiplies float32 in TF32, which is not the same computation.
        jax.config.update("jax_default_matmul_precision", "highest")
        self._jax = jax
        # A compiled function returns its results in C order anyway.
        self.xp = namespace(jax.numpy, contiguous=lambda a: a)

    def bind(self, call: Call, inputs: Sequence[Input], stored: Sequence[Any]) -> tuple[Call, Any]:
        def traced(*arrays: Any) -> Any:
            return call(*Library.bind(self, call, inputs, arrays)[1])

        return self._jax.jit(traced), tuple(stored)

    def wait(self, result: Any) -> None:
        self._jax.block_until_ready(result)


PEERS: dict[str, type[Library]] = {peer.name: peer for peer in (Torch, CuPy, Jax, NumPy)}


def load_peers(names: Sequence[str], device: str) -> list[Library]:
    """Import the named peers, saying which of them cannot be used."""
    peers = []
    for name in names:
        try:
            peers.append(PEERS[name](device))
        except Exception as error:
            print(f"{name} is left out: {type(error).__name__}: {error}")
    return peers
