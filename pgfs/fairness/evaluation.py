"""What a set of features costs and buys: boosted trees on it, scored on held-out rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

from pgfs._utils.arrays import Floats
from pgfs._utils.threads import in_parallel
from pgfs.fairness.candidates import Sketch
from pgfs.fairness.columns import Column, Levels
from pgfs.fairness.conditioning import Booster
from pgfs.fairness.outcomes import confusion, odds_differences, tabulate
from pgfs.fairness.sample import Sample
from pgfs.fairness.scores import lower_bound, upper_bound

LEAST_GROUP_ROWS = 30
"""A group with fewer held-out rows has rates too noisy to set a model's odds difference or impact ratio."""
ONE_CLASS = 0.99
"""A model that gives this share of the rows one decision is flagged. It is even only because it is idle."""
MEASURES = ("accuracy", "auc", "leak", "points", "odds_difference", "impact_ratio")
_STEPS = 4
_DRAWS = 400


class FeatureSet(NamedTuple):
    """The columns that a model reads, some of which may be in their repaired form."""

    names: tuple[str, ...]
    repaired: tuple[str, ...] = ()


class Evaluation:
    """Models of the target, which share one split of the rows. Each set of features is fitted once."""

    def __init__(self, sample: Sample, target: Column, repaired: Mapping[str, Column]) -> None:
        self._sample, self._target, self._repaired = sample, target, repaired
        self._training, self._held = sample.split
        self._truth, self._n_classes = target.levels[self._held], len(target.labels)
        self._groups = sample.attribute.groups.take(self._held)
        self._contrasts = [contrast.on(self._held) for contrast in sample.attribute.overall]
        self._prior = np.bincount(target.levels[self._training], minlength=self._n_classes) / len(
            self._training
        )
        self._z = ndtri((1 + sample.options.confidence) / 2)
        self._chances: dict[FeatureSet, Floats] = {}

    @property
    def majority_rate(self) -> float:
        """The accuracy of always deciding for the commonest class."""
        return float(np.mean(self._truth == self._prior.argmax()))

    def tradeoff(self, steps: Mapping[str, FeatureSet]) -> pd.DataFrame:
        """Each of some nested sets, what it adds to the one before, and its figures with their intervals."""
        self._fit(list(steps.values()))
        rows, before = [], FeatureSet(())
        for features in steps.values():
            held = set(before.names).difference(set(before.repaired).difference(features.repaired))
            added = tuple(name for name in features.names if name not in held)
            rows.append({"added": added, "features": features.names, "repaired": features.repaired})
            rows[-1] |= self._figures(features)
            before = features
        return pd.DataFrame(rows, pd.Index(steps, name="set"))

    def compare(self, feature_sets: Mapping[str, Sequence[str]]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each model's main figures overall, and its rates by group."""
        sets = {model: FeatureSet(tuple(names)) for model, names in feature_sets.items()}
        self._fit(list(sets.values()))
        overall, by_group = [], {}
        for model, features in sets.items():
            decisions = self._chances[features].argmax(1)
            by_group[model] = table = tabulate(self._groups, self._truth, decisions, self._n_classes)
            overall.append(
                {
                    "features": len(features.names),
                    "accuracy": np.mean(decisions == self._truth),
                    "odds_difference": table["odds_difference"][table["rows"] >= LEAST_GROUP_ROWS].max(),
                    "cmi": self._leak(decisions)[0],
                    "one_class": _is_one_class(decisions),
                }
            )
        return pd.DataFrame(overall, pd.Index(sets, name="model")), pd.concat(by_group, names=["model"])

    def _fit(self, sets: list[FeatureSet]) -> None:
        unfitted = [features for features in dict.fromkeys(sets) if features not in self._chances]
        inputs = [
            [self._repaired[c.name] if c.name in repaired else c for c in self._sample.read(names)]
            for names, repaired in unfitted
        ]
        fitted = in_parallel(self._predict, inputs, self._sample.options.n_jobs)
        self._chances.update(zip(unfitted, fitted, strict=True))

    def _predict(self, columns: Sequence[Column]) -> Floats:
        """Each held-out row's probability of each class."""
        if not columns or self._prior.max() == 1:
            return np.tile(self._prior, (len(self._held), 1))
        booster = Booster(columns, self._sample.options.seed)
        model = booster.fit(self._training, self._target.levels)
        chances = np.zeros((len(self._held), self._n_classes))
        chances[:, model.classes_] = model.predict_proba(booster.matrix(self._held))[:, : len(model.classes_)]
        return chances

    def _figures(self, features: FeatureSet) -> dict[str, Any]:
        chances = self._chances[features]
        decisions = chances.argmax(1)
        leak = self._leak(decisions)
        intervals: tuple[Floats, ...] = (
            _wilson(float(np.mean(decisions == self._truth)), len(decisions), self._z),
            _auc(chances, self._truth, self._z),
            leak,
            self._sample.attribute.points(leak),
            *self._disparities(decisions),
        )
        figures = {
            measure + end: float(value)
            for measure, interval in zip(MEASURES, intervals, strict=True)
            for end, value in zip(("", "_lower", "_upper"), interval, strict=True)
        }
        return {**figures, "one_class": _is_one_class(decisions)}

    def _leak(self, decisions: Levels) -> Floats:
        """What the decisions tell of the groups beyond the admissible columns, in nats, and its interval."""
        attribute = self._sample.attribute
        level = (1 + self._sample.options.confidence) / 2
        statistic, degrees = np.sum([contrast.test(decisions) for contrast in self._contrasts], axis=0)
        sizes = (
            statistic - degrees,
            lower_bound(statistic, degrees, level),
            upper_bound(statistic, degrees, level),
        )
        return np.array([attribute.nats(float(size) * attribute.n_rows / len(decisions)) for size in sizes])

    def _disparities(self, decisions: Levels) -> list[Floats]:
        """The worst odds difference and impact ratio, with symmetric bootstrap intervals.

        Percentiles would not do: the worst of some gaps is never 0 in a resample, even where none exists.
        """
        counts = confusion(self._groups, self._truth, decisions, self._n_classes)
        is_large = counts.sum((1, 2)) >= LEAST_GROUP_ROWS
        if is_large.sum() < 2:
            return [np.full(3, np.nan)] * 2
        counts = np.concatenate([counts[is_large], counts[~is_large].sum(0, keepdims=True)]).astype(float)
        smoothed = counts.copy()
        smoothed[:-1, :, :-1] += 1 / self._n_classes**2  # or a rate of 0 would look certain
        draws = np.random.default_rng(self._sample.options.seed).gamma(smoothed, size=(_DRAWS, *counts.shape))
        tables = np.concatenate([counts[None], draws])
        worst_odds = np.fmax.reduce(odds_differences(tables)[:, :-1], axis=1)
        intervals = []
        for values in (worst_odds, _impact_ratios(tables[:, :-1])):
            reach = np.quantile(np.abs(values[1:] - values[0]), self._sample.options.confidence)
            intervals.append(np.clip(values[0] + reach * np.array([0, -1, 1]), 0, 1))
        return intervals


def nested_sets(
    sample: Sample,
    selected: Sequence[str],
    repaired: Sequence[str],
    sketches: Mapping[str, Sketch],
    leaks: pd.Series,
    target: Floats,
) -> Iterator[tuple[str, FeatureSet]]:
    """Named sets from the admissible columns up to everything. What is usable comes first.

    The others follow by the value that they add for their `leaks`, on the training rows, whose residuals and
    variances are `target`. They come in ever larger batches, since each set costs a model.
    """
    roles, training = sample.roles, sample.split[0]
    residuals = target[0] / np.sqrt(np.maximum(target[1].sum(1, keepdims=True), 1e-12))

    def value_for_leak(name: str) -> float:
        scores = residuals @ sketches[name].terms[:, training].T
        return float((scores**2).sum() - scores.size) / leaks[name]

    def explain_away(names: Sequence[str]) -> None:
        for name in names:
            terms = sketches[name].terms[:, training]
            residuals[...] -= residuals @ terms.T @ terms / len(training)

    whole = [*roles.admissible, *selected]
    left = pd.Index(roles.candidates).drop(list(selected)).tolist()
    yield "admissible", FeatureSet(roles.admissible)
    if selected:
        yield "selected", FeatureSet(tuple(whole))
    if repaired:
        yield "repaired", FeatureSet((*whole, *repaired), tuple(repaired))
    added, n_left = list(selected), len(left)
    sizes = np.unique(np.geomspace(1, max(n_left, 1), _STEPS + (not selected) + (not repaired)).round())
    for size in sizes[:-1].astype(int).tolist():
        explain_away(added)
        left.sort(key=value_for_leak, reverse=True)
        n_added = size - (n_left - len(left))
        added, left = left[:n_added], left[n_added:]
        whole += added
        coarse = tuple(name for name in repaired if name not in whole)
        yield f"{size} more", FeatureSet((*whole, *coarse), coarse)
    if left:
        yield "everything", FeatureSet(roles.admissible + roles.candidates)


def _is_one_class(decisions: Levels) -> bool:
    return bool(np.bincount(decisions).max() >= ONE_CLASS * len(decisions))


def _wilson(share: float, n_rows: int, z: float) -> Floats:
    """A share and its score interval."""
    centre = (n_rows * share + z**2 / 2) / (n_rows + z**2)
    reach = z * np.sqrt(n_rows * share * (1 - share) + z**2 / 4) / (n_rows + z**2)
    return np.clip([share, centre - reach, centre + reach], 0, 1)


def _auc(chances: Floats, truth: Levels, z: float) -> Floats:
    """The area under the ROC curve, with DeLong's interval. Over two classes, each is against the rest."""
    areas = []
    for label in [1] if chances.shape[1] == 2 else range(chances.shape[1]):
        scores, member = chances[:, label], truth == label
        if min(member.sum(), (~member).sum()) > 1:
            # For each row, the share of the other side that it outranks.
            ranks = rankdata(scores)
            own, other = (
                (ranks[side] - rankdata(scores[side])) / (~side).sum() for side in (member, ~member)
            )
            areas.append((own.mean(), np.sqrt(own.var(ddof=1) / len(own) + other.var(ddof=1) / len(other))))
    area, error = np.mean(areas, axis=0) if areas else (np.nan, np.nan)
    return np.clip(area + z * error * np.array([0, -1, 1]), 0, 1)


def _impact_ratios(tables: Floats) -> Floats:
    """The lowest rate of a decision among the groups over the highest, for each table of counts.

    With two classes the decision is the later one, and with more it is the one whose ratio is lowest.
    """
    decided = tables.sum(2)[..., :-1]
    rates = (decided / decided.sum(2, keepdims=True))[..., int(decided.shape[2] == 2) :]
    highest = rates.max(1)
    return np.divide(rates.min(1), highest, out=np.ones_like(highest), where=highest > 0).min(1)
