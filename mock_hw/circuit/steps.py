"""Choosing the solver's step for a given drive, by trying it."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ...drivers.errors import CircuitError
from ...drivers.signals import Floats
from .line import loop_delay, loop_route
from .scheme import FEWEST_STEPS, MOST_STEPS, cells_per_level
from .settings import CircuitSettings
from .solver import Solver

_DELAYS = 6
_TOLERANCE = 4e-4
"""Of the states' spread. The promise is 5e-3; the rest is margin for the part of the drive not tried."""
_MOST_DOUBLINGS = 6


def fewest_steps(circuit: CircuitSettings, hold: float) -> int:
    """Steps per level that just follow the node's own response."""
    parts = cells_per_level(loop_route(circuit), hold)
    return parts * max(FEWEST_STEPS, math.ceil(3 * hold / parts / circuit.time_constant - 1e-9))


def choose_steps(circuit: CircuitSettings, levels: Floats, hold: float, initial: ArrayLike = 0.0) -> int:
    """Steps per level that keep the worst error under 0.5% of the states' spread.

    The drive's first few delays, and those around its extremes, are solved with ever finer steps,
    until halving the step no longer matters.
    """
    quiet = circuit.model_copy(update={"node_noise": 0.0, "taps": 1, "measured_taps": None})
    length = math.ceil(max(_DELAYS * loop_delay(circuit), 4 * circuit.time_constant) / hold)
    stretches = [levels[:length]]
    if len(levels) > length:
        peaks = (max(0, int(index) - length // 4) for index in (levels.argmin(), levels.argmax()))
        stretches += [levels[start : start + length] for start in peaks]

    def solve(steps: int) -> Floats:
        solvers = (Solver(quiet, initial=initial, steps=steps) for _ in stretches)
        return np.concatenate([s.advance(part, hold) for s, part in zip(solvers, stretches, strict=True)])

    steps = fewest_steps(circuit, hold)
    try:
        coarse = solve(steps)
        for _ in range(_MOST_DOUBLINGS):
            if 2 * steps > MOST_STEPS:
                break
            fine = solve(2 * steps)
            spread = max(fine[-length // 2 :].std(), 0.02 * fine.std(), 1e-9 * np.abs(fine).max())
            if np.abs(coarse - fine).max() <= _TOLERANCE * min(spread, fine.std() + 1e-9):
                break
            coarse, steps = fine, 2 * steps
    except CircuitError:
        return 4 * steps  # The run itself will tell whether, and when, the whole drive diverges.
    return steps
