"""The `[tune]` table as a unit cube: each point of it is one candidate's settings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ...drivers.errors import InputError
from ...drivers.schema import parse_quantity
from ..experiment import Experiment, sweepable, unit_of
from .settings import DELAY_IN_LEVELS

MASK = "input.mask_values"
_DECIDE_THE_SCORE = ("task.", "readout.validation", "readout.score_on", "readout.source", "readout.controls")
"""Tuning these would change the question, not improve the answer."""
_LOG_ABOVE = 5


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool
    step: float | None
    """Values are `low` plus a multiple of this."""

    def value(self, place: float) -> float:
        if self.log:
            value = self.low * (self.high / self.low) ** place
        else:
            margin = (self.step or 0.0) / 2
            value = self.low - margin + (self.high - self.low + 2 * margin) * place
        if self.step:
            last = math.floor((self.high - self.low) / self.step + 1e-9)
            return self.low + self.step * min(max(round((value - self.low) / self.step), 0), last)
        return min(max(value, self.low), self.high)

    def place(self, value: Any) -> float:
        if not isinstance(value, int | float):
            return 0.5
        value, margin = min(max(value, self.low), self.high), (self.step or 0.0) / 2
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low + margin) / (self.high - self.low + 2 * margin)


@dataclass(frozen=True)
class Choice:
    options: tuple[Any, ...]

    def value(self, place: float) -> Any:
        return self.options[min(int(place * len(self.options)), len(self.options) - 1)]

    def place(self, value: Any) -> float:
        plain = list(value) if isinstance(value, tuple) else value
        return (self.options.index(plain) + 0.5 if plain in self.options else 0.5) / len(self.options)


def _is_whole(key: str, ends: Sequence[Any]) -> bool:
    if key == "circuit.exponent":
        return all(isinstance(end, int) for end in ends)
    return key == DELAY_IN_LEVELS or "int" in repr(sweepable()[key].annotation).replace("Literal", "")


def _is_number(key: str) -> bool:
    kind = "int" if key in (DELAY_IN_LEVELS, MASK) else repr(sweepable()[key].annotation)
    return ("float" in kind or "int" in kind) and "tuple" not in kind and "Literal" not in kind


def _range(key: str, given: Mapping[str, Any]) -> Range:
    if set(given) - {"from", "to", "log", "step"} or not {"from", "to"} <= set(given) or not _is_number(key):
        raise ValueError("a range of numbers has `from` and `to`, and may have `log` and `step`")
    ends = [given["from"], given["to"]]
    low, high = (float(parse_quantity(end, unit_of(key))) for end in ends)
    step = float(parse_quantity(given["step"], unit_of(key))) if "step" in given else None
    if not -math.inf < low < high < math.inf:
        raise ValueError(f"the range must run from low to high, not from {low:g} to {high:g}")
    if step is not None and not 0 < step <= high - low:
        raise ValueError("its step must be above 0, and fit within the range")
    log = bool(given.get("log", low > 0 and high / low >= _LOG_ABOVE and key != "circuit.exponent"))
    if low <= 0 and (log or key == DELAY_IN_LEVELS):
        raise ValueError("this range must start above 0")
    if key != MASK and _is_whole(key, ends):
        return Range(round(low), round(high), log, max(1, round(step or 1)))
    return Range(low, high, log, step)


def _axis(key: str, given: Any) -> Range | Choice:
    if key.startswith(_DECIDE_THE_SCORE) or key in ("seed", "seeds", "repeats", "paired"):
        raise InputError(f"tune: {key} sets what is scored, so it can't be tuned. Sweep it instead.")
    try:
        if isinstance(given, Mapping):
            return _range(key, given)
        if not isinstance(given, list | tuple) or len(given) < 2:
            raise ValueError("give a range such as [0.01, 1], or a list of choices")
        if len(given) == 2 and _is_number(key):
            return _range(key, {"from": given[0], "to": given[1]})
        if key == MASK:
            raise ValueError("give the lowest and highest value, such as [-1, 1]")
        return Choice(tuple(parse_quantity(each, unit_of(key)) if _is_number(key) else each for each in given))
    except (TypeError, ValueError) as error:
        raise InputError(f"tune: {key}: {error}.") from None


class Space:
    """`delay` is the bench's own, if it has one. The mask's values are no axis: gradients tune them."""

    def __init__(self, experiment: Experiment, delay: float | None = None) -> None:
        if not experiment.tune:
            raise InputError('There is nothing to tune. Add a [tune] table, such as "input.scale" = [0.01, 1].')
        self.axes = {key: _axis(key, given) for key, given in experiment.tune.items()}
        mask = self.axes.pop(MASK, None)
        self.mask_bounds = (mask.low, mask.high) if isinstance(mask, Range) else None
        self.base = Experiment.parse(
            {key: value for key, value in experiment.given().items() if key not in ("tune", "search")}
        )
        self._delay = experiment.circuit.delay or delay
        if {DELAY_IN_LEVELS, "input.theta"} <= set(self.axes) and (self._delay or "circuit.delay" in self.axes):
            raise InputError(
                f"tune: the delay is set, so {DELAY_IN_LEVELS} and input.theta are one choice. Keep one of them."
            )
        for key in self.axes:
            for end in (0.0, 1.0):
                if key != DELAY_IN_LEVELS:
                    self._check(key, self.axes[key].value(end))

    def _check(self, key: str, value: Any) -> None:
        try:
            self.base.changed({key: value})
        except InputError as error:
            raise InputError(f"tune: {error}") from None

    @property
    def smooth(self) -> list[int]:
        """The axes that a gradient can follow."""
        axes = enumerate(self.axes.items())
        return [i for i, (key, axis) in axes if isinstance(axis, Range) and not axis.step and "readout" not in key]

    def values(self, place: Sequence[float]) -> dict[str, Any]:
        """The tuned values, under their keys in `[tune]`."""
        return {key: axis.value(float(at)) for (key, axis), at in zip(self.axes.items(), place, strict=True)}

    def start(self) -> list[float]:
        """The point nearest the experiment's own settings."""
        theta, delay = self.base.input.theta, self._delay
        own = {DELAY_IN_LEVELS: delay / theta if delay and theta else self.base.input.nodes}
        return [
            axis.place(own[key] if key in own else reduce(getattr, key.split("."), self.base))
            for key, axis in self.axes.items()
        ]

    def changes(self, values: Mapping[str, Any], mask: Sequence[float] | None = None) -> dict[str, Any]:
        """The settings that these values stand for, by dotted key."""
        changes = dict(values)
        if levels := changes.pop(DELAY_IN_LEVELS, None):
            if delay := changes.get("circuit.delay", self._delay):
                changes["input.theta"] = delay / levels
            else:
                half = changes.get("circuit.time_constant", self.base.circuit.time_constant) / 2
                theta = changes.setdefault("input.theta", self.base.input.theta or half)
                changes["circuit.delay"] = levels * theta
        if mask is not None:
            changes |= {"input.mask": "values", MASK: np.asarray(mask).tolist()}
        return changes
