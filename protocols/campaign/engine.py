"""Running experiments as campaigns: the one path for scripts, the command line and the window."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from ...drivers.bench import Bench
from ...drivers.errors import InputError, MglabError
from ..benches.recipe import BUILT_IN, Recipe, find_recipe
from ..experiment import Experiment, ExperimentLike, as_experiment
from .control import Control
from .estimate import Estimate, check_room, examine
from .notify import Notifier
from .plan import Plan, file_digest
from .pool import worker_count
from .results import Results
from .running import Event, Running
from .writer import Source, Writer

BenchLike = Bench | Recipe | str | Path | None


@dataclass(frozen=True)
class _Queued:
    folder: Path
    plan: Plan
    recipe: Recipe
    source: Source


def recipe_for(experiment: Experiment, bench: BenchLike = None, simulate: bool = False) -> Recipe:
    """The recipe of the bench that is given, or else of the experiment's own."""
    if isinstance(bench, Bench):
        bench.close()  # The process that acquires opens it again.
        bench = bench.recipe
    if isinstance(bench, Recipe):
        return (
            Recipe.of(bench.file, bench.name, True, bench.source)
            if simulate and not bench.simulated
            else bench
        )
    if not (name := bench or experiment.bench):
        raise InputError(
            "No bench was named. Set `bench` in the experiment or give --bench: "
            f"{', '.join(BUILT_IN)} or a bench file."
        )
    return find_recipe(name, simulate)


def source_of(recipe: Recipe) -> Source:
    description = recipe.file.given()
    if netlist := recipe.file.circuit.netlist:
        description["circuit"]["netlist"] = file_digest(netlist)
    return Source(recipe.name, recipe.simulated, description, recipe.to_json())


def folders_for(experiments: Sequence[ExperimentLike], out: str | Path | None) -> dict[Path, ExperimentLike]:
    """Each experiment under its campaign's folder: `out` if there is only one, else a folder in `out`."""
    if not experiments:
        raise InputError("Name at least one experiment file.")
    if len(experiments) == 1 and out is not None:
        return {Path(out): experiments[0]}
    if out is None and not all(isinstance(experiment, str | Path) for experiment in experiments):
        raise InputError("Give `out`, the folder to store the campaign in.")
    names = [
        Path(each).stem if isinstance(each, str | Path) else str(n) for n, each in enumerate(experiments, 1)
    ]
    if len({name.casefold() for name in names}) < len(names):
        raise InputError(
            "Queued experiment files need different names, since each names its campaign's folder."
        )
    return {
        Path(out or "runs", name): experiment for name, experiment in zip(names, experiments, strict=True)
    }


def _queued(experiments: Mapping[Path, ExperimentLike], bench: BenchLike, simulate: bool) -> list[_Queued]:
    queue = []
    for folder, given in experiments.items():
        experiment = as_experiment(given)
        recipe = recipe_for(experiment, bench, simulate)
        queue.append(_Queued(folder, Plan(experiment), recipe, source_of(recipe)))
    return queue


def _examined(queue: list[_Queued], timed_on: int = 0) -> list[Estimate]:
    estimates = []
    for each in queue:
        try:
            estimates.append(examine(each.folder, each.plan, each.recipe, each.source, timed_on))
        except InputError as error:
            raise InputError(f"{each.folder.name}: {error}" if len(queue) > 1 else str(error)) from None
    check_room(estimates, queue[0].folder)
    return estimates


def dry_run(
    experiment: ExperimentLike,
    *,
    bench: BenchLike = None,
    out: str | Path | None = None,
    workers: int | None = None,
    simulate: bool = False,
) -> Estimate:
    """Check every trial that `run` would do, and estimate duration and disk. Nothing is played or stored."""
    folders = folders_for([experiment], out or (None if isinstance(experiment, str | Path) else "runs"))
    return dry_run_queue(folders, bench=bench, workers=workers, simulate=simulate)[0]


def dry_run_queue(
    experiments: Mapping[Path, ExperimentLike],
    *,
    bench: BenchLike = None,
    workers: int | None = None,
    simulate: bool = False,
) -> list[Estimate]:
    return _examined(_queued(experiments, bench, simulate), worker_count(workers))


def run(
    experiment: ExperimentLike,
    *,
    bench: BenchLike = None,
    out: str | Path | None = None,
    workers: int | None = None,
    simulate: bool = False,
    on_event: Callable[[Event], None] | None = None,
    scheduler: str | None = None,
    notify: Sequence[str] = (),
    retry_failed: bool = False,
) -> Results:
    """Run an experiment as a campaign in the folder `out`, or resume the one that is there.

    `experiment` is a file's path, its tables as a dict, or an `Experiment`. `bench` overrides its own;
    with `simulate`, emulators stand in for the instruments. Simulations use `workers` cores (default: all) or
    the Dask `scheduler`. `notify` holds Apprise URLs. Failed trials run again only with `retry_failed`.
    """
    return run_queue(
        folders_for([experiment], out),
        bench=bench,
        workers=workers,
        simulate=simulate,
        on_event=on_event,
        scheduler=scheduler,
        notify=notify,
        retry_failed=retry_failed,
    )[0]


def run_queue(
    experiments: Mapping[Path, ExperimentLike],
    *,
    bench: BenchLike = None,
    workers: int | None = None,
    simulate: bool = False,
    on_event: Callable[[Event], None] | None = None,
    scheduler: str | None = None,
    notify: Sequence[str] = (),
    retry_failed: bool = False,
) -> list[Results]:
    """Check every experiment, then run each into its folder as `run` does. Stopping one ends the queue."""
    queue, cores, notifier = _queued(experiments, bench, simulate), worker_count(workers), Notifier(notify)
    for each in queue:
        if scheduler and (each.recipe.kind != "model" or each.plan.experiment.campaign.store_traces):
            raise InputError("A cluster runs model benches only, and without campaign.store_traces.")
    for recipe in {each.recipe.hold_key: each.recipe for each in queue if not each.recipe.simulated}.values():
        with recipe.open() as real:
            real.park()
    _examined(queue)
    results = []
    for each in queue:
        with ExitStack() as stack:
            control = stack.enter_context(Control(each.folder))
            writer = stack.enter_context(Writer(each.folder, each.plan, each.source))
            if retry_failed:
                writer.reopen_failed()
            _conduct(Running(writer, control, notifier, on_event, stack), each.recipe, cores, scheduler)
        results.append(Results(each.folder))
        if results[-1].status().pending:
            break
    return results


def _conduct(running: Running, recipe: Recipe, workers: int, scheduler: str | None) -> None:
    folder, had_work = running.writer.folder, running.done < running.total
    running.tell("started", f"{folder} on {recipe.name}{' (SIMULATED)' if recipe.simulated else ''}")
    ending = "finished"
    try:
        if had_work:
            _work(running, recipe, workers, scheduler)
        if running.done < running.total:
            ending = "stopped"
    except Exception as error:
        ending = f"failed: {error}"
        raise
    finally:
        text = f"{running.done:,} of {running.total:,} trials have run."
        if had_work:
            with suppress(MglabError):
                text += f" {failures:,} failed." if (failures := running.writer.count("failed")) else ""
            running.notifier.send(
                f"mglab: {folder.name} {ending.partition(':')[0]}", f"Campaign {ending}. {text}"
            )
        if not running.notifier.delivered():
            running.tell("warning", "A notification could not be delivered.")
    running.tell("ended", text)


def _work(running: Running, recipe: Recipe, workers: int, scheduler: str | None) -> None:
    if recipe.kind == "instruments":
        from .supervisor import Supervisor

        work = Supervisor(running, recipe).run
    else:
        from .simulating import Simulation

        work = Simulation(running, recipe, workers, scheduler).run
    while running.done < running.total and not running.control.stopping:
        work()
        if running.done < running.total:
            running.wait_while_paused()
