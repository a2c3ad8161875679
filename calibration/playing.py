"""Playing a drive with as many samples as the bench can give."""

import math
from dataclasses import replace

from ..drivers.bench import Bench, Capture
from ..drivers.errors import InputError
from ..drivers.signals import Drive
from .shot import Shot

_SAMPLES_PER_LEVEL = (40, 20, 16, 10, 8, 5, 4, 3, 2)


def sampled(bench: Bench, drive: Drive, capture: Capture, interval: float) -> Capture:
    """`capture` with samples about `interval` apart, or as close as the bench takes. Two a level is the least."""
    wanted = math.ceil(drive.hold / interval - 0.1)
    most = min((count for count in _SAMPLES_PER_LEVEL if count >= wanted), default=_SAMPLES_PER_LEVEL[0])
    refusal = InputError()
    for count in _SAMPLES_PER_LEVEL[_SAMPLES_PER_LEVEL.index(most) :]:
        try:
            bench.check(drive, tried := replace(capture, samples_per_level=count))
        except InputError as error:
            refusal = error
        else:
            return tried
    raise refusal


def play(bench: Bench, drive: Drive, capture: Capture, interval: float) -> Shot:
    return Shot(drive, bench.play(drive, sampled(bench, drive, capture, interval)))
