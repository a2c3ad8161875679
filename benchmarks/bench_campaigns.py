"""Campaigns: a second core, storing, very many trials, and how busy the bench is kept."""

import os
import sys
import time

import h5py
import numpy as np
from harness import best, command, figure, footprint, growth, scratch, speedup
from ordeals import SMALL_BOARD, SMALL_TRIAL

import mglab
from mglab.protocols.campaign.jobs import Finished
from mglab.protocols.campaign.plan import Plan
from mglab.protocols.campaign.writer import Source, Writer
from mglab.protocols.trial import Seeds

FULL = "--full" in sys.argv


def written(folder, tables):
    path = folder / f"{len(list(folder.iterdir()))}.toml"
    path.write_text(mglab.Experiment.parse({"bench": "model", **tables}).to_toml(), encoding="utf-8")
    return path


def through_cli(folder, tables, *options):
    path = written(folder, tables)
    start = time.perf_counter()
    command("run", path, "--out", path.with_suffix(""), *options)
    return time.perf_counter() - start, path.with_suffix("")


def second_core(folder):
    through_cli(folder, {})
    for name, points, repeats in (("20 values × 100 repeats", 20, 100), ("2,000 values", 2000, 1)):
        tables = {"repeats": repeats, "sweep": {"input.scale": {"from": 0.01, "to": 0.5, "points": points}}}
        one, two = (through_cli(folder, tables, "--workers", n)[0] for n in (1, 2))
        speedup(f"CLI sweep of {name}, two cores against one", two, one, at_least=1.7)


def storing(folder):
    experiment = mglab.Experiment.parse({"repeats": 60})
    arrays = {"states": np.random.default_rng(0).random((3000, 64))}
    arrays |= {
        name: np.ones(size) for name, size in (("mask", 64), ("inputs", 3000), ("curves/target", 1200))
    }
    numbers = iter(range(1, 61))

    def bare():
        path = folder / f"bare{time.perf_counter_ns()}.h5"
        with h5py.File(path, "w") as file:
            file.update(arrays)
        with path.open("r+b") as file:
            os.fsync(file.fileno())

    with Writer(folder / "storing", Plan(experiment), Source("model", True, {})) as writer:

        def ours():
            writer.record(
                [Finished(next(numbers), experiment, Seeds(1, 2, 3), {"nrmse": 0.3}, arrays=arrays)]
            )

        mine, floor = np.median([(best(ours, 1, False), best(bare, 1, False)) for _ in range(60)], axis=0)
    detail = f"{mine * 1e3:.2f} ms against {floor * 1e3:.2f} ms"
    figure("Storing a trial, over a bare synced HDF5 write", mine / floor, "×", at_most=1.5, detail=detail)


def many_trials(folder):
    paces = {}
    for trials in (1000, 100_000 if FULL else 10_000):
        tables = {"bench": "model", "repeats": trials // 10, "sweep": {"seed": list(range(10))}}
        seconds, memory = footprint(
            lambda t=tables, n=trials: mglab.run(t, out=folder / f"many{n}", workers=1)
        )
        paces[trials] = seconds / trials
        figure(
            f"Time a trial in a campaign of {trials:,}, one core",
            paces[trials] * 1e3,
            "ms",
            detail=f"{memory:.0f} MB",
        )
    large = folder / f"many{trials}"
    figure(f"`mglab status` on {trials:,} trials", best(lambda: command("status", large), 3), "s", at_most=1)
    figure(f"`mglab export` on {trials:,} trials", best(lambda: command("export", large), 1), "s")


def duty(folder):
    scope = 'simulated = true\n[awg]\naddress = "a"\n[scope]\naddress = "b"\ntaps = { ch1 = 0, ch2 = 32 }\n'
    scope += '[limits]\ndrive = [-2, 2]\n[circuit]\ndelay = "2.8 ms"\n'
    for name, text in (("DAQ", SMALL_BOARD), ("AWG and scope", scope)):
        bench, times = folder / f"{name}.toml", []
        bench.write_text(f"{text}[emulator]\nreal_time = true\n", encoding="utf-8")
        tables = {
            "repeats": 6,
            "input": SMALL_TRIAL["input"],
            "task": {"washout": 100, "train": 2000, "test": 1025},
        }
        mglab.run(
            tables,
            bench=bench,
            out=folder / name,
            on_event=lambda event, times=times: event.kind == "trial" and times.append(time.perf_counter()),
        )
        figure(
            f"Time spent playing 5 s shots, real-time {name}",
            100 * 5 / np.diff(times).mean(),
            "%",
            at_least=95,
        )


with scratch() as folder:
    for measure in (second_core, storing, many_trials, duty):
        measure(folder)

    def sweep(points):
        tables = {"bench": "model", "sweep": {"input.scale": {"from": 0.01, "to": 0.5, "points": points}}}
        return lambda: mglab.run(tables, out=folder / str(time.perf_counter_ns()))

    growth("run, API, swept values", sweep, 200)
    growth("run, CLI, repeats", lambda repeats: lambda: through_cli(folder, {"repeats": repeats}), 200)
    for suffix in ("csv", "mat", "npz"):

        def export(repeats, suffix=suffix):
            results = mglab.run(
                SMALL_TRIAL | {"repeats": repeats}, bench="model", out=folder / f"rows{repeats}"
            )
            return lambda: results.export(folder / f"rows.{suffix}")

        growth(f"export .{suffix}, trials", export, 1000)
