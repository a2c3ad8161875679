"""Campaigns that wait their turn, and the process that runs them. It outlives the window that started it.

Each bench's output has a lane of its own, and all simulations share one.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from ...drivers.disk import file_name, home, whole_file
from ...drivers.errors import InputError, Interrupted, MglabError
from ...drivers.processes import DETACHED, is_alive, this_process
from ...protocols.benches.recipe import Recipe
from ...protocols.experiment import Experiment

if TYPE_CHECKING:
    from ...protocols.campaign.running import Event

SIMULATIONS = "simulations"


@dataclass(frozen=True)
class Entry:
    """One campaign's place in the queue. It keeps the settings as they were when it was queued."""

    folder: str
    experiment: dict[str, Any]
    recipe: str
    tunes: bool
    lane: str
    queued: float
    process: dict[str, Any] | None = None
    """The process that has taken it."""
    error: str = ""

    @property
    def state(self) -> str:
        """queued, starting (or further on, as its folder tells), failed or interrupted."""
        if self.error or not self.process:
            return "failed" if self.error else "queued"
        return "starting" if is_alive(self.process) else "interrupted"

    def save(self) -> None:
        with whole_file(_path(self.folder)) as partial:
            partial.write_text(json.dumps(asdict(self)), encoding="utf-8")


def _path(folder: str | Path, suffix: str = ".json") -> Path:
    return home("queue") / f"{file_name(str(folder))}{suffix}"


def entries() -> list[Entry]:
    """In their order of running."""
    found = []
    for path in home("queue").glob("*.json"):
        with suppress(FileNotFoundError, PermissionError):  # Its process is removing or replacing it.
            found.append(Entry(**json.loads(path.read_text(encoding="utf-8"))))
    return sorted(found, key=lambda entry: entry.queued)


def add(experiment: Experiment, recipe: Recipe, folder: Path, tunes: bool = False) -> None:
    """Queue a campaign or a search, or the rest of one."""
    folder = folder.resolve()
    if any(entry.folder == str(folder) and entry.state == "starting" for entry in entries()):
        raise InputError(f"The campaign in {folder} is running already.")
    lane = recipe.hold_key if recipe.kind == "instruments" else SIMULATIONS
    Entry(str(folder), experiment.given(), recipe.to_json(), tunes, lane, time.time()).save()
    start(lane)


def remove(folder: Path) -> None:
    _path(folder).unlink(missing_ok=True)


def start(lane: str) -> None:
    """Have the lane's waiting campaigns run, unless that is being done."""
    release(lane)
    with _path(lane, ".log").open("ab") as log:
        command = [sys.executable, "-P", "-m", __name__, lane]
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **DETACHED)


def hold(lane: str) -> None:
    """Start no more of the lane's campaigns until it is released. One that is just starting pauses."""
    _path(lane, ".hold").touch()


def release(lane: str) -> None:
    _path(lane, ".hold").unlink(missing_ok=True)


def is_held(lane: str) -> bool:
    return _path(lane, ".hold").exists()


def _next(lane: str) -> Entry | None:
    waiting = (entry for entry in entries() if entry.lane == lane and entry.state == "queued")
    return None if is_held(lane) else next(waiting, None)


def _run(entry: Entry) -> None:
    from ...protocols.campaign.engine import run
    from ...protocols.tuning.engine import tune
    from .listing import ask, listed

    def pause_if_held(event: "Event") -> None:
        if event.kind == "started" and is_held(entry.lane):
            ask(folder, "pause")

    folder, recipe = Path(entry.folder), Recipe.from_json(entry.recipe)
    (tune if entry.tunes else run)(entry.experiment, bench=recipe, out=folder, on_event=pause_if_held)
    if listed(folder).state != "finished":  # Whoever stopped it doesn't expect the next one to start.
        hold(entry.lane)


def _serve(lane: str) -> None:
    while _next(lane):  # Looked at again without the lock, for one that was added as it was let go.
        with FileLock(_path(lane, ".lock"), timeout=0):
            while entry := _next(lane):
                entry = replace(entry, process=this_process())
                entry.save()
                try:
                    _run(entry)
                except (Interrupted, KeyboardInterrupt):
                    hold(lane)
                except (MglabError, OSError) as error:
                    replace(entry, error=str(error)).save()
                    continue
                remove(Path(entry.folder))


if __name__ == "__main__":
    os.chdir(home())  # On Windows, a folder can't be moved while a process stands in it.
    with suppress(Timeout):
        _serve(sys.argv[1])
