"""A model and the cases on which it is examined. Here an acquirer and an estimator come to look alike."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Codes, Floats, Integers, Rows
from pgfs._utils.folds import code_groups
from pgfs._utils.names import Names, as_list, listing
from pgfs._utils.options import Seed, as_generator, as_weights
from pgfs.acquisition.metrics import recall_by_class
from pgfs.acquisition.results import Batch
from pgfs.errors import Hint, InputError, OutOfRangeWarning
from pgfs.explain.questions import (
    Faults,
    Question,
    acquirer_of,
    as_text,
    draw_cases,
    fault_states,
    has_actions,
    is_numeric,
    questions,
)
from pgfs.tables.coders import MISSING, Bins, Categories, Coder
from pgfs.tables.frames import as_frame, has_names
from pgfs.tables.groups import infer_groups
from pgfs.tables.targets import target_numbers

SAMPLED_CASES = 5000
_QUANTILES = (0.25, 0.5, 0.75)
"""Where estimates are cut into ranges, for the views that group cases by how they end."""


@contextmanager
def ignoring_far_values() -> Iterator[None]:
    """For reruns of cases. Deciding them once has given any warning that is due."""
    with warnings.catch_warnings(action="ignore", category=OutOfRangeWarning):
        yield


def class_names(classes: pd.Index) -> list[str]:
    """The entries of a posterior, as text."""
    return [as_text(dict([label]) if isinstance(classes, pd.MultiIndex) else label) for label in classes]


def as_texts(decisions: pd.Series | pd.DataFrame, faults: Faults = None) -> NDArray[np.object_]:
    if isinstance(decisions, pd.DataFrame):
        return np.array([as_text(row, faults) for row in decisions.to_dict("records")], object)
    return decisions.astype(str).to_numpy(object)


def beliefs_in(batch: Batch, decisions: pd.Series | pd.DataFrame) -> Floats:
    """By case and target, the final belief in some decisions."""
    posteriors, beliefs = batch.posteriors, []
    for name, decided in pd.DataFrame(decisions).items():
        own = posteriors[name] if isinstance(decisions, pd.DataFrame) else posteriors
        positions, labels = pd.factorize(decided)
        columns = own.columns.astype(str).get_indexer(labels.astype(str))[positions]
        beliefs.append(own.to_numpy()[np.arange(len(own)), columns])
    return np.column_stack(beliefs)


def purchase_paths(batch: Batch) -> tuple[list[list[str]], Rows]:
    """The distinct lists of features in their order of purchase, and the position of each case's list."""
    used = batch.acquired.any().to_numpy()
    names = batch.acquired.columns[used].tolist()
    bought = batch.acquired.to_numpy()[:, used]
    turns = np.where(bought, batch.order.to_numpy()[:, used], np.iinfo(np.int32).max)
    order = np.argsort(turns, axis=1)
    order[~np.take_along_axis(bought, order, axis=1)] = -1
    paths = np.zeros(len(order), np.intp)
    for step in order.T[(order >= 0).any(axis=0)]:
        paths = pd.factorize(paths * (len(names) + 1) + step)[0]
    examples = np.zeros(paths.max(initial=-1) + 1, np.intp)
    examples[paths] = np.arange(len(paths))
    return [[names[at] for at in path if at >= 0] for path in order[examples].tolist()], paths


def deciders(batch: Batch) -> pd.Series:
    """Who decided each case. The members of a model's own ensemble mean nothing to a reader."""
    names = getattr(batch, "decided_by", pd.Series("network", batch.index))
    return names.mask(names.str.contains("+", regex=False), "model")


class Measure:
    """How decisions are scored. Here by accuracy: with several targets, a case is right only if all are."""

    name, words, format = "accuracy", "accuracy", "{:.1%}"
    needs_labels = is_higher_better = True

    def __init__(self, study: "Study") -> None:
        self._study = study

    def marks(self, batch: Batch, rows: Rows) -> Floats:
        """The score of each case in a batch of these rows."""
        return (as_texts(batch.decisions) == self._study.truths[rows]).astype(float)

    def total(self, mean: Any) -> Any:
        """The measure, from the mean of the marks."""
        return mean

    def losses(self, batch: Batch, rows: Rows) -> Floats:
        """What each decision's error costs."""
        if (table := acquirer_of(self._study.model).losses) is None:
            return 1 - self.marks(batch, rows)
        decisions = pd.Index(as_texts(batch.decisions))
        truths = table.index.astype(str).get_indexer(pd.Index(self._study.truths[rows]))
        return table.to_numpy()[truths, table.columns.astype(str).get_indexer(decisions)]

    def smooth_losses(self, batch: Batch, rows: Rows) -> Floats:
        """Losses that move even where no decision does."""
        return -np.log(beliefs_in(batch, self._study.labels.iloc[rows]).clip(1e-6)).mean(axis=1)

    def compare(self, own: float, other: float) -> str:
        points = round(100 * (own - other), 1)
        return (
            f"is {abs(points):.1f} points {'more' if points > 0 else 'less'} accurate"
            if points
            else "is as accurate"
        )


class _ExpectedUtility(Measure):
    """What the chosen action is worth, before the bill, by the network's belief."""

    name, words, format, needs_labels = "expected_utility", "expected utility", "{:,.2f}", False

    def marks(self, batch: Batch, rows: Rows) -> Floats:
        return utilities_of(batch)

    def losses(self, batch: Batch, rows: Rows) -> Floats:
        return -utilities_of(batch)

    def smooth_losses(self, batch: Batch, rows: Rows) -> Floats:
        """Doubt breaks the ties among tests that change no action alone."""
        chances = batch.posteriors.to_numpy()
        doubt = (chances * (1 - chances)).sum(axis=1)
        return self.losses(batch, rows) + 0.01 * np.ptp(np.asarray(batch.utilities)) * doubt

    def compare(self, own: float, other: float) -> str:
        return f"has an expected utility {abs(own - other):,.2f} {'higher' if own >= other else 'lower'}"


class _RootMeanSquare(Measure):
    name, words, format, is_higher_better = "rmse", "typical error", "{:,.4g}", False

    def marks(self, batch: Batch, rows: Rows) -> Floats:
        return (batch.decisions.to_numpy(float) - self._study.labels.to_numpy(float)[rows]) ** 2

    def total(self, mean: Any) -> Any:
        return mean**0.5

    def losses(self, batch: Batch, rows: Rows) -> Floats:
        return self.marks(batch, rows)

    def smooth_losses(self, batch: Batch, rows: Rows) -> Floats:
        return self.marks(batch, rows)

    def compare(self, own: float, other: float) -> str:
        return f"has a typical error {abs(own - other):,.3g} {'larger' if own > other else 'smaller'}"


def utilities_of(batch: Batch) -> Floats:
    """The expected utility of each case's action."""
    table: Any = batch.utilities
    return table.to_numpy()[np.arange(len(table)), table.columns.get_indexer(batch.decisions)]


class Study:
    """With no `X`, cases are drawn from the model's network. With no `y`, labels are looked for in `X`."""

    def __init__(
        self, model: Any, X: Any, y: Any, random_state: Seed, groups: Any = None, weights: Any = None
    ) -> None:
        self.model, self.acquirer = model, acquirer_of(model)
        self.is_learned, self.is_sampled = self.acquirer is not model, X is None
        self.questions = questions(model)
        self.targets: list[str] = as_list(self.acquirer.target)
        self.seed = int(as_generator(random_state).integers(2**31))
        if X is None and y is not None:
            raise InputError("y was given without X.")
        frame = draw_cases(model, SAMPLED_CASES, self.seed) if X is None else self._named(X)
        if not len(frame):
            raise InputError("There are no cases to examine: the table has no rows.")
        self.columns = Names(frame.columns, "column")
        own = [self.columns.find(name) for name in self.targets]
        if y is None and None not in own:
            y = frame.iloc[:, own]  # type: ignore[index]
        self.frame, self._labels, self.rows = frame, y, np.arange(len(frame))
        self.weights = as_weights(weights, len(frame))
        self.faults = fault_states(model)
        self.is_numeric = is_numeric(model)
        self._groups = groups
        kind = _RootMeanSquare if self.is_numeric else _ExpectedUtility if has_actions(model) else Measure
        self.measure: Measure = kind(self)

    @cached_property
    def groups(self) -> Integers | None:
        """The rows that must share a fold. Unless they are given, a learner's are copies and near copies."""
        if self._groups is not None or not self.is_learned:
            return code_groups(self._groups, len(self.frame))
        features = self.frame.loc[:, [not Names(self.targets).matches(name) for name in self.frame]]
        return infer_groups(features, None if self.is_numeric else pd.factorize(self.truths)[0])

    @cached_property
    def batch(self) -> Batch:
        return self.model.acquire_many(self.frame)

    @cached_property
    def endings(self) -> NDArray[np.object_]:
        return self.endings_of(self.batch)

    def endings_of(self, batch: Batch) -> NDArray[np.object_]:
        """What became of each case: its decision, the range of its estimate, or that it went to a person."""
        if self.is_numeric:
            return self._as_ranges(batch.decisions)
        decisions = as_texts(batch.decisions, self.faults)
        if (deferred := getattr(batch, "deferred", None)) is not None and deferred.any():
            return np.where(deferred, "defer to " + deciders(batch), decisions)
        return decisions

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
        if self.is_numeric:
            return pd.Series(
                target_numbers(cells.ravel(), self.targets[0]), self.frame.index, name=self.targets[0]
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
        return self._as_ranges(self.labels) if self.is_numeric else as_texts(self.labels)

    @property
    def is_scored(self) -> bool:
        return self.is_labelled or not self.measure.needs_labels

    @property
    def has_classes(self) -> bool:
        """Whether decisions are classes, few enough to list."""
        return self.measure.name == "accuracy" and self.faults is None

    def scores(self, batch: Batch, rows: Rows) -> dict[str, float]:
        """For a batch of these rows, the spend and, if it can be had, the measure."""
        figures = {
            "mean_features": self._mean(batch.acquired.sum(axis=1), rows),
            "mean_cost": self._mean(batch.costs, rows),
        }
        if self.is_scored:
            figures[self.measure.name] = self.measure.total(self._mean(self.measure.marks(batch, rows), rows))
        return figures

    def details(self, batch: Any, rows: Rows) -> dict[str, float]:
        """`scores`, and all else that labels allow."""
        figures = self.scores(batch, rows)
        if self.is_labelled and self.is_numeric:
            truths = self.labels.to_numpy(float)[rows]
            estimates = batch.decisions.to_numpy(float)
            variance = self._mean((truths - self._mean(truths, rows)) ** 2, rows)
            low, high = batch.intervals(0.9).to_numpy().T
            figures["r2"] = 1 - figures["rmse"] ** 2 / (variance or np.nan)
            figures["mae"] = self._mean(np.abs(truths - estimates), rows)
            figures["coverage"] = self._mean((low <= truths) & (truths <= high), rows)
        elif self.is_labelled and self.has_classes:
            recalls = recall_by_class(
                self.truths[rows], self.measure.marks(batch, rows), self.weights_of(rows)
            )
            figures |= {f"recall_{name}": recall for name, recall in recalls.items()}
        elif self.is_labelled and self.acquirer.losses is not None:
            figures["mean_regret"] = self._mean(Measure(self).losses(batch, rows), rows)
        if (deferred := getattr(batch, "deferred", None)) is not None and deferred.any():
            figures["deferred"] = self._mean(deferred, rows)
        return figures

    def summary(self) -> pd.Series:
        return pd.Series({"cases": len(self.frame), **self.details(self.batch, self.rows)}, dtype=object)

    def column(self, name: str) -> pd.Series:
        return self.frame.iloc[:, self.columns.index(name)]

    def by_group(self, groups: Any, name: str) -> pd.DataFrame:
        """For each group of cases: how many, their mean bill and, if it can be had, the measure."""
        values = {"mean_cost": self.batch.costs.to_numpy()}
        if self.is_scored:
            values[self.measure.name] = self.measure.marks(self.batch, self.rows)
        grouped = pd.DataFrame(values).groupby(np.asarray(groups))
        counts = pd.DataFrame({"cases": grouped.size(), "share": grouped.size() / len(self.frame)})
        means = grouped.mean()
        if self.is_scored:
            means[self.measure.name] = self.measure.total(means[self.measure.name])
        return counts.join(means).rename_axis(name)

    def weights_of(self, rows: Rows) -> Floats | None:
        return None if self.weights is None else self.weights[rows]

    def _mean(self, values: Any, rows: Rows) -> float:
        return float(np.average(values, weights=self.weights_of(rows)))

    def _as_ranges(self, numbers: Any) -> NDArray[np.object_]:
        cuts = np.unique([float(f"{cut:.3g}") for cut in np.quantile(self.batch.decisions, _QUANTILES)])
        return np.array(Question("", Bins("", cuts), "").labels, object)[cuts.searchsorted(numbers, "right")]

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
