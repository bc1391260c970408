"""What the selectors that fit models make of options and columns that they should not get."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.naive_bayes import GaussianNB

import pgfs
from tests.selection.references import continuous


@pytest.mark.parametrize(
    "selector",
    [
        pgfs.WrapperSelector(GaussianNB(), k=2),
        pgfs.WrapperSelector(GaussianNB(), "backward", k=2),
        pgfs.WrapperSelector(GaussianNB(), budget=2),
        pgfs.EmbeddedSelector(),
        pgfs.HierarchicalSelector(k=2),
        pgfs.StreamingSelector(),
    ],
    ids=repr,
)
def test_a_row_number_is_not_chosen_from_a_table_sorted_by_class(selector):
    X, y = continuous(300)
    frame = pd.DataFrame(X[np.argsort(y)]).add_prefix("x").assign(row=np.arange(300))
    with pytest.warns(UserWarning, match="Ignoring 'row'"):
        chosen = selector.fit(frame, np.sort(y)).get_feature_names_out()
    assert "x0" in chosen
    assert "row" not in chosen


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (pgfs.WrapperSelector("forward").fit, "estimator must be .* not 'forward'"),
        (pgfs.WrapperSelector(GaussianNB).fit, r"such as GaussianNB\(\)"),
        (pgfs.WrapperSelector(GaussianNB(), cv=2.5).fit, "cannot be split"),
        (pgfs.WrapperSelector(GaussianNB(), n_jobs=0).fit, "n_jobs"),
        (lambda X, y: pgfs.WrapperSelector(GaussianNB()).fit(X, X[:9]), "9 labels"),
        (pgfs.WrapperSelector(GaussianNB(), scoring="acuracy").fit, "Did you mean 'accuracy'"),
        (pgfs.WrapperSelector(GaussianNB(), scoring=["accuracy", "f1"]).fit, "one name or scorer"),
        (pgfs.WrapperSelector(GaussianNB(), scoring=f1_score).fit, "make_scorer"),
        (pgfs.EmbeddedSelector(n_jobs=0).fit, "n_jobs"),
        (pgfs.HierarchicalSelector(criterion=GaussianNB()).fit, "get_support"),
        (pgfs.HierarchicalSelector(relation="parent", alpha=None).fit, "alpha"),
        (pgfs.HierarchicalClassifier(estimator="svm").fit, "not 'svm'"),
        (pgfs.HierarchicalClassifier(n_jobs=0).fit, "n_jobs"),
        (lambda X, y: pgfs.assess_selection(["mrmr"], X, y), "not 'mrmr'"),
        (lambda X, y: pgfs.assess_selection(None, X, y, n_jobs=0), "n_jobs"),
    ],
)
def test_a_bad_option_is_named(call, message):
    with pytest.raises(pgfs.InputError, match=message):
        call(*continuous())


@pytest.mark.parametrize("task", ["auto", "classification", "regression"])
@pytest.mark.parametrize("dtype", [complex, object])
def test_a_complex_target_is_refused(task, dtype):
    X, _ = continuous()
    with pytest.raises(pgfs.InputError, match="Complex data"):
        pgfs.FilterSelector(task=task).fit(X, (X[:, 0] + 1j).astype(dtype))
