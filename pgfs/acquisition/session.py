"""One case, a step at a time."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd

from pgfs._compile.kernels import with_fixed_types
from pgfs._utils.names import listing
from pgfs.acquisition.buyer import Buyer
from pgfs.acquisition.core.belief import Belief
from pgfs.acquisition.core.desk import price_offers
from pgfs.acquisition.core.loop import IMPOSSIBLE, PAUSED, Cases
from pgfs.acquisition.core.run import Run, new_cases
from pgfs.acquisition.instances import Instance
from pgfs.acquisition.results import REASONS, Answer, Outcome, Result, StopReason
from pgfs.acquisition.session_json import write_session
from pgfs.costs.model import prerequisites
from pgfs.errors import InputError
from pgfs.inference.query import code_evidence, impossible
from pgfs.render.trail import describe_belief, money
from pgfs.tables.coders import MISSING, UNAVAILABLE, UNREAD, UNSEEN

Known = Mapping[str, Any] | pd.Series | None

_price_offers = with_fixed_types(price_offers)


class Session:
    """A case in progress, for a person or a device. `Acquirer.start` makes one.

    A call that raises leaves the session as it was.
    """

    def __init__(self, acquirer: Buyer, known: Known = None) -> None:
        self._acquirer, self._problem = acquirer, acquirer.problem
        self._need: int
        """The feature that the loop waits for, or what else it last returned."""
        self._known: dict[str, Any] = {}
        self._known_codes: dict[str, int] = {}
        if known is not None:
            for (name, code), (_, value) in zip(
                code_evidence(self._problem.network, known).items(), known.items(), strict=True
            ):
                if code != MISSING:
                    self._known[name], self._known_codes[name] = value, code
        self._replay([])

    def next(self) -> str | None:
        """The feature to get, or None when it is time to decide."""
        if self._need == PAUSED:
            self._need = self._run.advance()
        return self._problem.features.names[self._need] if self._need >= 0 else None

    def observe(self, feature: str, value: Any) -> None:
        """Pay for a feature, suggested or not, and take in its value. None is a lookup that found nothing."""
        self._take(self._offer_for(feature, value is not UNAVAILABLE), value)

    def skip(self, feature: str | None = None) -> None:
        """Mark a feature as unavailable, by default the suggested one. That is free and says nothing."""
        if feature is None and (feature := self.next()) is None:
            raise InputError("There is nothing to skip: it is time to decide.")
        self.observe(feature, UNAVAILABLE)

    def undo(self) -> None:
        """Take back the last `observe` or `skip`, and its price."""
        if not self._answers:
            raise InputError("There is nothing to undo.")
        self._replay(self._answers[:-1])

    def finish(self, instance: Instance) -> Result:
        """Buy the rest from an instance, and decide. Any error carries this session as `error.session`."""
        try:
            if callable(instance) and not isinstance(instance, Mapping):
                while (feature := self.next()) is not None:
                    self._answer(self._need, instance(feature), True)
            else:
                only_known = self._known and isinstance(instance, Mapping) and not instance
                values, keys = ({}, {}) if only_known else self._acquirer.match_keys(instance)
                self.next()
                while (index := self._need) >= 0:
                    self._answer(index, values[keys[index]] if index in keys else None, False)
        except BaseException as error:
            error.session = self  # type: ignore[attr-defined]
            raise
        return self.result()

    async def finish_async(self, fetch: Callable[[str], Awaitable[Any]] | Instance) -> Result:
        """`finish`, awaiting each value that needs it."""
        if not callable(fetch):
            return self.finish(fetch)
        try:
            while (feature := self.next()) is not None:
                value = fetch(feature)
                self._answer(self._need, await value if inspect.isawaitable(value) else value, True)
        except BaseException as error:
            error.session = self  # type: ignore[attr-defined]
            raise
        return self.result()

    @property
    def belief(self) -> Belief:
        return self._run.belief()

    @property
    def posterior(self) -> pd.Series:
        return self._problem.target.series(self._run.desk.beliefs.posterior[0].copy())

    @property
    def cost(self) -> float:
        """What has been spent so far."""
        return float(self._run.desk.histories["spent"][0])

    def ranking(self) -> pd.DataFrame:
        """What can be bought now: the suggestion first, and the rest by information per price.

        `information` is in nats. `price` includes any fee, panel and unmet prerequisite. `worth` is the
        expected error cost that the feature would save if it were the last purchase.
        """
        suggestion, belief = self.next(), self.belief
        prices: dict[str, float] = {}
        for offer, price in zip(self._problem.offers, self._prices().tolist(), strict=True):
            if price < prices.get(offer.feature, np.inf):
                prices[offer.feature] = price
        rows = [(belief.information(name), price, belief.worth(name)) for name, price in prices.items()]
        index = pd.Index(prices, name="feature")
        table = pd.DataFrame(rows, index, ["information", "price", "worth"], float)
        merit = (table["information"] / table["price"]).fillna(np.inf)
        return table.iloc[np.lexsort((-merit.to_numpy(), np.asarray(index != suggestion)))]

    def result(self) -> Result:
        """The decision on what is known now. The session can go on afterwards."""
        run, finished = self._run, self.next() is None
        reason = REASONS[self._chosen] if finished else StopReason.UNFINISHED
        states = None
        if run.desk.rules.policy_decides:
            states = run.decisions[0] if finished else run.planner.decide(run)
        trace = run.cases.trace[0, : len(self._answers) + 1].copy()
        return Result(
            self._acquirer.terms, dict(self._known), self._answers.copy(), trace, self.cost, reason, states
        )

    def to_json(self) -> str:
        """The session as text, for `Acquirer.resume`."""
        return write_session(self._acquirer.fingerprint, self._known, self._answers, self._problem)

    def __reduce__(self) -> tuple[Any, ...]:
        return methodcaller("resume", self.to_json()), (self._acquirer,)

    def __repr__(self) -> str:
        state = "ready to decide" if (feature := self.next()) is None else f"next {feature!r}"
        progress = f"{len(self._answers)} asked, {money(self.cost)} spent"
        return f"<Session: {progress}, {state}; {describe_belief(self.posterior)}>"

    def _repr_html_(self) -> str:
        from pgfs.render.notebook import session_html

        return session_html(self.next(), self.cost, self.posterior, self.ranking())

    @property
    def _chosen(self) -> int:
        """The offer that is to be taken next, or the reason to stop."""
        return int(self._run.desk.histories["offer"][0])

    @property
    def _budget(self) -> float:
        return np.inf if self._acquirer.budget is None else self._acquirer.budget

    def _open(self, cases: Cases) -> Run:
        return Run(self._problem, self._acquirer.rules, self._acquirer.planner, cases, self._known_codes)

    def _replay(self, answers: list[Answer]) -> None:
        features = len(self._problem.coders)
        self._run = self._open(
            new_cases(self._problem, np.full((1, features), UNREAD, np.int32), features + 1)
        )
        self._answers: list[Answer] = []
        self._need = PAUSED
        for answer in answers:
            self._take(answer.offer, UNAVAILABLE if answer.outcome is Outcome.UNAVAILABLE else answer.value)

    def _prices(self) -> np.ndarray:
        desk, budget = self._run.desk, self._budget
        if desk.rules.budget != budget:  # a cap that serves a mean budget binds the policy alone
            desk = desk._replace(rules=desk.rules._replace(budget=budget))
        _price_offers(desk, 0)
        return desk.prices[0]

    def _offer_for(self, feature: str, paying: bool, product: str | None = None) -> int:
        """The offer for a feature: that of the given or suggested product, or else the cheapest."""
        problem, market, codes = self._problem, self._run.desk.market, self._run.desk.beliefs.codes[0]
        index = problem.features.index(feature)
        name, prices = problem.features.names[index], self._prices()
        if codes[index] != UNREAD:
            raise InputError(
                f"{name!r} is known or has been asked for already. To change an answer, undo it."
            )
        if product is None and self._need == index:
            product = problem.offers[self._chosen].name
        ways = np.flatnonzero(market.offers["feature"] == index).tolist()
        offer = min(ways, key=lambda way: (problem.offers[way].name != product, prices[way]))
        if paying:
            needs = market.offers["feature"][prerequisites(market, offer)]
            if unmet := [problem.features.names[need] for need in needs if codes[need] in (UNREAD, MISSING)]:
                raise InputError(f"{name!r} requires {listing(unmet)} first.")
            if prices[offer] == np.inf:
                left = money(self._budget - self.cost)
                raise InputError(f"{name!r} costs more than the {left} that is left of the budget.")
        return offer

    def _take(self, offer: int, value: Any) -> None:
        """Answer any offer, and put off the loop's next choice until it is wanted."""
        feature = int(self._problem.market.offers["feature"][offer])
        self._code(feature, value, True)  # a bad value must fail before anything changes
        histories = self._run.desk.histories
        histories["offer"][0], histories["outright"][0], histories["first"][0] = offer, True, 0
        self._answer(feature, value, True, choose=False)

    def _code(self, feature: int, value: Any, looked_up: bool) -> tuple[int, Outcome]:
        code = self._problem.coders[feature].code(value)
        if code >= 0:
            return code, Outcome.OBSERVED
        if code == UNSEEN:
            return code, Outcome.UNSEEN
        return (
            (UNSEEN, Outcome.EMPTY)
            if looked_up and value is not UNAVAILABLE
            else (MISSING, Outcome.UNAVAILABLE)
        )

    def _answer(self, feature: int, value: Any, looked_up: bool, choose: bool = True) -> None:
        run, name = self._run, self._problem.features.names[feature]
        code, outcome = self._code(feature, value, looked_up)
        run.cases.codes[0, feature] = code
        kept = None if outcome is Outcome.UNAVAILABLE or outcome is Outcome.EMPTY else value
        self._answers.append(Answer(name, kept, outcome, self._chosen))
        self._need = PAUSED
        self._need = run.advance(choose)
        if self._need == IMPOSSIBLE:
            codes = run.cases.codes[0].tolist()
            bought = {
                answer.feature: codes[self._problem.features.exact[answer.feature]]
                for answer in self._answers
            }
            self._replay(self._answers[:-1])
            raise impossible(self._problem.network, self._known_codes | bought)
