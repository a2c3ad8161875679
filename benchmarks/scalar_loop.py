"""The solver that a user would write: a plain scalar numba loop, with the exponent given at run time."""

import math

import numpy as np
from numba import njit


@njit(cache=True)
def scalar_loop(levels, theta, time_constant, delay, beta, exponent, steps=4):
    """The node at each level's end, from an exponential integrator. The delay is a whole number of steps."""
    rate = theta / steps / time_constant
    decay = math.exp(-rate)
    late = 1 - (1 - decay) / rate
    early = 1 - decay - late
    past = np.zeros(round(delay / theta * steps) + 1)
    states = np.empty(len(levels))
    x, oldest = 0.0, 0
    for k in range(len(levels)):
        z = past[oldest] + levels[k]
        before = beta * z / (1 + z**exponent)
        for _ in range(steps):
            newest, oldest = oldest, oldest + 1 if oldest + 1 < len(past) else 0
            z = past[oldest] + levels[k]
            after = beta * z / (1 + z**exponent)
            x = decay * x + early * before + late * after
            past[newest], before = x, after
        states[k] = x
    return states


def steps_within(error, exact, *arguments):
    """The fewest steps at which the loop's worst error is within `error` of the states' spread."""
    steps = 1
    while np.abs(scalar_loop(*arguments, steps) - exact).max() > error * exact.std():
        steps += 1
    return steps
