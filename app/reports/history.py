"""How a campaign went: its failures, its drift and its events."""

import re
from collections import Counter
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ...protocols.campaign.results import Results
from ...protocols.experiment import CampaignSettings
from .naming import counted, listed
from .page import Page
from .panels import legend
from .scores import Scores
from .style import COLOURS, GREY


def moment(seconds: float) -> str:
    """A stored time, in the local zone."""
    return f"{datetime.fromtimestamp(seconds, UTC).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def add_failures(page: Page, results: Results, tasks: list[Scores]) -> None:
    if not (failures := results.failures(most=-1)):
        return
    page.heading("Failures")
    by_cause: dict[str, list[tuple[int, str]]] = {}
    for trial, _, error in failures:
        by_cause.setdefault(re.sub(r"-?\d[\d.,]*(e[-+]?\d+)?( ?[mµnk]?[sV]\b)?", "", error), []).append(
            (trial, error)
        )
    causes = [[len(same), *same[0]] for same in sorted(by_cause.values(), key=len, reverse=True)]
    data = dict(zip(("trial", "condition", "cause"), zip(*failures, strict=True), strict=True))
    caption = "Causes that differ only in their numbers are counted together."
    page.table(["Trials", "First", "Cause"], causes, caption, name="failures", most=10, data=data)
    for scores in tasks:
        if scores.axes and scores.failed.any():
            rows = np.argsort(-scores.failed, kind="stable")[: np.count_nonzero(scores.failed)]
            worst = [
                [*(axis.text(axis.codes[row]) for axis in scores.axes), scores.failed[row], scores.done[row]]
                for row in rows[:12]
            ]
            caption = f"{scores.task.title}: trials failed in {counted(len(rows), 'condition')}."
            page.table(
                [*(axis.title for axis in scores.axes), "Failed", "Done"],
                worst,
                caption + (f" These {len(worst)} had the most." if len(worst) < len(rows) else ""),
                name=f"{scores.kind}-failed-conditions",
                data=scores.columns(rows) | {"failed": scores.failed[rows], "done": scores.done[rows]},
            )


def add_drift(page: Page, results: Results, tasks: list[Scores]) -> None:
    """The replays of the reference trial, each beside the trial that it replays."""
    if not (references := results.references()):
        return
    page.heading("Drift")
    places = {number: (scores, row) for scores in tasks for row, number in enumerate(scores.conditions)}
    done = [each for each in references if each["status"] == "done"]
    if len(done) < len(references):
        page.notice(f"{len(references) - len(done)} of {len(references)} reference trials failed.")
    if not done:
        return
    originals = [places[each["condition"]] for each in done]
    first = np.array(
        [s.values["nrmse"][row, e["repeat"]] for (s, row), e in zip(originals, done, strict=True)]
    )
    replayed, times = (np.array([each[name] for each in done]) for name in ("nrmse", "finished"))
    change = 100 * (replayed / first - 1)
    limit = 100 * CampaignSettings.parse(results.facts["experiment"].get("campaign", {})).drift_limit
    beyond = np.abs(change) > limit
    text = (
        f"A fixed trial was replayed {counted(len(done), 'time')}. Its NRMSE changed by at most "
        f"{np.abs(change).max():.1f}% from the first playing; "
    )
    if beyond.any():
        page.notice(f"{text}{beyond.sum()} of the replays were beyond the limit of {limit:g}%.")
    else:
        page.text(f"{text}the limit is {limit:g}%.")
    seconds = times - results.facts["created"]
    factor, unit = (3600, "h") if seconds.max() > 7200 else (60, "min") if seconds.max() > 120 else (1, "s")
    data = {"seconds": seconds, "nrmse": replayed, "first_nrmse": first, "change_percent": change}
    caption = "The reference trial's NRMSE over the campaign, relative to its first playing."
    with page.figure("drift", caption, data, width=5.6, height=2.5) as figure:
        axes = figure.subplots()
        entries: dict[str, Any] = {
            "replay": axes.plot(seconds / factor, change, "o-", lw=0.8)[0],
            "within the limit": axes.axhspan(-limit, limit, color=COLOURS[0], alpha=0.1, lw=0),
        }
        for event in results.events():
            if event["kind"] == "calibration":
                at = (event["time"] - results.facts["created"]) / factor
                entries["calibration"] = axes.axvline(at, color=GREY, ls=":", lw=0.9)
        axes.set(xlabel=f"Time since the start ({unit})", ylabel="Change in NRMSE (%)", xlim=(0, None))
        legend(figure, entries)


def add_events(page: Page, results: Results) -> None:
    if not (events := results.events()):
        return
    page.heading("Events")
    kinds = Counter(event["kind"] for event in events)
    rows = [[moment(event["time"]), event["kind"], event["trial"], event["text"]] for event in events]
    caption = f"By kind: {listed([f'{kind} {count:,}' for kind, count in kinds.most_common()])}."
    page.table(["Time", "Kind", "Trial", "What happened"], rows, caption, name="events", most=25)
