"""Deferral: handing a case that has stopped to someone else, at a price.

This follows SFCS (Ekanayake, Zois and Chelmis, 2024) as reconstructed from a tutorial. A classifier gets a
case where, on held-out cases with as many purchases and as much risk, it saved more than it costs.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._utils.arrays import Codes, Floats, Points
from pgfs.costs.costs import as_amount
from pgfs.errors import InputError
from pgfs.estimators.belief import seen_columns
from pgfs.estimators.model import Trajectories
from pgfs.estimators.predictors.external import seeded_clone
from pgfs.learning.sampling import row_weights

KEPT = -1
"""In place of a expert's position: the case is not deferred."""

_MASKS_A_ROW = 3
_RISK_QUANTILES = 0.5, 0.8
_PRIOR_ROWS = 20
"""Imaginary rows on which a classifier saved nothing."""


@dataclass(frozen=True)
class Person:
    """Someone to whom a case can be deferred, for a price.

    Parameters
    ----------
    price : float
        What it costs to ask them.
    error_rate : float, default 0
        How often they are wrong.

    Raises
    ------
    InputError
        If the price is negative, or the rate is no probability.

    Examples
    --------
    >>> Person(price=30, error_rate=0.02)
    Person(price=30, error_rate=0.02)
    """

    price: float
    error_rate: float = 0.0

    def __post_init__(self) -> None:
        as_amount(self.price, "A person's price")
        if as_amount(self.error_rate, "A person's error_rate") > 1:
            raise InputError(f"A person's error_rate is a probability, at most 1, not {self.error_rate!r}.")


def confusion(person: Person, n_classes: int) -> Floats:
    """The chance of each decision, by truth. Errors fall evenly on the other classes."""
    return np.where(np.eye(n_classes), 1 - person.error_rate, person.error_rate / (n_classes - 1))


class ExpertClassifier(NamedTuple):
    """A scikit-learn classifier. It sees standardised columns, 0 where not bought, and a flag for each."""

    estimator: Any
    price: float

    def fit(
        self, scores: Points, orders: Codes, ends: Codes, classes: Codes, rng: np.random.Generator
    ) -> "ExpertClassifier":
        """A copy, trained on rows masked as the policy masks them, at every length."""
        from sklearn.dummy import DummyClassifier

        rows = np.tile(np.arange(len(scores)), _MASKS_A_ROW)
        steps = ((1.5 * ends.shape[1]) ** rng.random(len(rows))).astype(int).clip(max=ends.shape[1] - 1)
        estimator = (
            seeded_clone(self.estimator, rng) if np.ptp(classes) else DummyClassifier()
        )  # a fold may hold one class
        inputs = self._inputs(np.where(seen_columns(orders[rows], ends[rows, steps]), scores[rows], np.nan))
        return ExpertClassifier(estimator.fit(inputs, classes[rows]), self.price)

    def decide(self, scores: Points) -> Codes:
        """`scores` are NaN where not bought."""
        return self.estimator.predict(self._inputs(scores))

    def _inputs(self, scores: Points) -> Floats:
        from sklearn.utils import get_tags

        seen = ~np.isnan(scores)
        scores = np.where(seen, scores, 0.0)
        if get_tags(self.estimator).input_tags.positive_only:
            scores = np.maximum(scores + 4, 0)
        return np.hstack([scores, seen], dtype=np.float64)


Experts = dict[str, Person | ExpertClassifier]


def classifiers_in(experts: Experts) -> dict[str, ExpertClassifier]:
    return {name: expert for name, expert in experts.items() if isinstance(expert, ExpertClassifier)}


def as_experts(classifiers: Any) -> Experts:
    """The `classifiers` argument, checked, with a name for each."""
    if not isinstance(classifiers, Mapping | list | tuple | None):
        raise InputError(f"classifiers must be a list, or a mapping from names, not {classifiers!r}.")
    experts: Experts = {}
    named = (
        classifiers.items()
        if isinstance(classifiers, Mapping)
        else [(None, each) for each in classifiers or ()]
    )
    for name, entry in named:
        given, price = entry if isinstance(entry, tuple | list) and len(entry) == 2 else (entry, 0.0)
        name = type(given).__name__ if name is None else str(name)
        if name in experts:
            raise InputError(f"Two classifiers are called {name!r}. Give them names, in a mapping.")
        if isinstance(entry, Person):
            experts[name] = entry
        elif all(hasattr(given, method) for method in ("fit", "predict", "get_params")):
            experts[name] = ExpertClassifier(given, as_amount(price, f"The price of {name!r}"))
        else:
            raise InputError(
                f"{name!r} must be a classifier, a (classifier, price) pair or a pgfs.Person, not {entry!r}."
            )
    return experts


class Deferral:
    """What each expert is expected to save on a case, under one table of losses by truth and decision."""

    def __init__(self, experts: Experts, trajectories: Trajectories, losses: Floats, prior: Floats) -> None:
        self.experts, self._losses = experts, losses
        self.prices = np.array([expert.price for expert in experts.values()], float)
        classifiers = classifiers_in(experts)
        self._tables: dict[str, Floats] = {}
        if not classifiers:
            return
        expected = trajectories.held_out.posteriors @ losses
        risks, truths = expected.min(axis=2), trajectories.held_out.classes[:, None]
        weights = row_weights(trajectories.held_out.classes, prior)
        self._risk_cuts = np.quantile(risks, _RISK_QUANTILES, axis=0).T
        in_bin = np.eye(len(_RISK_QUANTILES) + 1)[(risks[..., None] > self._risk_cuts).sum(axis=2)]
        for name, decisions in zip(classifiers, np.moveaxis(trajectories.decisions, 2, 0), strict=True):
            saved = (losses[truths, expected.argmin(axis=2)] - losses[truths, decisions]) * weights[:, None]
            total, squares = (np.einsum("rs,rsb->sb", part, in_bin) for part in (saved, saved**2))
            # A standard error is taken off, or among so many cells luck alone would win some.
            self._tables[name] = (total - np.sqrt(squares)) / (in_bin.sum(axis=0) + _PRIOR_ROWS)

    def savings(self, posteriors: NDArray[np.floating], purchases: NDArray[np.integer]) -> Floats:
        """By case and expert."""
        if not self.experts:
            return np.empty((len(posteriors), 0))
        risks = (posteriors @ self._losses).min(axis=1)
        savings = np.empty((len(risks), len(self.experts)))
        for position, (name, expert) in enumerate(self.experts.items()):
            if isinstance(expert, Person):
                by_truth = (confusion(expert, len(self._losses)) * self._losses).sum(axis=1)
                savings[:, position] = risks - posteriors @ by_truth
            else:
                steps = np.minimum(purchases, len(self._risk_cuts) - 1)
                bins = (risks[:, None] > self._risk_cuts[steps]).sum(axis=1)
                savings[:, position] = self._tables[name][steps, bins]
        return savings

    def choose(self, savings: Floats, rate: float, money_left: Floats) -> NDArray[np.intp]:
        """Each case's expert, or KEPT, when a unit of price must save `rate` of loss."""
        gains = np.where(self.prices <= money_left[:, None], savings - rate * self.prices, 0)
        return np.column_stack([np.zeros(len(gains)), gains]).argmax(axis=1) + KEPT

    def charges(self, chosen: NDArray[np.intp]) -> Floats:
        return np.append(self.prices, 0.0)[chosen]
