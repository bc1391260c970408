"""Naive Bayes learned from rows that arrive in batches."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from pgfs._utils.arrays import Floats
from pgfs.errors import InputError
from pgfs.graphs import Network
from pgfs.learning.counted import naive_network
from pgfs.learning.learn import check_smoothing
from pgfs.tables.binning import BinsOption
from pgfs.tables.coders import Bins, Categories
from pgfs.tables.frames import as_frame, has_names, is_dask
from pgfs.tables.streamed import Partitions, Tally
from pgfs.tables.targets import read_target


class NaiveBayes(ClassifierMixin, BaseEstimator):
    """A naive Bayes network whose counts grow with each batch. Any batching gives what `fit` does.

    Parameters
    ----------
    target : str
        The name of the class variable in the network. By default it is y's name, or "class".
    bins : int or {column: cut points}
        As for `score_features`. Cut points that are not given are chosen from all the rows so far.
    smoothing : float
        As for `learn_network`.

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

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, and count these rows. A Dask frame is counted where its partitions lie."""
        self.__dict__.pop("classes_", None)
        return self.partial_fit(X, y)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add these rows to the counts. New categories and classes may appear, so `classes` is not needed."""
        check_smoothing(self.smoothing)
        is_first = not hasattr(self, "classes_")
        in_place = is_first and is_dask(X)
        frame = self._frame(X._meta if in_place else X, reset=is_first)
        if is_first:
            self._tally = Tally(self.bins)
            self._target = str(self.target or getattr(y, "name", None) or "class")
            if self._target in frame.columns:
                raise InputError(
                    f"X has a column named as the target is, {self._target!r}. Drop or rename it."
                )
        if in_place:
            self._tally = Partitions(X, y).tally(self.bins)
        else:
            y = column_or_1d(y, warn=True) if np.asarray(y).ndim == 2 else y
            self._tally.add(frame, read_target(y, len(frame), "classification", whole=False))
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
        return naive_network(target, joints.class_rows[:, 0], coders, known, self.smoothing)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's posterior. Missing cells and unseen categories carry no evidence."""
        network, frame = self.network_, self._frame(X, reset=False)
        scores = np.tile(np.log(network.table(self._target)), (len(frame), 1))
        for name, (_, cells) in zip(self._tally.names, frame.items(), strict=True):
            codes = network.coder(name).code_column(cells)
            scores[codes >= 0] += np.log(np.maximum(network.table(name), 1e-300)).T[codes[codes >= 0]]
        return softmax(scores, axis=1)

    def predict(self, X: Any) -> NDArray[Any]:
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
