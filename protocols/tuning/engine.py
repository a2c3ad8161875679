"""`mglab.tune`: search on the model or twin, confirm on the bench, and score the winner once."""

import hashlib
import math
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from ...drivers.disk import whole_file
from ...drivers.errors import InputError, MglabError
from ...drivers.processes import this_process
from ...drivers.schema import flattened
from ..benches.recipe import Recipe
from ..campaign.control import Control
from ..campaign.database import FILE as CAMPAIGN_FILE
from ..campaign.engine import BenchLike, folders_for, recipe_for, source_of
from ..campaign.plan import Plan
from ..campaign.pool import worker_count
from ..campaign.resuming import differences
from ..campaign.running import Event
from ..experiment import Experiment, ExperimentLike, as_experiment
from ..footprint import check_memory
from ..tasks.catalogue import find_task
from ..tasks.dataset import split_of
from ..trial import Seeds, trial_recipe
from . import search
from .candidates import Candidate, Judge
from .journal import FORMAT, Journal, writing
from .on_bench import Shots, design_of, first_calibration, run_campaign, twin_of
from .progress import Progress
from .results import BEST, FINAL, UNTUNED, Tuning
from .settings import SearchSettings
from .space import MASK, Space
from .surrogate import Surrogate

_FEW = 4
"""Shots in one round on the bench."""
_MOST_ROUNDS = 5
_LATER_SHARE = 5
"""After a refit, the search gets one part in this many of its first budget."""


def tune(
    experiment: ExperimentLike,
    *,
    bench: BenchLike = None,
    out: str | Path | None = None,
    workers: int | None = None,
    simulate: bool = False,
    on_event: Callable[[Event], None] | None = None,
    abort: threading.Event | None = None,
) -> Tuning:
    """Search an experiment's `[tune]` ranges in the folder `out`, or resume the search that is there.

    The winner is written to `best.toml` and scored on test data. Other arguments are as for `run`. Events of kind
    `candidate` name the stage in `text` and hold `scores["score"]`. Setting `abort` raises `Interrupted`.
    """
    if out is None and isinstance(experiment, str | Path):
        out = Path("runs", f"{Path(experiment).stem}-tuning")
    (folder,) = folders_for([experiment], out)
    given = as_experiment(experiment)
    recipe, cores = recipe_for(given, bench, simulate), worker_count(workers)
    _refuse_unfit(given, recipe, folder)
    with ExitStack() as stack:
        control = stack.enter_context(Control(folder))
        journal = stack.enter_context(writing(folder))
        _begin(journal, given, recipe)
        stack.callback(journal.note, process=None)
        stack.enter_context(threadpool_limits(1))
        total = _planned(given, recipe)
        progress = Progress(journal, control, stack, workers=cores, total=total, on_event=on_event, abort=abort)
        progress.tell("started", f"{folder} on {recipe.name}{' (SIMULATED)' if recipe.simulated else ''}")
        if "best" not in journal.facts():
            space, winner = _search(progress, given, recipe)
            best = space.base.changed(space.changes(winner.values, winner.mask) | {"bench": recipe.source})
            progress.flush()
            journal.note(winner=asdict(winner), best=best.given())
        _score_winner(progress, given, recipe)
        journal.note(finished=True)
    return Tuning(folder)


def _refuse_unfit(experiment: Experiment, recipe: Recipe, folder: Path) -> None:
    """Whatever can be refused before anything is played or stored."""
    space, task, kind = Space(experiment, recipe.file.circuit.delay), experiment.task, experiment.task.kind
    on_twin = recipe.kind == "model" or experiment.search.twin
    if folder.is_file() or (folder / CAMPAIGN_FILE).exists():
        raise InputError(f"{folder} is a file or a campaign. A search needs a folder of its own.")
    if experiment.sweep:
        raise InputError("An experiment can't be swept and tuned at once. Remove [sweep], and sweep best.toml later.")
    if kind in ("orbit", "transfer_curve") or experiment.readout.source != "circuit":
        raise InputError("Tuning needs a task with a score, and the circuit as readout.source.")
    if task.folds > 1 and find_task(kind).available:
        raise InputError("task.folds: folds test on all of the recorded data, which leaves none to tune on.")
    if space.mask_bounds and (kind == "rank" or not on_twin):
        raise InputError(f"tune: {MASK} is tuned by gradients, which need a twin and a task with targets.")
    if not on_twin and not experiment.search.shots:
        raise InputError("search.shots must be above 0 when search.twin is off.")
    if recipe.kind != "model":
        Space(experiment, math.inf)
    split_of(experiment)
    check_memory(experiment)
    trial_recipe(space.base.changed(space.changes(space.values(space.start())) if _designs(space) else {}), recipe)


def _designs(space: Space) -> bool:
    return any(key.startswith(("circuit.", "converter.")) for key in space.axes)


def _begin(journal: Journal, experiment: Experiment, recipe: Recipe) -> None:
    """Note what this search is, or refuse to resume another."""
    source, stored = source_of(recipe), journal.facts()
    tables = {"search": experiment.search.model_dump(mode="json", exclude={"compare"}), "bench": source.description}
    identity = Plan(experiment).conditions[0].identity | dict(flattened(tables))
    identity |= {"simulated": recipe.simulated, "tune": list(experiment.given()["tune"])}
    identity |= {f"tune.{key}": value for key, value in experiment.given()["tune"].items()}
    if journal.candidates() and (changes := differences(stored["identity"], identity)):
        raise InputError(
            f"{journal.folder} holds a search with other settings:\n"
            + "".join(f"  {line}\n" for line in changes[:12])
            + "Only repeats may change. Restore these settings, or choose another folder."
        )
    for request in journal.folder.glob("*.request"):
        request.unlink()
    journal.note(
        format=FORMAT, identity=identity, experiment=experiment.given(), bench=recipe.name, simulated=recipe.simulated,
        headline=find_task(experiment.task.kind).headline, process=this_process(), finished=False,
    )  # fmt: skip


def _rounds(settings: SearchSettings) -> int:
    return min(_MOST_ROUNDS, math.ceil(settings.shots / _FEW))


def _planned(experiment: Experiment, recipe: Recipe) -> int:
    """About how many candidates, gradient steps and shots the search takes."""
    settings, masks = experiment.search, MASK in experiment.tune
    work = (settings.budget if len(experiment.tune) > masks else 1) + settings.steps * masks
    if recipe.kind == "model":
        return work
    later = max(_rounds(settings) - 1, 0) * ((settings.steps if masks else settings.budget) // _LATER_SHARE + _FEW)
    return settings.shots + (work + later) * settings.twin


def _search_seeds(experiment: Experiment) -> tuple[int, Seeds]:
    """A `seed` that no experiment file would have, and the seeds of its first trial."""
    seed = 2**48 + int.from_bytes(hashlib.sha256(f"search {experiment.seed}".encode()).digest()[:6])
    return seed, Plan(experiment.changed({"seed": seed, "paired": True})).conditions[0].seeds(0)


def _search(progress: Progress, experiment: Experiment, recipe: Recipe) -> tuple[Space, Candidate]:
    settings, (seed, seeds), shots = experiment.search, _search_seeds(experiment), None
    if recipe.kind == "model":
        space, surrogate = Space(experiment, recipe.file.circuit.delay), Surrogate(recipe)
    elif recipe.kind == "instruments" and _designs(space := Space(experiment, recipe.circuit.delay)):
        surrogate, shots = design_of(recipe), Shots(progress, recipe, experiment, None, seed)
    else:
        calibration = first_calibration(progress, trial_recipe(experiment, recipe))
        space, surrogate = Space(experiment, calibration.line.delay), twin_of(calibration, recipe)
        shots = Shots(progress, recipe, experiment, calibration, seed)
    judge = Judge(space, surrogate, seeds, settings.series)
    if shots and not settings.twin:
        return space, _winner(judge, search.explore(judge, partial(shots.play, judge), settings.shots))

    allowed = partial(shots.can_play, judge) if shots else lambda _: True
    found = search.explore(judge, search.on_surrogate(judge, progress), settings.budget)
    if space.mask_bounds:
        starts = search.best_few(judge, found, settings.starts, allowed)
        found += search.refine(judge, progress, starts, settings.steps)
    _winner(judge, found)
    confirmed = _confirm(progress, judge, shots, found, settings) if shots else []
    if confirmed:
        return space, _winner(judge, confirmed)
    return space, _winner(judge, search.best_few(judge, found, 1, allowed))


def _confirm(
    progress: Progress, judge: Judge, shots: Shots, found: list[Candidate], settings: SearchSettings
) -> list[Candidate]:
    """Rounds of: play the twin's best few, refit the twin, and search it again from the bench's best."""
    played: list[Candidate] = []

    def is_new(candidate: Candidate) -> bool:
        known = any((shot.values, shot.mask) == (candidate.values, candidate.mask) for shot in played)
        return not known and shots.can_play(judge, candidate)

    for rounds_left in range(_rounds(settings), 0, -1):
        count = math.ceil(shots.left / rounds_left)
        played += shots.play(judge, search.best_few(judge, found, count, is_new, apart=0.01))
        if not shots.left or rounds_left == 1:
            break
        judge = shots.corrected(judge)
        scorer = search.on_surrogate(judge, progress)
        leaders = search.best_few(judge, played, 2, lambda _: True, apart=0.01)
        found = search.rescored(scorer, search.best_few(judge, found, _FEW, is_new))
        if leaders and judge.space.mask_bounds:
            found += search.refine(judge, progress, leaders, settings.steps // _LATER_SHARE)
        elif leaders:
            found += search.converge(judge, scorer, settings.budget // _LATER_SHARE, leaders[0], 0.05)
    return played


def _winner(judge: Judge, found: Sequence[Candidate]) -> Candidate:
    if not found:
        raise MglabError("The bench can play none of the candidates within its limits and search.bench_time.")
    if (best := min(found, key=judge.cost)).score is None:
        kind = Counter((each.error or "")[:16] for each in found).most_common(1)[0][0]
        cause = next(each.error for each in found if (each.error or "").startswith(kind))
        raise MglabError(f"All {len(found):,} candidates failed. Mostly: {cause}")
    return best


def _score_winner(progress: Progress, experiment: Experiment, recipe: Recipe) -> None:
    kept: dict[str, Any] = {"repeats": experiment.repeats, "readout.score_on": "test"}
    best = Experiment.parse(progress.journal.facts()["best"]).changed(kept)
    with whole_file(progress.folder / BEST) as partial_file:
        partial_file.write_text(f"# Found by `mglab tune`.\n{best.to_toml()}", encoding="utf-8")
    run_campaign(progress, FINAL, best, recipe, "Scoring the winner on test data")
    if experiment.search.compare:
        try:
            untuned = Space(experiment).base.changed(kept)
            run_campaign(progress, UNTUNED, untuned, recipe, "Scoring the untuned settings")
        except InputError as error:
            progress.tell("warning", f"The untuned settings can't be scored. {error}")
