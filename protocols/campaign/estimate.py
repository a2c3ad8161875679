"""Checking every trial of a plan before anything plays, and what the campaign will take."""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from ...drivers.bench import Bench, Line
from ...drivers.errors import InputError, MglabError
from ...drivers.schema import si
from ..benches.recipe import Recipe
from ..experiment import CampaignSettings
from ..footprint import input_count
from ..trial import Trial, check, closes_loop, prepare, run_trial, trial_recipe
from .database import FILE, explained
from .plan import Condition, Plan
from .wording import span
from .writer import Source, stored_conditions

_ROW_BYTES = 400
_SPARE_BYTES = 2_000_000
_TRACE_SAMPLES = 10
"""Samples a level to reckon with, where the bench chooses."""


@dataclass(frozen=True)
class Estimate:
    """What is still to do."""

    trials: int
    shots: int
    """Recordings: trials that differ only in the readout share one."""
    seconds: float | None
    """Bench time on instruments, computing time otherwise. None until a bench is calibrated."""
    disk: int
    free: int
    """Bytes needed, and bytes free."""

    def __str__(self) -> str:
        lasting = "a duration that needs a calibration" if self.seconds is None else span(self.seconds)
        return (
            f"{self.trials:,} trials from {self.shots:,} shots; {lasting}; "
            f"{si(self.disk, 'B')} of disk ({si(self.free, 'B')} free)"
        )


def keeps_states(options: CampaignSettings, recipe: Recipe) -> bool:
    by_default = recipe.kind != "model"
    return options.store_traces or (by_default if options.store_states is None else options.store_states)


def trial_duration(trial: Trial, bench: Bench) -> float:
    """Seconds on real instruments, closed loops included."""
    task = trial.settings.task
    loops = len(task.closed_loop) if closes_loop(trial.settings) else 0
    steps = task.loop_time / task.control_period + trial.data.split.washout
    loop = trial.drive.settle + steps * trial.settings.input.nodes * trial.drive.hold
    return bench.duration(trial.drive, trial.capture) + loops * loop


def _benches(conditions: list[Condition], recipe: Recipe) -> Iterator[tuple[Condition, Bench, Line | None]]:
    """Each condition's bench, kept open from one to the next where it is the same."""
    with ExitStack() as stack:
        bench, line = None, None
        for condition in conditions:
            own = trial_recipe(condition.settings, recipe)
            if bench is None or own.kind == "model" or own.key != bench.recipe.key:
                stack.close()
                bench = stack.enter_context(own.open())
                if (line := bench.line) is None:
                    from ...calibration.keeping import current

                    line = calibration.line if (calibration := current(own.key)) else None
            yield condition, bench, line


def _pending(folder: Path, plan: Plan, source: Source) -> list[int]:
    """For each condition, how many trials are still to do. A changed campaign is refused."""
    counts = [condition.settings.repeats for condition in plan.conditions]
    if not (folder / FILE).is_file():
        return counts
    with explained(folder), closing(sqlite3.connect(folder / FILE, timeout=30)) as db:
        matches = stored_conditions(db, folder, plan, source)
        query = "SELECT condition, count(*) FROM trials WHERE role = 'trial' AND status != 'pending'"
        finished = dict(db.execute(f"{query} GROUP BY condition")) if any(matches) else {}
    return [
        count - (finished.get(old.number, 0) if old else 0)
        for count, old in zip(counts, matches, strict=True)
    ]


def _file_bytes(condition: Condition, bench: Bench, traces: bool) -> int:
    settings = condition.settings
    inputs, nodes = input_count(settings), settings.input.nodes
    size = 8 * inputs * (nodes + 4) + 20_000
    if traces:
        taps = settings.readout.lines or (1 if bench.recipe.kind == "model" else bench.most_lines)
        size += 8 * inputs * nodes * taps * (settings.acquisition.samples_per_level or _TRACE_SAMPLES)
    return size


def examine(folder: Path, plan: Plan, recipe: Recipe, source: Source, timed_on: int = 0) -> Estimate:
    """Refuse a plan that the bench, the stored campaign or the disk can't take.

    With `timed_on` workers it also finds the duration, on a model by running a few trials.
    """
    options = plan.experiment.campaign
    pending = _pending(folder, plan, source)
    shots: dict[str, tuple[Condition, int]] = {}
    trials: dict[str, int] = {}
    for condition, count in zip(plan.conditions, pending, strict=True):
        if count > shots.get(condition.recording, (condition, 0))[1]:
            shots[condition.recording] = (condition, count)
        trials[condition.recording] = trials.get(condition.recording, 0) + count
    disk, seconds, calibrated = _ROW_BYTES * sum(pending), 0.0, True
    for condition, bench, line in _benches([condition for condition, _ in shots.values()], recipe):
        count = shots[condition.recording][1]
        try:
            check(condition.settings, bench, line)
        except InputError as error:
            raise InputError(f"With {condition}: {error}" if condition.labels else str(error)) from None
        if keeps_states(options, recipe):
            disk += count * _file_bytes(condition, bench, options.store_traces)
            disk += (trials[condition.recording] - count) * _file_bytes(condition, bench, False)
        calibrated &= line is not None
        if timed_on and line and recipe.kind == "instruments":
            seconds += count * trial_duration(
                prepare(condition.settings, condition.seeds(0), bench, line), bench
            )
    if recipe.kind == "instruments" and options.reference_every:
        share = 1 + 1 / options.reference_every
        disk, seconds = int(disk * share), seconds * share
    elif timed_on and recipe.kind == "model" and shots:
        seconds = (
            _computing_time([condition for condition, _ in shots.values()], recipe) * sum(pending) / timed_on
        )
    free = shutil.disk_usage(
        next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    ).free
    known = timed_on and calibrated and recipe.kind != "spice"
    return Estimate(
        sum(pending), sum(count for _, count in shots.values()), seconds if known else None, disk, free
    )


def check_room(estimates: list[Estimate], folder: Path) -> None:
    needed, free = sum(estimate.disk for estimate in estimates), estimates[0].free
    if needed and needed + _SPARE_BYTES > free:
        raise InputError(
            f"The campaign needs about {si(needed + _SPARE_BYTES, 'B')} of disk in {folder}, and "
            f"{si(free, 'B')} is free. Choose another disk or fewer repeats, or turn off "
            "campaign.store_traces or campaign.store_states."
        )


def _computing_time(conditions: list[Condition], recipe: Recipe) -> float:
    """Seconds for a trial, averaged over a few conditions."""
    times: list[float] = []
    for repeat, condition in enumerate([conditions[0], *conditions[:: max(1, len(conditions) // 8)]]):
        start = time.perf_counter()
        with suppress(MglabError):
            run_trial(condition.settings, condition.seeds(repeat), recipe)
        times.append(time.perf_counter() - start)
        if sum(times[1:]) > 3:
            break
    return sum(times[1:]) / len(times[1:])  # The first also loads the solver.
