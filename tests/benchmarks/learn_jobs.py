"""Quality against money spent, beside a hand-built cascade, by the protocol of the `jobs.py` yardstick.

python tests/benchmarks/learn_jobs.py SHARED_FOLDER [classes | numbers | unseen | JOB ...] [--seed N]

Nothing may be tuned on "unseen". Seeds other than 0 are for tuning, and run at most two splits.
"""

from functools import partial

import numpy as np
import pandas as pd
from learn_unseen_jobs import UNSEEN
from learning_support import (
    SEED,
    SHARED,
    cached,
    chosen,
    geometric_mean,
    job_costs,
    jobs,
    mean_over_splits,
    random_splits,
    read_job,
    show_curves,
    timed,
    warm_up,
)
from printing import heading, row

import pgfs

CLASSES = ["icu", "diabetes", "credit", "caravan", "churn"]
NUMBERS = ["houses", "body_fat", "concrete"]
SHARES = np.array(jobs.SHARES)
RECORDED = pd.read_csv(SHARED / "yardsticks" / "jobs_peers.csv", index_col=["job", "peer"])


def load(name):
    return UNSEEN[name]() if name in UNSEEN else read_job(name)


def splits(job):
    X, y = job.table.iloc[:, :-1], job.table.iloc[:, -1].to_numpy()
    count = 1 if len(X) >= 7000 else 2 if SEED else 3
    return random_splits(X, y, count, stratify=job.kind == "class")


def estimator(kind, costs=None):
    if kind == "number":
        return pgfs.AcquisitionRegressor(costs, informative_missing=True)
    return pgfs.AcquisitionClassifier(costs, objective="log_loss", informative_missing=True)


def share_spent(job, batch):
    """Counted from outside: a row pays for a panel if it asked for any of its columns."""
    asked = batch.order.reindex(columns=job.table.columns, fill_value=0) > 0
    return (
        sum(price * asked[columns].any(axis=1).mean() for price, columns in job.panels.values()) / job.total
    )


def run(job, train, test, y, truth):
    model, seconds = timed(estimator(job.kind, job_costs(job)).fit, train, y)
    points = []
    for share in SHARES:
        batch = model.with_budget(mean_budget=share * job.total).acquire_many(test)
        predicted = batch.posteriors[1] if job.kind == "class" else batch.decisions
        points.append((share_spent(job, batch), job.quality(truth, predicted.to_numpy(float))))
    spent = np.array(points)[:, 0]
    assert spent[0] == 0, f"{job.name} asked for a panel with no budget, which the curve would count as free."
    return jobs.curve(points), spent, seconds


def run_peers(job, *split):
    curves, seconds = cached(("jobs", job.kind, repr(job.panels)), partial(jobs.peers, job), *split)
    return list(curves.values()), seconds


def best_peers(job):
    """The best quality at each share, and the time for a split. Recorded peers run once, for their time."""
    if SEED or job.name in UNSEEN:
        curves, seconds = mean_over_splits(run_peers(job, *split) for split in splits(job))
        return curves.max(axis=0), seconds
    return RECORDED.loc[job.name].to_numpy().max(axis=0), run_peers(job, *next(splits(job)))[1]


def compare(job):
    """Print a job's row, and return its lead and saving."""
    ours, spent, seconds = mean_over_splits(run(job, *split) for split in splits(job))
    peers, peers_seconds = best_peers(job)
    show_curves(job.name, SHARES, pgfs=ours, peers=peers, spent=spent)
    lead, saving, used = jobs.lead(ours, peers), jobs.saving(ours, peers), spent[1:] / SHARES[1:]
    row(
        job.name,
        f"{ours[0]:.3f} to {ours[-1]:.3f}",
        f"{peers[0]:.3f} to {peers[-1]:.3f}",
        f"{lead:+.1f}",
        f"{saving:.2f}",
        f"{used.min():.0%} to {used.max():.0%}",
        f"{seconds:.1f} s",
        f"{peers_seconds:.1f} s",
    )
    return lead, saving


if __name__ == "__main__":
    wanted = [
        load(name) for name in chosen(CLASSES + NUMBERS, classes=CLASSES, numbers=NUMBERS, unseen=UNSEEN)
    ]
    heading("Job", "Quality", "Peers", "Lead", "Saving", "Spent", "Fit", "Peers' fit")
    for kind in dict.fromkeys(job.kind for job in wanted):
        warm_up(estimator(kind))
        leads, savings = zip(*(compare(job) for job in wanted if job.kind == kind), strict=True)
        means = f"{np.mean(leads):+.1f}", f"{geometric_mean(savings):.2f}"
        row(f"Mean of {kind} jobs (geometric for saving)", "", "", *means, "", "", "")
