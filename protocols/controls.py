"""Controls: states that owe nothing to the circuit, to show how much of the computing it does."""

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..drivers.signals import Floats
from .encoding import with_earlier
from .settings import TrialSettings

_SPECTRAL_RADIUS = 0.9
_INPUT_GAIN = 0.1
"""The network's input weights reach this, per standard deviation of the input."""
_BIAS = 0.2


def delayed_inputs(settings: TrialSettings, inputs: Floats) -> Floats:
    """The latest inputs at each step, reaching as much further back as the optional encodings do."""
    help_given = max(settings.input.earlier, default=0) + max(settings.readout.earlier, default=0)
    window = settings.task.baseline_lags + help_given
    padded = np.concatenate([np.repeat(inputs[:1], window - 1, axis=0), inputs]).ravel()
    return sliding_window_view(padded, window * inputs.shape[1])[:: inputs.shape[1]]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _echo(states: Floats, weights: Floats) -> None:
    """Turn each row of input currents into that step's states."""
    for k in range(len(states)):
        for i in range(len(weights)):
            total = states[k, i]
            if k:
                for j in range(len(weights)):
                    total += weights[i, j] * states[k - 1, j]
            states[k, i] = 1 - 2 / (np.exp(min(2 * total, 700.0)) + 1)


def echo_states(settings: TrialSettings, inputs: Floats, training: Floats, seed: int) -> Floats:
    """The states of a tanh echo state network with as many units as the circuit has nodes.

    Its inputs are standardised by the `training` inputs. Its recurrent weights are a scaled random rotation.
    """
    rng, units = np.random.default_rng([seed, 2]), settings.input.nodes
    spread = training.std(axis=0)
    fed = with_earlier((inputs - training.mean(axis=0)) / np.where(spread, spread, 1), settings.input.earlier)
    weights = _SPECTRAL_RADIUS * np.linalg.qr(rng.standard_normal((units, units)))[0]
    bias = rng.uniform(-_BIAS, _BIAS, units)
    states = fed @ rng.uniform(-_INPUT_GAIN, _INPUT_GAIN, (fed.shape[1], units)) + bias
    _echo(states, np.ascontiguousarray(weights))
    return states
