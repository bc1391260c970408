"""The boosted trees that an audit fits, and the matrix that they read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgfs._utils.arrays import Floats, Rows
from pgfs.fairness.columns import Column

_MOST_ROWS = 20_000
_BINS = 63
_MOST_CELLS = 5_000_000
_MOST_CELLS_READ = 1e8


class Trees:
    """Columns laid out for scikit-learn's histogram boosting. Many columns get fewer rows and rounds."""

    def __init__(self, columns: Sequence[Column], seed: int) -> None:
        self.columns, self.seed = columns, seed
        self.most_rows = min(max(_MOST_CELLS // len(columns), 4000), _MOST_ROWS)

    def matrix(self, rows: Rows) -> Floats:
        """The cells of some rows."""
        cells = np.empty((len(self.columns), len(rows)))
        for position, column in enumerate(self.columns):
            if column.numbers is not None:
                # Missing is the lowest value, since the trees refuse a column whose rows are all NaN.
                cells[position] = np.fmax(np.clip(column.numbers[rows], -1e300, 1e300), -2e300)
            else:
                cells[position] = column.commonest_first(_BINS)[rows]
        return cells.T

    def fit(self, rows: Rows, outcome: NDArray[Any], **options: Any) -> Any:
        """A regressor of floats or a classifier of anything else, trained on the first of `rows`."""
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        rows = rows[: self.most_rows]
        rounds = int(np.clip(_MOST_CELLS_READ / len(rows) / len(self.columns), 20, 60))
        booster = (
            HistGradientBoostingRegressor if outcome.dtype.kind == "f" else HistGradientBoostingClassifier
        )
        settings = {"max_iter": rounds, "learning_rate": 6 / rounds, "max_leaf_nodes": 12, **options}
        return booster(
            max_bins=_BINS,
            l2_regularization=1.0,
            early_stopping=False,
            categorical_features=[
                column.numbers is None and len(column.labels) > 2 for column in self.columns
            ],
            random_state=self.seed,
            **settings,
        ).fit(self.matrix(rows), outcome[rows])
