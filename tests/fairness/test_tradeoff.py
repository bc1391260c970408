from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, bootstrap
from sklearn.metrics import confusion_matrix, roc_auc_score

import pgfs
from pgfs.fairness.evaluation import MEASURES, Evaluation, _auc, _wilson


def draw(n_rows, n_classes=2):
    random = np.random.default_rng(0)
    s, (a, safe, noise) = random.integers(0, 2, n_rows), random.normal(size=(3, n_rows))
    mild, strong, idle = random.normal(0.4 * s), random.normal(1.5 * s), random.normal(s)
    columns = {"s": s, "a": a, "idle": idle, "strong": strong, "mild": mild, "safe": safe}
    return pd.DataFrame({**columns, "y": pd.qcut(a + safe + mild + strong + noise, n_classes, labels=False)})


@pytest.fixture(scope="module")
def audited():
    """A report, and its models' held-out probabilities."""
    evaluations, compare = [], Evaluation.compare
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Evaluation, "compare", lambda own, sets: evaluations.append(own) or compare(own, sets))
        return pgfs.audit(draw(6000), "y", sensitive="s", admissible="a", repair=False), evaluations[0]


def test_sets_are_nested_and_add_the_most_value_for_the_least_leak(audited):
    tradeoff = audited[0].tradeoff
    assert tradeoff["added"].tolist() == [("a",), ("safe",), ("mild",), ("strong",), ("idle",)]
    assert all(set(one) < set(other) for one, other in pairwise(tradeoff["features"]))
    assert tradeoff["auc"][:4].is_monotonic_increasing
    assert tradeoff["leak_upper"]["selected"] < tradeoff["leak_lower"]["everything"]
    for measure in MEASURES:
        assert tradeoff[measure].between(tradeoff[f"{measure}_lower"], tradeoff[f"{measure}_upper"]).all()


def test_the_figures_are_those_of_other_libraries(audited):
    report, evaluation = audited
    held, row = draw(6000).iloc[evaluation._held], report.tradeoff.loc["everything"]
    chances = evaluation._chances[row["features"], ()][:, 1]
    held = held.assign(decided=chances > 0.5)
    rates = [
        confusion_matrix(own["y"], own["decided"], normalize="true")[:, 1] for _, own in held.groupby("s")
    ]
    approved = held.groupby("s")["decided"].mean()
    assert row["auc"] == pytest.approx(roc_auc_score(held["y"], chances))
    assert row["accuracy"] == pytest.approx((held["y"] == held["decided"]).mean())
    assert row["odds_difference"] == pytest.approx(np.abs(rates[0] - rates[1]).mean())
    assert row["impact_ratio"] == pytest.approx(approved.min() / approved.max())
    samples = [own.to_numpy() for _, own in held.groupby("s")["decided"]]
    interval = bootstrap(samples, lambda f, m, axis: f.mean(axis) / m.mean(axis), n_resamples=999, rng=0)
    assert [row["impact_ratio_lower"], row["impact_ratio_upper"]] == pytest.approx(
        interval.confidence_interval, abs=0.01
    )


def test_intervals_match_scipys():
    assert _wilson(0.9, 50, 1.959964)[1:] == pytest.approx(binomtest(45, 50).proportion_ci(method="wilson"))
    random = np.random.default_rng(0)
    truth = random.integers(0, 2, 300)
    scores = random.normal(truth).round()
    samples = scores[truth == 1], scores[truth == 0]
    spread = bootstrap(
        samples, lambda up, down: np.sign(up[:, None] - down).mean() / 2, n_resamples=999, rng=0
    )
    area, _, upper = _auc(np.column_stack([-scores, scores]), truth, 1)
    assert area == pytest.approx(roc_auc_score(truth, scores))
    assert upper - area == pytest.approx(spread.standard_error, rel=0.1)


def test_too_few_rows_to_clear_anything_still_give_a_choice_among_three_classes():
    report = pgfs.audit(draw(500, 3), "y", sensitive="s", admissible="a")
    assert report.selected == []
    assert report.tradeoff["added"].iloc[1] == ("safe",)
    assert report.tradeoff.notna().all(axis=None)
