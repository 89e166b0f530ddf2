"""How each example is set up, so that every timed round runs at the size that was asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from circuit import SlicedNetwork, StateVector, random_circuit
from ctmrg import Ctmrg
from dmrg import Dmrg
from hotrg import Hotrg
from ising import CRITICAL_BETA
from mps import random_state
from tebd import Tebd

TIME_STEP = 0.05
CIRCUIT_DEPTH = 8
SLICES = 16

Decorator = Callable[[Any], Any]


@dataclass(frozen=True)
class Setting:
    """`size` is a bond dimension or a number of qubits. `wrap` is `capture`, or does nothing."""

    xp: Any
    size: int
    length: int
    wrap: Decorator


@dataclass(frozen=True)
class Workload:
    """A program that is ready to run. `size` looks at its tensors as they are now."""

    advance: Callable[[], object]
    answer: Callable[[], complex]
    size: Callable[[], int]


def _largest_bond(chain: Dmrg | Tebd) -> int:
    return max(int(site.shape[0]) for site in chain.state)


def _wrap_update(example: Any, setting: Setting) -> None:
    example.update = setting.wrap(example.update)


def _dmrg(setting: Setting) -> Workload:
    dmrg = Dmrg(setting.length, setting.size, setting.xp)
    return Workload(
        lambda: list(dmrg.sweep()), lambda: float(dmrg.energy), lambda: _largest_bond(dmrg)
    )


def _tebd(setting: Setting) -> Workload:
    """A random state has the full bonds that the quench would take long to reach."""
    tebd = Tebd(random_state(setting.length, setting.size), setting.size, TIME_STEP, setting.xp)
    _wrap_update(tebd, setting)
    return Workload(tebd.step, tebd.polarisation, lambda: _largest_bond(tebd))


def _hotrg(setting: Setting) -> Workload:
    hotrg = Hotrg(CRITICAL_BETA, setting.size, setting.xp)
    _wrap_update(hotrg, setting)
    return Workload(hotrg.step, hotrg.log_z, lambda: min(hotrg.tensor.shape))


def _ctmrg(setting: Setting) -> Workload:
    ctmrg = Ctmrg(CRITICAL_BETA, setting.size, setting.xp)
    _wrap_update(ctmrg, setting)
    return Workload(ctmrg.step, ctmrg.magnetisation, lambda: len(ctmrg.corner))


def _state(setting: Setting) -> Workload:
    vector = StateVector(setting.size, random_circuit(setting.size, CIRCUIT_DEPTH), setting.xp)
    amplitude = setting.wrap(vector.amplitude)
    return Workload(amplitude, lambda: complex(amplitude()), lambda: vector.start.ndim)


def _amplitude(setting: Setting) -> Workload:
    gates = random_circuit(setting.size, CIRCUIT_DEPTH)
    amplitude = setting.wrap(SlicedNetwork(setting.size, gates, SLICES, setting.xp).amplitude)
    return Workload(amplitude, lambda: complex(amplitude()), lambda: setting.size)


@dataclass(frozen=True)
class Program:
    """The warm-up rounds grow the bonds and load the kernels. `features` are what it can use."""

    prepare: Callable[[Setting], Workload]
    sizes: tuple[int, ...]
    warm_up: int
    rounds: int
    features: tuple[str, ...]


BONDS = (16, 64, 256, 1024)
PROGRAMS = {
    "dmrg": Program(_dmrg, BONDS, warm_up=1, rounds=2, features=("eigsh", "svd_truncated")),
    "tebd": Program(_tebd, BONDS, warm_up=1, rounds=2, features=("svd_truncated", "capture")),
    # Its memory goes as the fifth power of the bond: 2 GB a tensor at 48.
    "hotrg": Program(_hotrg, (16, 32, 48), warm_up=8, rounds=8, features=("capture",)),
    "ctmrg": Program(_ctmrg, BONDS, warm_up=13, rounds=20, features=("capture",)),
    "state": Program(_state, (12, 24), warm_up=1, rounds=3, features=("capture",)),
    "amplitude": Program(_amplitude, (12, 26), warm_up=1, rounds=3, features=("ncon", "capture")),
}
