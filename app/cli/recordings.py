"""`mglab inspect` and `mglab drive`: files from, and for, instruments that have no driver."""

import json as json_format
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ...drivers.errors import InputError
from ...drivers.schema import parse_quantity, si
from .terminal import console

Flag = Annotated[bool, Parameter(negative="")]


def quantity(text: str | None, unit: str, option: str) -> float | None:
    """An option's value in SI units, from a number or text such as "2 us"."""
    try:
        return None if text is None else float(parse_quantity(text, unit))
    except ValueError as error:
        raise InputError(f"{option}: {error}.") from None


def inspect(
    file: Path, /, *, json: Flag = False, plot: Path | None = None, interval: str | None = None
) -> None:
    """Describe or plot a recording file.

    Parameters
    ----------
    file
        A scope's text export, a plain table, or a .lvm, .tdms, .mat, .npy, .npz, HDF5 or WAV file.
    json
        Print JSON, in SI units.
    plot
        Save a plot to this .png, .svg or .pdf file.
    interval
        The time between rows, such as "2 us", for a file without times. Uneven times are resampled at it.
    """
    from ...drivers.files.reading import read_recording
    from ...drivers.files.summary import summary

    recording = read_recording(file, interval=quantity(interval, "s", "--interval"), warn=False)
    facts = summary(recording)
    print(json_format.dumps(facts, indent=2) if json else _described(facts))
    for warning in facts["warnings"]:
        console.print(f"Warning: {warning}", style="yellow")
    if plot:
        from ..reports.recording import save_plot

        save_plot(recording, plot, file.name)
        console.print(f"Saved {plot}.")


def _described(facts: dict[str, Any]) -> str:
    timing = ""
    if step := facts["interval"]:
        end = facts["start"] + step * (facts["samples"] - 1)
        timing = f", {si(step, 's')} apart, from {si(facts['start'], 's')} to {si(end, 's')}"
    width = max(7, *(len(channel["name"]) for channel in facts["channels"]))
    keys = ("first", "last", "min", "max")
    lines = [f"{facts['samples']:,} samples{timing}", *facts["notes"], ""]
    lines.append(f"{'channel':<{width}}  {'unit':<6}" + "".join(f"{key:>13}" for key in keys))
    for channel in facts["channels"]:
        cells = ("-" if channel[key] is None else f"{channel[key]:.6g}" for key in keys)
        lines.append(f"{channel['name']:<{width}}  {channel['unit']:<6}" + "".join(f"{c:>13}" for c in cells))
    return "\n".join(lines)
