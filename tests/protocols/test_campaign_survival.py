"""Campaigns that are killed, hung, starved of disk or beset by faults."""

import os
import signal

import numpy as np
import psutil
import pytest
from ordeals import SMALL_BOARD, SMALL_TRIAL, eventually, kill_repeatedly, launch, soak, workers_of

import mglab
from mglab.drivers.holding import holder
from mglab.protocols.benches.recipe import find_recipe
from mglab.protocols.campaign import control

posix_only = pytest.mark.skipif(os.name == "nt", reason="Windows has no such signal or limit")
LONG_SHOT = SMALL_TRIAL | {"task": {"train": 40_000}, "campaign": {"watchdog": 10, "backoff": 0}}


def retries(folder):
    return [event["text"] for event in mglab.load(folder).events() if event["kind"] == "retry"]


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    """A small calibrated board. Tests may rewrite its file, which keeps the calibration."""
    path = tmp_path_factory.mktemp("board") / "board.toml"
    path.write_text(SMALL_BOARD)
    mglab.run(SMALL_TRIAL, bench=path, out=path.parent / "first")

    def with_emulator(table=""):
        path.write_text(f"{SMALL_BOARD}[emulator]\n{table}\n")
        return find_recipe(path)

    return with_emulator


@pytest.fixture
def playing(board, tmp_path):
    """A campaign in the middle of a minute-long shot, on real-time emulators that outlive it."""
    with board("real_time = true").hosted() as recipe:
        rig = recipe.rig()
        process = launch(tmp_path, experiment=LONG_SHOT, bench=recipe, out=tmp_path / "out")
        eventually(lambda: list(tmp_path.glob("out/calibrations/*.json")))
        eventually(lambda: rig.output() > 0.5)
        family = [process, *workers_of(process)]
        yield process, rig, recipe
        for member in [*family, *workers_of(process)]:
            if member.is_running():
                member.kill()
        process.communicate()


def test_killed_model_campaigns_end_as_uninterrupted_ones(tmp_path):
    experiment = SMALL_TRIAL | {"bench": "model", "repeats": 1500, "campaign": {"store_states": True}}
    results, landed = kill_repeatedly(tmp_path, 3, experiment=experiment, workers=2)
    whole = mglab.run(experiment | {"campaign": {}}, out=tmp_path / "whole", workers=1)
    assert landed and np.array_equal(results["nrmse"], whole["nrmse"])


def test_a_killed_supervisor_is_survived_by_a_parking_worker(playing, tmp_path):
    process, rig, recipe = playing
    process.kill()
    eventually(lambda: rig.output() == 0 and holder(recipe.hold_key) is None, 20)
    assert mglab.load(tmp_path / "out").status().state == "interrupted"


@pytest.mark.parametrize("blow", ["kill", "suspend"])
def test_a_killed_or_hung_worker_is_parked_and_replaced(playing, tmp_path, blow):
    process, rig, _ = playing
    getattr(workers_of(process)[0], blow)()
    eventually(lambda: rig.output() == 0, 30)
    assert "The output was parked" in eventually(lambda: retries(tmp_path / "out"))[0]
    eventually(lambda: rig.output() > 0.5)


def test_after_both_are_killed_the_output_stays_live_until_it_is_parked(playing):
    from mglab.protocols.benches.switching_off import switch_off

    process, rig, recipe = playing
    family = [process, *workers_of(process)]
    for action in ("suspend", "kill"):
        for member in family:
            getattr(member, action)()
    psutil.wait_procs(family, 5)
    assert rig.output() > 0.5
    switch_off(recipe)
    assert rig.output() == 0


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_leaves_the_output_idle_and_the_trial_pending(playing, tmp_path, name):
    process, rig, _ = playing
    process.send_signal(getattr(signal, name))
    process.wait(20)
    status = mglab.load(tmp_path / "out").status()
    assert (rig.output(), status.state, status.pending) == (0, "stopped", 1)


def test_output_off_from_elsewhere_pauses_and_a_second_user_is_refused(playing, tmp_path):
    from mglab.protocols.benches.switching_off import switch_off

    process, rig, recipe = playing
    with pytest.raises(mglab.MglabError, match="in use by process"), recipe.open() as bench:
        bench.park()
    switch_off(recipe)
    assert rig.output() == 0
    eventually(lambda: mglab.load(tmp_path / "out").status().state == "paused")
    control.request(tmp_path / "out", "stop")
    assert process.wait(20) == 0


@posix_only
def test_a_disk_that_fills_leaves_the_store_whole(tmp_path):
    import resource

    experiment = SMALL_TRIAL | {"bench": "model", "repeats": 3000}
    process = launch(tmp_path, experiment=experiment, out=tmp_path / "out", workers=1)
    if not hasattr(process, "rlimit"):
        process.kill()
        pytest.skip("this system can't limit another process")
    process.stdout.readline()
    process.rlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
    reported = 1 + len(process.stdout.readlines())
    assert process.wait() != 0 and "Can't use the campaign" in (tmp_path / "errors.txt").read_text()
    assert reported == mglab.load(tmp_path / "out").status().done < 3000
    assert mglab.run(experiment, out=tmp_path / "out", workers=1).status().done == 3000


def test_faults_in_one_shot_of_five_corrupt_no_score(tmp_path):
    clean, faulty = soak(tmp_path, 60, fault_rate=0.2)
    assert faulty.status().done == 60 and retries(faulty.folder)
    assert faulty["nrmse"] == pytest.approx(clean["nrmse"], abs=0.02)
    played = sorted(clean, key=lambda row: row["finished"])
    assert [row["trial"] for row in played] != list(range(1, 61))
    assert [row["nrmse"] for row in clean.references()] == pytest.approx([played[0]["nrmse"]] * 6, rel=0.1)
    trial = clean.trial(1)
    assert trial.states.shape == (240, 8) and trial.provenance["instruments"] and trial.calibration.line.delay


def test_a_fault_that_persists_stops_the_campaign_with_its_cause(board, tmp_path):
    experiment = SMALL_TRIAL | {"repeats": 3, "campaign": {"backoff": 0, "retries": 2}}
    with pytest.raises(mglab.MglabError):
        mglab.run(experiment, bench=board('fault_rate = 1\nfaults = ["overflow"]'), out=tmp_path)
    results = mglab.load(tmp_path)
    assert (results.status().pending, len(retries(tmp_path))) == (3, 2)
    assert retries(tmp_path)[0].startswith(results.status().message[:20])
