"""Least squares by QR and an SVD of the small triangle, which holds up where normal equations fail."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ...drivers.signals import Floats

_STRENGTHS = 10.0 ** np.arange(1, -27, -1)
"""Candidate penalties, in units of the largest squared singular value. A tie goes to the strongest."""


@dataclass(frozen=True)
class Readout:
    """`weights` (features, outputs) and `intercept` (outputs), and the penalty on each output's weights."""

    weights: Floats
    intercept: Floats
    strength: Floats | None = None

    def __call__(self, states: Floats) -> Floats:
        return states @ self.weights + self.intercept


class _Reduced(NamedTuple):
    """R and QᵀY of the problem [1, X]·w = Y. Without their first row and column, X and Y are centred."""

    triangle: Floats
    targets: Floats


def _triangulate(matrix: Floats, targets: Floats) -> _Reduced:
    width = matrix.shape[1]
    reflectors, factors, _ = lapack.dgeqrt(min(16, width), matrix, overwrite_a=True)
    rotated, _ = lapack.dgemqrt(reflectors, factors, targets, trans="T", overwrite_c=True)
    return _Reduced(np.triu(reflectors[:width]), rotated[:width])


def _reduce(states: Floats, targets: Floats) -> _Reduced:
    steps, width = states.shape
    matrix = np.zeros((max(steps, width + 1), width + 1), order="F")
    matrix[:steps, 0], matrix[:steps, 1:] = 1, states
    padded = np.zeros((len(matrix), targets.shape[1]), order="F")
    padded[:steps] = targets
    return _triangulate(matrix, padded)


def _with_intercept(problem: _Reduced, weights: Floats, strength: Floats | None) -> Readout:
    top = problem.triangle[0]
    return Readout(weights, (problem.targets[0] - top[1:] @ weights) / top[0], strength)


def _best_strength(fit: _Reduced, held: _Reduced) -> Floats:
    """For each output, the penalty with which a fit to `fit` does best on `held`."""
    left, singular, right = np.linalg.svd(fit.triangle[1:, 1:])
    strengths = _STRENGTHS * max(singular[0] ** 2, 1e-200)
    mean = fit.triangle[0, 1:] / fit.triangle[0, 0]
    states = (held.triangle[:, 1:] - np.outer(held.triangle[:, 0], mean)) @ right.T
    targets = held.targets - np.outer(held.triangle[:, 0], fit.targets[0] / fit.triangle[0, 0])
    filters = singular / (singular**2 + strengths[:, None])
    projected = left.T @ fit.targets[1:]
    errors = [((states @ (one[:, None] * projected) - targets) ** 2).sum(axis=0) for one in filters]
    return strengths[np.argmin(errors, axis=0)]


def _solve(problem: _Reduced, strength: Floats) -> Readout:
    left, singular, right = np.linalg.svd(problem.triangle[1:, 1:])
    filters = singular[:, None] / (singular[:, None] ** 2 + strength)
    return _with_intercept(problem, right.T @ (filters * (left.T @ problem.targets[1:])), strength)


def ridge(states: Floats, targets: Floats, strength: float | None = None, validation: float = 0.2) -> Readout:
    """Ridge regression with a free intercept, of `targets` (steps, outputs) on `states` (steps, features).

    Without a `strength`, each output's is chosen on the last `validation` of the steps, and the
    weights are then fitted to all of them.
    """
    if strength == 0:
        return pseudo_inverse(states, targets)
    if strength is not None:
        return _solve(_reduce(states, targets), np.full(targets.shape[1], strength))
    cut = len(states) - max(1, round(validation * len(states)))
    fit, held = _reduce(states[:cut], targets[:cut]), _reduce(states[cut:], targets[cut:])
    both = _triangulate(*(np.asfortranarray(np.vstack(pair)) for pair in zip(fit, held, strict=True)))
    return _solve(both, _best_strength(fit, held))


def pseudo_inverse(states: Floats, targets: Floats) -> Readout:
    """The least-squares weights of least norm, with a free intercept."""
    problem = _reduce(states, targets)
    left, singular, right = np.linalg.svd(problem.triangle[1:, 1:])
    kept = singular > 1e-14 * np.linalg.norm(problem.triangle[:, 1:])
    weights = right[kept].T @ (left[:, kept].T @ problem.targets[1:] / singular[kept, None])
    return _with_intercept(problem, weights, None)
