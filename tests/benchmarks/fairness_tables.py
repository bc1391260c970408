"""Adult, COMPAS and German credit, with the admissible sets of Galhotra et al. (SIGMOD 2022).

    python tests/benchmarks/fairness_tables.py SHARED_FOLDER [repairs | comparison]

Features are selected, and boosted trees trained, on 70% of the rows; every figure but CMI(S;Y|A) is from
the other 30%. In `comparison` Adult has one split, and the small tables the mean of three.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

import pgfs

ROLES = ("target", "sensitive", "admissible")
PAPER = {
    "Adult": ("", 0.01, "125; 23", 0.03),
    "COMPAS": ("", 0, "257; 83", 0.01),
    "German": ("0.73-0.76", 0.002, "525; 81", 0.018),
}
"""Accuracy and CMI(S;Y'|A) after selection, SeqSel's and GrpSel's tests, and CMI(S;Y|A)."""


def tables(folder):
    adult, compas, german = (pd.read_csv(folder / f"data/fairness/{name.lower()}.csv.gz") for name in PAPER)
    yield (
        "Adult",
        adult.drop(columns="split"),
        "income",
        "sex",
        ["hours_per_week", "occupation", "age", "education"],
    )
    two_races = compas[compas["race"].isin(["African-American", "Caucasian"])]
    yield "COMPAS", two_races, "two_year_recid", "race", ["priors_count", "age", "c_charge_degree"]
    yield "German", german.assign(age=german["age"] > 25), "class-label", "age", ["checking-account"]


def for_trees(frame):
    """Text as categories, of which the trees take no more than 255."""
    text = frame.select_dtypes(exclude=["number", "bool"])
    return frame.assign(
        **{
            name: cells.where(cells.isin(cells.value_counts().index[:200])).astype("category")
            for name, cells in text.items()
        }
    )


def information(frame, values, sensitive, admissible):
    table, rows = frame[[sensitive, *admissible]].assign(values=np.asarray(values)), np.arange(len(frame))
    report = pgfs.audit(table, sensitive=sensitive, admissible=admissible, groups=rows, details=False)
    return report.table["cmi"].iloc[0]


def split(frame, seed):
    return train_test_split(np.arange(len(frame)), test_size=0.3, random_state=seed)


def score(features, frame, roles, seed):
    """The figures of a model that shares no code with the audit's own."""
    (training, held), X, y = split(frame, seed), for_trees(features), frame[roles["target"]]
    model = HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=12, random_state=0)
    model.fit(X.iloc[training], y.iloc[training])
    X, y, frame = X.iloc[held], y.iloc[held], frame.iloc[held]
    outcomes = pgfs.outcomes_by_group(model, X, y, sensitive=frame[roles["sensitive"]])
    return {
        "added": X.shape[1] - len(roles["admissible"]),
        "accuracy": model.score(X, y),
        "odds difference": outcomes["odds_difference"].max(),
        "leak": information(frame, model.predict(X), roles["sensitive"], roles["admissible"]),
    }


def compare(frame, roles, seed):
    training = frame.iloc[split(frame, seed)[0]]
    one_by_one, in_groups = (select(training, **roles) for select in (pgfs.seqsel, pgfs.grpsel))
    feature_sets = {
        "A alone": (roles["admissible"], 0),
        "SeqSel": (one_by_one.usable, one_by_one.n_tests),
        "GrpSel": (in_groups.usable, in_groups.n_tests),
        "everything": (list(frame.columns.drop([roles["target"], roles["sensitive"]])), 0),
    }
    for name, (features, n_tests) in feature_sets.items():
        yield {"features": name, "tests": n_tests, **score(frame[features], frame, roles, seed)}


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*names):
    row(*names)
    print("|---" * len(names) + "|")


def comparison(folder):
    heading("Table", "Features", "Added", "Accuracy", "Odds difference", "CMI(S; Y' \\| A)", "Tests")
    labels = []
    for name, frame, target, sensitive, admissible in tables(folder):
        seeds = range(1 if name == "Adult" else 3)
        roles = dict(zip(ROLES, (target, sensitive, admissible), strict=True))
        runs = [run for seed in seeds for run in compare(frame, roles, seed)]
        for features, tests, added, *rates, cmi in (
            pd.DataFrame(runs).groupby("features", sort=False).mean().itertuples()
        ):
            row(name, features, round(added), *map("{:.3f}".format, rates), f"{cmi:.4f}", round(tests) or "")
        accuracy, cmi, tests, of_labels = PAPER[name]
        row(name, "the paper", "", accuracy, "", cmi, tests)
        labels.append((name, f"{information(frame, frame[target], sensitive, admissible):.3f}", of_labels))
    print()
    heading("Table", "The labels' CMI(S; Y \\| A)", "The paper's")
    for cells in labels:
        row(*cells)


def repairs(folder):
    heading("Table", "Split", "Features", "Added", "Accuracy", "Odds difference", "CMI(S; Y' \\| A)", "ε")
    for name, frame, *named in tables(folder):
        roles = dict(zip(ROLES, named, strict=True))
        for seed in range(5 if name == "Adult" else 1):
            report = pgfs.audit(frame.iloc[split(frame, seed)[0]], **roles, details=False, repair=True)
            tolerance = 4 * report.options.tolerance * report.groups["share"].prod()
            for label, features in (
                ("clear", frame[report.usable]),
                ("and repaired", report.transform(frame)),
            ):
                added, *rates, cmi = score(features, frame, roles, seed).values()
                row(
                    name,
                    seed + 1,
                    label,
                    added,
                    *map("{:.3f}".format, rates),
                    f"{cmi:.4f}",
                    f"{tolerance:.4f}",
                )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (repairs, comparison)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
        print()
