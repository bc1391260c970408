"""Filters against their fastest peers.

praznik needs `Rscript` on the path, with the package installed (`r-praznik` on conda-forge). It is given
ready-made factors, and only its call is timed.
"""
# ruff: noqa: RUF001

import os
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from collections import defaultdict
from functools import partial
from pathlib import Path

import fast_select
import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from selection_data import faster, load, ms, run, timed
from sklearn.datasets import make_classification
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.metrics import mutual_info_score

from pgfs import FilterSelector, score_features

METHODS = {"mutual_information": "MIM", "mrmr": "MRMR", "jmi": "JMI", "cmim": "CMIM"}
R_PROGRAM = """
library(praznik)
given <- commandArgs(TRUE)
cells <- matrix(as.integer(readBin(given[1], "raw", file.size(given[1]))), as.integer(given[2]))
y <- factor(cells[, 1])
columns <- lapply(2:ncol(cells), function(j) factor(cells[, j]))
X <- list2DF(setNames(columns, paste0("x", seq_along(columns))))
for (method in given[-(1:2)]) {
  clock <- function() sum(proc.time()[1:2])
  invisible(gc()); calls <- 0; start <- clock()
  while (clock() - start < 0.5) { found <- get(method)(X, y, 50, threads = 1); calls <- calls + 1 }
  cat((clock() - start) / calls, found$selection - 1, "\\n")
}
"""
FIRST_FIT = """
import sys, time, numpy, pgfs
X, selector = numpy.arange(200).reshape(50, 4) % 3, pgfs.FilterSelector(sys.argv[1], k=2)
start = time.process_time()
selector.fit(X, X[:, 0])
print(time.process_time() - start)
"""


def praznik(X, y, criteria):
    """Each criterion's seconds and features, or nothing where R or the package is absent."""
    probe = ["Rscript", "-e", "library(praznik)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        print("praznik is skipped: no Rscript with that package is on the path.", file=sys.stderr)
        return {}
    with tempfile.TemporaryDirectory() as folder:
        cells, program = Path(folder, "cells"), Path(folder, "time.R")
        np.vstack([y, X.T]).astype(np.int8).tofile(cells)
        program.write_text(R_PROGRAM)
        command = ["Rscript", program, cells, str(len(y)), *map(METHODS.get, criteria)]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return {
        name: (float(line.split()[0]), [*map(int, line.split()[1:])])
        for name, line in zip(criteria, lines, strict=True)
    }


def choose(criterion, X, y):
    return FilterSelector(criterion, k=50).fit(X, y).indices_.tolist()


def agreement(criterion, X, y, ours, theirs):
    """Whether two orders are the same, or first part at a tie by scikit-learn's mutual information."""
    step = next((at for at, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] != pair[1]), None)
    if step is None:
        return "the same"

    def score(column):
        x, members = X[:, column].astype(int), X[:, ours[:step]].T.astype(int)
        relevance = mutual_info_score(x, y)
        if criterion == "mutual_information" or not step:
            return relevance
        if criterion == "mrmr":
            return relevance - np.mean([mutual_info_score(x, member) for member in members])
        gains = [mutual_info_score(x * 1000 + member, y) - mutual_info_score(member, y) for member in members]
        return np.mean(gains) if criterion == "jmi" else min(relevance, *gains)

    lead = score(ours[step]) - score(theirs[step])
    return (
        "part at a tie" if abs(lead) < 1e-10 else f"DIFFERENT (ours leads by {lead:.2g} at step {step + 1})"
    )


def discrete_tables(data):
    random = np.random.default_rng(0)
    X = random.integers(0, 5, (20_000, 1000))
    yield "20,000 × 1,000, five states", X, (X[:, ::50].sum(1) + random.normal(0, 3, 20_000) > 40).astype(int)
    for name in "colon", "leukemia", "lymphoma":
        X, y = load(data, name)
        yield f"{name}, {len(X)} × {X.shape[1]:,}", X, y
    for name in "BASEHOCK", "dexter":
        X, y = load(data, name)
        yield f"{name}, sparse presence", (X > 0).astype(np.int8), y


def information(data):
    """50 columns by mutual information, mRMR, JMI and CMIM, against the faster peer. Target: 2x."""
    yield "Table", "Mutual information", "mRMR", "JMI", "CMIM", "Features"
    for name, X, y in discrete_tables(data):
        dense = X.toarray() if sparse.issparse(X) else X
        peers = praznik(dense, y, METHODS)
        # fast-select takes every pair of columns, and minutes on more.
        if X.size * X.shape[1] < 5e9 and not sparse.issparse(X):
            peer = fast_select.mRMR(50, backend="cpu")
            peer.fit(dense[:, :60], y)
            seconds, fitted = timed(partial(peer.fit, dense, y), warm=False)
            peers["mrmr"] = min((seconds, fitted.top_features_.tolist()), peers.get("mrmr", (np.inf,)))
        cells, remarks = [], []
        for criterion, label in METHODS.items():
            ours, chosen = timed(partial(choose, criterion, X, y))
            cells.append(ms(ours))
            if criterion in peers:
                seconds, theirs = peers[criterion]
                cells[-1] += f" ({faster(ours, seconds)})"
                if (verdict := agreement(criterion, dense, y, chosen, theirs)) != "the same":
                    remarks.append(f"{label}: {verdict}")
        yield name, *cells, "; ".join(remarks) or ("the same" if peers else "no peer")


def forms(data):
    """Milliseconds for mutual information, by the form in which a tall and a wide table come."""
    random, times = np.random.default_rng(0), defaultdict(list)
    for shape in (20_000, 200), (60, 5000):
        X, y = random.integers(0, 5, shape), random.integers(0, 2, shape[0])
        frame, text = pd.DataFrame(X), pd.DataFrame(np.array(list("abcde"))[X])
        for form, table in {
            "Array of integers": X,
            "Frame of integers": frame,
            "polars, integers": pl.DataFrame(X),
            "Booleans": frame > 2,
            "`category`": frame.astype("category"),
            "Floats, which are sorted and binned": pd.DataFrame(random.normal(size=shape)),
            "`Int64` with missing cells": frame.astype("Int64").mask(X == 4),
            "`Sparse` columns": frame.astype(pd.SparseDtype(int, 0)),
            "Text": text,
            "polars, text": pl.from_pandas(text),
        }.items():
            times[form].append(ms(timed(partial(choose, "mutual_information", table, y), 0.2)[0]))
    yield "Form", "20,000 × 200", "60 × 5,000"
    yield from ((form, *cells) for form, cells in times.items())


def moments(data):
    """Criteria on moments, against scikit-learn's `SelectKBest`. Target: 2x."""
    yield "Table", "`fisher_score`, against `f_classif`", "`pearson`, against `f_regression`"
    for rows, columns in (500, 60), (20_000, 500), (200, 20_000):
        X, y = make_classification(rows, columns, random_state=0)
        cells = []
        for criterion, peer, target in ("fisher_score", f_classif, y), ("pearson", f_regression, y + X[:, 0]):
            ours = timed(partial(choose, criterion, X, target), 0.2)[0]
            cells.append(
                f"{ms(ours)} ({faster(ours, timed(partial(SelectKBest(peer, k=50).fit, X, target), 0.2)[0])})"
            )
        yield f"{rows:,} × {columns:,}", *cells


def growth(data):
    """Milliseconds and peak MB, at ten times the rows, columns, classes and states."""
    yield "Table", "Mutual information", "mRMR", "JMI", "All 23 criteria"
    usual = {"rows": 5000, "columns": 300, "classes": 3, "states": 3}
    for grown in None, *usual:
        rows, columns, classes, states = (size * 10 ** (name == grown) for name, size in usual.items())
        random = np.random.default_rng(0)
        X = random.integers(0, states, (rows, columns))
        y = (X[:, :10].sum(1) + random.normal(0, states, rows)).argsort().argsort() * classes // rows
        jobs = [partial(choose, criterion, X, y) for criterion in ("mutual_information", "mrmr", "jmi")]
        cells = [
            f"{ms(timed(job, 0.1)[0])}, {peak_megabytes(job):.0f} MB"
            for job in [*jobs, partial(score_features, X, y)]
        ]
        yield f"Ten times the {grown}" if grown else "5,000 × 300, three classes and states", *cells


def first_use(data):
    """CPU seconds of the first fit after installing, which compiles."""
    yield "Criterion", "Seconds"
    for criterion in "mutual_information", "mrmr", "t_statistic", "relieff":
        with tempfile.TemporaryDirectory() as cache:
            command, fresh = (
                [sys.executable, "-c", FIRST_FIT, criterion],
                os.environ | {"NUMBA_CACHE_DIR": cache},
            )
            yield f"`{criterion}`", f"{float(subprocess.check_output(command, env=fresh)):.1f}"


def peak_megabytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def sparse_mrmr(data):
    """Sparse binary columns. praznik is timed on 10,000 and scaled up. Target: 50x, under 1 GB."""
    random = np.random.default_rng(0)
    y = (random.random(1909) < 0.1).astype(int)
    noise = sparse.random_array((1909, 139_151), density=0.007, rng=random).ceil()
    signal = random.random((1909, 200)) < 0.007 + y[:, None] * random.uniform(0, 0.3, 200)
    made = sparse.hstack([noise, sparse.csr_array(signal)]).tocsc()[:, random.permutation(139_351)].tocsr()
    tables = {"Synthetic, 1,909 × 139,351": (made, y), "dorothea": load(data, "dorothea")}
    yield "Table", "Milliseconds", "Peak MB", "Against praznik"
    for name, (X, labels) in tables.items():
        ours = timed(partial(choose, "mrmr", X, labels))[0]
        peak, against = peak_megabytes(partial(choose, "mrmr", X, labels)), "skipped"
        part = X[:, :10_000]
        for seconds, theirs in praznik(part.toarray(), labels, ["mrmr"]).values():
            same = agreement("mrmr", part.toarray(), labels, choose("mrmr", part, labels), theirs)
            against = f"{faster(ours, seconds * X.shape[1] / 10_000)}, {same}"
        yield name, ms(ours), f"{peak:.0f}", against


def relieff(data):
    """ReliefF with 10 neighbours, against fast-select. Target: 2x."""
    yield "Table", "Milliseconds", "Against fast-select"
    for rows, columns in (1500, 400), (5000, 400), (2000, 4000):
        X, y = make_classification(rows, columns, n_informative=20, random_state=0)
        ours, fitted = timed(partial(FilterSelector("relieff", k=50).fit, X, y))
        seconds, peer = timed(
            partial(fast_select.ReliefF(50, n_neighbors=10, backend="cpu", n_jobs=1).fit, X, y)
        )
        gap = abs(fitted.scores_ - peer.feature_importances_).max()
        print(f"The weights differ by {gap:.0e}.", file=sys.stderr)
        yield f"{rows:,} × {columns:,}", ms(ours), faster(ours, seconds)


if __name__ == "__main__":
    run(__doc__, [information, forms, moments, sparse_mrmr, relieff, growth, first_use])
