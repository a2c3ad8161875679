"""`mglab tune`."""

from pathlib import Path
from typing import TYPE_CHECKING

from .terminal import Flag, console, progress_bar

if TYPE_CHECKING:
    from ...protocols.campaign.running import Event

_STAGES = {
    "explore": "Exploring the ranges",
    "converge": "Closing in on the best",
    "refine": "Refining the mask",
    "bench": "Confirming on the bench",
}


def tune(
    file: Path,
    *,
    out: Path | None = None,
    bench: str | None = None,
    workers: int | None = None,
    simulate: Flag = False,
) -> int:
    """Search an experiment's tune ranges, and write the winner as best.toml. The same command again resumes.

    Parameters
    ----------
    file
        An experiment file with a tune table. `mglab new tune` writes one.
    out
        The search's folder. Default: runs/, the file's name and -tuning.
    bench
        model, sim-daq, sim-scope, sim-awg-daq or a bench file. Default: the experiment's own.
    workers
        Cores to search on. Default: all.
    simulate
        Run a real bench's file on emulated instruments.
    """
    from ...protocols.tuning import engine
    from ..reports.tuning import summary, write_tuning_report

    with progress_bar() as bar:
        shown = ""

        def follow(event: "Event") -> None:
            nonlocal shown
            if event.kind == "started":
                console.print(f"Tuning in {event.text}")
            elif event.kind not in ("candidate", "progress"):
                console.print(event.text, style="yellow")
            elif text := event.text if event.kind == "progress" else _STAGES.get(event.text):
                bar(text, event.fraction if event.kind == "progress" else event.done / event.total)
                if text != shown and not console.is_terminal:
                    console.print(text)
                shown = text

        tuning = engine.tune(file, bench=bench, out=out, workers=workers, simulate=simulate, on_event=follow)
    for name, value in summary(tuning).items():
        print(f"{name}: {value}")
    print(f"Experiment: {tuning.best_file}\nReport: {write_tuning_report(tuning)}")
    final = tuning.campaign()
    return int(final is None or final.status().failed > 0)
