"""A queue of campaigns: all are checked, and then each is run to its end."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from ...drivers.errors import InputError, MglabError
from ..benches.recipe import Recipe
from ..experiment import Experiment
from .control import Control
from .database import Source
from .estimate import Estimate, check_room, examine
from .notify import Notifier
from .plan import Plan
from .pool import Workers
from .results import Results
from .running import Event, Running
from .writer import Writer


class Queue:
    def __init__(self, asked: Sequence[tuple[Path, Experiment, Recipe, Source]]) -> None:
        self._campaigns = [(folder, Plan(each), recipe, source) for folder, each, recipe, source in asked]

    def examined(self, timed_on: int = 0) -> list[Estimate]:
        estimates = []
        for folder, plan, recipe, source in self._campaigns:
            try:
                estimates.append(examine(folder, plan, recipe, source, timed_on))
            except InputError as error:
                named = f"{folder.name}: " if len(self._campaigns) > 1 else ""
                raise InputError(f"{named}{error}") from None
        check_room(estimates, self._campaigns[0][0])
        return estimates

    def run(
        self,
        workers: Workers,
        notifier: Notifier,
        on_event: Callable[[Event], None] | None,
        retry_failed: bool,
    ) -> list[Results]:
        results = []
        for (folder, plan, recipe, source), estimate in zip(self._campaigns, self.examined(), strict=True):
            workers.make_room(estimate.memory)
            with ExitStack() as stack:
                control = stack.enter_context(Control(folder))
                writer = stack.enter_context(Writer(folder, plan, source))
                if retry_failed:
                    writer.reopen_failed()
                _conduct(Running(writer, control, notifier, on_event, stack), recipe, workers)
            results.append(Results(folder))
            if results[-1].status().pending:
                break
        return results


def _conduct(running: Running, recipe: Recipe, workers: Workers) -> None:
    folder, had_work = running.writer.folder, running.done < running.total
    running.tell("started", f"{folder} on {recipe.name}{' (SIMULATED)' if recipe.simulated else ''}")
    ending = "stopped"
    try:
        if had_work:
            _work(running, recipe, workers)
        if running.done == running.total:
            ending = "finished"
    except Exception as error:
        ending = f"failed: {str(error).rstrip('.')}"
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


def _work(running: Running, recipe: Recipe, workers: Workers) -> None:
    if recipe.kind == "instruments":
        from .supervisor import Supervisor

        work = Supervisor(running, recipe).run
    else:
        from .simulating import Simulation

        work = Simulation(running, recipe, workers).run
    while running.done < running.total and not running.control.stopping:
        if running.done and recipe.kind != "model":
            from .rescoring import rescore_recorded

            rescore_recorded(running)
        work()
        if running.done < running.total:
            running.wait_while_paused()
