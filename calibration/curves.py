"""The two forms of the node's transfer curve f(z), in volts out for volts in."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..drivers.signals import Floats


@dataclass(frozen=True)
class MackeyGlass:
    """f(z) = β·z / (1 + (z / knee)ⁿ). The equation's knee is 1 V."""

    beta: float
    exponent: float
    knee: float = 1.0
    odd: bool = False
    """Whether the power is negative below zero, as an odd exponent's is."""

    @property
    def parameters(self) -> Floats:
        return np.array([self.beta, self.exponent, self.knee])

    def with_parameters(self, values: Floats) -> Self:
        beta, exponent, knee = map(float, values)
        return replace(self, beta=beta, exponent=min(max(exponent, 0.2), 40.0), knee=max(knee, 1e-3))

    def __call__(self, z: Floats) -> Floats:
        return self.beta * z / (1 + self._power(z))

    def derivatives(self, z: Floats) -> tuple[Floats, Floats]:
        """The slope at each `z`, and the change with each parameter, shaped (len(z), parameters)."""
        power = self._power(z)
        gain = 1 / (1 + power)
        bend = self.beta * power * gain**2
        log = np.log(np.maximum(np.abs(z) / self.knee, 1e-300))
        columns = (z * gain, -z * bend * log, z * bend * self.exponent / self.knee)
        return self.beta * gain - self.exponent * bend, np.stack(columns, axis=1)

    def _power(self, z: Floats) -> Floats:
        power = np.abs(z / self.knee) ** self.exponent
        # The floor keeps a fit's trial steps clear of the pole.
        return np.where(z < 0, -np.minimum(power, 0.99), power) if self.odd else power


@dataclass(frozen=True)
class FreeForm:
    """A cubic B-spline with even knots from `low` to `high`, continued along its end slopes."""

    low: float
    high: float
    coefficients: tuple[float, ...]

    @property
    def parameters(self) -> Floats:
        return np.array(self.coefficients)

    @property
    def spacing(self) -> float:
        return (self.high - self.low) / (len(self.coefficients) - 3)

    @property
    def centres(self) -> Floats:
        """The input at which each coefficient weighs most."""
        return self.low + self.spacing * (np.arange(len(self.coefficients)) - 1.0)

    def with_parameters(self, values: Floats) -> Self:
        return replace(self, coefficients=tuple(map(float, values)))

    def __call__(self, z: Floats) -> Floats:
        index, weights, _ = self._basis(z)
        return np.einsum("i...,i...->...", self.parameters[index], weights)

    def derivatives(self, z: Floats) -> tuple[Floats, Floats]:
        """The slope at each `z`, and the change with each parameter, shaped (len(z), parameters)."""
        index, weights, slopes = self._basis(z)
        columns = np.zeros((len(z), len(self.coefficients)))
        columns[np.arange(len(z)), index] = weights
        return np.einsum("ij,ij->j", self.parameters[index], slopes) / self.spacing, columns

    def _basis(self, z: Floats) -> tuple[np.ndarray, Floats, Floats]:
        """The four coefficients that act at each `z`, their weights, and the weights' slopes."""
        spans = len(self.coefficients) - 3
        position = (z - self.low) / self.spacing
        inside = np.clip(position, 0, spans)
        first = np.minimum(inside.astype(np.intp), spans - 1)
        u = inside - first
        v, uu = 1 - u, u * u
        vv = v * v
        weights = np.stack([vv * v / 6, 2 / 3 + uu * (u / 2 - 1), 2 / 3 + vv * (v / 2 - 1), uu * u / 6])
        slopes = np.stack([-vv / 2, 1.5 * uu - 2 * u, 2 * v - 1.5 * vv, uu / 2])
        return np.add.outer(np.arange(4), first), weights + slopes * (position - inside), slopes


Curve = MackeyGlass | FreeForm


def slope(curve: Curve, z: Floats) -> Floats:
    return curve.derivatives(z)[0]
