"""Watching a bench: short NARMA-10 shots, one after another, as traces and as running scores."""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..calibration.record import Calibration
from ..drivers.bench import Bench, Capture, Line
from ..drivers.errors import CircuitError, InputError, Interrupted, ShotError
from ..drivers.sampling import joined
from ..drivers.signals import Floats, Recording
from ..mock_hw.circuit.curve import transfer
from ..mock_hw.circuit.line import loop_route, tap_routes
from .benches.recipe import Recipe
from .scoring import score
from .settings import InputSettings, TrialSettings
from .tasks.dataset import joined_series
from .tasks.task import Series, Split
from .trial import Seeds, Trial, acquire, prepare

LAGS = 40
"""How far back the running memory capacity looks."""
FRAME_RATE = 50
MOST_TAPS = 32
_SPLIT = Split(LAGS, 80, 30)
_INPUTS_PER_NODE = 14
"""The running scores use the latest shots that hold this many inputs for each node."""
_COLUMNS = 600
"""The most samples of a tap in a frame."""


@dataclass(frozen=True)
class Frames:
    """Runs of samples that each start with an input, as a triggered scope would show them."""

    taps: tuple[int, ...]
    times: Floats
    """Seconds from a frame's start, (columns,)."""
    volts: NDArray[np.float32]
    """(frames, taps, columns)."""
    levels: Floats
    """The drive, (frames, levels)."""
    hold: float
    read_taps: NDArray[np.int64]
    read_times: Floats
    """Which tap each of a frame's node samples is read from, and when."""
    clipped: NDArray[np.bool_]
    """For each tap."""


@dataclass(frozen=True)
class Shot:
    """The latest shot's states, and where on its curve the node worked."""

    states: Floats
    curve: tuple[Floats, Floats]
    visited: tuple[float, float, float]
    """The lowest, median and highest input of the curve."""


@dataclass(frozen=True)
class RunningScores:
    nrmse: float
    baseline_nrmse: float
    memory_capacity: float
    inputs: int
    """How many inputs they were trained and tested on."""


@dataclass(frozen=True)
class Notice:
    """Why there are no scores. One that isn't `lasting` holds until the next good shot."""

    text: str
    lasting: bool = False


class _Turned(Exception):
    """A knob was turned during the shot."""


def starting_knobs(recipe: Recipe, calibration: Calibration | None) -> InputSettings:
    """What the calibration suggests, or else a small signal about the idle level."""
    if calibration and calibration.suggestion:
        return InputSettings.parse(calibration.suggestion.model_dump() | {"mask": "uniform"})
    limits, circuit = recipe.file.limits, recipe.file.circuit
    low, high = limits.drive or (-1.0, 1.0)
    bias, scale = limits.idle, (high - low) / 20
    theta = (circuit.resolved().delay or 0) / 64 if recipe.kind == "model" else 1e-4
    bias = float(np.clip(bias, low + scale, high - scale))
    return InputSettings(theta=theta, scale=scale, bias=bias, mask="uniform")


class Monitor:
    """`show` gets `Frames`, `Shot`, `RunningScores` and `Notice`. `knobs` gives the settings of the moment.

    Without a model's timing or a calibration, there are frames only.
    """

    def __init__(
        self,
        bench: Bench,
        calibration: Calibration | None,
        show: Callable[[object], None],
        knobs: Callable[[], InputSettings],
    ) -> None:
        self._bench, self._show, self._knobs = bench, show, knobs
        self._line = calibration.line if calibration else bench.line
        self._circuit = calibration.twin()[0] if calibration else getattr(bench, "circuit", None)
        self._seeds = itertools.count()
        self._due = 0.0

    def run(self) -> None:
        """Go on until `bench.abort` is set. Only a fault of the instruments ends it otherwise."""
        while True:
            with suppress(_Turned):
                self._hold_knobs(self._knobs())

    def _hold_knobs(self, knobs: InputSettings) -> None:
        recent: deque[tuple[Trial, Floats]] = deque(
            maxlen=math.ceil(max(_INPUTS_PER_NODE * knobs.nodes, 600) / (_SPLIT.train + _SPLIT.test))
        )
        self._due = 0.0
        while True:
            try:
                trial = self._prepared(knobs)
                states = self._played(trial)
                if states is not None:
                    recent.append((trial, states))
                    self._show(self._described(trial, states))
                    if len(recent) * _SPLIT.train >= 2 * knobs.nodes:
                        self._show(_running_scores(recent))
            except (InputError, CircuitError, ShotError) as error:
                self._show(Notice(str(error)))
                self._due = max(self._due, time.monotonic() + 0.5)
            self._pace(knobs, ahead=0.25)

    def _pace(self, knobs: InputSettings, ahead: float = math.inf) -> None:
        """Answer a stop or a turned knob. Between shots, let the frames of a fast bench be seen first."""
        while not self._bench.abort.is_set():
            if self._knobs() != knobs:
                raise _Turned
            if self._due - time.monotonic() < ahead:
                return
            self._bench.abort.wait(0.02)
        raise Interrupted("The live view was stopped.")

    def _prepared(self, knobs: InputSettings) -> Trial:
        bench, number = self._bench, next(self._seeds)
        theta = knobs.theta or 1e-4
        line = self._line or Line(knobs.nodes * theta, theta, dict.fromkeys(bench.taps, 0.0))
        settings = TrialSettings.parse({"task": _SPLIT._asdict(), "input": knobs})
        trial = prepare(settings, Seeds(0, number, number), bench, line)
        spread = np.linspace(len(bench.taps) - 1, 0, min(MOST_TAPS, bench.most_lines)).round().astype(int)
        taps = tuple(sorted({*(trial.capture.taps or ()), *(bench.taps[at] for at in spread)}))
        capture = replace(trial.capture, markers=self._line is not None)
        with suppress(InputError):  # At a short θ, a multiplexed converter can't take every tap.
            bench.check(trial.drive, replace(capture, taps=taps))
            capture = replace(capture, taps=taps)
        return replace(trial, capture=capture)

    def _played(self, trial: Trial) -> Floats | None:
        cutter = _Cutter(trial)

        def cut(piece: Recording) -> None:
            self._pace(trial.settings.input)
            if frames := cutter.add(piece):
                self._due = max(self._due, time.monotonic()) + len(frames.volts) / FRAME_RATE
                self._show(frames)

        if self._line is None:
            cut(self._bench.play(trial.drive, Capture(trial.capture.taps, markers=False)))
            return None
        return acquire(trial, self._bench, cut).states

    def _described(self, trial: Trial, states: Floats) -> Shot:
        assert self._circuit
        routes, loop = tap_routes(self._circuit), loop_route(self._circuit)
        read = [routes[tap] for tap in trial.schedule.taps.tolist()]
        node = ((states - [route.offset for route in read]) / [sum(route.gains) for route in read]).ravel()
        ends, first = np.arange(len(node)), LAGS * states.shape[1]
        z = trial.drive.levels + sum(loop.gains) * np.interp(ends - loop.delay / trial.drive.hold, ends, node)
        low, middle, high = np.quantile(z[first:], [0, 0.5, 1])
        table, knee = self._circuit.curve, self._circuit.knee
        left, right = (table.low, table.high) if table else (-0.5 * knee, 2.2 * knee)
        inputs = np.linspace(min(left, low), max(right, high), 300)
        return Shot(states[LAGS:], (inputs, transfer(self._circuit, inputs)), (low, middle, high))


def _running_scores(recent: deque[tuple[Trial, Floats]]) -> RunningScores:
    """Each shot gives training and test inputs. The one recording serves both tasks."""
    settings, split = recent[0][0].settings, _SPLIT
    states = np.concatenate([states for _, states in recent])
    narma = [Series(trial.data.inputs, trial.data.targets) for trial, _ in recent]
    errors = score(settings, joined_series(narma, split, settings), states).scores
    recalled = [
        Series(one.inputs, sliding_window_view(np.pad(one.inputs[:-1, 0], (LAGS, 0)), LAGS)[:, ::-1])
        for one in narma
    ]
    memory = settings.changed({"task.kind": "memory_capacity", "task.lags": LAGS})
    capacity = score(memory, joined_series(recalled, split, memory), states).scores["memory_capacity"]
    inputs = len(recent) * (split.train + split.test)
    return RunningScores(errors["nrmse"], errors["baseline_nrmse"], capacity, inputs)


class _Cutter:
    """Cuts a shot's pieces into frames, one for each input."""

    def __init__(self, trial: Trial) -> None:
        self._trial, self._next = trial, 0
        self._pieces: list[Recording] = []
        self._nodes = trial.settings.input.nodes
        self._count = min(self._nodes, _COLUMNS // 6)
        """Levels in a frame."""

    def add(self, piece: Recording) -> Frames | None:
        drive, schedule, nodes = self._trial.drive, self._trial.schedule, self._nodes
        period, width = nodes * drive.hold, self._count * drive.hold
        self._pieces = [each for each in self._pieces if _end(each) > self._next * period] + [piece]
        last = min(math.floor((_end(piece) - width) / period), len(drive.levels) // nodes - 1)
        inputs, self._next = np.arange(self._next, last + 1), max(self._next, last + 1)
        if not len(inputs):
            return None
        recording = joined(iter(self._pieces))
        times = np.linspace(0, width, int(np.clip(width / recording.interval, 3 * self._count, _COLUMNS)))
        volts = np.empty((len(inputs), len(recording.channels), len(times)), np.float32)
        for row, channel in enumerate(recording.channels):
            places = (inputs[:, None] * period + times - channel.start) / recording.interval
            before = np.clip(places.astype(np.int64), 0, recording.samples - 2)
            left, right = (channel.codes[at].astype(np.float32) for at in (before, before + 1))
            volts[:, row] = (left + (right - left) * (places - before)) * channel.scale + channel.offset
        instants = ((np.arange(nodes) + 1) * drive.hold + schedule.lags) % period
        return Frames(
            tuple(channel.tap or 0 for channel in recording.channels),
            times,
            volts,
            drive.levels.reshape(-1, nodes)[inputs, : self._count],
            drive.hold,
            schedule.taps[instants <= width],
            instants[instants <= width],
            np.array([channel.clipped() > 0 for channel in piece.channels]),
        )


def _end(piece: Recording) -> float:
    return min(channel.start for channel in piece.channels) + (piece.samples - 1) * piece.interval
