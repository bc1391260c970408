"""Plots of a fairness audit."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from pgfs.render.style import AMBER, BLUE, GREEN, INK, LITERAL, MUTED, PURPLE, RED, axes, shorten, tidy

ROLE_COLORS = {"leak": RED, "undecided": AMBER, "clear": GREEN, "sensitive": PURPLE, "admissible": BLUE}
_SET_COLORS = {"admissible": BLUE, "selected": GREEN, "repaired": GREEN, "everything": RED}
_MARKERS = {"leak": "X", "undecided": "D", "clear": "o"}


def plot_effects(table: pd.DataFrame, tolerance: float, *, top: int = 40, ax: Axes | None = None) -> Axes:
    """Each row's `points` and their bounds, grouped by `verdict`, against a tolerance in points."""
    table = table.sort_values(["points", "points_upper"], ascending=False, kind="stable")
    # Taking turns among the verdicts keeps the largest of each.
    shown = table.loc[table.groupby("verdict").cumcount().sort_values(kind="stable").index[:top]]
    ax = axes(ax, 8, 1.3 + 0.24 * len(shown))
    names: list[str] = []
    for verdict, marker in _MARKERS.items():
        rows = shown[shown["verdict"] == verdict]
        total = (table["verdict"] == verdict).sum()
        if len(rows):
            places, color = len(names) + np.arange(len(rows)), ROLE_COLORS[verdict]
            label = verdict if len(rows) == total else f"{verdict} (largest {len(rows)} of {total:,})"
            ax.hlines(places, rows["points_lower"], rows["points_upper"], color, linewidth=3, alpha=0.45)
            ax.plot(rows["points"], places, marker, color=color, markersize=5.5, label=label, clip_on=False)
            names += [shorten(name) for name in rows.index]
    ax.set_yticks(range(len(names)), names, **LITERAL)
    ax.set_ylim(len(names) - 0.4, -0.6)
    _points_axis(ax, "Leak", shown["points_upper"], tolerance)
    _legend(ax)
    tidy(ax)
    ax.tick_params(axis="y", pad=7)
    return ax


def plot_tradeoff(
    tradeoff: pd.DataFrame, tolerance: float, majority_rate: float | None, *, ax: Axes | None = None
) -> Axes:
    """Each row's `accuracy` against the `points` that its decisions leak, with their intervals."""
    ax = axes(ax, 8, 3.8)
    ax.plot(tradeoff["points"], tradeoff["accuracy"], color=MUTED, linewidth=0.8)
    # Sets may coincide, so they are told apart by markers that nest, and by a legend.
    for place, ((name, row), marker) in enumerate(zip(tradeoff.iterrows(), cycle("so^DvPX"))):
        color = _SET_COLORS.get(str(name), AMBER)
        x = row["points"]
        y = row["accuracy"]
        ax.hlines(y, row["points_lower"], row["points_upper"], color, alpha=0.35)
        ax.vlines(x, row["accuracy_lower"], row["accuracy_upper"], color, alpha=0.35)
        look: dict[str, Any] = {
            "color": color,
            "markersize": 11 - place / 2,
            "markeredgecolor": "white",
            "clip_on": False,
        }
        ax.plot(x, y, marker, label=_model_label(name, row), **look)
    if majority_rate is not None:
        ax.axhline(majority_rate, color=MUTED, linewidth=1, linestyle=":", label="majority rate")
    _points_axis(ax, "Leak of the decisions", tradeoff["points_upper"], tolerance)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylabel("Accuracy", fontsize=9, color=INK)
    _legend(ax)
    tidy(ax, "both")
    return ax


def plot_models(models: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Each row's `accuracy` against its `odds_difference`."""
    ax = axes(ax, 6, 3)
    # Models may coincide, so they are told apart by markers that nest, and by a legend.
    looks = [(BLUE, "s", 13), (GREEN, "o", 10), (RED, "X", 7)]
    for (name, row), (color, marker, size) in zip(models.iterrows(), cycle(looks)):
        ax.plot(
            row["odds_difference"],
            row["accuracy"],
            marker,
            color=color,
            markersize=size,
            label=_model_label(name, row),
            clip_on=False,
        )
    ax.margins(0.15, 0.2)
    ax.set_xlim(0, np.nanmax([0.01, *models["odds_difference"]]) * 1.15)
    ax.set_xlabel("Odds difference (lower is more even)", fontsize=9, color=INK)
    ax.set_ylabel("Accuracy", fontsize=9, color=INK)
    _legend(ax)
    tidy(ax, "both")
    return ax


def _model_label(name: object, row: pd.Series) -> str:
    return shorten(name) + " (predicts one class)" * bool(row["one_class"])


def _points_axis(ax: Axes, what: str, uppers: pd.Series, tolerance: float) -> None:
    ax.axvline(tolerance, color=INK, linewidth=1, linestyle="--", label="tolerance")
    ax.set_xlim(0, 1.05 * max([1.5 * tolerance, *uppers]))
    ax.set_xlabel(f"{what}, as a gap between the groups in percentage points", fontsize=9, color=INK)


def _legend(ax: Axes) -> None:
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=4,
        frameon=False,
        fontsize=9,
        handletextpad=0.2,
        columnspacing=1,
    )
