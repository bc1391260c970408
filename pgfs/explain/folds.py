"""How much a policy changes with its training rows."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from pgfs._utils.arrays import Rows
from pgfs._utils.options import whole_number
from pgfs._utils.progress import progress_bar
from pgfs.errors import Hint, InputError
from pgfs.explain.analysis import Analysis
from pgfs.explain.study import Study, scores
from pgfs.render import policy_plots


class Fold(NamedTuple):
    model: Any
    """Refitted on the training rows, if it is one that learns."""
    training: Rows
    held_out: Rows


def training_columns(study: Study) -> pd.DataFrame:
    """The cases without labels, IDs or anything else that the model was not fitted on."""
    names = getattr(study.model, "feature_names_in_", None)
    if names is None:
        names = (
            [f"x{at}" for at in range(study.model.n_features_in_)]
            if study.is_learned
            else study.acquirer.features
        )
    return pd.DataFrame({name: study.column(name) for name in names})


def refit_on_folds(study: Study, cv: Any, n_jobs: int | None, progress: bool) -> list[Fold]:
    if study.is_learned and study.is_sampled:
        raise InputError(
            "This refits the model, so it needs real rows.",
            Hint("Give X and y.", command="Give a TABLE with labels."),
        )
    splits = _splits(study, cv)
    models = [study.model] * len(splits)
    if study.is_learned:
        frame = training_columns(study)
        jobs = (delayed(_refit)(study.model, frame.iloc[rows], study.labels.iloc[rows]) for rows, _ in splits)
        fitted = Parallel(n_jobs, return_as="generator")(jobs)
        models = list(progress_bar(fitted, "Refitting", progress, total=len(splits), unit="fold"))
    return [Fold(model, *split) for model, split in zip(models, splits, strict=True)]


def _splits(study: Study, cv: Any) -> list[tuple[Rows, Rows]]:
    """Those given, or this many with the classes spread evenly, however rare some are."""
    if hasattr(cv, "get_n_splits") or (isinstance(cv, Iterable) and not isinstance(cv, str)):
        from pgfs._utils.folds import make_folds  # it loads scikit-learn

        return make_folds(cv, study.truths, None, classify=True)
    count = whole_number(cv, "cv", 2, len(study.frame))
    shuffled = np.random.default_rng(study.seed).permutation(len(study.frame))
    dealt = shuffled[np.argsort(study.truths[shuffled], kind="stable")]
    return [(np.setdiff1d(dealt, dealt[fold::count]), np.sort(dealt[fold::count])) for fold in range(count)]


def _refit(model: Any, frame: pd.DataFrame, labels: Any) -> Any:
    from sklearn.base import clone

    return clone(model).set_params(progress=False).fit(frame, labels)


def stability(study: Study, folds: list[Fold], measure: str) -> Analysis:
    rows = [
        scores(model.acquire_many(study.frame.iloc[held_out]), study.truths[held_out])
        for model, _, held_out in folds
    ]
    frame = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="fold"))
    is_accuracy, values = measure == "accuracy", frame[measure]
    spread = (
        f"Accuracy is {values.mean():.1%} ± {values.std():.1%}"
        if is_accuracy
        else f"A case buys {values.mean():.2f} ± {values.std():.2f} features"
    )
    method = (
        "The model was refitted without each fold and tried on it."
        if study.is_learned
        else "A given network is not trained, so only the cases differ."
    )
    return Analysis(
        "Accuracy stability" if is_accuracy else "Sparsity stability",
        f"{spread} (standard deviation over {len(folds)} folds). {method}",
        frame[["accuracy"] if is_accuracy else ["mean_features", "mean_cost"]],
        partial(policy_plots.plot_stability, measure=measure),
    )
