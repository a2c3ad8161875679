"""Campaigns under SIGKILL and instrument faults. `--full` makes it 100 kills and 2,000 trials."""

import sys

import numpy as np
import psutil
from harness import figure, scratch
from ordeals import SMALL_BOARD, SMALL_TRIAL, kill_repeatedly, soak

import mglab

KILLS, TRIALS = (50, 2000) if "--full" in sys.argv else (2, 100)

with scratch() as folder:
    experiment = SMALL_TRIAL | {"bench": "model", "repeats": 600 * KILLS, "campaign": {"store_states": True}}
    results, landed = kill_repeatedly(folder, KILLS, experiment=experiment, workers=2, longest=1.5)
    whole = mglab.run(experiment | {"campaign": {}}, out=folder / "whole")
    differing = np.count_nonzero(results["nrmse"] != whole["nrmse"])
    figure(
        "Model scores that differ from an uninterrupted run", differing, at_most=0, detail=f"{landed} kills"
    )

with scratch() as folder:
    (folder / "board.toml").write_text(SMALL_BOARD, encoding="utf-8")
    experiment = SMALL_TRIAL | {"repeats": 30 * KILLS}
    results, landed = kill_repeatedly(folder, KILLS, experiment=experiment, bench=folder / "board.toml")
    lost = len(results) - results.status().done
    figure("Emulated DAQ trials lost, doubled or half written", lost, at_most=0, detail=f"{landed} kills")

with scratch() as folder:
    memory = []

    def watch(event):
        if event.kind == "trial" and event.done in (TRIALS // 4, TRIALS - 1):
            family = [psutil.Process(), *psutil.Process().children(recursive=True)]
            memory.append(sum(process.memory_info().rss for process in family) / 1e6)

    clean, faulty = soak(folder, TRIALS, on_event=watch)
    retries = sum(event["kind"] == "retry" for event in faulty.events())
    unfinished = TRIALS - faulty.status().done
    figure(
        f"Soak of {TRIALS:,} trials, 10% faults: unfinished",
        unfinished,
        at_most=0,
        detail=f"{retries} retries",
    )
    figure(
        "  largest NRMSE difference from a run without faults",
        np.abs(faulty["nrmse"] - clean["nrmse"]).max(),
        at_most=0.02,
        detail="one of the faults is a 5% drift of β",
    )
    figure(
        "  memory growth over its last three quarters",
        memory[1] - memory[0],
        "MB",
        detail=f"of {memory[0]:.0f} MB",
    )
