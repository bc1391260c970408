"""One case, a step at a time."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from operator import methodcaller
from typing import Any, Self

import numpy as np
import pandas as pd

from pgfs._compile.kernels import with_fixed_types
from pgfs._utils.arrays import Floats
from pgfs._utils.names import listing
from pgfs.acquisition.base import BaseAcquirer
from pgfs.acquisition.belief import Belief
from pgfs.acquisition.instances import Instance
from pgfs.acquisition.loop import IDLE, IMPOSSIBLE, Run, new_cases
from pgfs.acquisition.results import REASONS, SHOWN_FAULTS, Answer, Outcome, Result, StopReason
from pgfs.acquisition.session_json import write_session
from pgfs.acquisition.workspace import price_offers
from pgfs.costs.costs import as_amount
from pgfs.costs.model import bill, prerequisites
from pgfs.errors import ImpossibleEvidenceError, InputError
from pgfs.inference.evidence import Likelihood, code_evidence, code_value, impossible
from pgfs.render.trail import money
from pgfs.tables.coders import MISSING, UNAVAILABLE, UNREAD, UNSEEN

Known = Mapping[str, Any] | pd.Series | None

_UNSTARTED = IDLE - 1
_FIRST_CELLS = 10_000
"""A trace has room for about this many probabilities at first, and doubles when it is full."""
_new_answer = partial(tuple.__new__, Answer)  # a third of the time of calling the class
_OBSERVED = Outcome.OBSERVED
_price_offers = with_fixed_types(price_offers)


class Session:
    """A case in progress, for a person or a device. `Acquirer.start` makes one.

    A call that raises leaves the session as it was.

    Parameters
    ----------
    acquirer : Acquirer
        What suggests the features and decides.
    known : mapping or Series, optional
        Free evidence on any variables.
    stake : float, default 1
        What this case's error costs are multiplied by.

    Examples
    --------
    >>> from pgfs import Acquirer, example_costs, example_network
    >>> session = Acquirer(example_network(), "illness", example_costs(), error_cost=1000).start()
    >>> session.next()
    'fever'
    >>> session.observe("fever", "no")
    >>> session.cost
    2.0
    """

    def __init__(self, acquirer: BaseAcquirer, known: Known = None, stake: float = 1.0) -> None:
        self._acquirer = acquirer
        self._problem = acquirer.problem
        self._stake = as_amount(stake, "stake")
        self._need: int
        """The feature that the loop waits for, or what else it last returned."""
        self._known: dict[str, Any] = {}
        self._known_codes: dict[str, Any] = {}
        if known is not None:
            for (name, code), (_, value) in zip(
                code_evidence(self._problem.network, known).items(), known.items(), strict=True
            ):
                if isinstance(code, np.ndarray) or code != MISSING:
                    self._known[name], self._known_codes[name] = value, code
        self._replay([])

    def next(self) -> str | None:
        """Suggest what to get next.

        Returns
        -------
        str or None
            The feature, or None when it is time to decide.
        """
        if self._need <= IDLE:
            self._need = self._run.advance()
        return self._problem.features.names[self._need] if self._need >= 0 else None

    def price(self) -> float:
        """Quote the suggested feature.

        Returns
        -------
        float
            What it would add to the bill, with any fee or panel; 0 when it is time to decide.
        """
        return bill([self._problem.offers[self._chosen]], self._run.space.unpaid[0]) if self.next() else 0.0

    def observe(self, feature: str, value: Any) -> None:
        """Pay for a feature, suggested or not, and take in its value.

        Parameters
        ----------
        feature : str
            Any feature that the budget and the prerequisites allow.
        value : object
            Its value, a `Likelihood` for an uncertain reading, or None for a lookup that found nothing.

        Raises
        ------
        InputError
            If the feature cannot be bought now, or the value is not one of its states.
        ImpossibleEvidenceError
            If the evidence so far rules the value out.
        """
        self._take(self._offer_for(feature, value is not UNAVAILABLE), value)

    def skip(self, feature: str | None = None) -> None:
        """Mark a feature as unavailable. That is free and says nothing.

        Parameters
        ----------
        feature : str, optional
            By default, the suggested one.

        Raises
        ------
        InputError
            If there is no suggestion, or the feature has been asked for already.
        """
        if feature is None and (feature := self.next()) is None:
            raise InputError("There is nothing to skip: it is time to decide.")
        self.observe(feature, UNAVAILABLE)

    def undo(self) -> None:
        """Take back the last `observe` or `skip`, and its price.

        Raises
        ------
        InputError
            If there is nothing to undo.
        """
        if not self._answers:
            raise InputError("There is nothing to undo.")
        self._replay(self._answers[:-1])

    def copy(self) -> Self:
        """Fork the session.

        Returns
        -------
        Session
            An independent session at the same point.
        """
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _answers=self._answers.copy(), _run=self._run.copy())
        twin._actions = twin._run.space.nodes["action"]
        return twin

    def finish(self, instance: Instance) -> Result:
        """Buy the rest from an instance, and decide. Any error carries this session as `error.session`.

        Parameters
        ----------
        instance : mapping, Series or callable
            The case's values, or a function from a feature's name to its value.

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
        try:
            if callable(instance) and not isinstance(instance, Mapping):
                while (feature := self.next()) is not None:
                    self._answer(self._need, instance(feature), True)
            else:
                only_known = self._known and isinstance(instance, Mapping) and not instance
                values, keys = ({}, {}) if only_known else self._acquirer.match_keys(instance)
                self.next()
                while (index := self._need) >= 0:
                    self._answer(index, values[keys[index]] if index in keys else UNAVAILABLE, False)
        except BaseException as error:
            error.session = self  # type: ignore[attr-defined]
            raise
        return self.result()

    async def finish_async(self, fetch: Callable[[str], Awaitable[Any]] | Instance) -> Result:
        """Do as `finish`, awaiting each value that needs it.

        Parameters
        ----------
        fetch : callable, mapping or Series
            Usually a coroutine function from a feature's name to its value.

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
        """What a policy would see now."""
        return self._started().belief()

    @property
    def posterior(self) -> pd.Series:
        """The probability of each state; with several targets, by target and state."""
        return self._problem.target.series(self._started().posterior.copy())

    @property
    def cost(self) -> float:
        """What has been spent so far."""
        return self._run.spent

    def faults(self, n: int | None = SHOWN_FAULTS) -> pd.Series:
        """Rank the likeliest faults, as `Result.faults` does.

        Parameters
        ----------
        n : int or None, default 5
            How many to list. None lists all.

        Returns
        -------
        Series
            Their probabilities, indexed like `posterior`, the likeliest first.
        """
        return self._acquirer.terms.ranked_faults(self._started().posterior, n)

    def describe(self) -> str:
        """Say in a line what is believed.

        Returns
        -------
        str
            The likeliest states or, among many targets, the likeliest faults.
        """
        return self._acquirer.terms.describe(self._started().posterior)

    def ranking(self) -> pd.DataFrame:
        """List what can be bought now: the suggestion first, and the rest by information per price.

        Returns
        -------
        DataFrame
            By feature: `information` in nats; `price`, with any fee, panel and unmet prerequisite; and
            `worth`, the expected error cost that the feature would save if it were the last purchase.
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
        """Decide on what is known now. The session can go on afterwards.

        Returns
        -------
        Result
            The purchases so far and the decision.
        """
        run, finished = self._run, self.next() is None
        reason = REASONS[self._chosen] if finished else StopReason.UNFINISHED
        states = None
        if run.objective.policy_decides:
            states = run.decisions[0] if finished else run.planner.decide(run)
        trace = run.cases.trace[0, : len(self._answers) + 1].copy()
        terms = self._acquirer.terms
        return Result(
            terms, dict(self._known), self._answers.copy(), trace, run.spent, reason, states, self._stake
        )

    def to_json(self) -> str:
        """Save the session.

        Returns
        -------
        str
            Text for `Acquirer.resume`. It holds the answers in the clear.
        """
        acquirer = self._acquirer
        settings = {
            "model": acquirer.fingerprint,
            "usual_error_cost": acquirer.usual_error_cost,
            "stake": self._stake,
        }
        return write_session(settings, self._known, self._answers, self._problem)

    def __reduce__(self) -> tuple[Any, ...]:
        return methodcaller("resume", self.to_json()), (self._acquirer,)

    def __repr__(self) -> str:
        state = "ready to decide" if (feature := self.next()) is None else f"next {feature!r}"
        return f"<Session: {len(self._answers)} asked, {money(self.cost)} spent, {state}; {self.describe()}>"

    def _repr_html_(self) -> str:
        from pgfs.render.notebook import session_html

        shown = self.faults() if self._acquirer.terms.has_many_targets else self.posterior
        return session_html(self.next(), self.cost, shown, self.ranking())

    @property
    def _chosen(self) -> int:
        """The offer that is to be taken next, or the reason to stop."""
        return self._actions.item(0)

    @property
    def _budget(self) -> float:
        return np.inf if self._acquirer.budget is None else self._acquirer.budget

    def _started(self) -> Run:
        """The run, once it has traced its first posterior."""
        if self._need == _UNSTARTED:
            self._need = self._run.advance(choosing=False)
        return self._run

    def _replay(self, answers: list[Answer]) -> None:
        acquirer, features = self._acquirer, self._problem.features.exact
        codes = np.full((1, len(features)), UNREAD, np.int32)
        self._room = min(len(features) + 2, 2 + _FIRST_CELLS // len(self._problem.prior))
        cases = new_cases(self._problem, codes, self._room, np.array([self._stake]))
        self._run = Run(
            self._problem, acquirer.model, acquirer.objective, acquirer.planner, cases, self._known_codes
        )
        self._actions, self._need = self._run.space.nodes["action"], _UNSTARTED
        self._answers: list[Answer] = []
        for name, value in self._known.items():
            if name in features:
                acquirer.model.put_value(self._run.stack, features[name], value)
        self._retake(answers)

    def _retake(self, answers: list[Answer]) -> None:
        for answer in answers:
            self._take(answer.offer, UNAVAILABLE if answer.outcome is Outcome.UNAVAILABLE else answer.value)

    def _prices(self) -> Floats:
        space, budget = self._run.space, self._budget
        if space.objective.budget != budget:  # a cap that serves a mean budget binds the policy alone
            space = space._replace(objective=space.objective._replace(budget=budget))
        _price_offers(space, 0)
        return space.prices[0]

    def _offer_for(self, feature: str, paying: bool, product: str | None = None) -> int:
        """The offer for a feature: that of the given or suggested product, or else the cheapest."""
        problem, costs, codes = self._problem, self._run.space.costs, self._run.codes
        index = problem.features.index(feature)
        if self._need == index and product in (None, problem.offers[self._chosen].name):
            return self._chosen
        name, prices = problem.features.names[index], self._prices()
        if codes[index] != UNREAD:
            raise InputError(
                f"{name!r} is known or has been asked for already. To change an answer, undo it."
            )
        ways = np.flatnonzero(costs.offers["feature"] == index).tolist()
        offer = min(ways, key=lambda way: (problem.offers[way].name != product, prices[way]))
        if paying:
            needs = costs.offers["feature"][prerequisites(costs, offer)]
            if unmet := [problem.features.names[need] for need in needs if codes[need] in (UNREAD, MISSING)]:
                raise InputError(f"{name!r} requires {listing(unmet)} first.")
            if prices[offer] == np.inf:
                left = money(self._budget - self.cost)
                raise InputError(f"{name!r} costs more than the {left} that is left of the budget.")
        return offer

    def _take(self, offer: int, value: Any) -> None:
        """Answer any offer, and put off the loop's next choice until it is wanted."""
        self._started()
        self._answer(self._problem.features.exact[self._problem.offers[offer].feature], value, True, offer)

    def _answer(self, feature: int, value: Any, looked_up: bool, offer: int | None = None) -> None:
        """Give the loop a value: for the offer that it chose, and then it chooses again, or for another."""
        run, name = self._run, self._problem.features.names[feature]
        if isinstance(value, Likelihood):
            self._weigh(feature, value)
            code, outcome = UNSEEN, Outcome.UNCERTAIN  # paid for, with no state for the loop to observe
        elif (code := self._problem.coders[feature].code(value)) >= 0:
            outcome = _OBSERVED
        elif code == UNSEEN:
            outcome = Outcome.UNSEEN
        else:
            is_paid = looked_up and value is not UNAVAILABLE
            code, outcome, value = (
                (UNSEEN, Outcome.EMPTY, None) if is_paid else (MISSING, Outcome.UNAVAILABLE, None)
            )
        run.model.put_value(run.stack, feature, UNAVAILABLE if code == MISSING else value)
        if len(self._answers) + 1 == self._room:
            self._room *= 2
            run.cases = run.cases._replace(trace=np.hstack([run.cases.trace, np.zeros_like(run.cases.trace)]))
        if offer is not None:
            run.impose(offer)
        run.cases.codes[0, feature] = code
        self._answers.append(_new_answer((name, value, outcome, self._actions.item(0))))
        self._need = IDLE
        self._need = run.advance(offer is None)
        if self._need == IMPOSSIBLE:
            raise self._refuse(self._answers.pop()[:2])

    def _weigh(self, feature: int, reading: Likelihood) -> None:
        run, name = self._run, self._problem.features.names[feature]
        likelihood = code_value(self._problem.network, name, reading)
        assert isinstance(likelihood, np.ndarray)
        run.stack, chance = run.model.weigh(run.stack, feature, likelihood)
        if not chance:
            raise self._refuse((name, reading))
        run.known[name] = run.known.get(name, 1) * likelihood

    def _refuse(self, answer: tuple[str, Any]) -> ImpossibleEvidenceError:
        """Restore the belief that an impossible answer spoiled, and give the error."""
        self._replay(self._answers)
        values = dict([*(earlier[:2] for earlier in self._answers), answer])
        known = {name: code for name, code in self._known_codes.items() if name not in values}
        return impossible(self._problem.network, known | code_evidence(self._problem.network, values))
