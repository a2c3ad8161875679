"""A campaign's report."""

from pathlib import Path

from ...protocols.campaign.results import Results
from .page import Page


def write_report(results: Results, path: str | Path | None = None, *, pdf: bool = False) -> Path:
    """Write the report, by default as `report.html` in the campaign's folder, and give its path."""
    path = path or results.folder / "report.html"
    page = Page(path, results.title, bench=results.bench, simulated=results.simulated, pdf=pdf)
    status = results.status()
    page.facts({"Done": status.done, "Failed": status.failed, "Pending": status.pending})
    if scores := [list(each.values()) for each in results.scores("nrmse").values()]:
        with page.figure("nrmse", "NRMSE of each condition.", dict(enumerate(scores))) as figure:
            figure.subplots().boxplot(scores)
    return page.save()
