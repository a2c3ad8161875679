"""Reports for a folder of campaigns, with a page that leads to each."""

from collections.abc import Callable
from pathlib import Path

from ...protocols.campaign.results import Results, find_campaigns
from ...protocols.tuning.results import Tuning, is_search
from .campaign import FILE, leading_result, report_on
from .naming import listed
from .page import Link, Page, origin
from .scores import load_scores
from .tuning import write_tuning_report


def write_reports(
    folder: str | Path,
    out: str | Path | None = None,
    *,
    pdf: bool = False,
    progress: Callable[[str, float], None] | None = None,
) -> Path:
    """Report on the campaign in `folder`, on each of those in it, or on a search. Gives the page to open.

    Pages go into the campaigns' own folders or, laid out in the same way, into `out`.
    """
    folder, out = Path(folder), Path(out or folder)
    if is_search(folder):
        return write_tuning_report(Tuning(folder), out, pdf=pdf)
    campaigns, rows = [Results(path) for path in find_campaigns(folder)], []
    for number, results in enumerate(campaigns):
        if progress:
            progress(f"Reporting on {results.title}", number / len(campaigns))
        tasks = load_scores(results)
        path = report_on(tasks, out / results.folder.relative_to(folder) / FILE, pdf)
        if results.folder == folder:
            return path
        status = results.status()
        leading = "; ".join(f"{scores.task.title}: {leading_result(scores)}" for scores in tasks)
        bench = origin(results.bench, results.simulated)
        rows.append([Link(results.title, path), bench, status.done, status.failed, status.pending, leading])

    simulated = any(results.simulated for results in campaigns)
    benches = listed(list(dict.fromkeys(each.bench for each in campaigns if each.simulated == simulated)))
    page = Page(out / "index.html", folder.resolve().name, bench=benches, simulated=simulated)
    if not all(results.simulated == simulated for results in campaigns):
        page.notice("Some of these campaigns are simulated and some are real. The table says which.")
    header = ["Campaign", "Bench", "Done", "Failed", "Pending", "Median score"]
    if len({row[1] for row in rows}) == 1:  # The page's label names it.
        header, rows = [header[0], *header[2:]], [[row[0], *row[2:]] for row in rows]
    page.table(header, rows)
    return page.save()
