"""Wrappers against their fastest peers."""
# ruff: noqa: RUF001

from functools import partial

from mlxtend.feature_selection import SequentialFeatureSelector as Floating
from selection_data import faster, load, ms, run, timed
from sklearn.datasets import make_classification
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from pgfs import WrapperSelector
from pgfs.selection.wrappers import SEARCHES


def search(label, estimator, X, y, k, name="forward"):
    ours, fitted = timed(partial(WrapperSelector(estimator, name, k).fit, X, y))
    peers = {"mlxtend": Floating(estimator, k, forward="forward" in name, floating="floating" in name)}
    if "floating" not in name:
        peers["scikit-learn"] = SequentialFeatureSelector(estimator, n_features_to_select=k, direction=name)
    if isinstance(estimator, GaussianNB):
        del peers["mlxtend"]
    against = dict.fromkeys(["scikit-learn", "mlxtend"], "")
    for peer_name, peer in peers.items():
        seconds = timed(partial(peer.fit, X, y), warm=False)[0]
        theirs = peer.k_feature_idx_ if peer_name == "mlxtend" else peer.get_support(indices=True)
        lead = fitted.score_ - cross_val_score(estimator, X[:, list(theirs)], y).mean()
        other = "" if set(theirs) == set(fitted.indices_) else f" (another subset; ours scores {lead:+.3f})"
        against[peer_name] = faster(ours, seconds) + other
    return label, ms(ours), *against.values()


def naive_bayes(data):
    """Forward search with GaussianNB, five folds. Target: 200x."""
    tables = {
        "1,000 × 100": (*make_classification(1000, 100, n_informative=10, random_state=0), 10),
        "spambase": (*load(data, "spambase", "tables"), 10),
        "madelon": (*load(data, "madelon", "tables"), 5),
    }
    yield "Table", "Milliseconds", "Against scikit-learn"
    for name, (X, y, k) in tables.items():
        yield search(f"{name}, k={k}", GaussianNB(), X, y, k)[:3]


def other_estimators(data):
    """Searches with other estimators on 500 rows by 16 columns, five folds. Target: no slower."""
    X, y = make_classification(500, 16, n_informative=6, random_state=0)
    tree = DecisionTreeClassifier(max_depth=4, random_state=0)
    yield "Search", "Milliseconds", "Against scikit-learn", "Against mlxtend"
    yield search("Forward, `LogisticRegression`", LogisticRegression(), X, y, 5)
    yield search("Backward, `KNeighborsClassifier`", KNeighborsClassifier(), X, y, 12, "backward")
    yield search("Floating forward, `DecisionTreeClassifier`", tree, X, y, 5, "floating-forward")
    yield search("Floating backward, `DecisionTreeClassifier`", tree, X, y, 13, "floating-backward")
    yield search("Forward, `LinearRegression`", LinearRegression(), X, y + X[:, 0], 5)


def every_search(data):
    """Each search for 5 of 12 columns with logistic regression, against scoring as many subsets."""
    X, y = make_classification(500, 12, n_informative=6, random_state=0)
    each = timed(partial(cross_val_score, LogisticRegression(), X[:, :5], y))[0]
    yield "Search", "Subsets", "Milliseconds", "Against `cross_val_score`"
    for name in SEARCHES:
        ours, fitted = timed(partial(WrapperSelector(LogisticRegression(), name, 5).fit, X, y), 0, warm=False)
        yield f'`"{name}"`', fitted.n_evaluations_, ms(ours), faster(ours, each * fitted.n_evaluations_)
    yield "scikit-learn's `RFECV`", 12, ms(timed(partial(RFECV(LogisticRegression()).fit, X, y))[0]), ""


if __name__ == "__main__":
    run(__doc__, [naive_bayes, other_estimators, every_search])
