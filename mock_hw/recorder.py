"""What the model and ngspice benches share: turning a circuit's voltages into a recording."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..drivers.bench import Bench, Capture, Limits
from ..drivers.errors import InputError, Interrupted
from ..drivers.signals import Drive, Floats, Recording
from .circuit.settings import CircuitSettings
from .converter import ConverterSettings

SAMPLES_PER_LEVEL = 8
_PIECE_SAMPLES = 1_000_000

Voltages = Callable[[int, int], Iterator[Mapping[int, Floats]]]
"""Given the first and last (exclusive) sample of the next piece, yields each shot's voltages by tap."""


class SimulatedBench(Bench):
    """A circuit read through the converter model, with no instruments in between."""

    def __init__(
        self,
        name: str,
        circuit: CircuitSettings,
        converter: ConverterSettings | None,
        limits: Limits | None,
        taps: tuple[int, ...],
    ) -> None:
        super().__init__(name, limits or Limits(), taps, simulated=True)
        self.circuit = circuit
        self.converter = converter or ConverterSettings()

    def check(self, drive: Drive, capture: Capture) -> None:
        if not len(drive.levels) or not 0 < drive.hold < math.inf:
            raise InputError("A drive needs at least one level, and a hold time above 0.")
        super().check(drive, capture)
        if missing := set(capture.taps or ()).difference(self.taps):
            raise InputError(f"Bench {self.name} has no tap {min(missing)}; its last is tap {self.taps[-1]}.")

    def snapshot(self) -> dict[str, Any]:
        return {"circuit": self.circuit.given(), "converter": self.converter.given()}

    def _stop_if_asked(self) -> None:
        if self.abort.is_set():
            raise Interrupted("The shot was stopped.")

    def _recorded(
        self, drive: Drive, capture: Capture, voltages: Voltages, tap_noise: Mapping[int, float]
    ) -> Iterator[Recording]:
        """The pieces of a recording whose sample `k` is at drive time `k * hold / samples_per_level`."""
        per_level = capture.samples_per_level or SAMPLES_PER_LEVEL
        taps, interval = capture.taps or self.taps, drive.hold / per_level
        total = (levels_recorded(drive, capture)) * per_level + 1
        size = max(4, min(_PIECE_SAMPLES // len(taps) // per_level, 16_384)) * per_level
        random = np.random.default_rng([capture.seed, 0])
        overlap: dict[int, NDArray[Any]] = {}
        for first in range(0, total, size):
            self._stop_if_asked()
            codes: dict[int, NDArray[Any]] = {}
            for shot in voltages(first, min(first + size, total)):
                for tap in taps:
                    new = self.converter.convert(shot[tap], random, tap_noise.get(tap, 0.0))
                    codes[tap] = new if capture.shots == 1 else codes.get(tap, 0.0) + new / capture.shots
            start = (first - len(overlap.get(taps[0], ()))) * interval
            codes = {
                tap: np.concatenate([overlap[tap], new]) if overlap else new for tap, new in codes.items()
            }
            overlap = {tap: codes[tap][-3 * per_level :] for tap in taps}
            yield Recording(tuple(self.converter.channel(tap, codes[tap], start) for tap in taps), interval)


def levels_recorded(drive: Drive, capture: Capture) -> int:
    """The drive's levels, and enough at rest to cover the tail."""
    return len(drive.levels) + math.ceil(capture.tail / drive.hold) + 1


def levels_between(drive: Drive, first: int, last: int) -> Floats:
    """Levels `first` to `last` (exclusive), with the rest level after the drive's end."""
    levels = drive.levels[first:last]
    missing = last - first - len(levels)
    return np.append(levels, np.full(missing, drive.rest)) if missing > 0 else levels
