"""What the classifier and the regressor share: all but their settings and the form of their answers."""

import copy
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pgfs.acquisition.batches import KnownColumns
from pgfs.acquisition.instances import Instance
from pgfs.acquisition.policies.registry import resolve_policy
from pgfs.acquisition.session import Known, Session
from pgfs.costs.costs import Costs
from pgfs.errors import InputError
from pgfs.estimators.acquirer import LearnedAcquirer, NetworkAcquirer, TableAcquirer
from pgfs.estimators.fitting import learn, reprice
from pgfs.estimators.frontier import usual_budgets
from pgfs.estimators.model import Learned, NetworkModel
from pgfs.estimators.results import LearnedBatch, LearnedResult
from pgfs.estimators.saving import save_model
from pgfs.io.files import FilePath
from pgfs.tables.coders import KeepsEmpty
from pgfs.tables.frames import as_frame, has_names, is_dask

Case = Instance | Sequence[Any] | np.ndarray
AnyCosts = Costs | float | Mapping[str, float] | pd.Series | pd.DataFrame | None

AS_IT_IS: Any = ...


class AcquisitionEstimator(BaseEstimator):
    _TASK: ClassVar[str]
    _LIMITS: ClassVar[tuple[str, ...]]
    """The settings that `with_budget` can change."""
    _AIMS: ClassVar[tuple[str, ...]] = ()
    """Others that the acquirer takes."""

    costs: AnyCosts
    error_cost: Any
    policy: Any
    n_jobs: int | None

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Learn from past cases. Training costs nothing.

        Parameters
        ----------
        X : DataFrame or array
            Numbers, text, categories and booleans, with or without empty cells.
        y : Series, array or DataFrame
            The targets. A classifier takes several columns too.
        groups : array, optional
            A label for each row, such as the patient's. Rows of one group are never split between training
            and checking. Without it, copies and near copies of a row are found and kept together.
        sample_weight : array, optional
            How much each row counts. Whole numbers mean what repeating the rows would.

        Returns
        -------
        Self
            The fitted model.

        Raises
        ------
        InputError
            If the table, the targets or a setting cannot be used.
        """
        self._check_targets(y)
        return self._adopt(
            learn(X, y, groups, sample_weight, self.get_params(deep=False), self._TASK), has_names(X)
        )

    def acquire(self, instance: Case, known: Known = None, *, stake: float = 1.0) -> LearnedResult:
        """Decide one case, reading a value only when it is bought.

        Parameters
        ----------
        instance : mapping, Series, sequence or callable
            The case's values, or a function from a feature's name to its value.
        known : mapping or Series, optional
            Values that are at hand for nothing, of any of the table's columns.
        stake : float, default 1
            What this case's error costs are multiplied by.

        Returns
        -------
        LearnedResult
            The purchases and the decision. A regressor's is a `RegressionResult`.

        Raises
        ------
        InputError
            If a name or a value cannot be used.
        """
        return cast(LearnedResult, self._acquirer.acquire(self._instance(instance), known, stake=stake))

    async def acquire_async(
        self, fetch: Callable[[str], Awaitable[Any]] | Case, known: Known = None, *, stake: float = 1.0
    ) -> LearnedResult:
        """Do as `acquire`, with a function whose values must be awaited.

        Parameters
        ----------
        fetch : callable, mapping or Series
            Usually a coroutine function from a feature's name to its value.
        known : mapping or Series, optional
            Values that are at hand for nothing.
        stake : float, default 1
            What this case's error costs are multiplied by.

        Returns
        -------
        LearnedResult
            The purchases and the decision.

        Raises
        ------
        InputError
            If a name or a value cannot be used.
        """
        return cast(
            LearnedResult, await self._acquirer.acquire_async(self._instance(fetch), known, stake=stake)
        )

    def acquire_many(self, X: Any, known: KnownColumns = None, *, stake: Any = 1.0) -> LearnedBatch:
        """Decide every row of a table, as `acquire` would.

        Parameters
        ----------
        X : DataFrame or array
            The cases. A Dask frame gives a lazy batch of Dask's frames.
        known : mapping, list of str or DataFrame, optional
            Free values: some that hold for all rows, some of the columns, or a frame of its own.
        stake : float, str or array, default 1
            What the error costs are multiplied by: one number, the name of a column, or a number a row.

        Returns
        -------
        LearnedBatch
            Each row's purchases and decision. A regressor's is a `RegressionBatch`.

        Raises
        ------
        InputError
            If a column is absent, or a cell or a stake cannot be used.
        """
        frame = X if is_dask(X) else self._frame(X)
        return cast(LearnedBatch, self._acquirer.acquire_many(frame, known, stake=stake, n_jobs=self.n_jobs))

    def start(self, known: Known = None, *, stake: float = 1.0) -> Session:
        """Begin a case whose values a person or a device will give.

        Parameters
        ----------
        known : mapping or Series, optional
            Values that are at hand for nothing.
        stake : float, default 1
            What this case's error costs are multiplied by.

        Returns
        -------
        Session
            The case, with nothing bought yet.

        Raises
        ------
        InputError
            If a name or a value cannot be used.
        """
        return self._acquirer.start(known, stake=stake)

    def resume(self, text: str | bytes) -> Session:
        """Go on with a saved session.

        Parameters
        ----------
        text : str or bytes
            What `Session.to_json` gave.

        Returns
        -------
        Session
            The case as it stood.

        Raises
        ------
        InputError
            If the text is no session, or is that of a different model.
        """
        return self._acquirer.resume(text)

    def with_costs(self, costs: AnyCosts) -> Self:
        """Copy the model at other prices, without its training rows.

        It chooses by the new prices, and learns anew when to stop, on rows drawn from its own network. It
        still buys only `features_`.

        Parameters
        ----------
        costs : number, mapping, DataFrame or Costs
            A price for each of `features_`.

        Returns
        -------
        Self
            The copy.

        Raises
        ------
        InputError
            If a price is lacking, or the model has `min_recall` or `classifiers`, which only real rows can
            vouch for.
        """
        check_is_fitted(self)
        twin = copy.copy(self).set_params(costs=costs)
        learned = reprice(self.acquirer_.learned, costs, resolve_policy(self.policy), self.error_cost)
        return twin._adopt(learned, hasattr(self, "feature_names_in_"))

    def frontier(self, X: Any, y: Any, mean_budgets: Iterable[float] | None = None) -> pd.DataFrame:
        """Measure what each of a range of mean budgets buys, on labelled rows that the fit never saw.

        The model's other settings hold throughout, so with an `error_cost` the curve ends where buying more
        stops paying.

        Parameters
        ----------
        X : DataFrame or array
            The cases.
        y : Series, array or DataFrame
            Their targets.
        mean_budgets : list of float, optional
            By default about ten, spread where the training rows' curve changes.

        Returns
        -------
        DataFrame
            A row a budget: `mean_cost`, `mean_features` and `loss`, the bill plus the cost of errors. A
            classifier adds `accuracy`, each class's recall, `auc` and `log_loss`; a regressor adds `r2`,
            `rmse`, and the `coverage` and `width` of its 90% intervals. Columns that end in `_low` and
            `_high` are 95% confidence intervals.

        Raises
        ------
        InputError
            If a row has no target.
        """
        frame = self._frame(X)
        budgets = usual_budgets(*self._acquirer.curve()) if mean_budgets is None else mean_budgets
        # No small budget could keep a promised recall.
        model = self._with_limits(min_recall=None) if getattr(self, "min_recall", None) else self
        rows = [
            {"mean_budget": own, **model._with_limits(mean_budget=own)._measure(frame, y)} for own in budgets
        ]
        table = pd.DataFrame(rows)
        return table if mean_budgets is not None else table.drop_duplicates("mean_cost", ignore_index=True)

    def select(self, instance: Case, k: int | None = None) -> list[str]:
        """Pick the values that decide a case, with all of them at hand. See `Acquirer.select`.

        Parameters
        ----------
        instance : mapping, Series, sequence or callable
            The case's values.
        k : int, optional
            How many to pick. By default, as many as matter.

        Returns
        -------
        list of str
            The features, the strongest first.

        Raises
        ------
        InputError
            If a name or a value cannot be used.
        """
        return self._acquirer.select(self._instance(instance), k)

    def select_many(self, X: Any, k: int | None = None) -> pd.DataFrame:
        """Do as `select` for every row of a table.

        Parameters
        ----------
        X : DataFrame or array
            The cases.
        k : int, optional
            How many values to pick in each row. By default, as many as matter.

        Returns
        -------
        DataFrame
            Whether each of the training table's columns was picked, by row.

        Raises
        ------
        InputError
            If a column is absent, or a cell cannot be used.
        """
        selected = self._acquirer.select_many(self._frame(X), k)
        return selected.reindex(columns=list(self._acquirer.learned.columns), fill_value=False)

    def save(self, path: FilePath) -> None:
        """Write one file of arrays and JSON, for `pgfs.load`.

        Parameters
        ----------
        path : str or Path
            The file, which is replaced in one step.

        Raises
        ------
        InputError
            If the model holds an object of your own, which only pickle can save. Nothing is written then.
        """
        named = hasattr(self, "feature_names_in_")
        save_model(path, type(self).__name__, self.get_params(deep=False), self._acquirer.learned, named)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    def _check_targets(self, y: Any) -> None:
        pass

    def _measure(self, frame: pd.DataFrame, y: Any) -> dict[str, float]:
        raise NotImplementedError

    @property
    def _acquirer(self) -> TableAcquirer:
        if "acquirer_" not in vars(self):
            check_is_fitted(self)
        self._check_in_force(self._fitted_settings)
        return self.acquirer_

    def _check_in_force(self, names: Iterable[str]) -> None:
        for name in names:
            own, fitted = getattr(self, name), self._fitted_settings[name]
            if own is not fitted and not (np.isscalar(own) and np.isscalar(fitted) and own == fitted):
                method = "with_costs" if name == "costs" else "with_budget"
                raise InputError(
                    f"{name} was changed after the fit, and is not yet in force. Use {method}, or fit again."
                )

    def _with_limits(self, **limits: Any) -> Self:
        check_is_fitted(self)
        self._check_in_force(["costs"])
        twin = copy.copy(self).set_params(
            **{name: own for name, own in limits.items() if own is not AS_IT_IS}
        )
        return twin._adopt(self.acquirer_.learned, hasattr(self, "feature_names_in_"))

    def _adopt(self, learned: Learned | NetworkModel, named: bool) -> Self:
        kind: Any = NetworkAcquirer if isinstance(learned, NetworkModel) else LearnedAcquirer
        point = {name: getattr(self, name) for name in (*self._LIMITS, *self._AIMS)}
        self.acquirer_: TableAcquirer = kind(learned, policy=resolve_policy(self.policy), **point)
        self._fitted_settings = {name: getattr(self, name) for name in ("costs", *self._LIMITS)}
        self.network_, self.features_ = self.acquirer_.network, self.acquirer_.features
        self.ranges_: dict[str, tuple[float, float]] = dict(getattr(learned, "ranges", {}))
        coders = zip(self.features_, self.acquirer_.problem.coders, strict=True)
        self.informative_missing_ = tuple(name for name, coder in coders if isinstance(coder, KeepsEmpty))
        self.n_features_in_ = len(learned.columns)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(learned.columns, object)
        return self

    def _frame(self, X: Any) -> pd.DataFrame:
        """Columns are matched by name where both sides have names, and otherwise by position."""
        columns, frame = self._acquirer.learned.columns, as_frame(X)
        is_named = has_names(X) or not frame.columns.str.fullmatch(r"x\d+").all()
        if is_named and (hasattr(self, "feature_names_in_") or frame.columns.isin(columns).any()):
            return frame
        if frame.shape[1] != len(columns):
            raise InputError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(columns)} features as input."
            )
        return frame.set_axis(columns, axis=1)

    def _instance(self, instance: Any) -> Any:
        is_row = isinstance(instance, list | tuple | np.ndarray) and np.ndim(instance) == 1
        if is_row or (isinstance(instance, pd.Series) and isinstance(instance.index, pd.RangeIndex)):
            columns = self._acquirer.learned.columns
            if len(instance) != len(columns):
                raise InputError(f"A row without names needs all {len(columns)} values, not {len(instance)}.")
            return dict(zip(columns, instance, strict=True))
        return instance
