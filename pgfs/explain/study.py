"""A model and the cases on which it is examined. Here an acquirer and a classifier come to look alike."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Codes, Floats
from pgfs._utils.names import Names, as_list, listing
from pgfs._utils.options import Seed, as_generator
from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.metrics import recall_by_class
from pgfs.acquisition.results import Batch
from pgfs.errors import Hint, InputError
from pgfs.tables.coders import MISSING, Categories, Coder
from pgfs.tables.frames import as_frame, has_names

SAMPLED_CASES = 5000


def acquirer_of(model: Any) -> Acquirer:
    """The acquirer that a model is, or holds."""
    if not isinstance(acquirer := getattr(model, "acquirer_", model), Acquirer):
        raise InputError(
            f"model must be an Acquirer or a fitted AcquisitionClassifier, and this {type(model).__name__} "
            "is neither."
        )
    return acquirer


def as_text(decision: Any) -> str:
    """One case's decision, on one target or several."""
    if isinstance(decision, dict):
        return ", ".join(f"{target}={state}" for target, state in decision.items())
    return str(decision)


def class_names(classes: pd.Index) -> list[str]:
    """The entries of a posterior, as text."""
    return [as_text(dict([label]) if isinstance(classes, pd.MultiIndex) else label) for label in classes]


def as_texts(decisions: pd.Series | pd.DataFrame) -> NDArray[np.object_]:
    if isinstance(decisions, pd.DataFrame):
        return np.array([as_text(row) for row in decisions.to_dict("records")], object)
    return decisions.astype(str).to_numpy(object)


def beliefs_in(batch: Batch) -> Floats:
    """By case and target, the belief in what was decided."""
    decisions, posteriors, beliefs = batch.decisions, batch.posteriors, []
    for name, decided in pd.DataFrame(decisions).items():
        own = posteriors[name] if isinstance(decisions, pd.DataFrame) else posteriors
        positions, labels = pd.factorize(decided)
        columns = own.columns.astype(str).get_indexer(labels.astype(str))[positions]
        beliefs.append(own.to_numpy()[np.arange(len(own)), columns])
    return np.column_stack(beliefs)


def endings(batch: Batch) -> NDArray[np.object_]:
    """What became of each case: its decision, or that it went to a person."""
    decisions = as_texts(batch.decisions)
    if (deferred := getattr(batch, "deferred", None)) is not None and deferred.any():
        return np.where(deferred, "defer to " + deciders(batch), decisions)
    return decisions


def deciders(batch: Batch) -> pd.Series:
    return getattr(batch, "decided_by", pd.Series("network", batch.index))


def scores(batch: Batch, truths: NDArray[np.object_] | None) -> dict[str, float]:
    """Spend and, given the truth, accuracy. With several targets, a case is right only if all are."""
    spend = {"mean_features": batch.acquired.sum(axis=1).mean(), "mean_cost": batch.costs.mean()}
    return spend if truths is None else spend | {"accuracy": (as_texts(batch.decisions) == truths).mean()}


class Study:
    """With no `X`, cases are drawn from the model's network. With no `y`, labels are looked for in `X`."""

    def __init__(self, model: Any, X: Any, y: Any, random_state: Seed) -> None:
        self.model, self.acquirer = model, acquirer_of(model)
        self.is_learned, self.is_sampled = self.acquirer is not model, X is None
        self.targets: list[str] = as_list(self.acquirer.target)
        self.seed = int(as_generator(random_state).integers(2**31))
        if X is None and y is not None:
            raise InputError("y was given without X.")
        frame = self.acquirer.network.sample(SAMPLED_CASES, self.seed) if X is None else self._named(X)
        if not len(frame):
            raise InputError("There are no cases to examine: the table has no rows.")
        self.columns = Names(frame.columns, "column")
        own = [self.columns.find(name) for name in self.targets]
        if y is None and None not in own:
            y = frame.iloc[:, own]  # type: ignore[index]
        self.frame, self._labels = frame, y

    @cached_property
    def batch(self) -> Batch:
        return self.model.acquire_many(self.frame)

    @cached_property
    def endings(self) -> NDArray[np.object_]:
        return endings(self.batch)

    @cached_property
    def bought(self) -> pd.DataFrame:
        """By case and buyable feature."""
        return self.batch.acquired[list(self.acquirer.features)]

    @cached_property
    def codes(self) -> Codes:
        """By case and buyable feature, the state, whether it was bought or not."""
        coder, features = self.acquirer.network.coder, self.acquirer.features
        return np.column_stack([coder(name).code_column(self.column(name)) for name in features])

    @property
    def is_labelled(self) -> bool:
        return self._labels is not None

    @cached_property
    def labels(self) -> pd.Series | pd.DataFrame:
        """The truth, in the form of the model's decisions."""
        if self._labels is None:
            raise InputError(
                f"This needs the true labels, {listing(self.targets)}.",
                Hint("Give y, or a column of that name.", command="Give a TABLE with that column."),
            )
        given = self._labels
        if isinstance(given, pd.DataFrame) and len(self.targets) > 1 and has_names(given):
            given = given.iloc[:, [Names(given.columns, "column of y").index(name) for name in self.targets]]
        cells = np.asarray(given, object)
        if cells.shape[:1] != (len(self.frame),) or cells.size != len(self.frame) * len(self.targets):
            raise InputError(
                f"y must have a label for each of the {len(self.frame)} cases and each target, but has the "
                f"shape {cells.shape}."
            )
        coders = [*map(self._target_coder, self.targets)]
        columns = zip(coders, cells.reshape(len(cells), -1).T, strict=True)
        states = np.column_stack(
            [coder.code_column(pd.Series(own, self.frame.index)) for coder, own in columns]
        )
        if len(unlabelled := np.flatnonzero((states <= MISSING).any(axis=1))):
            raise InputError(f"Row {self.frame.index[unlabelled[0]]} has no label that the model knows.")
        labels = pd.DataFrame(
            {
                name: pd.Index(coder.labels).take(own)
                for name, coder, own in zip(self.targets, coders, states.T, strict=True)
            },
            self.frame.index,
        )
        return labels.iloc[:, 0] if isinstance(self.acquirer.target, str) else labels

    @cached_property
    def truths(self) -> NDArray[np.object_]:
        return as_texts(self.labels)

    def summary(self) -> pd.Series:
        figures = {"cases": len(self.frame), **scores(self.batch, self.truths if self.is_labelled else None)}
        if self.is_labelled:
            recalls = recall_by_class(self.truths, as_texts(self.batch.decisions) == self.truths)
            figures |= {f"recall_{name}": recall for name, recall in recalls.items()}
        if (deferred := getattr(self.batch, "deferred", None)) is not None and deferred.any():
            figures["deferred"] = deferred.mean()
        return pd.Series(figures, dtype=object)

    def column(self, name: str) -> pd.Series:
        return self.frame.iloc[:, self.columns.index(name)]

    def by_group(self, groups: Any, name: str) -> pd.DataFrame:
        """For each group of cases: how many, their mean bill and, given labels, their accuracy."""
        values = {"mean_cost": self.batch.costs.to_numpy()}
        if self.is_labelled:
            values["accuracy"] = as_texts(self.batch.decisions) == self.truths
        grouped = pd.DataFrame(values).groupby(np.asarray(groups))
        counts = pd.DataFrame({"cases": grouped.size(), "share": grouped.size() / len(self.frame)})
        return counts.join(grouped.mean()).rename_axis(name)

    def _target_coder(self, name: str) -> Coder:
        if not self.is_learned:
            return self.acquirer.network.coder(name)
        classes = self.batch.posteriors
        labels = (classes if isinstance(self.acquirer.target, str) else classes[name]).columns
        return Categories(name, labels.tolist(), learned=True)

    def _named(self, X: Any) -> pd.DataFrame:
        frame, names = as_frame(X), getattr(self.model, "feature_names_in_", None)
        if names is not None and not has_names(X) and frame.shape[1] == len(names):
            return frame.set_axis(names, axis=1)
        return frame
