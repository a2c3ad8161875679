"""`mglab calibrate`."""

from json import dumps
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...calibration import keeping, procedure
from ...calibration.health import changes
from ...calibration.record import Calibration
from ...calibration.regimes import map_regimes
from ...drivers.disk import whole_file
from ...drivers.errors import CalibrationError, InputError
from ...protocols.benches.recipe import find_recipe
from ..reports.calibration import findings, write_report
from .terminal import console, progress_bar


def calibrate(
    *, bench: str, simulate: bool = False, out: Path | None = None, quick: bool = False, json: bool = False
) -> None:
    """Measure the circuit and fit its twin. The result becomes the bench's current calibration.

    Parameters
    ----------
    bench
        A built-in bench's name, or a bench file.
    simulate
        Calibrate a real bench's file on emulators.
    out
        The folder for `twin.toml`, `calibration.json` and `calibration.html`. Default: in mglab's data folder.
    quick
        Map the regimes on the twin only. On the board they take about 400 delays.
    json
        Print the findings as JSON.
    """
    recipe = find_recipe(bench, simulate)
    if out:
        out.mkdir(parents=True, exist_ok=True)
        if Path(recipe.source) == (out / "twin.toml").resolve():
            raise InputError(f"The new twin would replace the bench file {bench}. Choose another --out.")
    before = keeping.usable(recipe.key)
    with recipe.open() as opened, progress_bar() as progress:
        try:
            found = procedure.calibrate(opened, progress)
        except CalibrationError as error:
            raise keeping.unchanged(error, before) from None
        kept = keeping.keep(recipe.key, found)
        found = map_regimes(found, None if quick else opened, progress)
    found.save(kept)

    folder, moved = out or kept.with_suffix(""), changes(before, found) if before else None
    folder.mkdir(exist_ok=True)
    files = {"calibration": kept, "twin": folder / "twin.toml", "report": folder / "calibration.html"}
    with whole_file(files["twin"]) as partial:
        partial.write_text(found.twin_text(), encoding="utf-8")
    if out:
        found.save(out / "calibration.json")
    write_report(found, files["report"], moved)
    if json:
        print(dumps(found.summary() | {"changes": moved} | {name: str(path) for name, path in files.items()}))
    else:
        _show(found, moved)
    console.print(f"Twin: {files['twin']}\nReport: {files['report']}")


def _show(found: Calibration, moved: list[str] | None) -> None:
    output = Console(markup=False, highlight=False, emoji=False)
    output.print(f"Bench {found.bench} ({'SIMULATED' if found.simulated else 'real'})")
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(no_wrap=True)
    rows = findings(found) | ({} if moved is None else {"Since last time": "; ".join(moved) or "no change"})
    for name, text in [*rows.items(), *(("Note", note) for note in found.notes)]:
        table.add_row(Text(name), Text(text))
    output.print(table)
