"""A bench that reads the solved equation directly: the fast path for sweeps, and the home of twins."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ..drivers.bench import Capture, Limits, Line, Readings, Schedule, Stream
from ..drivers.errors import InputError, ShotError
from ..drivers.signals import Drive, Floats, Recording
from .circuit.line import line_of, loop_route, tap_routes
from .circuit.scheme import check_size
from .circuit.settings import CircuitSettings
from .circuit.solver import LevelReader, Solver, usual_steps
from .circuit.steps import choose_steps, fewest_steps
from .converter import ConverterSettings
from .recorder import SAMPLES_PER_LEVEL, SimulatedBench, levels_between

_MOST_CLIPPED = 1e-3


def settled(circuit: CircuitSettings, drive: Drive, steps: int, seed: tuple[int, ...] = (0,)) -> Solver:
    """A solver that started from zero history, and has been at the drive's rest level for its settling time."""
    solver = Solver(circuit, seed=seed, steps=steps)
    count, size = math.ceil(drive.settle / drive.hold - 1e-9), solver.block_size(drive.hold)
    for first in range(0, count, size):
        solver.advance(np.full(min(size, count - first), drive.rest), drive.hold)
    return solver


def steps_for(circuit: CircuitSettings, drive: Drive) -> int:
    """Solver steps per level for a drive that begins once the circuit has settled."""
    initial = 0.0
    if drive.settle and (drive.rest or circuit.curve):
        quiet = circuit.model_copy(update={"node_noise": 0.0, "taps": 1, "measured_taps": None})
        solver = settled(quiet, drive, fewest_steps(circuit, drive.hold))
        initial = solver.read(0, [solver.time])[0]
    return choose_steps(circuit, drive.levels, drive.hold, initial)


class _Shot:
    """One run of the circuit, read through the converter as a schedule says."""

    def __init__(
        self, bench: "ModelBench", solver: Solver, hold: float, schedule: Schedule, capture: Capture
    ):
        per_level = capture.samples_per_level or SAMPLES_PER_LEVEL
        samples = max(1, round((schedule.window or 0.0) * per_level))
        taps = schedule.taps.tolist()
        self.solver, self._converter = solver, bench.converter
        self._readers = [
            LevelReader(solver, hold, taps, (schedule.lags - k * hold / per_level).tolist())
            for k in range(samples)
        ]
        self.ahead = self._readers[0].ahead
        solver.memory += hold
        self._noise = np.array([solver.route(tap).noise for tap in taps])
        self.conversions = self.clipped = 0

    def read(self, first: int, count: int, random: np.random.Generator, repeats: int = 1) -> Floats:
        """The mean of each level's samples, each converted `repeats` times."""
        converter, rails = self._converter, self._converter.rails
        noise = self._noise[np.arange(first, first + count) % len(self._noise)] if self._noise.any() else 0.0
        total: Floats | None = None
        for reader in self._readers * repeats:
            codes = converter.convert(reader.read(first, count), random, noise)
            self.conversions += count
            if rails:
                self.clipped += np.count_nonzero((codes <= rails[0]) | (codes >= rails[1]))
            total = np.asarray(codes, np.float64) if total is None else total + codes
        assert total is not None
        total *= converter.step / (len(self._readers) * repeats)
        return total

    def refuse_clipped(self) -> None:
        if self.clipped > _MOST_CLIPPED * self.conversions:
            raise ShotError(
                f"The converter clipped on {self.clipped / self.conversions:.1%} of samples (range "
                f"±{self._converter.range or 1.0:g} V). Raise converter.range or lower input.scale.",
                "clipping",
            )


class _ModelStream:
    """Gives a block's readings only once they would have come down a real line."""

    def __init__(self, bench: "ModelBench", first: Drive, schedule: Schedule, capture: Capture) -> None:
        self._bench, self._hold, self._size = bench, first.hold, len(first.levels)
        solver = settled(bench.circuit, first, usual_steps(bench.circuit, first.hold), (capture.seed, 1))
        ahead = _Shot(bench, solver, first.hold, schedule, capture).ahead
        self._random = np.random.default_rng([capture.seed, 0])
        self.lead = math.ceil(max(schedule.lags.max() / first.duration, ahead / self._size) - 1e-9)
        solver.memory += self.lead * first.duration
        self._blocks = 0
        for _ in range(self.lead):
            solver.advance(np.full(self._size, first.rest), first.hold)
        self._shot = _Shot(bench, solver, first.hold, schedule, capture)

    def exchange(self, levels: Floats) -> Floats:
        if len(levels) != self._size:
            raise InputError(f"This stream takes blocks of {self._size} levels, not {len(levels)}.")
        self._bench._stop_if_asked()
        self._bench.limits.check(levels)
        self._shot.solver.advance(levels, self._hold)
        readings = self._shot.read((self._blocks - self.lead) * self._size, self._size, self._random)
        self._blocks += 1
        if self._shot.conversions * _MOST_CLIPPED >= self._size:
            self._shot.refuse_clipped()
        return readings


class ModelBench(SimulatedBench):
    """The equation, with a converter on every tap. Each shot starts from zero history."""

    def __init__(
        self,
        name: str,
        circuit: CircuitSettings,
        converter: ConverterSettings | None = None,
        limits: Limits | None = None,
    ) -> None:
        circuit = circuit.resolved()
        super().__init__(name, circuit, converter, limits, tuple(tap_routes(circuit)))

    @property
    def line(self) -> Line:
        return line_of(self.circuit)

    def check(self, drive: Drive, capture: Capture) -> None:
        super().check(drive, capture)
        check_size(loop_route(self.circuit), drive.hold, fewest_steps(self.circuit, drive.hold))

    def _solvers(self, drive: Drive, capture: Capture, steps: int) -> list[Solver]:
        """One for each shot; or one for all, when only the converter's noise differs between them."""
        count = capture.shots if self.circuit.node_noise else 1
        return [settled(self.circuit, drive, steps, (capture.seed, 1 + shot)) for shot in range(count)]

    def sample(
        self,
        drive: Drive,
        schedule: Schedule,
        capture: Capture,
        on_piece: Callable[[Recording], None] | None = None,
    ) -> Readings:
        """Read each level at its exact instant. Pieces for `on_piece` are recorded apart, with other noise."""
        self.check(drive, capture)
        steps, count = steps_for(self.circuit, drive), len(drive.levels)
        random = np.random.default_rng([capture.seed, 0])
        solvers = self._solvers(drive, capture, steps)
        values = np.zeros(count)
        for solver in solvers:
            shot = _Shot(self, solver, drive.hold, schedule, capture)
            size, played = solver.block_size(drive.hold), 0
            for first in range(0, count, size):
                self._stop_if_asked()
                last = min(first + size, count)
                solver.advance(levels_between(drive, played, last + shot.ahead), drive.hold)
                played = last + shot.ahead
                values[first:last] += shot.read(first, last - first, random, capture.shots // len(solvers))
            shot.refuse_clipped()
        if len(solvers) > 1:
            values /= len(solvers)
        if on_piece:
            taps = capture.taps or tuple(sorted(set(schedule.taps.tolist())))
            for piece in self.pieces(drive, replace(capture, taps=taps)):
                on_piece(piece)
        return Readings(values, {"solver_steps": steps})

    def pieces(self, drive: Drive, capture: Capture) -> Iterator[Recording]:
        self.check(drive, capture)
        steps = max(steps_for(self.circuit, drive), usual_steps(self.circuit, drive.hold))
        solvers = self._solvers(drive, capture, steps)
        per_level, zero = capture.samples_per_level or SAMPLES_PER_LEVEL, solvers[0].time
        interval, taps = drive.hold / per_level, capture.taps or self.taps

        def voltages(first: int, last: int) -> Iterator[Mapping[int, Floats]]:
            for solver in solvers:
                solver.advance(levels_between(drive, first // per_level, -(-last // per_level)), drive.hold)
                times = zero + interval * np.arange(first, last)
                for _ in range(capture.shots // len(solvers)):
                    yield {tap: solver.read(tap, times) for tap in taps}

        noise = {tap: route.noise for tap, route in tap_routes(self.circuit).items()}
        yield from self._recorded(drive, capture, voltages, noise)

    @contextmanager
    def stream(self, first: Drive, schedule: Schedule, capture: Capture) -> Iterator[Stream]:
        self.check(first, capture)
        yield _ModelStream(self, first, schedule, capture)
