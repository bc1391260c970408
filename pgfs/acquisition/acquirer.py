"""Buying features for one case at a time, on a given network."""

import copy
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs._utils.names import as_list
from pgfs._utils.options import Seed, one_of, workers
from pgfs.acquisition.base import BaseAcquirer
from pgfs.acquisition.batches import KnownColumns, code_features, code_known, run_batch, spread
from pgfs.acquisition.instances import Instance
from pgfs.acquisition.mean_budget import meet_mean_budget
from pgfs.acquisition.objective import ErrorCost, is_one_number
from pgfs.acquisition.policies.registry import AnyPolicy
from pgfs.acquisition.problem import Problem, for_sale
from pgfs.acquisition.results import Batch, Result
from pgfs.acquisition.selecting import select_case, select_rows
from pgfs.acquisition.session import Known, Session
from pgfs.acquisition.session_json import SavedSession, format_1_error_cost, read_session
from pgfs.acquisition.target import Actions, make_target
from pgfs.costs.costs import Costs, as_amount
from pgfs.errors import FormatError, Hint, InputError
from pgfs.graphs import Network
from pgfs.inference.limits import MEMORY_LIMIT
from pgfs.inference.query import check_network
from pgfs.tables.coders import UNAVAILABLE, Hidden

if TYPE_CHECKING:
    from pgfs.learning.relevance import Relevance

_AS_IT_IS: Any = ...


class Acquirer(BaseAcquirer):
    """Buys, for each case, only the features worth their price, and then decides.

    It is compiled once, can be pickled, and can be shared among threads.

    Parameters
    ----------
    network : Network
        The variables and how they depend on each other.
    target : str or list of str, optional
        What to decide. By default, the network's decision if it is an influence diagram, or else its targets.
    costs : number, mapping, DataFrame or Costs, optional
        The prices of the variables that can be bought, or one price for all that can be observed. By default,
        the network's own prices, and 1 where it has none. A target is for sale only if it is named here,
        or if the network gives it a price.
    error_cost : number, {truth: cost}, "balanced" or DataFrame of truth by decision, optional
        The price of a wrong decision. With no budget or confidence either, it is `usual_error_cost`.
        With several targets, it may map each to any of these, and their losses then add up.
    utility : DataFrame, optional
        In place of `error_cost`: what each action (a column) is worth in each state (a row), in the units of
        the prices. The decision is then an action.
    budget : float, optional
        A cap on each case's bill.
    mean_budget : float, optional
        A cap on the average bill over the network's own cases.
    confidence : float, optional
        Stop once the decision is this likely to be right, in the sense of `aim`.
    features : list of str, optional
        The only variables that may be bought.
    policy : str or Policy, default "auto"
        "auto", "greedy", "lookahead", "optimal", "etana", "fast-etana", "ifco", "ifc2f" or "isec"; or the
        settings of a published method, such as `Etana(resolution=10)`.
    aim : {"all", "most"}, default "all"
        With several targets: to get every one right, or as many as possible.
    memory_limit : float, default 4e9
        The bytes that compiling may take.
    negligible : float, default 0
        If above 0, tests are scored in single precision, and without the hidden states that are less likely
        than this. Posteriors stay exact.
    random_state : int, default 0
        Seeds the cases on which `mean_budget` is met.

    Raises
    ------
    InputError
        If a name, a price or a setting cannot be used, or the policy cannot honour it.
    TooLargeError
        If exact inference, or the policy, would go past its limit.

    Examples
    --------
    >>> network = Network.from_tables({
    ...     "flu": (["no", "yes"], [], [0.7, 0.3]),
    ...     "fever": (["no", "yes"], ["flu"], [[0.9, 0.1], [0.05, 0.95]]),
    ...     "swab": (["clear", "positive"], ["flu"], [[0.99, 0.01], [0.02, 0.98]]),
    ... })
    >>> acquirer = Acquirer(network, "flu", costs={"fever": 1, "swab": 30}, error_cost=500)
    >>> acquirer.acquire({"fever": "no", "swab": "clear"}).features
    ['fever']
    >>> acquirer.acquire({"fever": "yes", "swab": "clear"}).features
    ['fever', 'swab']
    """

    def __init__(
        self,
        network: Network,
        target: str | Iterable[str] | None = None,
        costs: Costs | float | Mapping[str, float] | pd.Series | pd.DataFrame | None = None,
        *,
        error_cost: ErrorCost | None = None,
        utility: pd.DataFrame | None = None,
        budget: float | None = None,
        mean_budget: float | None = None,
        confidence: float | None = None,
        features: Iterable[str] | None = None,
        policy: AnyPolicy = "auto",
        aim: Literal["all", "most"] = "all",
        memory_limit: float = MEMORY_LIMIT,
        negligible: float = 0.0,
        random_state: Seed = 0,
    ) -> None:
        check_network(network)
        all_right = one_of(aim, ("all", "most"), "aim") == "all"
        together = all_right and is_one_number(error_cost)
        targets = make_target(network, target, utility, together=together, all_right=all_right)
        if network.decision in targets.names:
            raise InputError(
                f"{network.decision!r} is the decision, which is chosen and has no state to diagnose.",
                Hint("To choose by the network's own utilities, leave out {target} and {utility}."),
            )
        self._given = costs, None if features is None else as_list(features)
        costs = for_sale(network, targets, *self._given)
        sizes = as_amount(memory_limit, "memory_limit"), as_amount(negligible, "negligible")
        self._options: dict[str, Any] = {
            "aim": aim, "memory_limit": memory_limit, "negligible": negligible, "random_state": random_state,
        }  # fmt: skip
        limits = {
            "error_cost": error_cost,
            "budget": budget,
            "mean_budget": mean_budget,
            "confidence": confidence,
        }
        super().__init__(Problem(network, targets, costs, *sizes), policy, **limits)

    def acquire(self, instance: Instance, known: Known = None, *, stake: float = 1.0) -> Result:
        """Decide one case, reading a value only when it is bought.

        Parameters
        ----------
        instance : mapping, Series or callable
            The case's values, or a function from a feature's name to its value. If the function raises,
            `error.session` holds all that was paid for.
        known : mapping or Series, optional
            Free evidence on any variables: values, or a `Likelihood` each.
        stake : float, default 1
            What this case's error costs are multiplied by.

        Returns
        -------
        Result
            The purchases and the decision.

        Raises
        ------
        InputError
            If a name or a value cannot be used.
        ImpossibleEvidenceError
            If the network rules the values out.
        """
        return self.start(known, stake=stake).finish(instance)

    async def acquire_async(
        self, fetch: Callable[[str], Awaitable[Any]] | Instance, known: Known = None, *, stake: float = 1.0
    ) -> Result:
        """Do as `acquire`, with a function whose values must be awaited.

        Parameters
        ----------
        fetch : callable, mapping or Series
            Usually a coroutine function from a feature's name to its value.
        known : mapping or Series, optional
            Free evidence on any variables.
        stake : float, default 1
            What this case's error costs are multiplied by.

        Returns
        -------
        Result
            The purchases and the decision.
        """
        return await self.start(known, stake=stake).finish_async(fetch)

    def acquire_many(
        self, frame: Any, known: KnownColumns = None, *, stake: Any = 1.0, n_jobs: int | None = None
    ) -> Batch:
        """Decide every row of a table, as `acquire` would.

        Parameters
        ----------
        frame : DataFrame or array
            The cases, with a column for every feature. A Dask frame gives a lazy batch of Dask's frames.
        known : mapping, list of str or DataFrame, optional
            Free evidence: values that hold for all rows, some of the frame's columns, or a frame of its own.
        stake : float, str or array, default 1
            What the error costs are multiplied by: one number, the name of a column, or a number a row.
        n_jobs : int, optional
            The number of joblib's workers.

        Returns
        -------
        Batch
            Each row's purchases and decision.

        Raises
        ------
        InputError
            If a column is absent, or a cell or a stake cannot be used.
        ImpossibleEvidenceError
            If the network rules a row out.
        """
        if isinstance(frame, pd.DataFrame) and self.network.names.matches(0):
            frame = frame.rename(columns=str)  # 0, 1, 2 are names here, and not positions
        in_python = self.objective.planned_chance == 0 or self.objective.policy_decides
        return spread(self._acquire_frame, frame, known, stake, workers(n_jobs), compiled=not in_python)

    def select(self, instance: Instance, k: int | None = None) -> list[str]:
        """Pick the values that decide a case, with all of them at hand.

        Unlike `acquire`, this reads every value and ignores prices and budgets.

        Parameters
        ----------
        instance : mapping, Series or callable
            The case's values.
        k : int, optional
            How many to pick. By default, as many as matter.

        Returns
        -------
        list of str
            The features, the strongest first.

        Examples
        --------
        >>> import numpy as np
        >>> tables = {name: (["no", "yes"], [], [0.9, 0.1]) for name in ("smoke", "heat", "gas")}
        >>> any_of = np.eye(2)[np.indices([2, 2, 2]).max(axis=0)]
        >>> network = Network.from_tables({**tables, "alarm": (["off", "on"], list(tables), any_of)})
        >>> Acquirer(network, "alarm").select({"smoke": "no", "heat": "no", "gas": "yes"})
        ['gas']
        """
        return select_case(self, instance, k, self._relevance())

    def select_many(self, frame: Any, k: int | None = None) -> pd.DataFrame:
        """Do as `select` for every row of a table.

        Parameters
        ----------
        frame : DataFrame or array
            The cases.
        k : int, optional
            How many values to pick in each row. By default, as many as matter.

        Returns
        -------
        DataFrame
            Whether each feature was picked, by row.
        """
        return select_rows(self, frame, k, self._relevance())

    def start(self, known: Known = None, *, stake: float = 1.0) -> Session:
        """Begin a case whose values a person or a device will give.

        Parameters
        ----------
        known : mapping or Series, optional
            Free evidence on any variables: values, or a `Likelihood` each.
        stake : float, default 1
            What this case's error costs are multiplied by.

        Returns
        -------
        Session
            The case, with nothing bought yet.
        """
        return Session(self, known, stake)

    def resume(self, text: str | bytes) -> Session:
        """Go on with a saved session, under the defaults with which it began.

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
        FormatError
            If the text is no session, or is that of a different model.
        """
        saved = read_session(text)
        twins = (each._with_default_of(saved) for each in self._with_past_prices())
        if (acquirer := next((twin for twin in twins if twin._wrote(saved)), None)) is None:
            raise FormatError(
                "This session was started on a different model: its network, deciders, target, costs or "
                "settings differ."
            )
        session = acquirer.start(saved.known, stake=saved.stake)
        for feature, value, offer in saved.steps:
            session._take(session._offer_for(feature, value is not UNAVAILABLE, offer), value)
        return session

    def with_budget(
        self,
        mean_budget: float | None = _AS_IT_IS,
        *,
        budget: float | None = _AS_IT_IS,
        error_cost: ErrorCost | None = _AS_IT_IS,
        confidence: float | None = _AS_IT_IS,
    ) -> "Acquirer":
        """Copy the acquirer at another operating point. Limits that are not given stay, and None lifts one.

        Parameters
        ----------
        mean_budget : float or None, optional
            A cap on the average bill.
        budget : float or None, optional
            A cap on each bill.
        error_cost : number, mapping, "balanced", DataFrame or None, optional
            The price of a wrong decision.
        confidence : float or None, optional
            Stop once the decision is this likely to be right.

        Returns
        -------
        Acquirer
            The copy, which shares the compiled network.

        Raises
        ------
        InputError
            If a limit cannot be used, or this acquirer belongs to a fitted model, which has its own method.
        """
        if self.learned is not None:
            raise InputError("This acquirer belongs to a fitted model. Use the model's with_budget.")
        given = {
            "mean_budget": mean_budget,
            "budget": budget,
            "error_cost": error_cost,
            "confidence": confidence,
        }
        limits: dict[str, Any] = self._limits | {
            name: value for name, value in given.items() if value is not _AS_IT_IS
        }
        is_several = self.problem.target.is_list and not isinstance(self.problem.target, Actions)
        if is_several and is_one_number(limits["error_cost"]) != is_one_number(self.error_cost):
            # The targets are grouped differently, so the network is compiled again.
            return Acquirer(
                self.network, self.target, self.costs, policy=self._policy, **limits, **self._options
            )
        twin = copy.copy(self)
        twin._set_limits(**limits)
        return twin

    def __repr__(self) -> str:
        target = self.problem.target
        decided = f"{len(target.names)} targets" if self.terms.has_many_targets else repr(self.target)
        return (
            f"<Acquirer of {decided} from {len(self.features)} features, {self.policy} policy; "
            f"{self.problem.model.summary}>"
        )

    def _set_limits(self, **limits: Any) -> None:  # type: ignore[override]
        if limits["error_cost"] is not None and isinstance(self.problem.target, Actions):
            raise InputError(
                "The utilities already say what each decision is worth.", Hint("Leave out {error_cost}.")
            )
        self._limits = limits
        self._earlier: dict[float, Self] = {}
        super()._set_limits(**limits)
        if self.mean_budget is not None:
            self._adopt(
                meet_mean_budget(self, self.mean_budget, self._population(), self._options["random_state"])
            )

    def _wrote(self, saved: SavedSession) -> bool:
        return saved.model == (self._format_1_fingerprint if saved.version == 1 else self.fingerprint)

    def _with_past_prices(self) -> Iterator["Acquirer"]:
        """This acquirer, then one that ignores the network's roles and prices, as format 1 did."""
        yield self
        network, target, (costs, features) = self.network, self.problem.target, self._given
        if self.learned is not None or isinstance(target, Actions):
            return
        visible = [name for name in network.variables if not isinstance(network.coder(name), Hidden)]
        offered = features or [name for name in visible if name not in target.names]
        if isinstance((costs := Costs.of(costs)).prices, float):
            costs = for_sale(network, target, costs, offered)
            if costs != self.costs:
                yield Acquirer(
                    network, self.target, costs, policy=self._policy, **self._limits, **self._options
                )

    def _with_default_of(self, saved: SavedSession) -> Self:
        """This acquirer, or a copy with the session's default error cost. A fitted model keeps its own."""
        usual = format_1_error_cost(self.costs) if saved.usual_error_cost is None else saved.usual_error_cost
        given = self._limits["error_cost"]
        parts = dict(given).values() if isinstance(given, Mapping | pd.Series) else [given]
        uses_default = self.error_cost is not given or any(isinstance(part, str) for part in parts)
        if self.learned is not None or not uses_default or usual == self.usual_error_cost:
            return self
        if (twin := self._earlier.get(usual)) is None:
            twin = copy.copy(self)
            twin._default = usual
            twin._set_limits(**self._limits)
            self._earlier = {usual: twin}
        return twin

    def _acquire_frame(self, frame: pd.DataFrame, known: pd.DataFrame, stakes: Floats) -> Batch:
        evidence = code_known(self.network, known)
        return run_batch(
            self, code_features(self.problem, frame, evidence), evidence, frame.index, stakes=stakes
        )

    def _relevance(self) -> "Relevance | None":
        """Which features training showed to bear on the target. A given network is taken at its word."""
        return None

    def _population(self) -> Network:
        """The network over whose cases a mean budget is met."""
        return self.network
