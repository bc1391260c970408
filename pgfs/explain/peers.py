"""A decision tree, an L1 regression and boosting, each over a range of spends."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from pgfs.costs.costs import Costs
from pgfs.tables.coders import Bins
from pgfs.tables.coding import code_table
from pgfs.tables.matrix import MAX_CATEGORIES

_DEPTHS = (1, 2, 3, 4, 6, 8, 11, 15)
_SIZES = (1, 2, 3, 5, 8, 13, 21, 40)
_PENALTIES = 10
_FREE = 0.1
"""A free feature counts as this share of the cheapest other."""

Row = dict[str, Any]


class Peers:
    """One split of a table, as numbers and indicator columns. All is learned from the training rows."""

    def __init__(
        self,
        frame: pd.DataFrame,
        truths: NDArray[Any],
        costs: Costs,
        training: NDArray[np.intp],
        held_out: NDArray[np.intp],
        seed: int,
    ) -> None:
        self._is_numeric = truths.dtype.kind == "f"
        targets = truths if self._is_numeric else pd.factorize(truths, sort=True)[0]
        parts = [_encode(str(name), column, targets, training) for name, column in frame.items()]
        self._names, self._costs, self._seed = frame.columns.to_numpy(), costs, seed
        self._features = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
        points = np.hstack(parts)
        points = np.nan_to_num(StandardScaler().fit(points[training]).transform(points))
        self._X, self._y = points[training], targets[training]
        self._test_X, self._test_y = points[held_out], targets[held_out]
        prices = np.array([costs.total([name]) for name in self._names])
        cheapest = prices.min(where=prices > 0, initial=prices.max() or 1.0)
        self._relative_prices = np.maximum(prices / cheapest, _FREE)

    def results(self) -> list[Row]:
        if len(np.unique(self._y)) < 2:
            return []
        # The libraries warn of rare classes and slow convergence, which the scores show well enough.
        with warnings.catch_warnings(action="ignore"):
            ranked = self._rank()
            rows = [*self._trees("decision tree", [ranked] * len(_DEPTHS))]
            if np.ptp(self._relative_prices):  # a plain tree ignores prices
                rows += self._trees("price-aware tree", [ranked[:size] for size in _SIZES])
            return [*rows, *self._regressions(), *self._boosting(ranked)]

    def _rank(self) -> NDArray[np.intp]:
        """The features by importance per price."""
        kind = ExtraTreesRegressor if self._is_numeric else ExtraTreesClassifier
        forest = kind(50, min_samples_leaf=5, max_features=0.3, random_state=self._seed)
        importances = np.bincount(self._features, forest.fit(self._X, self._y).feature_importances_)
        return np.argsort(-importances / self._relative_prices, kind="stable")

    def _trees(self, method: str, allowed: list[NDArray[np.intp]]) -> Iterator[Row]:
        for depth, features in zip(_DEPTHS, allowed, strict=True):
            used = np.flatnonzero(np.isin(self._features, features))
            kind = DecisionTreeRegressor if self._is_numeric else DecisionTreeClassifier
            tree = kind(max_depth=depth, min_samples_leaf=3, random_state=self._seed)
            leaves = tree.fit(self._X[:, used], self._y).apply(cases := self._test_X[:, used])
            _, rows, counts = np.unique(leaves, return_index=True, return_counts=True)
            paths = [used[tree.tree_.feature[path.indices[:-1]]] for path in tree.decision_path(cases[rows])]
            spend = np.average([self._spend(path) for path in paths], axis=0, weights=counts)
            yield self._row(method, f"depth {depth}", spend, tree.predict(cases))

    def _regressions(self) -> Iterator[Row]:
        """Dividing a column by its price makes its penalty proportional to that price."""
        X, test_X = (points / self._relative_prices[self._features] for points in (self._X, self._test_X))
        targets = self._y[:, None] if self._is_numeric else self._y[:, None] == np.unique(self._y)
        emptying = max(np.abs(X.T @ (targets - targets.mean(axis=0))).max(), 1e-9)
        spread = self._relative_prices.max() / self._relative_prices.min()
        # From just under the penalty that leaves the regression empty.
        for divisor in np.geomspace(1.2, 300 * spread, _PENALTIES):
            if self._is_numeric:
                model = Lasso(emptying / divisor / len(X)).fit(X, self._y)
                method, used = "lasso", np.flatnonzero(model.coef_)
            else:
                model = OneVsRestClassifier(_l1_logistic(divisor / emptying, self._seed)).fit(X, self._y)
                weights = [part.coef_[0] for part in model.estimators_]
                method = "L1 logistic regression"
                used = np.flatnonzero(np.any(weights, axis=0))
            yield self._row(method, f"penalty / {divisor:,.1f}", self._spend(used), model.predict(test_X))

    def _boosting(self, ranked: NDArray[np.intp]) -> Iterator[Row]:
        kind = HistGradientBoostingRegressor if self._is_numeric else HistGradientBoostingClassifier
        rarest = len(self._y) if self._is_numeric else np.unique(self._y, return_counts=True)[1].min()
        can_validate = len(self._y) >= 200 and rarest >= 10
        for size in sorted({min(size, len(ranked)) for size in _SIZES}):
            used = np.flatnonzero(np.isin(self._features, ranked[:size]))
            model = kind(early_stopping=bool(can_validate), random_state=self._seed)
            decisions = model.fit(self._X[:, used], self._y).predict(self._test_X[:, used])
            yield self._row("boosting", f"best {size} for the price", self._spend(used), decisions)

    def _spend(self, columns: Any) -> tuple[int, float]:
        names = self._costs.with_prerequisites(self._names[np.unique(self._features[columns])])
        return len(names), self._costs.total(names)

    def _row(self, method: str, setting: str, spend: Iterable[float], decisions: np.ndarray) -> Row:
        features, cost = spend
        row = {"method": method, "setting": setting, "mean_features": features, "mean_cost": cost}
        if self._is_numeric:
            return row | {"rmse": np.sqrt(np.mean((decisions - self._test_y) ** 2))}
        return row | {"accuracy": (decisions == self._test_y).mean()}


def _l1_logistic(inverse_penalty: float, seed: int) -> LogisticRegression:
    model = LogisticRegression(solver="liblinear", intercept_scaling=10, tol=1e-3, random_state=seed)
    # scikit-learn 1.10 replaced C with alpha, and 1.8 penalty with l1_ratio.
    model.set_params(
        **({"alpha": 1 / inverse_penalty} if hasattr(model, "alpha") else {"C": inverse_penalty})
    )
    return model.set_params(**({"penalty": "l1"} if model.l1_ratio is None else {"l1_ratio": 1}))


def _encode(name: str, column: pd.Series, targets: NDArray[Any], training: NDArray[np.intp]) -> np.ndarray:
    task = "regression" if targets.dtype.kind == "f" else "classification"
    coder = code_table({name: column.iloc[training]}, targets[training], task=task).coders[0]
    if isinstance(coder, Bins):
        return np.nan_to_num(coder.numbers(column), nan=np.nan, posinf=np.nan, neginf=np.nan)[:, None]
    codes = coder.code_column(column)
    commonest = pd.Series(codes[training]).value_counts().index[:MAX_CATEGORIES]
    return (codes[:, None] == np.sort(commonest[commonest >= 0])).astype(float)
