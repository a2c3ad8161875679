"""When a marker's edges reach a trace, to a small fraction of a level.

The trace is fitted as a first-order response with a free time constant and a free height for each of
the marker's symbols. What is found is the instant at which the response *begins*, so it is the same
for every hold time, bias and amplitude. Echoes are smoother than the direct response, and whitening
the residual keeps them from pulling the fit.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..signals import Channel, Floats

BEFORE = 4
"""Levels of rest that the fit takes in before the marker."""
MOST_PER_LEVEL = 12
TIME_CONSTANTS = (0.1, 0.5, 3.0)
"""Starting guesses, in levels."""


@dataclass(frozen=True)
class Edge:
    time: float
    """When the marker's first edge shows, on the recording's clock."""
    error: float
    """The standard error of `time`."""
    heights: Floats
    """The settled response to each symbol, in volts from the rest level."""


class _Fit:
    """Times are in levels from the rough position. Parameters are (shift, log of the time constant)."""

    def __init__(self, volts: Floats, borders: Floats, symbols: NDArray[np.int64]) -> None:
        self.volts, self.borders = volts, borders
        self.width = borders[1] - borders[0]
        self.inputs = np.zeros((symbols.max() + 1, len(symbols) + 2))
        self.inputs[symbols, np.arange(len(symbols)) + 1] = 1.0
        self.areas = np.cumsum(self.inputs, axis=1) - self.inputs
        self.trend = np.vander(np.linspace(-1, 1, len(volts)), 3).T
        self.whitener = np.array([1.0, -0.8])

    def responses(self, shift: float, log_time: float) -> Floats:
        """Each symbol's unit response, averaged between neighbouring borders."""
        time_constant = np.exp(log_time)
        count = self.inputs.shape[1]
        decay = np.exp(-np.minimum(np.arange(count) / time_constant, 60.0))
        kernel = np.concatenate([[0.0], decay * (1 - decay[1])])
        states = np.array([np.convolve(row, kernel)[:count] for row in self.inputs])
        times = np.maximum(self.borders - shift + 1, 0.0)
        level = np.minimum(times.astype(np.int64), count - 1)
        since = times - level
        # The integral of a first-order response is the input's integral less T times the response.
        integral = (self.areas - time_constant * self.inputs).take(level, axis=1)
        integral += self.inputs.take(level, axis=1) * since
        integral -= (states - self.inputs).take(level, axis=1) * (
            time_constant * np.exp(-since / time_constant)
        )
        return np.diff(integral) / self.width

    def solve(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The whitened residual, and the heights and trend that give it."""
        rows = np.vstack([self.responses(*parameters), self.trend, self.volts])
        rows = np.array([np.convolve(row, self.whitener, "valid") for row in rows])
        products = rows @ rows.T
        weights = np.linalg.lstsq(products[:-1, :-1], products[:-1, -1], rcond=1e-13)[0]
        return rows[-1] - weights @ rows[:-1], weights

    def misfit(self, parameters: Floats) -> float:
        residual = self.solve(parameters)[0]
        return float(residual @ residual)

    def whiten(self, parameters: Floats) -> None:
        """Take the filter from a second-order autoregression on what the fit leaves."""
        rest = self.volts - self.solve(parameters)[1] @ np.vstack([self.responses(*parameters), self.trend])
        lags = np.linalg.lstsq(np.column_stack([rest[1:-1], rest[:-2]]), rest[2:], rcond=1e-9)[0]
        self.whitener = np.concatenate([[1.0], -lags])

    def refine(self, parameters: Floats) -> tuple[Floats, float]:
        """Gauss-Newton steps. Gives the parameters, and the standard error of the shift."""
        steps = np.diag([self.width / 8, 0.01])
        shortest, error = np.log(self.width / 30), np.inf
        residual = self.solve(parameters)[0]
        for _ in range(12):
            slopes = np.array([(self.solve(parameters + step)[0] - residual) / step.sum() for step in steps])
            misfit = residual @ residual
            error = np.sqrt(misfit / len(residual) / (slopes[0] @ slopes[0] + 1e-300))
            move = -np.linalg.lstsq(slopes.T, residual, rcond=1e-6)[0]
            move /= max(1.0, abs(move[0]) / 0.3, abs(move[1]))
            for fraction in (1.0, 0.4, 0.1):
                trial = parameters + fraction * move
                trial[1] = np.clip(trial[1], shortest, 6.0)
                left = self.solve(trial)[0]
                if left @ left < misfit:
                    break
            else:
                break
            parameters, residual = trial, left
            if abs(fraction * move[0]) < 5e-4 and abs(fraction * move[1]) < 0.02:
                break
        return parameters, float(error)


def time_edge(
    channel: Channel, interval: float, hold: float, symbols: NDArray[np.int64], rough: float
) -> Edge:
    """Time the marker that begins within about a level of `rough`."""
    group = int(np.ceil(hold / interval / MOST_PER_LEVEL))
    first = max(0, int((rough - BEFORE * hold - channel.start) / interval))
    volts = channel.volts(first, first + int((len(symbols) + BEFORE) * hold / interval))
    volts = volts[: len(volts) // group * group].reshape(-1, group).mean(axis=1)
    borders = (channel.start + (first - 0.5 + group * np.arange(len(volts) + 1)) * interval - rough) / hold
    fit = _Fit(volts - volts.mean(), borders, symbols)
    starts = [
        np.array([shift, np.log(time)]) for shift in np.arange(-1.5, 1.6, 0.5) for time in TIME_CONSTANTS
    ]
    parameters, _ = fit.refine(min(starts, key=fit.misfit))
    fit.whiten(parameters)
    parameters, error = fit.refine(parameters)
    return Edge(rough + parameters[0] * hold, error * hold, fit.solve(parameters)[1][: len(fit.inputs)])
