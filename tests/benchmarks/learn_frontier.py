"""Accuracy against features read, beside the peers, by the protocol of the `frontier.py` yardstick.

python tests/benchmarks/learn_frontier.py SHARED_FOLDER [TABLE ...] [--seed N]

At seed 0 the peers are the recorded ones, which include GDFS, and a run of all the tables redraws
docs/images/learning.png.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from learning_support import (
    SEED,
    SHARED,
    cached,
    chosen,
    geometric_mean,
    mean_over_splits,
    points,
    read,
    show_curves,
    splits,
    timed,
    warm_up,
    yardstick,
)
from printing import heading, row

import pgfs

PEERS = yardstick.static_lightgbm, yardstick.static_logistic, yardstick.pruned_tree, yardstick.lightgbm_cegb
BUDGETS = np.array(yardstick.BUDGETS)


def majority(y, truth):
    return 0.0, np.mean(truth == np.bincount(y).argmax())


def peer_curves(train, test, y, truth):
    numbers = yardstick.as_numbers(train, test, y)
    return [yardstick.curve([majority(y, truth), *peer(*numbers, y, truth)]) for peer in PEERS]


def run_peers(*split):
    return cached("frontier", peer_curves, *split)


def run(train, test, y, truth):
    model, seconds = timed(pgfs.AcquisitionClassifier(mean_budget=4).fit, train, y)
    ours = points(model, test, truth, BUDGETS)
    return yardstick.curve([majority(y, truth), *ours]), np.array(ours)[:, 0] / BUDGETS, seconds


def compare(name, X, y, recorded=None):
    """One table's figures and curves. `recorded` peers take the place of those run here, but for timing."""
    ours, spent, seconds = mean_over_splits(run(*split) for split in splits(X, y))
    peers, peers_seconds = mean_over_splits(run_peers(*split) for split in splits(X, y))
    peers = (peers if recorded is None else recorded).max(axis=0)
    show_curves(name, BUDGETS, pgfs=ours, peers=peers, spent=spent)
    useful = BUDGETS[np.argmax(ours >= ours.max() - 1e-9)] >= BUDGETS
    figures = {
        "table": name,
        "score": yardstick.score(ours),
        "peers": yardstick.score(peers),
        "lead": 100 * (yardstick.score(ours) - yardstick.score(peers)),
        "saving": yardstick.saving(ours, peers),
        "best_lead": 100 * (ours.max() - peers.max()),
        "least_spent": spent[useful & (BUDGETS < 12)].min(),
        "most_spent": spent.max(),
        "fit_s": seconds,
        "peers_s": peers_seconds,
    }
    return figures | {"curves": (ours, peers)}


def summarise(results):
    """Print each table's figures as they come, and then return them all."""
    heading("Table", "Score", "Peers", "Lead", "Saving", "Top", "Spent", "Fit", "Peers' fit, without GDFS")
    layout = (
        "{table}; {score:.3f}; {peers:.3f}; {lead:+.2f}; {saving:.2f}; {best_lead:+.2f}; "
        "{least_spent:.0%} to {most_spent:.0%}; {fit_s:.1f} s; {peers_s:.1f} s"
    )
    rows = []
    for figures in results:
        rows.append(figures)
        row(*layout.format(**figures).split("; "))
    table = pd.DataFrame(rows)
    means = f"{table['lead'].mean():+.2f}", f"{geometric_mean(table['saving']):.2f}"
    row("Mean (geometric for saving)", "", "", *means, "", "", "", "")
    return rows


def draw(rows, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.6), layout="constrained")
    for axes, figures in zip(figure.subplots(2, 4).flat, rows, strict=True):
        ours, peers = figures["curves"]
        axes.plot(BUDGETS, peers, "o--", color="0.45", markersize=3, label="best peer")
        axes.plot(BUDGETS, ours, "o-", color="tab:blue", markersize=3, label="pgfs")
        axes.set(title=figures["table"], xscale="log")
        axes.set_xticks(BUDGETS[[0, 1, 3, 5, 7, 9]], BUDGETS[[0, 1, 3, 5, 7, 9]])
        axes.minorticks_off()
    figure.axes[0].legend()
    figure.supxlabel("mean features read")
    figure.supylabel("test accuracy")
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    recorded = pd.read_csv(SHARED / "yardsticks" / "frontier_peers.csv", index_col=["table", "peer"])
    tables = list(recorded.index.unique("table"))
    names = chosen(tables)
    warm_up()
    rows = summarise(
        compare(name, *read(name), None if SEED else recorded.loc[name].to_numpy()) for name in names
    )
    if names == tables and not SEED:
        draw(rows, Path(__file__).parents[2] / "docs" / "images" / "learning.png")
