"""Buying features for one case at a time, on a given network."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from pgfs._utils.options import Seed, one_of, workers
from pgfs.acquisition.batches import code_features, run_batch
from pgfs.acquisition.buyer import Buyer
from pgfs.acquisition.core.error_costs import ErrorCost, is_one_number
from pgfs.acquisition.core.problem import Problem, for_sale
from pgfs.acquisition.core.target import make_target
from pgfs.acquisition.instances import Instance
from pgfs.acquisition.known import KnownColumns, code_known
from pgfs.acquisition.mean_budget import meet_mean_budget
from pgfs.acquisition.policies.registry import AnyPolicy
from pgfs.acquisition.results import Batch, Result
from pgfs.acquisition.selecting import select_case, select_rows
from pgfs.acquisition.session import Known, Session
from pgfs.acquisition.session_json import read_session
from pgfs.acquisition.spreading import spread
from pgfs.costs.costs import Costs, as_amount
from pgfs.graphs import Network
from pgfs.inference.limits import MEMORY_LIMIT
from pgfs.inference.query import check_network
from pgfs.tables.coders import UNAVAILABLE

if TYPE_CHECKING:
    from pgfs.learning.relevance import Relevance


class Acquirer(Buyer):
    """Buys, for each case, only the features worth their price, and then decides.

    It is compiled once, can be pickled, and can be shared among threads.

    Parameters
    ----------
    network : Network
    target : str or list of str
        What to decide. Its value is never read.
    costs : number, mapping, DataFrame or Costs, default 1
        One price for every other variable, or the prices of those that can be bought.
    error_cost : number, {truth: cost}, "balanced" or DataFrame of truth by decision
        The price of a wrong decision. With no budget or confidence either, 100 times the median price.
        With several targets, it may map each to any of these, and their losses then add up.
    budget, mean_budget : number
        A cap on each case's bill, and one on the average over the network's own cases.
    confidence : number
        Stop once a state is this likely.
    features : list of str
        The only variables that may be bought.
    policy : str or Policy
        "auto", "greedy", "lookahead", "optimal", "etana", "fast-etana", "ifco", "ifc2f" or "isec"; or the
        settings of a published method, such as `Etana(resolution=10)`.
    aim : {"all", "most"}
        With several targets: to get every one right, or as many as possible.
    memory_limit : number
        The bytes that compiling may take.
    negligible : number
        If above 0, tests are scored in single precision, and without the hidden states that are less likely
        than this. Posteriors stay exact.
    random_state : int
        Seeds the cases on which `mean_budget` is met.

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
        target: str | Iterable[str],
        costs: Costs | float | Mapping[str, float] | pd.Series | pd.DataFrame | None = None,
        *,
        error_cost: ErrorCost | None = None,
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
        together = one_of(aim, ("all", "most"), "aim") == "all" and is_one_number(error_cost)
        targets = make_target(network, target, together=together)
        costs = for_sale(network, targets, Costs.of(costs), features)
        limits = as_amount(memory_limit, "memory_limit"), as_amount(negligible, "negligible")
        super().__init__(
            Problem(network, targets, costs, *limits), policy, error_cost, budget, mean_budget, confidence
        )
        if self.mean_budget is not None:
            self._adopt(meet_mean_budget(self, self.mean_budget, self._population(), random_state))

    def acquire(self, instance: Instance, known: Known = None) -> Result:
        """Decide one case, reading a value only when it is bought.

        `instance` is a mapping, a Series, or a function from a feature's name to its value. `known` is free
        evidence on any variables. If the function raises, `error.session` holds all that was paid for.
        """
        return self.start(known).finish(instance)

    async def acquire_async(
        self, fetch: Callable[[str], Awaitable[Any]] | Instance, known: Known = None
    ) -> Result:
        """`acquire`, for a function whose values must be awaited."""
        return await self.start(known).finish_async(fetch)

    def acquire_many(self, frame: Any, known: KnownColumns = None, *, n_jobs: int | None = None) -> Batch:
        """Decide every row of a table, as `acquire` would.

        `known` is a mapping that holds for all rows, a list of the frame's columns, or a frame of its own.
        `n_jobs` is joblib's. A Dask frame gives a lazy batch, whose parts are Dask's too.
        """
        if isinstance(frame, pd.DataFrame) and self.network.names.matches(0):
            frame = frame.rename(columns=str)  # 0, 1, 2 are names here, and not positions
        in_python = self.rules.planned_chance == 0 or self.rules.policy_decides
        return spread(self._acquire_frame, frame, known, workers(n_jobs), compiled=not in_python)

    def select(self, instance: Instance, k: int | None = None) -> list[str]:
        """With all of a case's values at hand, the `k` that decide it, or without `k` as many as matter.

        The strongest comes first. Unlike `acquire`, this reads every value and ignores prices and budgets.

        >>> import numpy as np
        >>> tables = {name: (["no", "yes"], [], [0.9, 0.1]) for name in ("smoke", "heat", "gas")}
        >>> any_of = np.eye(2)[np.indices([2, 2, 2]).max(axis=0)]
        >>> network = Network.from_tables({**tables, "alarm": (["off", "on"], list(tables), any_of)})
        >>> Acquirer(network, "alarm").select({"smoke": "no", "heat": "no", "gas": "yes"})
        ['gas']
        """
        return select_case(self, instance, k, self._relevance())

    def select_many(self, frame: Any, k: int | None = None) -> pd.DataFrame:
        """`select` for every row of a table, as a boolean frame with a column for each feature."""
        return select_rows(self, frame, k, self._relevance())

    def start(self, known: Known = None) -> Session:
        """Begin a case whose values a person or a device will give."""
        return Session(self, known)

    def resume(self, text: str | bytes) -> Session:
        """Go on with a session from its `to_json`. One from a different model is refused."""
        known, steps = read_session(text, self.fingerprint)
        session = self.start(known)
        for feature, value, offer in steps:
            session._take(session._offer_for(feature, value is not UNAVAILABLE, offer), value)
        return session

    def __repr__(self) -> str:
        return (
            f"<Acquirer of {self.target!r} from {len(self.features)} features, {self.policy} policy; "
            f"{self.problem.compiled().summary}>"
        )

    def _acquire_frame(self, frame: pd.DataFrame, known: pd.DataFrame) -> Batch:
        evidence = code_known(self.network, known)
        return run_batch(self, code_features(self.problem, frame, evidence), evidence, frame.index)

    def _relevance(self) -> "Relevance | None":
        """Which features training showed to bear on the target. A given network is taken at its word."""
        return None

    def _population(self) -> Network:
        """The network over whose cases a mean budget is met."""
        return self.network
