"""Reading a search, finished or still running."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...drivers.processes import is_alive
from ..campaign.database import FILE
from ..campaign.results import Results
from .journal import reading

if TYPE_CHECKING:
    from ..experiment import Experiment

BEST, FINAL, UNTUNED = "best.toml", "tuned", "untuned"
_BINS = 6


class Tuning:
    """A search's folder, as it was when this was made.

    `candidates` holds a dict for each one tried, in order: `stage`, `values`, `mask`, `score`, `error`, `round`,
    `steps`, and for a shot on the bench the twin's `predicted` score. These scores are from training data.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        with reading(self.folder) as journal:
            self.facts, self.candidates = journal.facts(), journal.candidates()
        self.bench: str = self.facts["bench"]
        self.simulated: bool = self.facts["simulated"]
        self.headline: str = self.facts["headline"]
        """The score that is tuned."""
        self.best_file = self.folder / BEST
        self.winner: dict[str, Any] | None = self.facts.get("winner")
        """The winning candidate, once the search is over."""

    @property
    def state(self) -> str:
        """running, paused, finished or stopped."""
        if (process := self.facts["process"]) and is_alive(process):
            return "paused" if (self.folder / "pause.request").exists() else "running"
        return "finished" if self.facts.get("finished") else "stopped"

    @property
    def best(self) -> "Experiment | None":
        """The winner as an experiment."""
        from ..experiment import Experiment

        return Experiment.parse(self.facts["best"]) if "best" in self.facts else None

    def campaign(self, name: str = FINAL) -> Results | None:
        """The trials on test data, of the `tuned` or the `untuned` settings."""
        return Results(self.folder / name) if (self.folder / name / FILE).is_file() else None

    def test_scores(self, name: str = FINAL, score: str | None = None) -> list[float]:
        results = self.campaign(name)
        by_condition = results.scores(score or self.headline) if results else {}
        return [value for repeats in by_condition.values() for value in repeats.values()]

    @property
    def score(self) -> float | None:
        """The winner's median score on test data."""
        return float(np.median(scores)) if (scores := self.test_scores()) else None

    def importance(self) -> dict[str, float]:
        """For each setting, the share of the variance in rank that it explains on its own, over the even sample."""
        sample = [each for each in self.candidates if each["stage"] == "explore" and each["score"] is not None]
        if len(sample) < 3 * _BINS:
            return {}
        scores = np.array([each["score"] for each in sample])
        ranks = np.searchsorted(np.sort(scores), scores).astype(float)
        places = np.array([each["place"] for each in sample]).T
        shares = {key: _explained(at, ranks) for key, at in zip(sample[0]["values"], places, strict=True)}
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    def __repr__(self) -> str:
        return f"<Tuning {self.folder} on {self.bench}: {self.state}, {len(self.candidates)} candidates>"


def _explained(places: Sequence[float], ranks: Any) -> float:
    """One minus the variance within bins over that in all, each unbiased, so that chance explains nothing."""
    groups = np.array_split(ranks[np.argsort(places)], _BINS)
    within = sum(len(group) * group.var() for group in groups) / (len(ranks) - _BINS)
    return max(0.0, float(1 - within / ranks.var(ddof=1))) if np.ptp(ranks) else 0.0
