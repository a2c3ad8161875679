"""How figures look. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

from typing import Any

COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#8C8C8C",
)
MARKERS = "os^Dv<P>"
GREY = "#555555"
WIDTH = 7.0
"""Inches: both columns of a journal's page."""

STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.linewidth": 0.7,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "axes.prop_cycle": f"cycler('color', {list(COLOURS)})",
    "figure.labelsize": 9,
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.family": ["sans-serif", "DejaVu Sans"],
    "font.size": 9,
    "grid.color": "#E4E4E4",
    "grid.linewidth": 0.5,
    "image.cmap": "viridis",
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.title_fontsize": 8,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "savefig.dpi": 220,
    "svg.fonttype": "none",
    "svg.hashsalt": "mglab",
    "text.parse_math": False,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}


def plain_log(axes: Any, which: str = "y") -> None:
    """Give the x or y axis a log scale, labelled with plain numbers. Call it after plotting."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    low, high = sorted(axis.get_view_interval())
    if high < 300 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 6 * low else range(1, 10)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
