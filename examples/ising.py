"""The classical Ising model on the square lattice, with J = 1: its tensors and exact solution."""

import argparse
import math

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import quad

from command import count, new_parser, picture, positive

CRITICAL_BETA = math.log(1 + math.sqrt(2)) / 2


def spin_tensor(beta: float, legs: int, up: float = 1, down: float = 1) -> NDArray[np.float64]:
    """A spin summed over its two values with these weights. Each leg holds half of a bond."""
    even, odd = math.sqrt(math.cosh(beta)), math.sqrt(math.sinh(beta))
    odd_legs = np.indices((2,) * legs).sum(axis=0)
    return np.asarray((up + down * (-1) ** odd_legs) * even ** (legs - odd_legs) * odd**odd_legs)


def exact_log_z(beta: float) -> float:
    """ln Z per site, by Onsager's integral."""
    k = 2 * math.tanh(2 * beta) / math.cosh(2 * beta)

    def integrand(angle: float) -> float:
        return math.log((1 + math.sqrt(max(0, 1 - (k * math.sin(angle)) ** 2))) / 2)

    integral, _ = quad(integrand, 0, math.pi / 2, epsabs=1e-12, epsrel=1e-12)
    return math.log(2 * math.cosh(2 * beta)) + integral / math.pi


def exact_magnetisation(beta: float) -> float:
    """The spontaneous magnetisation, by Yang's formula."""
    return math.pow(1 - math.sinh(2 * beta) ** -4, 1 / 8) if beta > CRITICAL_BETA else 0.0


def read_options(description: str, betas: list[float], bond: int, steps: int) -> argparse.Namespace:
    """The command line of a scan over temperatures, with these defaults."""
    parser = new_parser(description)
    parser.add_argument("--betas", type=positive, nargs="+", default=betas, help="1/temperature")
    parser.add_argument("--bond", type=count, default=bond, help="largest bond dimension")
    parser.add_argument("--steps", type=count, default=steps, help="at each temperature")
    parser.add_argument("--plot", type=picture, help="file to draw the curve in")
    return parser.parse_args()
