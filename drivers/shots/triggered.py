"""The bench on which a generator plays stored waveforms, and triggers a scope or DAQ that records them."""

import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..bench import Bench, Capture, Limits, Readings, Schedule
from ..errors import InputError, Interrupted
from ..holding import Hold, left_live
from ..roles import Acquisition, Awg, Digitiser, DigitiserLimits, Port
from ..sampling import read_levels
from ..signals import Drive, Recording
from . import ranging
from .markers import retimed
from .planner import OVERLAP, Plan, Shot, plan_run
from .ranging import Extent, RangeMemory, Spans
from .records import Average, between, in_pieces, samples_of
from .settings import AwgSettings, Wiring
from .station import Station
from .vetting import Freshness, check_taps, find_markers

RANGE_ATTEMPTS = 6
SHOT_OVERHEAD = 0.3
"""About how many seconds real instruments take to set up a shot."""
TRANSFER_RATE = 3e6
"""About how many samples a second they hand over."""


class TriggeredBench(Bench):
    """A generator into the circuit, and a digitiser on its taps and on the generator's trigger output."""

    def __init__(
        self,
        name: str,
        limits: Limits,
        awg: AwgSettings,
        wiring: Wiring,
        open_awg: Callable[[], Awg],
        open_digitiser: Callable[[], Digitiser],
        *,
        simulated: bool,
        hold_key: str | None = None,
        on_close: Callable[[], None] | None = None,
    ) -> None:
        self._station = Station(awg, limits.idle, open_awg, open_digitiser)
        super().__init__(name, limits, tuple(sorted(wiring.taps)), simulated=simulated)
        self.awg_settings, self.wiring = awg, wiring
        self._hold_key, self._on_close = hold_key, on_close
        self._hold = Hold(hold_key, self) if hold_key else None
        self._ranges = RangeMemory()
        self._freshness = Freshness()
        self._last_played = (0, 0)

    @property
    def live(self) -> bool:
        return self._station.live

    @live.setter
    def live(self, value: bool) -> None:
        self._station.live = value

    @property
    def station(self) -> Station:
        """The instruments, held by this process. An output that a dead process left live is parked first."""
        abandoned = bool(self._hold_key and not self._station.connected and left_live(self._hold_key))
        if self._hold:
            self.live = self.live or abandoned
            self._hold.take()
        if abandoned:
            self._station.park()
        return self._station

    def check(self, drive: Drive, capture: Capture) -> None:
        self._plan(drive, capture)

    def duration(self, drive: Drive, capture: Capture) -> float:
        plan = self._plan(drive, capture)
        transfer = plan.duration / plan.interval * len(self._inputs(capture)) / TRANSFER_RATE
        return plan.count * (SHOT_OVERHEAD + capture.shots * (plan.duration + transfer))

    def pieces(self, drive: Drive, capture: Capture) -> Iterator[Recording]:
        return self._pieces(drive, capture, as_calibrated=False)

    def sample(
        self,
        drive: Drive,
        schedule: Schedule,
        capture: Capture,
        on_piece: Callable[[Recording], None] | None = None,
    ) -> Readings:
        """As for any bench, and each tap must show the markers when `capture.line` says that it will."""
        return read_levels(self._pieces(drive, capture, as_calibrated=True), drive, schedule, on_piece)

    def snapshot(self) -> dict[str, Any]:
        return self._station.snapshot()

    def transcripts(self) -> dict[str, str]:
        """What was said to and by each instrument, across reconnections."""
        return self._station.transcripts()

    def park(self) -> None:
        self.station.park()

    def close(self) -> None:
        try:
            if self._station.connected or self.live:
                self._station.park()
        finally:
            self._station.disconnect()
            if self._hold:
                self._hold.release()
            if self._on_close:
                self._on_close()

    def _inputs(self, capture: Capture) -> dict[Port, int | None]:
        """The tap on each input to record: the first connected one first, for the markers, and the monitor last."""
        taps = set(capture.taps or self.taps)
        if missing := taps.difference(self.taps):
            raise InputError(
                f"Tap {min(missing)} isn't wired to bench {self.name}, which has taps "
                f"{', '.join(map(str, self.taps))}. Use those, or wire it and add it to the bench file."
            )
        inputs: dict[Port, int | None] = {
            self.wiring.taps[tap]: tap
            for tap in self.taps
            if tap in taps or (capture.markers and tap == self.taps[0])
        }
        return inputs if self.wiring.monitor is None else inputs | {self.wiring.monitor: None}

    def _plan(self, drive: Drive, capture: Capture, most: float = math.inf) -> Plan:
        if not len(drive.levels) or not 0 < drive.hold < math.inf or capture.shots < 1:
            raise InputError("A drive needs at least one level, a hold time above 0, and at least one shot.")
        super().check(drive, capture)
        inputs = self._inputs(capture)
        awg, digitiser = self.station.limits(list(inputs))
        peak = max(float(np.abs(drive.levels).max()), abs(drive.rest), abs(self.limits.idle))
        if peak > (reach := awg.peak * self.awg_settings.delivered):
            load = f" into {self.awg_settings.load:g} Ω" if self.awg_settings.load else ""
            raise InputError(
                f"The drive reaches {peak:.4g} V, but the generator gives at most ±{reach:.4g} V{load}. "
                "Lower input.scale, input.offset or input.bias."
            )
        return plan_run(drive, capture, awg, digitiser, len(inputs), most)

    def _pieces(self, drive: Drive, capture: Capture, as_calibrated: bool) -> Iterator[Recording]:
        plan, inputs = self._plan(drive, capture), self._inputs(capture)
        limits = self._station.limits(list(inputs))[1]
        known = self._ranges.recall(drive)
        spans = {port: known.get(port) or ranging.first_guess(drive, limits) for port in inputs}
        # Timebases come in steps, so a record can be longer, and coarser, than the limits suggest.
        while (
            self._station.configure(_acquisition(plan, spans)).interval
            > 1.05 * drive.hold / plan.fewest_samples
        ):
            plan = self._plan(drive, capture, 0.75 * plan.longest)
        if not known.keys() >= inputs.keys() and len(drive.levels) > 2 * ranging.SCOUT_LEVELS:
            self._scout(drive, capture, spans, limits)

        salt, wanted = self._salt(drive, capture), capture.taps or self.taps
        if capture.arrival is None and capture.line:
            capture = replace(capture, arrival=capture.line.arrival)
        for number in range(plan.count):
            recording = self._averaged(plan, plan.shot(number, salt), capture, spans, limits, as_calibrated)
            self._ranges.keep(drive, spans)
            capture = replace(capture, arrival=recording.info.get("arrival", capture.arrival))
            channels = (*map(recording.tap, wanted), *(c for c in recording.channels if c.tap is None))
            yield from in_pieces(replace(recording, channels=channels), OVERLAP * drive.hold)

    def _salt(self, drive: Drive, capture: Capture) -> str:
        """Gives a drive new markers when it is played twice running, so that a stale record can't match."""
        played, (last, times) = zlib.crc32(np.ascontiguousarray(drive.levels).data), self._last_played
        self._last_played = played, times + 1 if played == last else 0
        return f"{capture.seed} {self._last_played[1]}"

    def _scout(self, drive: Drive, capture: Capture, spans: Spans, limits: DigitiserLimits) -> None:
        """Range on a short stretch, so that a long run is seldom played twice."""
        awg, inputs = self._station.limits(list(spans))[0], self._inputs(capture)
        brief = replace(capture, markers=False, samples_per_level=None, washout=0.0)
        plan = plan_run(ranging.scout_drive(drive), brief, awg, limits, len(spans))
        plan = replace(plan, samples_per_level=plan.fewest_samples)
        shot = plan.shot(0)
        with self._playing(shot, drive.hold):
            _, extents, _ = self._ranged(plan, shot, inputs, spans, limits, slack=0.15)
        spans.update({port: extent.fitting() for port, extent in extents.items()})

    def _playing(self, shot: Shot, hold: float) -> Any:
        if self.abort.is_set():
            raise Interrupted("The shot was stopped.")
        self.limits.check(shot.levels)
        self._freshness.forget(_identity(shot))
        return self.station.playing(shot.levels, hold)

    def _averaged(
        self,
        plan: Plan,
        shot: Shot,
        capture: Capture,
        spans: Spans,
        limits: DigitiserLimits,
        as_calibrated: bool,
    ) -> Recording:
        """One shot's share of the run in drive time, as the mean of its repeats."""
        hold, inputs = plan.drive.hold, self._inputs(capture)
        info: dict[str, Any] = {"shots": capture.shots, "parts": plan.count, "replays": 0}
        average, arrival = None, capture.arrival
        with self._playing(shot, hold) as actual:
            for _ in range(capture.shots):
                record, _, replays = self._ranged(plan, shot, inputs, spans, limits, 0.0 if average else 0.5)
                clock = actual / hold
                origin = shot.zero * actual
                if shot.marked:
                    found = find_markers(record, shot.marked, capture.line, arrival)
                    check_taps(record, shot.marked, found, capture.line if as_calibrated else None)
                    clock, arrival = found.clock, found.arrival if arrival is None else arrival
                    origin = found.origin + (shot.zero - shot.marked.first) * hold * clock
                    measured = {
                        "arrival": arrival,
                        "latency": found.origin - shot.marked.first * hold * clock,
                        "clock_error": clock - 1,
                        "alignment_error": found.error,
                        "delivered": found.delivered,
                    }
                    info |= {key: value for key, value in measured.items() if value is not None}
                info["replays"] += replays
                record = retimed(record, origin, clock)
                share = between(record, (shot.start - OVERLAP + 1) * hold, (shot.stop + OVERLAP - 1) * hold)
                if average:
                    average.add(record)
                else:
                    average = Average(share)
            granted = self._station.configure(_acquisition(plan, spans)).spans
        assert average
        recording = average.result()
        info["samples_per_level"] = hold / recording.interval
        info["ranges"] = {
            c.name: list(granted[port]) for c, port in zip(recording.channels, inputs, strict=True)
        }
        return replace(recording, info=info)

    def _ranged(
        self,
        plan: Plan,
        shot: Shot,
        inputs: dict[Port, int | None],
        spans: Spans,
        limits: DigitiserLimits,
        slack: float,
    ) -> tuple[Recording, dict[Port, Extent], int]:
        """Play until no input clips, and none would fit in `slack` of its range. It updates `spans`.

        Gives the record, what each input showed, and how many records were thrown away.
        """
        station, widenings = self._station, 0
        begin = (shot.marked.opening if shot.marked else shot.zero + shot.start - OVERLAP) * plan.drive.hold
        for attempt in range(RANGE_ATTEMPTS + 1):
            granted = station.configure(_acquisition(plan, spans)).spans
            record = station.take(_acquisition(plan, spans), self.abort)
            self._freshness.check(record, _identity(shot))
            pairs = zip(record.channels, inputs.values(), strict=True)
            record = replace(record, channels=tuple(replace(channel, tap=tap) for channel, tap in pairs))
            used = samples_of(
                record, max(0, int((begin - record.channels[0].start) / record.interval)), record.samples
            )
            channels = dict(zip(inputs, used.channels, strict=True))
            extents = {port: Extent.of(channel, limits.bits) for port, channel in channels.items()}
            clipped = [port for port in inputs if extents[port].clipped]
            wasteful = [
                port for port in inputs if port not in clipped and extents[port].wastes(spans[port], slack)
            ]
            if attempt >= RANGE_ATTEMPTS - 3:
                wasteful = []
            for port in clipped:
                tries = widenings if attempt < RANGE_ATTEMPTS else -1
                spans[port] = ranging.widened(
                    extents[port], channels[port], granted[port], limits.widest, tries
                )
            widenings += bool(clipped)
            spans.update({port: extents[port].fitting() for port in wasteful})
            if wasteful and not clipped:
                offered = station.configure(_acquisition(plan, spans)).spans
                wasteful = [port for port in wasteful if np.ptp(offered[port]) < 0.7 * np.ptp(granted[port])]
            if not clipped and not wasteful:
                break
        return record, extents, attempt


def _acquisition(plan: Plan, spans: Spans) -> Acquisition:
    return Acquisition(dict(spans), plan.duration, plan.interval)


def _identity(shot: Shot) -> int:
    return zlib.crc32(shot.levels.data)
