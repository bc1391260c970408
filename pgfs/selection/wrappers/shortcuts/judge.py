"""Scoring a shortcut's outputs as a scorer would score the refitted estimator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier

from pgfs._compile.kernels import lean_kernel
from pgfs._utils.arrays import Floats, Integers, Rows
from pgfs.selection.estimators import scorer_of


class Judge:
    """The default scores are taken for all moves at once, and any other move by move."""

    def __init__(self, estimator: Any, scoring: Any, y: NDArray[Any]) -> None:
        self._scorer, self._y, self._classify = scorer_of(estimator, scoring), y, is_classifier(estimator)
        self._scoring = scoring or ("accuracy" if self._classify else "r2")
        self._stand_in: Any = _Regressor()
        self.truth = y
        """The numbers, or the classes coded from 0."""
        if self._classify:
            classes, self.truth = np.unique(y, return_inverse=True)
            self._stand_in = (_Bayes if hasattr(estimator, "predict_proba") else _Linear)(classes)

    def __call__(self, outputs: Floats, test: Rows) -> Floats:
        truth = self.truth[test]
        if self._scoring == "accuracy" and self._classify:
            scores = np.empty(len(outputs))
            _accuracies(
                np.ascontiguousarray(outputs), truth, np.empty(len(truth)), np.empty_like(truth), scores
            )
            return scores
        if self._scoring in ("r2", "neg_mean_squared_error") and not self._classify and truth.var() > 0:
            errors = ((outputs[:, 0] - truth) ** 2).mean(1)
            return 1 - errors / truth.var() if self._scoring == "r2" else -errors
        return np.array(
            [
                np.nan if np.isnan(one).any() else self._scorer(self._stand_in, one.T, self._y[test])
                for one in outputs
            ]
        )


@lean_kernel
def _accuracies(outputs: Floats, truth: Integers, own: Floats, wrong: Integers, accuracies: Floats) -> None:
    """Of tied classes the first is predicted, as `argmax` has it. `own` and `wrong` are room to work in."""
    for move in range(len(outputs)):
        output, n_wrong = outputs[move], 0
        for row in range(len(truth)):
            own[row], wrong[row] = output[np.uint64(truth[row]), row], 0
        for label in range(len(output)):
            rival = output[label]
            for row in range(len(truth)):
                wrong[row] |= (rival[row] > own[row]) | ((rival[row] == own[row]) & (label < truth[row]))
        for row in range(len(truth)):
            n_wrong += wrong[row]
        accuracies[move] = np.nan if np.isnan(own[0]) else (len(truth) - n_wrong) / len(truth)


class _Regressor(RegressorMixin, BaseEstimator):
    """The stand-ins take a shortcut's outputs for X, so that any of scikit-learn's scorers can judge them."""

    def predict(self, outputs: Floats) -> Floats:
        return outputs[:, 0]


class _Classifier(ClassifierMixin, BaseEstimator):
    def __init__(self, classes_: NDArray[Any]) -> None:
        self.classes_ = classes_

    def predict(self, outputs: Floats) -> NDArray[Any]:
        return self.classes_[outputs.argmax(1)]


class _Bayes(_Classifier):
    def predict_proba(self, outputs: Floats) -> Floats:
        return softmax(outputs, axis=1)


class _Linear(_Classifier):
    def decision_function(self, outputs: Floats) -> Floats:
        return outputs[:, 1] if len(self.classes_) == 2 else outputs
