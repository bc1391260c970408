"""What every plot shares: colours that survive colour blindness, axes, keys, and names shown as they are."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pgfs.errors import FormatError
from pgfs.io.files import FilePath, write_atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, MUTED, FAINT = "#1f2933", "#6b7785", "#e4e8ec"
BLUE, GREEN, AMBER, RED, PURPLE = "#2a6fb0", "#12836b", "#b9800a", "#c9402b", "#7a4fb3"
TINTS = {
    BLUE: "#dcebf8",
    GREEN: "#d8f1ea",
    AMBER: "#fcefcd",
    RED: "#fbe0db",
    PURPLE: "#ebe2f7",
    MUTED: "#f1f3f5",
}
"""A pale fill to go with each colour."""

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Options for any text that holds a user's words, so that `$` starts no formula."""
RESIZABLE = "resizable"
"""The id of a figure that leaves its size to the plot drawn in it."""


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The axes given, or those of a new pyplot figure of this size in inches."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    if ax.figure.get_gid() == RESIZABLE:
        ax.figure.figure.set_size_inches(width, height)
    return ax


def new_figure(size: tuple[float, float] | None = None) -> Figure:
    """One that pyplot knows nothing of. With no size in inches, it takes what `axes` is asked for."""
    from matplotlib.figure import Figure

    figure = Figure(size or (7.5, 4), layout="constrained")
    figure.set_gid(None if size else RESIZABLE)
    return figure


def shorten(name: object, width: int = 32) -> str:
    """One line of at most `width` characters. The middle goes, since long names often differ at the end.

    >>> shorten("payments_overdue_in_month_11", 15)
    'payment…onth_11'
    """
    printable = "".join(c if c.isprintable() else " " for c in str(name))
    text, half = " ".join(printable.split()), (width - 1) // 2
    return text if len(text) <= width else f"{text[:half]}…{text[-half:]}"


def wrap(label: object, width: int = 18, most_lines: int = 3) -> str:
    """A label broken into short lines. Its own line breaks are kept."""
    if len(str(label)) <= width + 4:  # not worth leaving a few letters on a line of their own
        width += 4
    parts = (shorten(part, width * most_lines - 6).replace("_", "_\t") for part in str(label).splitlines())
    lines = (textwrap.wrap(part, width, expand_tabs=False, replace_whitespace=False) for part in parts)
    return "\n".join(line.replace("\t", "") for part in lines for line in part)


def tidy(ax: Axes, grid: Any = "x") -> None:
    """Leave only the frame and the grid that help to read values."""
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(MUTED)
    ax.tick_params(length=0, labelsize=9, labelcolor=INK, which="both")
    ax.grid(axis=grid, color=FAINT)
    ax.set_axisbelow(True)


WIDTH = 4.5
"""In inches: narrow enough to be read on a phone."""
BAR = 0.36
"""The thickness of a bar, as a share of its row."""
MOST_ROWS = 30
SERIES = [(BLUE, "o"), (AMBER, "s"), (GREEN, "^"), (RED, "D"), (MUTED, "v"), (INK, "x")]
"""A colour and a marker for each line of a plot."""
_MOST_COLUMNS = 26
PICTURES = (".png", ".svg", ".pdf")


def save_picture(draw: Callable[[Axes], object], path: FilePath) -> None:
    """Write a plot at its own size, in the format of the path's suffix."""
    if (suffix := Path(path).suffix.lower()) not in PICTURES:
        raise FormatError(f"{path}: A picture's name must end in {', '.join(PICTURES)}.")
    figure, picture = new_figure(), BytesIO()
    draw(figure.subplots())
    figure.savefig(picture, format=suffix[1:], dpi=max(110, 800 / figure.get_figwidth()))
    write_atomically(path, [picture.getvalue()])


def row_axes(ax: Axes | None, names: Iterable[object], total: int = 0) -> Axes:
    """Axes with a row for each name, from the top down. `total` says how many there were to show.

    A name stands above its row, which leaves the whole width to the bar.
    """
    labels = list(names)
    ax = axes(ax, WIDTH, 0.75 + 0.4 * max(len(labels), 1))
    ax.set(yticks=[], ylim=(max(len(labels), 1) - 0.6, -0.8))
    _above_rows(ax, labels, "left", INK)
    if total > len(labels):
        note(ax, f"{len(labels)} of {total:,} shown")
    if not labels:
        note(ax, "nothing to show")
    return ax


def beside_rows(ax: Axes, texts: Iterable[str]) -> None:
    """A remark at the right end of each row."""
    _above_rows(ax, texts, "right", MUTED)


def _above_rows(ax: Axes, texts: Iterable[object], side: str, color: str) -> None:
    look: dict[str, Any] = {"ha": side, "va": "bottom", "fontsize": 8.5, "color": color, "in_layout": False}
    for row, text in enumerate(texts):
        x, y = float(side == "right"), row - BAR / 2 - 0.03
        label = ax.text(x, y, shorten(text, 36), transform=ax.get_yaxis_transform(), **look, **LITERAL)
        label.set_bbox({"color": "white", "pad": 0})


def note(ax: Axes, text: str) -> None:
    ax.set_title(text, loc="right", fontsize=8, color=MUTED)


def label(ax: Axes, x: str = "", y: str = "") -> None:
    ax.set_xlabel(shorten(x, 64), fontsize=9, color=INK, **LITERAL)
    ax.set_ylabel(y, fontsize=9, color=INK, **LITERAL)


def in_percent(axis: Any) -> None:
    from matplotlib.ticker import PercentFormatter

    axis.set_major_formatter(PercentFormatter(1))


def legend(ax: Axes, handles: list[Any], names: Iterable[object]) -> None:
    """A key above the plot."""
    labels = [shorten(name, 30) for name in names]
    columns = max(min(len(labels), 56 // (max(map(len, labels), default=0) + 6)), 1)
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": columns, "borderpad": 0}
    key = ax.legend(handles, labels, frameon=False, fontsize=9, columnspacing=1, **place)
    for text in key.get_texts():
        text.set(**LITERAL)


def share_grid(shares: pd.DataFrame, ax: Axes | None) -> Axes:
    """A table of probabilities, each cell shaded by its value."""
    shown = shares.iloc[:MOST_ROWS, :_MOST_COLUMNS]
    names = [shorten(name, 26) for name in shown.columns]
    rows = [shorten(name, 28) for name in shown.index]
    is_crowded = len(names) * (max(map(len, names), default=0) + 2) > 45
    width = max(WIDTH, 0.075 * max(map(len, rows), default=0) + min(0.5 * len(names), 7.5))
    ax = axes(ax, width, 0.7 + 0.28 * max(len(shown), 1) + 1.0 * is_crowded)
    ax.set_yticks(range(len(rows)), rows, **LITERAL)
    if shown.size:
        ax.imshow(shown, cmap="Blues", vmin=0, vmax=1.25, aspect="auto", interpolation="none")
    if shown.shape != shares.shape:
        note(
            ax, f"{len(shown)} of {len(shares):,} rows and {len(names)} of {shares.shape[1]:,} columns shown"
        )
    for (row, column), share in np.ndenumerate(shown.to_numpy(float)):
        if not np.isnan(share):
            text = "<1" if 0 < share < 0.005 else f"{100 * share:.0f}"
            text, size = (text, 7) if len(names) > 12 else (f"{text}%", 9)
            ax.text(
                column, row, text, ha="center", va="center", size=size, color="white" if share > 0.7 else INK
            )
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(range(len(names)), names, **slant, **LITERAL)
    ax.tick_params(length=0, labelsize=9, labelcolor=INK)
    ax.spines[:].set_visible(False)
    return ax
