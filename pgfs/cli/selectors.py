"""From a method's name to its selector, and from a fitted selector to a frame."""

from typing import Any

import click
import pandas as pd

import pgfs
from pgfs._utils.names import Names
from pgfs.selection.scoring import FILTERS


def make_selector(
    method: str | None,
    estimator: str | None,
    hierarchy: Any,
    relation: str | None,
    random_state: int,
    n_jobs: int | None,
    **limits: Any,
) -> Any:
    """`limits` are the options that only some selectors take, such as k and budget."""
    family: Any
    method, family = _family(method) if method else (None, pgfs.FilterSelector)
    limits = {name: value for name, value in limits.items() if value is not None}
    if relation is not None and (hierarchy is None or method is not None):
        raise click.UsageError("--relation needs --hierarchy, and no --method.")
    is_wrapper = family.__name__ == "WrapperSelector"
    if estimator is not None and not is_wrapper:
        raise click.UsageError("--estimator needs a wrapper's search as --method, such as forward.")
    if method is None:
        selector = family() if hierarchy is None else pgfs.HierarchicalSelector(hierarchy, relation=relation)
    else:
        selector = family(_estimator(estimator, random_state), method) if is_wrapper else family(method)
    accepted = selector.get_params(deep=False).keys()
    if refused := sorted(limits.keys() - accepted):
        raise click.UsageError(f"--{refused[0]} does not go with {method or 'the default method'}.")
    in_nodes = hierarchy is not None and method is not None
    node_size = limits.pop("k") if in_nodes and limits.get("k") == "auto" and not is_wrapper else None
    settings = limits | {"random_state": random_state, "n_jobs": n_jobs}
    selector.set_params(**{name: settings[name] for name in accepted & settings.keys()})
    if not in_nodes:
        return selector
    return pgfs.HierarchicalSelector(
        hierarchy, node_size or 1.0, criterion=selector, random_state=random_state
    )


def compare(selectors: dict[str, Any], X: pd.DataFrame, y: Any, **settings: Any) -> pd.DataFrame:
    """Each selector beside keeping everything. One for a class tree is also set beside its flat form."""
    from sklearn.base import clone

    if (tree := getattr(next(iter(selectors.values())), "hierarchy", None)) is None:
        return pgfs.assess_selection(selectors | {"everything": None}, X, y, **settings).summary
    settings["task"] = "classification"
    top_down = {f"{name}, by node": pgfs.HierarchicalClassifier(one) for name, one in selectors.items()}
    top_down["everything, by node"] = pgfs.HierarchicalClassifier(tree)
    by_node, flat = pgfs.assess_selection(top_down, X, y, **settings).summary, {}
    for name, one in selectors.items():
        own = (
            clone(one).set_params(hierarchy=None, relation=None)
            if one.criterion is None
            else clone(one.criterion)
        )
        if "k" in own.get_params():
            own.set_params(k=max(round(by_node["features_a_row"][f"{name}, by node"]), 1))
        flat[f"{name}, flat"] = own
    summary = pgfs.assess_selection(flat | {"everything, flat": None}, X, y, **settings).summary
    return pd.concat([by_node, summary.assign(features_a_row=summary["size"])])


def _family(method: str) -> tuple[str, Any]:
    """A method's exact name, and its selector's class."""
    if method in FILTERS:  # which spares importing all the others
        return method, pgfs.FilterSelector
    from pgfs.selection.embedded import PENALTIES
    from pgfs.selection.online import METHODS as ONLINE
    from pgfs.selection.streaming import METHODS as STREAMING
    from pgfs.selection.wrappers import SEARCHES

    families = {
        **dict.fromkeys(FILTERS, pgfs.FilterSelector),
        **dict.fromkeys(ONLINE, pgfs.OnlineSelector),
        **dict.fromkeys(STREAMING, pgfs.StreamingSelector),
        **dict.fromkeys(PENALTIES, pgfs.EmbeddedSelector),
        **dict.fromkeys(SEARCHES, pgfs.WrapperSelector),
    }
    method = Names(families, "method").name(method)
    return method, families[method]


def _estimator(name: str | None, random_state: int) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.naive_bayes import GaussianNB
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    from pgfs.selection.estimators import Encoder

    match name:
        case "logistic":
            return make_pipeline(
                Encoder(), StandardScaler(with_mean=False), LogisticRegression(max_iter=1000)
            )
        case "tree":
            return DecisionTreeClassifier(min_samples_leaf=3, random_state=random_state)
        case "linear":
            return Ridge()
    return GaussianNB()


def choices(selector: Any) -> pd.DataFrame:
    """The chosen features in the order of choice: by node, or with their own scores where there are any."""
    if isinstance(chosen := selector.selected_, dict):
        rows = [
            (node, rank, name) for node, names in chosen.items() for rank, name in enumerate(names, start=1)
        ]
        return pd.DataFrame(rows, columns=["node", "rank", "feature"])
    frame = pd.DataFrame({"rank": range(1, len(chosen) + 1), "feature": chosen})
    for column, attribute in [("score", "scores_"), ("p_value", "p_values_")]:
        if (values := getattr(selector, attribute, None)) is not None:
            frame[column] = values[selector.indices_]
    return frame
