"""Errors and capacities of predictions. Arrays are (steps, outputs)."""

from statistics import NormalDist

import numpy as np

from ..drivers.errors import InputError
from ..drivers.signals import Floats


def nmse(predictions: Floats, targets: Floats) -> float:
    """Mean squared error over the target's variance, averaged over the outputs. NRMSE is its root."""
    if not np.ptp(targets, axis=0).all():
        raise InputError("task: a target is constant over the scored steps, so its error has no scale.")
    return float(np.mean(np.mean((predictions - targets) ** 2, axis=0) / targets.var(axis=0)))


def capacities(predictions: Floats, targets: Floats, significance: float) -> Floats:
    """Each output's squared correlation with its held-out target, or 0 where chance could explain it.

    `significance` is the chance that any of the outputs passes when none is related to its target.
    """
    steps, outputs = targets.shape
    centred = predictions - predictions.mean(axis=0)
    covariance = np.einsum("ij,ij->j", centred, targets)
    spread = np.einsum("ij,ij->j", targets, targets) - steps * targets.mean(axis=0) ** 2
    scale = np.sqrt(np.einsum("ij,ij->j", centred, centred) * spread)
    correlation = np.divide(covariance, scale, out=np.zeros(outputs), where=scale > 0)
    threshold = np.tanh(-NormalDist().inv_cdf(significance / outputs) / np.sqrt(max(steps - 3, 1)))
    return np.where(correlation > threshold, np.minimum(correlation**2, 1), 0.0)
