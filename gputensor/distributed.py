"""Contraction on a Dask cluster. It needs the extra ``[distributed]``."""

from typing import Any

from gputensor._tensor import Tensor
from gputensor.contraction.interface import plan_for, read_arguments
from gputensor.contraction.paths import as_strategy

__all__ = ["einsum"]


def einsum(
    *operands: Any,
    client: Any = None,
    memory_limit: float | None = None,
    optimize: Any = "auto",
    progress: bool = True,
) -> Tensor:
    """Slice a network as `gputensor.einsum` does, and contract the slices on a cluster.

    Each worker receives the operands once, and computes on its own default device. The slices are
    added in the same order as in one process, whichever worker takes them, and the work of a worker
    that dies is done again. The call returns when the result is complete.

    Parameters
    ----------
    *operands
        The equation and the tensors, as for `gputensor.einsum`.
    client : distributed.Client, optional
        By default, Dask's current client.
    memory_limit : int, optional
        Labels are sliced until no intermediate has more bytes than this. A network that neither
        this nor `optimize` slices runs on one worker.
    optimize
        As for `gputensor.einsum`. The path is found once, here.
    progress : bool
        Show a bar on the standard error stream.

    Returns
    -------
    Tensor
        A new tensor on the operands' device.
    """
    try:
        from gputensor.contraction.cluster import run_on_cluster
    except ModuleNotFoundError as error:
        raise ImportError(
            f"distributed.einsum: {error}; install it with pip install 'gputensor[distributed]'"
        ) from None
    equation, tensors = read_arguments(operands)
    plan = plan_for("einsum", equation, tensors, as_strategy(optimize), memory_limit)
    return run_on_cluster(client, equation, plan, tensors, progress)
