"""What the selection costs and buys: boosted trees on each set of features, scored on held-out rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Rows
from pgfs._utils.threads import in_parallel
from pgfs.fairness.attribute import Attribute
from pgfs.fairness.columns import Column, Levels
from pgfs.fairness.conditioning import Booster
from pgfs.fairness.outcomes import tabulate
from pgfs.fairness.roles import AuditOptions

HELD_OUT = 0.3
LEAST_GROUP_ROWS = 30
"""A group with fewer held-out rows has rates too noisy to set a model's odds difference."""


class Models:
    """The models on all `columns` and on the admissible ones wait for no verdict, so they start at once."""

    def __init__(
        self, columns: Mapping[str, Column], target: Column, attribute: Attribute, options: AuditOptions
    ) -> None:
        self._columns, self._target, self._attribute = columns, target, attribute
        order = np.random.default_rng(options.seed).permutation(attribute.n_rows)
        self._held, training = np.split(order, [max(int(HELD_OUT * len(order)), 1)])
        self._decide = partial(_decide, target, training, self._held, options.seed)
        sets = [list(columns.values()), list(attribute.given.columns)]
        names = [tuple(column.name for column in each) for each in sets]
        self._started = zip(names, in_parallel(self._decide, sets, options.n_jobs), strict=True)
        self._early = set(names)

    def compare(self, feature_sets: Mapping[str, Sequence[str]]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each model's figures overall, and by group."""
        attribute, held = self._attribute, self._held
        late = set(map(tuple, feature_sets.values())) - self._early
        decided = {names: self._decide([self._columns[name] for name in names]) for names in late}
        decided.update(self._started)
        groups = replace(attribute.groups, levels=attribute.groups.levels[held])
        contrasts = [contrast.on(held) for contrast in attribute.overall]
        truth, overall, by_group = self._target.levels[held], {}, {}
        for model, names in feature_sets.items():
            decisions = decided[tuple(names)]
            by_group[model] = table = tabulate(groups, truth, decisions, len(self._target.labels))
            excess = sum(np.subtract(*contrast.test(decisions)) for contrast in contrasts)
            overall[model] = {
                "features": len(names),
                "accuracy": np.mean(decisions == truth),
                "odds_difference": table["odds_difference"][table["rows"] >= LEAST_GROUP_ROWS].max(),
                "cmi": attribute.nats(excess * attribute.n_rows / len(held)),
            }
        models = pd.DataFrame(list(overall.values()), pd.Index(overall, name="model"))
        return models, pd.concat(by_group, names=["model"])


def _decide(target: Column, training: Rows, held: Rows, seed: int, columns: Sequence[Column]) -> Levels:
    if not columns or not np.ptp(target.levels[training]):
        return np.full(len(held), np.bincount(target.levels[training]).argmax())
    trees = Booster(columns, seed)
    return trees.fit(training, target.levels).predict(trees.matrix(held))
