"""What a policy saves: its bill and its errors beside buying everything, and beside the best fixed set."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats, Rows
from pgfs.acquisition.results import Batch
from pgfs.costs.costs import Costs
from pgfs.explain.held_out import Fold, priced_columns, without_limits
from pgfs.explain.questions import acquirer_of
from pgfs.explain.study import Study, ignoring_far_values

POLICY, FIXED, EVERYTHING = "this policy", "best fixed set", "buying everything"
_CHOOSING_ROWS = 2000
_BILLED_ROWS = 300
_MOST_STEPS = 20


class Savings(NamedTuple):
    """Each case as it went in the fold that held it out."""

    rows: Rows
    bills: dict[str, float]
    """The mean bill of each way of buying."""
    marks: dict[str, Floats]
    """`Measure.marks` of each way of buying. Without labels there are none."""
    ordered: pd.Series
    """The share of cases that bought each feature."""
    fixed: list[str]
    """The features that were in the fixed set of at least half the folds."""


@ignoring_far_values()
def savings(study: Study, folds: list[Fold]) -> Savings:
    columns, costs = priced_columns(study)
    gaps = columns.isna()
    gaps[[name for name, question in study.questions.items() if question.can_be_empty]] = False
    fixed_sets = _FixedSets(study, folds, costs) if study.is_scored else None
    bills: list[dict[str, float]] = []
    marks, bought, chosen = [], [], Counter[str]()
    for fold, (model, _, rows) in enumerate(folds):
        batch = model.acquire_many(study.frame.iloc[rows])
        bought.append(batch.acquired.reindex(columns=columns.columns, fill_value=False))
        sets = {EVERYTHING: columns.columns.tolist()}
        if fixed_sets is not None:
            sets = {FIXED: fixed_sets.best_for(fold)} | sets
            chosen.update(sets[FIXED])
            batches = {POLICY: batch} | {way: fixed_sets.decide(fold, own, rows) for way, own in sets.items()}
            marks.append({way: study.measure.marks(own, rows) for way, own in batches.items()})
        fixed_bills = {way: _mean_bill(costs, gaps.iloc[rows][names]) for way, names in sets.items()}
        bills.append({POLICY: batch.costs.mean()} | fixed_bills)
    sizes = [len(fold.held_out) for fold in folds]
    return Savings(
        np.concatenate([fold.held_out for fold in folds]),
        {way: float(np.average([own[way] for own in bills], weights=sizes)) for way in bills[0]},
        {way: np.concatenate([own[way] for own in marks]) for way in (marks[0] if marks else ())},
        pd.concat(bought).mean(),
        [name for name, count in chosen.items() if 2 * count >= len(folds)],
    )


class _FixedSets:
    """Chooses each fold's fixed set by how sets do on the other folds' held-out rows.

    On its own training rows a model makes every further feature look good, and the set would come out dear.
    """

    def __init__(self, study: Study, folds: list[Fold], costs: Costs) -> None:
        if len(folds) == 1:  # there are no other folds, so the training rows have to do
            folds = [*folds, folds[0]._replace(held_out=folds[0].training)]
        self._study, self._folds, self._costs = study, folds, costs
        self._bill, self._losses = cache(costs.total), cache(self._try)
        self._offers = {name: _comes_with(costs, name) for name in study.acquirer.features}
        self._penniless = [
            without_limits(model, budget=0, error_cost=_error_cost(model)) for model, _, _ in folds
        ]
        shuffle = np.random.default_rng(study.seed).permutation
        self._rows = [shuffle(fold.held_out)[: _CHOOSING_ROWS // len(folds)] for fold in folds]

    def decide(self, fold: int, features: Iterable[str], rows: Rows) -> Batch:
        """Have a fold's model decide some rows on the given features, and buy no others."""
        model = self._penniless[fold]
        known = sorted(set(features).intersection(acquirer_of(model).features))
        return model.acquire_many(self._study.frame.iloc[rows], known or None)

    def best_for(self, fold: int) -> list[str]:
        """The cheapest set found that does as well as the policy, within a standard error, or else the best.

        It grows by gain per price, and then sheds what it can do without.
        """
        others = [other for other in range(len(self._folds)) if other != fold]
        is_fair = ~np.isin(np.concatenate([self._rows[at] for at in others]), self._folds[fold].held_out)
        bill, offers = self._bill, self._offers

        def losses(names: frozenset[str] | None) -> Floats:
            both = np.hstack([self._losses(other, names) for other in others])
            return both[:, is_fair] if is_fair.any() else both

        def shortfall(names: frozenset[str]) -> float:
            excess = losses(names)[0] - losses(None)[0]
            return max(excess.mean() - excess.std() / len(excess) ** 0.5, 0.0)

        path = [frozenset(name for name, offer in offers.items() if not bill(offer))]
        gains = dict.fromkeys(offers, np.inf)
        while shortfall(names := path[-1]) and len(path) <= _MOST_STEPS and offers.keys() - names:
            prices = {name: bill(names | offers[name]) - bill(names) for name in offers if name not in names}
            fresh = set()
            # Gains mostly shrink as the set grows, so only the leader's needs to be brought up to date.
            while (name := max(prices, key=lambda name: gains[name] / max(prices[name], 1e-9))) not in fresh:
                gains[name] = (losses(names)[1] - losses(names | offers[name])[1]).mean()
                fresh.add(name)
            path.append(names | offers[name])
        best = min(path, key=shortfall)
        for added in sorted((after - before for before, after in pairwise(path)), key=bill, reverse=True):
            fewer = frozenset(self._costs.with_prerequisites(best - added))
            if bill(fewer) < bill(best) and shortfall(fewer) <= shortfall(best):
                best = fewer
        return sorted(best)

    def _try(self, fold: int, names: frozenset[str] | None) -> Floats:
        """The losses and the smooth losses of a set, or without one, of the policy."""
        rows, measure = self._rows[fold], self._study.measure
        if names is None:
            batch = self._folds[fold].model.acquire_many(self._study.frame.iloc[rows])
        else:
            batch = self.decide(fold, names, rows)
        return np.array([measure.losses(batch, rows), measure.smooth_losses(batch, rows)])


def _error_cost(model: Any) -> Any:
    """What makes a copy weigh errors as the model does, also where a wanted recall sets their weights."""
    return acquirer_of(model).losses if getattr(model, "min_recall", None) else acquirer_of(model).error_cost


def _comes_with(costs: Costs, name: str) -> frozenset[str]:
    """A feature with its prerequisites, and with its panel if it is not sold alone."""
    is_sold_alone = isinstance(costs.prices, dict) and name in costs.prices
    panels = (members for _, members in costs.panels.values() if name in members and not is_sold_alone)
    return frozenset(costs.with_prerequisites(next(panels, [name])))


def _mean_bill(costs: Costs, gaps: pd.DataFrame) -> float:
    """For buying all of some columns. As for the policy, a value that cannot be had is free."""
    spread = gaps.to_numpy(bool)[:: -(-len(gaps) // _BILLED_ROWS)]
    patterns = Counter(tuple(gaps.columns[~row]) for row in spread)
    return sum(costs.total(names) * count for names, count in patterns.items()) / len(spread)
