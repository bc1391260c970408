"""Naive Bayes from counts alone, for rows that arrive in batches or lie in Dask partitions."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from pgfs._utils.arrays import Floats
from pgfs._utils.options import as_weights
from pgfs.errors import InputError
from pgfs.graphs import Network
from pgfs.learning.parameters import check_smoothing, estimate_table
from pgfs.tables.binning import BinsOption
from pgfs.tables.coders import Bins, Categories, Coder
from pgfs.tables.coding import count
from pgfs.tables.frames import as_frame, has_names, is_dask
from pgfs.tables.streamed import Partitions, Tally
from pgfs.tables.targets import CodedTarget, as_labels, flat_target, read_target


class NaiveBayes(ClassifierMixin, BaseEstimator):
    """A naive Bayes network whose counts grow with each batch of rows.

    Any batching gives what `fit` does. That is the network of `learn_network(..., "naive")`, as long as no
    numeric column has over 512 distinct values; past that the cut points are close, but not equal.

    Parameters
    ----------
    target : str, optional
        The name of the class variable in the network. By default it is y's name, or "class".
    bins : int, dict or function, optional
        As for `learn_network`. Cut points that are not given are chosen from all the rows so far.
    smoothing : float, optional
        As for `learn_network`.

    Attributes
    ----------
    classes_ : ndarray
        The classes seen so far, sorted.

    Examples
    --------
    >>> model = NaiveBayes("flu").partial_fit({"fever": [36.6, 37.0]}, ["no", "no"])
    >>> model.partial_fit({"fever": [39.5]}, ["yes"]).network_
    <Network of 2 variables and 1 arc: 'flu', 'fever'>
    """

    def __init__(
        self, target: str | None = None, *, bins: BinsOption = None, smoothing: float | None = None
    ) -> None:
        self.target = target
        self.bins = bins
        self.smoothing = smoothing

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and count these rows. A Dask frame is counted where its partitions lie.

        Parameters
        ----------
        X : DataFrame, array or Dask DataFrame
            Numbers, text, categories and booleans, with or without gaps.
        y : array-like
            Each row's class.
        sample_weight : array-like, optional
            The number of rows that each row stands for.

        Returns
        -------
        NaiveBayes
            This model.

        Raises
        ------
        InputError
            If a label is missing, a cell cannot be read, or a column has the target's name.
        """
        self.__dict__.pop("classes_", None)
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add these rows to the counts.

        Parameters
        ----------
        X : DataFrame, array or Dask DataFrame
            Numbers, text, categories and booleans, with or without gaps.
        y : array-like
            Each row's class.
        classes : array-like, optional
            Not needed, since new classes and categories may appear in any batch.
        sample_weight : array-like, optional
            The number of rows that each row stands for.

        Returns
        -------
        NaiveBayes
            This model.

        Raises
        ------
        InputError
            If a label is missing, a cell cannot be read, or a column has the target's name.
        """
        check_smoothing(self.smoothing)
        is_first = not hasattr(self, "classes_")
        in_place = is_first and is_dask(X) and sample_weight is None
        frame = self._frame(X._meta if in_place else X, reset=is_first)
        if is_first:
            self._tally = Tally(self.bins, for_model=True)
            self._target = str(self.target or getattr(y, "name", None) or "class")
            if self._target in frame.columns:
                raise InputError(
                    f"X has a column named as the target is, {self._target!r}. Drop or rename it."
                )
        if in_place:
            self._tally = Partitions(X, y).tally(self.bins, for_model=True)
        else:
            y = flat_target(y)
            weights = as_weights(sample_weight, len(frame), scale=1)
            if weights is not None:
                kept = weights > 0
                frame, y, weights = frame[kept], as_labels(y, len(frame))[kept], weights[kept]
            self._tally.add(frame, read_target(y, len(frame), "classification", whole=False, weights=weights))
        self.classes_ = np.array(self._tally.labels)
        self._built: list[Network] = []  # filled when first read, which predicting must be free to do
        return self

    @property
    def network_(self) -> Network:
        """The network of the rows so far, ready for an `Acquirer`."""
        check_is_fitted(self)
        if not self._built:
            self._built.append(self._build())
        return self._built[0]

    def _build(self) -> Network:
        joints, text = self._tally.read()
        coders = {
            name: text.get(column) or Bins(name, joints.binning.cut_points(column))
            for column, name in enumerate(self._tally.names)
        }
        known = [joints.of(column)[:, : len(coder.states)] for column, coder in enumerate(coders.values())]
        target = Categories(self._target, self._tally.labels)
        return _naive_network(target, joints.class_rows[:, 0], coders, known, self.smoothing)

    def predict_proba(self, X: Any) -> Floats:
        """Give each row's posterior. Missing cells and unseen categories carry no evidence.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the columns of the training table.

        Returns
        -------
        ndarray
            A row for each of X, and a column for each of `classes_`.
        """
        network, frame = self.network_, self._frame(X, reset=False)
        scores = np.tile(np.log(network.table(self._target)), (len(frame), 1))
        for name, (_, cells) in zip(self._tally.names, frame.items(), strict=True):
            codes = network.coder(name).code_column(cells)
            scores[codes >= 0] += np.log(np.maximum(network.table(name), 1e-300)).T[codes[codes >= 0]]
        return softmax(scores, axis=1)

    def predict(self, X: Any) -> NDArray[Any]:
        """Give each row's likeliest class.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the columns of the training table.

        Returns
        -------
        ndarray
            One of `classes_` for each row.
        """
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        frame = as_frame(X)
        named = frame if isinstance(X, dict) or has_names(X) else X
        validate_data(self, named, skip_check_array=True, reset=reset)
        return frame

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _naive_network(
    target: Categories,
    class_rows: Floats,
    coders: Mapping[str, Coder],
    joints: Iterable[Floats],
    smoothing: float | None,
) -> Network:
    """The network of some columns' joint tables, each classes by states."""

    def estimate(counts: Floats) -> Floats:
        cells = np.indices(counts.shape, np.int32).reshape(counts.ndim, -1).T
        return estimate_table(cells, counts.shape, smoothing, counts.ravel())

    tables: dict[str, Any] = {target.variable: (target.states, [], estimate(class_rows))}
    for (name, coder), joint in zip(coders.items(), joints, strict=True):
        tables[name] = (coder.states, [target.variable], estimate(joint))
    return Network(tables, {target.variable: target, **coders})


def learn_from_partitions(frame: Any, target: str, bins: BinsOption, smoothing: float | None) -> Network:
    """Naive Bayes from a Dask frame. One pass finds each column's states, and another counts them."""
    table = frame.drop(columns=target)
    partitions = Partitions(table, frame[target])
    tally = Tally.merged([partitions.add_up(partial(_tally_finite, bins), Tally.merged)])
    text = tally.text_coders()
    coders: dict[str, Coder] = {}
    for column, name in enumerate(tally.names):
        coders[name] = text.get(column) or Bins(name, tally.cut_points(column))
    class_rows, *joints = partitions.add_up(partial(_count_states, coders), _add_tables)
    return _naive_network(Categories(target, tally.labels), class_rows, coders, joints, smoothing)


def _tally_finite(bins: BinsOption, part: pd.DataFrame, target: CodedTarget) -> Tally:
    """As in memory, infinity has no say in the cut points."""
    finite = {name: cells.mask(np.isinf(cells)) for name, cells in part.items() if cells.dtype.kind == "f"}
    return Tally.of_part(pd.DataFrame({**part, **finite}), target, bins, for_model=True)


def _count_states(coders: Mapping[str, Coder], part: pd.DataFrame, target: CodedTarget) -> list[Floats]:
    classes, n_classes = target.classes.astype(np.int32), target.n_classes
    joints = [
        count(np.column_stack([classes, coder.code_column(part[name])]), [n_classes, len(coder.states)])
        for name, coder in coders.items()
    ]
    return [count(classes[:, None], [n_classes]), *joints]


def _add_tables(parts: list[list[Floats]]) -> list[Floats]:
    return [np.sum(tables, axis=0) for tables in zip(*parts, strict=True)]
