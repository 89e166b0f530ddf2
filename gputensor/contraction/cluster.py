"""Runs a sliced plan as Dask tasks. What passes between processes is NumPy arrays."""

import contextlib
import threading
import uuid
from typing import Any

import numpy as np
from distributed import Client, Future, SchedulerPlugin, WorkerPlugin, as_completed, get_worker
from numpy.typing import NDArray
from tqdm.auto import tqdm

from gputensor._ops.pairwise import result_dtype
from gputensor._tensor import Tensor
from gputensor.contraction.equations import Equation
from gputensor.contraction.execution import (
    add_slices,
    halves,
    index_at,
    run_shared,
    sliced_labels,
    values_at,
)
from gputensor.contraction.interface import plan_for
from gputensor.contraction.paths import GivenPath
from gputensor.contraction.plans import Plan
from gputensor.conversion import asarray

# Enough to even out the workers' loads, while a task's overhead of about 1 ms stays small.
TASKS_PER_THREAD = 16
SENDING_ATTEMPTS = 4

_preparing = threading.Lock()


class _Operands(WorkerPlugin):  # type: ignore[misc]
    """A network on each worker.

    The scheduler gives a plugin to every worker, late ones too. Scattered data would be lost with
    the workers that held it.
    """

    def __init__(self, equation: str | Equation, plan: Plan, tensors: list[Tensor]) -> None:
        terms = enumerate(plan.network.inputs)
        places = {label: (i, j) for i, term in terms for j, label in enumerate(term)}
        self.equation = equation
        self.path = GivenPath(plan.path, tuple(places[label] for label in plan.sliced))
        # In storage order, since a pickle keeps no other, and the order decides the rounding.
        self.stored = [(t.permute(t.invmapper).numpy(), t.mapper) for t in tensors]
        self.prepared: tuple[Plan, list[Tensor]] | None = None

    def prepare(self) -> tuple[Plan, list[Tensor]]:
        """The plan, and on this worker's device the slots that every slice starts from."""
        with _preparing:
            if self.prepared is None:
                tensors = [asarray(array).permute(mapper) for array, mapper in self.stored]
                plan = plan_for("einsum", self.equation, tensors, self.path, None)
                self.prepared = plan, run_shared("einsum", plan, tensors)
                self.stored.clear()
        return self.prepared


def _name_prefix(client_id: str) -> str:
    return f"gputensor-einsum-{client_id}-"


class _Sweeper(SchedulerPlugin):  # type: ignore[misc]
    """Frees the networks of a client that was killed before it could."""

    name = "gputensor-sweeper"
    idempotent = True

    def remove_client(self, scheduler: Any, client: str) -> None:
        for name in scheduler.worker_plugins:
            if name.startswith(_name_prefix(client)):
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, name)


def _contract_slices(plugin: str, pieces: range, terms: range) -> NDArray[Any]:
    plan, slots = get_worker().plugins[plugin].prepare()
    return np.array([add_slices("einsum", plan, slots, piece, terms).numpy() for piece in pieces])


def _add_sums(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        total: NDArray[Any] = first + second
    return total


class _Tasks:
    """The tasks of one contraction."""

    def __init__(self, client: Client, plugin: str) -> None:
        self.client = client
        self.plugin = plugin
        self.slice_counts: dict[Future, int] = {}

    def send(self, operands: _Operands) -> None:
        """Dask abandons a broadcast if a worker dies during it, so then it is made again."""
        self.client.register_plugin(_Sweeper())
        for retries_left in reversed(range(SENDING_ATTEMPTS)):
            try:
                self.client.register_plugin(operands, name=self.plugin)
                return
            except OSError:
                if not retries_left:
                    raise

    def submit(self, pieces: range, terms: range, tasks: int) -> Future:
        """Sum some pieces' slices in about `tasks` tasks, bracketed as `add_slices` would."""
        if tasks > 1 and len(terms) > 1:
            sums = [self.submit(pieces, half, tasks // 2) for half in halves(terms)]
            return self.client.submit(_add_sums, *sums, pure=False)
        future = self.client.submit(_contract_slices, self.plugin, pieces, terms, pure=False)
        self.slice_counts[future] = len(pieces) * len(terms)
        return future

    def wait(self, progress: bool) -> None:
        """Each partial sum is let go when it is done, so that workers keep few of them."""
        total = sum(self.slice_counts.values())
        with tqdm(total=total, desc="einsum", unit="slice", disable=not progress) as bar:
            for future in as_completed(list(self.slice_counts), loop=self.client.loop):
                if future.status in ("error", "cancelled"):
                    future.result()
                bar.update(self.slice_counts.pop(future))


def run_on_cluster(
    client: Client | None,
    equation: str | Equation,
    plan: Plan,
    tensors: list[Tensor],
    progress: bool,
) -> Tensor:
    """What `run_sliced` gives, computed by a cluster's workers."""
    client = Client.current() if client is None else client
    network = plan.network
    kept, summed = sliced_labels(plan)
    pieces, terms = range(network.size(kept)), range(network.size(summed))
    wanted = TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1)
    step = -(-len(pieces) // wanted)
    groups = [pieces[start : start + step] for start in pieces[::step]]
    result = np.empty([network.extents[label] for label in network.output], result_dtype(tensors))

    tasks = _Tasks(client, _name_prefix(client.id) + uuid.uuid4().hex)
    sums: list[Future] = []
    try:
        tasks.send(_Operands(equation, plan, tensors))
        sums += [tasks.submit(group, terms, wanted // len(groups)) for group in groups]
        tasks.wait(progress)
        for group, future in zip(groups, sums, strict=True):
            for piece, values in zip(group, future.result(), strict=True):
                result[index_at(network.output, values_at(plan, kept, piece))] = values
    finally:
        client.cancel([*sums, *tasks.slice_counts])
        # A worker that is dying or has just joined must not cost the result, or hide an error.
        with contextlib.suppress(OSError, KeyError, ValueError):
            client.unregister_worker_plugin(tasks.plugin)
    return asarray(result, device=tensors[0].device)
