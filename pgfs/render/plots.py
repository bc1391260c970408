"""Plots of a policy and of one case. Each takes its analysis's frame."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pgfs.render.style import (
    AMBER,
    BAR,
    BLUE,
    GREEN,
    INK,
    MOST_ROWS,
    MUTED,
    RED,
    SERIES,
    WIDTH,
    axes,
    beside_rows,
    in_percent,
    label,
    legend,
    note,
    row_axes,
    share_grid,
    shorten,
    tidy,
)
from pgfs.render.trail import money, percent, to_spread, whole_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OWN_SETTINGS, OWN_CURVE = "this model", "pgfs"


def plot_sparsity(frame: pd.DataFrame, ax: Axes | None = None) -> Axes:
    ax = axes(ax, WIDTH, 2.2)
    ax.bar(frame.index, frame["share"], color=BLUE)
    ax.set_xlim(frame.index.min() - 1, frame.index.max() + 1)
    ax.locator_params(axis="x", nbins=12, integer=True)
    in_percent(ax.yaxis)
    label(ax, "features bought", "share of cases")
    tidy(ax, "y")
    return ax


def plot_importance(frame: pd.DataFrame, ax: Axes | None = None, *, cases: pd.Series) -> Axes:
    ax = share_grid(frame / cases, ax)
    label(ax, "decision")
    return ax


def plot_deciders(frame: pd.DataFrame, ax: Axes | None = None) -> Axes:
    shown = frame.head(MOST_ROWS)
    ax = row_axes(ax, shown.index, len(frame))
    ax.barh(range(len(shown)), shown["share"], BAR, color=BLUE)
    if "accuracy" in shown:
        beside_rows(ax, (f"{accuracy:.1%} right" for accuracy in shown["accuracy"]))
    in_percent(ax.xaxis)
    label(ax, "share of cases")
    tidy(ax)
    return ax


def plot_gini(frame: pd.DataFrame, ax: Axes | None = None, *, average: float) -> Axes:
    ax, bought = axes(ax, WIDTH, 2.8), frame.dropna()
    edges = np.linspace(0, 1.05 * np.max([*bought["mean_gini_reduction"], average, 1e-6]), 31).tolist()
    names = bought["decider"].value_counts().index[: len(SERIES)]
    bars, below = [], np.zeros(len(edges) - 1)
    for name, (color, _) in zip(names, SERIES, strict=False):
        shares = np.histogram(bought.loc[bought["decider"] == name, "mean_gini_reduction"], edges)[0] / len(
            frame
        )
        bars.append(ax.bar(edges[:-1], shares, 0.9 * edges[1], below, align="edge", color=color))
        below = below + shares
    legend(ax, [*bars, ax.axvline(average, color=INK, linestyle=":")], [*names, "mean of all features"])
    in_percent(ax.yaxis)
    label(ax, "mean Gini impurity reduction", "share of cases")
    tidy(ax, "y")
    return ax


def plot_dependence(frame: pd.DataFrame, ax: Axes | None = None) -> Axes:
    outcomes, is_line = frame.iloc[:, :-2], frame.index.dtype.kind in "iuf"
    moved = (outcomes.max() - outcomes.min()).fillna(0).nlargest(len(SERIES)).index
    shown = outcomes.loc[:, outcomes.columns.isin(moved)].iloc[: None if is_line else MOST_ROWS]
    words = "average estimate" if "estimate" in frame else "average chance"
    if is_line:
        ax = axes(ax, WIDTH, 2.8)
        label(ax, str(frame.index.name), words)
    else:
        ax = axes(row_axes(ax, shown.index, len(frame)), WIDTH, 1.2 + 0.4 * len(shown))
        label(ax, words)
    lines = []
    for (_, own), (color, marker) in zip(shown.items(), SERIES, strict=False):
        points = (own.index, own) if is_line else (own, range(len(own)))
        lines += ax.plot(*points, color=color, marker=marker, ms=5, lw=1.5 * is_line)
    if "estimate" not in frame:
        in_percent(ax.yaxis if is_line else ax.xaxis)
        legend(ax, lines, shown.columns)
    tidy(ax, "y" if is_line else "x")
    return ax


def plot_stability(frame: pd.DataFrame, ax: Axes | None = None, *, words: str) -> Axes:
    values = frame.iloc[:, 0]
    ax = row_axes(ax, (f"fold {fold}" for fold in frame.index))
    ax.axvspan(values.mean() - values.std(), values.mean() + values.std(), color=BLUE, alpha=0.12, lw=0)
    ax.axvline(values.mean(), color=MUTED, linestyle=":")
    ax.plot(values, range(len(values)), "o", color=BLUE)
    ax.margins(x=0.5)
    if "accuracy" in frame:
        in_percent(ax.xaxis)
        ax.set_xlim(right=min(ax.get_xlim()[1], 1.005))
    label(ax, f"{words}, on held-out cases")
    tidy(ax)
    return ax


def plot_frontier(frame: pd.DataFrame, ax: Axes | None = None, *, words: str) -> Axes:
    ax, styles, lines = axes(ax, WIDTH, 4.0), iter(SERIES), {}
    for method, points in frame.sort_values("mean_cost", kind="stable").groupby("method", sort=False):
        lines[method] = ax.plot(points["mean_cost"], points.iloc[:, -1], ms=4, lw=1.2)[0]
    methods = frame.index.unique("method")
    for method in methods:
        color, marker = (INK, "*") if method == OWN_SETTINGS else next(styles)
        lines[method].set(color=color, marker=marker)
    lines[OWN_CURVE].set(lw=2.2, zorder=3)
    lines[OWN_SETTINGS].set(ms=12, lw=0, zorder=4)
    spends = frame["mean_cost"][frame["mean_cost"] > 0]
    if spends.max() > 30 * spends.min():
        ax.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(spends.min())), linscale=0.4)
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.set_xlim(0, 1.2 * spends.max())
    legend(ax, [lines[method] for method in methods], methods)
    if "accuracy" in frame:
        in_percent(ax.yaxis)
    label(ax, "bill per case", words)
    tidy(ax, "both")
    return ax


_BOX_COLORS = {"ask": BLUE, "decide": GREEN, "cut": MUTED}
_ROLE_COLORS = {"feature": BLUE, "target": GREEN, "other": MUTED}


def plot_flowchart(frame: pd.DataFrame, ax: Axes | None = None) -> Axes:
    from pgfs.render.dag import draw_dag  # it loads matplotlib

    boxes = frame.to_dict("index")
    answers = {
        (int(box["parent"]), number): re.sub(r" or (?!more$|less$)", " or\n", box["answer"])
        for number, box in boxes.items()
        if box["answer"]
    }
    return draw_dag(
        boxes,
        answers,
        labels={number: _box_text(box) for number, box in boxes.items()},
        edge_labels=answers,  # type: ignore[arg-type]
        colors=frame["kind"].map(_BOX_COLORS).to_dict(),
        dashed=set(frame.index[frame["kind"] == "cut"]),
        ax=ax,
    )


def flowchart_outline(frame: pd.DataFrame) -> list[tuple[int, str]]:
    """The same chart as lines, each with its depth."""
    depths: dict[Any, int] = {}
    lines = []
    for number, box in frame.to_dict("index").items():
        depths[number] = depths.get(box["parent"], -1) + 1
        *step, share = _box_text(box).splitlines()
        answer = f"{box['answer']} → " if box["answer"] else ""
        lines.append((depths[number], f"{answer}{' '.join(step)}  [{share}]"))
    return lines


def _box_text(box: dict[Any, Any]) -> str:
    shares = f"{whole_percent(box['share'])} of cases"
    if box["kind"] == "ask":
        return f"{box['feature']}?\n{shares}"
    if box["kind"] == "decide":
        return f"decide: {box['decision']}\n{shares}"
    return f"more tests, then\nmost often {box['decision']}\n{shares}"


def plot_policy_network(frame: pd.DataFrame, ax: Axes | None = None) -> Axes:
    from pgfs.render.dag import draw_dag

    features = frame[frame["role"] == "feature"]
    return draw_dag(
        frame.index,
        [
            (parent, name)
            for name, parents in frame["parents"].items()
            for parent in parents
            if parent in frame.index
        ],
        labels={
            name: f"{name}\nprice {money(price)}\nbought {whole_percent(share)}"
            for name, price, share in zip(features.index, features["price"], features["bought"], strict=True)
        },
        colors=frame["role"].map(_ROLE_COLORS).to_dict(),
        ax=ax,
    )


_MOST_CLASSES = 8


def plot_path(frame: pd.DataFrame, ax: Axes | None = None) -> Axes:
    steps = frame.iloc[1:]
    ax = row_axes(ax, ["at the start", *_pairs(steps)])
    weights = frame["weight_of_evidence"].fillna(0).to_numpy()
    # A value that settles the matter has infinite weight, and gets a hatched bar past all others.
    longest = 1.25 * np.abs(weights[np.isfinite(weights)]).max() or 1.0
    bars = ax.barh(
        range(len(frame)), weights.clip(-longest, longest), BAR, color=np.where(weights < 0, AMBER, BLUE)
    )
    for bar, weight in zip(bars, weights, strict=True):
        bar.set(hatch="//" if np.isinf(weight) else "", edgecolor="white")
    ax.axvline(0, color=MUTED, lw=0.8)
    beside_rows(ax, (f"{percent(belief)} likely" for belief in frame["belief"]))
    label(ax, "weight of evidence (nats)")
    tidy(ax)
    return ax


def plot_estimates(frame: pd.DataFrame, ax: Axes | None = None) -> Axes:
    ax = row_axes(ax, ["at the start", *_pairs(frame.iloc[1:])])
    ax.errorbar(frame["estimate"], range(len(frame)), xerr=frame["spread"], fmt="o", color=BLUE, capsize=3)
    beside_rows(ax, map(to_spread, frame["estimate"], frame["spread"]))
    label(ax, "estimate")
    tidy(ax)
    return ax


def plot_factors(frame: pd.DataFrame, ax: Axes | None = None, *, posterior: np.ndarray) -> Axes:
    likeliest = np.sort(np.argsort(-posterior, kind="stable")[:_MOST_CLASSES])
    ax = share_grid(frame.iloc[:, likeliest], ax)
    if len(likeliest) < len(posterior):
        note(ax, f"the {len(likeliest)} likeliest of {len(posterior)} classes")
    label(ax, "probability of the value, by class")
    return ax


def plot_passed_over(frame: pd.DataFrame, ax: Axes | None = None) -> Axes:
    shown = frame.head(MOST_ROWS // 2)
    prices = ("" if np.isnan(price) else f" (price {money(price)})" for price in shown["price"])
    ax = row_axes(
        ax, (shorten(name, 20) + price for name, price in zip(shown.index, prices, strict=True)), len(frame)
    )
    ax.barh(range(len(shown)), shown["information"].fillna(0), BAR, color=BLUE)
    ax.set_xlim(left=0)
    ax.locator_params(axis="x", nbins=4)
    beside_rows(ax, shown["why"])
    label(ax, "what it would tell (nats)")
    tidy(ax)
    return ax


def plot_counterfactuals(
    frame: pd.DataFrame, ax: Axes | None = None, *, actual: float, decision: str
) -> Axes:
    measure = "belief" if "belief" in frame else "estimate"
    groups = [group for _, group in frame.groupby("feature", sort=False)]
    ax = row_axes(ax, _pairs(frame.drop_duplicates("feature")))
    for row, group in enumerate(groups):
        for changes, color, marker in [(False, BLUE, "o"), (True, RED, "X")]:
            beliefs = group.loc[group["changes"] == changes, measure]
            ax.plot(beliefs, [row] * len(beliefs), marker, color=color, alpha=0.8)
    ax.axvline(actual, color=INK, linestyle=":")
    beside_rows(ax, map(_change, groups))
    if measure == "belief":
        ax.set_xlim(-0.03, 1.03)
        in_percent(ax.xaxis)
    label(ax, f"chance of {shorten(decision, 24)}" if measure == "belief" else measure)
    tidy(ax)
    return ax


def _change(group: pd.DataFrame) -> str:
    changing = group[group["changes"]]
    if changing.empty:
        return "no value changes it"
    # The value that only just changes it.
    nearest = changing.iloc[int(np.argmax(changing.get("belief", 0)))]
    others = f" (+{len(changing) - 1})" if len(changing) > 1 else ""
    return f"{shorten(nearest['instead'], 18)} → {shorten(nearest['decision'], 16)}{others}"


def _pairs(frame: pd.DataFrame) -> list[str]:
    pairs = zip(frame["feature"], frame["value"], strict=True)
    return [f"{shorten(feature, 18)}: {shorten(value, 16)}" for feature, value in pairs]
