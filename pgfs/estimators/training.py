"""From a table to all that a learned acquirer needs, whatever its budget.

The same steps are applied to all the rows and, to see how they do on new ones, to each fold.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.random import Generator

from pgfs._utils.arrays import Columns, Flags, Floats, Integers, Points, Rows
from pgfs._utils.names import Names
from pgfs._utils.options import whole_number, workers
from pgfs._utils.progress import progress_bar
from pgfs._utils.threads import in_parallel
from pgfs.acquisition.policies.registry import AnyPolicy, resolve_policy
from pgfs.costs.costs import Costs
from pgfs.costs.model import list_offers
from pgfs.costs.shortlist import first_prices, shortlist
from pgfs.errors import InputError
from pgfs.estimators.cross_fitting import cross_fit
from pgfs.estimators.deferral import Experts, as_experts
from pgfs.estimators.ensemble import PREDICTORS
from pgfs.estimators.held_out import FittedFold, HeldOutRows
from pgfs.estimators.model import Learned, Model, Spare, TargetScale, moments
from pgfs.estimators.predictors.additive import fit_additive, fit_terms
from pgfs.estimators.predictors.base import Binomial, LossFamily, Multinomial, Normal, TrainingRows
from pgfs.estimators.predictors.gaussians import fit_linear, fit_mixtures
from pgfs.estimators.predictors.ridge import fit_ridge
from pgfs.estimators.predictors.scales import Scales, category_line, number_line
from pgfs.estimators.predictors.trees import fit_trees
from pgfs.estimators.preparation import TrainingTable, complete, n_categories, recut
from pgfs.learning.latent import MOST_STATES, Capacity, choose_capacity, fit_latent_classes
from pgfs.learning.relevance import Relevance
from pgfs.learning.screening import ColumnRanking, screen
from pgfs.tables.coders import EMPTY, Bins
from pgfs.tables.coding import CodedTable

_JOINT_COLUMNS = 40
"""The most whose joint density is modelled, unless more are for sale one by one."""
_JOINT_FREE, _JOINT_IN_PANELS = 8, 16
_FEWEST_CLUSTERED = 16
_MOST_SPARE = 1000
_WIDE_GAP = 5
_ROWS_TO_SHARE_SCREENING = 2000
"""With more, choosing the columns on all the rows hardly flatters the folds."""


class Config(NamedTuple):
    """The settings that bear on training, checked."""

    deciders: list[str]
    estimators: dict[str, Any]
    """The user's own deciders."""
    experts: Experts
    max_features: int
    policy: AnyPolicy
    error_cost: Any
    n_jobs: int | None
    progress: bool

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        deciders, estimators, given = [], dict[str, Any](), settings["deciders"]
        if not isinstance(given, Iterable) or isinstance(given, str) or hasattr(given, "fit"):
            given = [] if given is None else [given]
        for decider in given:
            if isinstance(decider, str):
                deciders.append(Names(PREDICTORS, "decider").name(decider))
            elif hasattr(decider, "fit") and hasattr(decider, "get_params") and not isinstance(decider, type):
                name = type(decider).__name__
                estimators[f"{name}{len(estimators) + 1}" if name in estimators else name] = decider
            else:
                raise InputError(
                    f"A decider is a built-in one's name or a scikit-learn estimator, not {decider!r}."
                )
        return cls(
            [*dict.fromkeys(deciders)],
            estimators,
            as_experts(settings.get("classifiers")),
            whole_number(settings["max_features"], "max_features"),
            resolve_policy(settings["policy"]),
            settings["error_cost"],
            workers(settings["n_jobs"]),
            settings["progress"],
        )


class _Columns(NamedTuple):
    """What screening chose."""

    costs: Costs
    positions: Columns
    """Of `costs.features` in the table. The rest are by feature."""
    groups: Integers
    in_network: np.ndarray
    candidates: list[np.ndarray]
    """Sets of columns on which the network's components might be found."""
    ranks: Integers
    synergy: Floats


def column_groups(costs: Costs) -> Integers:
    """By feature, a number that it shares with those that come for the same charges, or for none."""
    offers, charges = list_offers(costs)
    ways: dict[str, set[frozenset[int]]] = {name: set() for name in costs.features}
    for offer in offers:
        ways[offer.feature].add(frozenset(charge for charge in offer.charges if charges[charge]))
    numbers: dict[Any, int] = {}
    keys = ((frozenset(own), frozenset(costs.requires.get(name, ()))) for name, own in ways.items())
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


@dataclass
class Training:
    data: TrainingTable
    costs: Costs
    prior: Floats
    config: Config
    dtypes: pd.Series
    """Of all the user's columns."""

    def run(self, rng: Generator) -> Learned:
        table, splits, config = self.data.table, self.data.splits, self.config
        with progress_bar(None, "Fitting", config.progress, total=3) as bar:
            screening = screen(table, first_prices(self.costs, table.names), rng)
            chosen = [self._choose(screening)] * (1 + len(splits))
            if (
                len(chosen[0].positions) < np.sum(table.sizes > 1)
                and len(table.classes) < _ROWS_TO_SHARE_SCREENING
            ):
                prices = first_prices(self.costs, table.names)
                seeded = zip(splits, rng.spawn(len(splits)), strict=True)
                chosen[1:] = self._each(
                    lambda split, own: self._choose(screen(table.rows(split[0]), prices, own)), seeded
                )
            used = np.unique(np.concatenate([own.positions for own in chosen]))
            self._whole = whole = complete(table.columns(used.tolist()), splits, rng)
            self._lines = {
                name: number_line(column)
                for name, coder, column in zip(whole.names, whole.coders, whole.values.T, strict=True)
                if isinstance(coder, Bins)
            }
            chosen = [own._replace(positions=used.searchsorted(own.positions)) for own in chosen]
            self._scale = TargetScale() if table.numbers is None else self._target_scale(chosen[0], rng)
            bar.update()
            folds = self._fit(chosen, rng)
            bar.update()
            held_out = HeldOutRows(folds, self.data, self._scale, config, self.dtypes, rng)
            learned = cross_fit(held_out, chosen[0].synergy)
        final = folds[0]
        return learned._replace(
            ranges=_ranges(final.table),
            relevance=self._relevance(chosen[0], final.table),
            spare=self._spare(screening, final, rng) if "additive" in config.deciders else None,
        )

    def _each(self, work: Callable[..., Any], arguments: Iterable[tuple[Any, ...]]) -> list[Any]:
        """Compiled code frees the interpreter, so threads serve."""
        return [*in_parallel(lambda own: work(*own), arguments, self.config.n_jobs, in_place=True)]

    def _choose(self, screening: ColumnRanking) -> _Columns:
        """Every free column, and the best `max_features` of the columns and panels that have a price."""
        table, most = self.data.table, self.config.max_features
        position = {name: at for at, name in enumerate(table.names)}
        groups = column_groups(self.costs)[pd.Index(self.costs.features).get_indexer(pd.Index(table.names))]
        is_free = first_prices(self.costs, table.names) == 0
        varied = screening.best_first
        bought = pd.unique(groups[varied[~is_free[varied]]])[:most]
        kept = varied[is_free[varied] | np.isin(groups[varied], bought)]
        costs = shortlist(self.costs, (table.names[at] for at in kept))
        positions = np.array([position[name] for name in costs.features])
        groups = column_groups(costs)
        ranks = pd.Index(varied).get_indexer(pd.Index(positions)) % (len(varied) + 1)

        is_single = (np.bincount(groups)[groups] == 1) & ~is_free[positions]
        fits = table.sizes[positions] <= MOST_STATES
        in_network = np.zeros(len(positions), bool)
        in_network[np.lexsort([ranks, ~is_single, ~fits])[: max(_JOINT_COLUMNS, is_single.sum())]] = True
        if len(positions) > _JOINT_COLUMNS and not is_free[positions].all():
            # Every case would pay for these in time, and the other members model them well.
            for kind, most in [
                (is_free[positions], _JOINT_FREE),
                (~is_free[positions] & ~is_single, _JOINT_IN_PANELS),
            ]:
                in_network[kind] = np.argsort(np.argsort(ranks[kind])) < most
        in_network &= fits
        passed, candidates = screening.passed[positions] & in_network, [in_network]
        if in_network.sum() < np.sum(table.sizes > 1):
            by_rank = np.argsort(np.argsort(np.where(in_network, ranks, np.inf)))
            candidates = [passed | (in_network & (by_rank < _FEWEST_CLUSTERED))]
        if 2 <= passed.sum() <= 0.6 * candidates[0].sum():
            candidates.append(passed)
        return _Columns(costs, positions, groups, in_network, candidates, ranks, screening.synergy[positions])

    def _sample(
        self, columns: _Columns, rows: Rows, rng: Generator, like: TrainingRows | None = None
    ) -> TrainingRows:
        whole = self._whole
        values = whole.values[np.ix_(rows, columns.positions)]
        classes = whole.classes[rows]
        sizes = n_categories(whole.coders[at] for at in columns.positions)
        family = _family(whole)
        if whole.numbers is None:
            targets = (classes[:, None] == np.arange(whole.n_classes == 2, max(whole.n_classes, 2))).astype(
                np.float32
            )
        else:
            targets = self._scale.apply(whole.numbers[rows])[:, None].astype(np.float32)
        scales = like.scales if like else Scales.of([
            category_line(column, classes, size) if size else self._lines[name]
            for name, column, size in zip(columns.costs.features, values.T, sizes, strict=True)
        ])  # fmt: skip
        parts = scales, sizes, np.ascontiguousarray(values), targets, family, classes, whole.n_classes, rng
        return TrainingRows(*parts, columns.groups, design_effect=self.data.design_effect)

    def _target_scale(self, columns: _Columns, rng: Generator) -> TargetScale:
        """A curved scale is taken if it makes an additive model's errors likelier, and no larger."""
        whole = self._whole
        numbers = np.asarray(whole.numbers)
        rows = rng.permutation(len(whole.classes))[:2000]
        span = np.abs(numbers).max() or 1.0
        spread = float((numbers / span).std() * span) or 1.0
        median = float(np.median(numbers))
        shapes = [(median, spread, False)]
        if np.mean(((numbers - median) / spread) ** 4) > 4.5:
            origins = [(0.0, 0.05)] * bool(numbers.min() > 0) + [(numbers.min(), 0.3), (numbers.max(), 0.3)]
            for centre, share in [(median, 3), *origins]:
                if (typical := np.median(np.abs(numbers - centre)[numbers != centre])) < 3 * spread:
                    shapes.append((float(centre), float(share * typical), True))
        scales, fits = [], []
        is_wild = _far_from_the_rest(np.abs(numbers[rows] - median))  # a straight scale bends to fit those
        for shape in shapes:
            scaled = TargetScale(*shape).apply(numbers)
            self._scale = scale = TargetScale(
                *shape, float(scaled.mean()), float(scaled.std()) or 1.0, spread
            )
            scales.append(scale)
            if len(shapes) > 1:
                sample = self._sample(columns, rows, rng)
                margins = fit_terms(sample)[1][:, 0].astype(np.float64)
                variance = np.mean((margins - sample.targets[:, 0]) ** 2) + 1e-6
                slopes = (
                    np.hypot(scale.width, (numbers[rows] - scale.centre) * scale.is_curved) * scale.deviation
                )
                errors = (moments(scale, margins, variance)[0] - numbers[rows]) / spread
                fits.append((np.log(variance) / 2 + np.log(slopes).mean(), np.mean(errors[~is_wild] ** 2)))
        misfits = [misfit if error <= 1.05 * fits[0][1] else np.inf for misfit, error in fits]
        scale = scales[np.argmin(misfits or [0])]
        scaled = scale.apply(numbers)
        sizes = np.bincount(whole.classes, minlength=whole.n_classes)
        ordered = np.sort(scaled)
        ends = np.cumsum(sizes)[:-1].clip(1, len(scaled) - 1)
        centres = np.bincount(whole.classes, scaled, whole.n_classes) / sizes.clip(1)
        return scale._replace(
            edges=(ordered[ends - 1] + ordered[ends]) / 2,
            centres=centres,
            is_positive=bool(numbers.min() >= 0),
        )

    def _fit(self, chosen: list[_Columns], rng: Generator) -> list[FittedFold]:
        """The final model and then each fold's, with the predictors that learn from whole rows."""
        whole = self._whole
        config = self.config
        everything = np.arange(len(self._whole.classes))
        splits = [(everything, everything[:0]), *self.data.splits]
        tables = [
            recut(whole.columns(own.positions.tolist()).rows(rows))
            for own, (rows, _) in zip(chosen, splits, strict=True)
        ]
        first = chosen[0]
        capacity = choose_capacity(
            tables[0], rng, config.n_jobs, self.data.splits, first.in_network, first.candidates
        )
        samples = []
        for columns, (training, held_out), own in zip(chosen, splits, rng.spawn(len(splits)), strict=True):
            samples.append(sample := self._sample(columns, training, own))
            clustered = np.flatnonzero(
                columns.candidates[min(capacity.candidate, len(columns.candidates) - 1)]
            )
            sample.best_first = np.argsort(columns.ranks, kind="stable").astype(np.int64)
            sample.joint_columns = np.sort(clustered[np.argsort(columns.ranks[clustered])][:_JOINT_COLUMNS])
            sample.held_out = self._sample(columns, held_out, own, sample) if len(held_out) else None
        is_final = [True] + [False] * len(self.data.splits)
        parts = zip(chosen, samples, tables, splits, is_final, strict=True)
        folds = self._each(lambda *own: self._fit_one(capacity, *own), parts)
        if "trees" in config.deciders and (forests := fit_trees(samples, config.n_jobs)):
            for fold, trees in zip(folds, forests, strict=True):
                fold.model.predictors["trees"] = trees
                fold.model.importance[:] = 0.3 * fold.model.importance + 0.7 * _shares(trees.gains)
        if whole.numbers is not None:
            _share_importance(folds)
        return folds

    def _fit_one(
        self,
        capacity: Capacity,
        columns: _Columns,
        sample: TrainingRows,
        table: CodedTable,
        split: tuple[Rows, Rows],
        is_final: bool,
    ) -> FittedFold:
        deciders, predictors = self.config.deciders, dict[str, Any]()
        # The final network accepts every column, so that a case can be given whole.
        unused = self.dtypes.index.drop(list(table.names)) if is_final else ()
        clustered = columns.candidates[min(capacity.candidate, len(columns.candidates) - 1)]
        network = fit_latent_classes(
            table, sample.rng, capacity=capacity, prior=self.prior, unused=unused, joint=columns.in_network,
            clustered=clustered,
        )  # fmt: skip
        if len(sample.joint_columns):
            fits = {"gaussians": fit_mixtures, "linear": fit_linear}
            predictors = {name: fit(sample) for name, fit in fits.items() if name in deciders}
        if "ridge" in deciders:
            predictors["ridge"] = fit_ridge(sample)
        additive, terms, alone = fit_additive(sample)
        if "additive" in deciders:
            predictors["additive"] = additive
        sizes = sample.variances(terms)
        in_network = columns.in_network | (table.sizes > MOST_STATES)
        model = Model(
            network, table.target.variable, columns.costs, sample.scales, predictors, _shares(sizes),
            columns.groups, in_network, dict(self.config.experts),
        )  # fmt: skip
        held_out = self._whole.columns(columns.positions.tolist()).rows(split[1]).coded_by(table.coders)
        return FittedFold(model, sample, table, held_out, *split, terms, alone)

    def _relevance(self, columns: _Columns, fine: CodedTable) -> Relevance:
        """It is tested on the rows as they were given, gaps and all."""
        coarse = self.data.table.columns([self.data.table.names.index(name) for name in fine.names])
        inside = np.flatnonzero(columns.in_network).tolist()
        return Relevance.fit(coarse, coarse.coded_by(fine.coders), inside)

    def _spare(self, screening: ColumnRanking, final: FittedFold, rng: Generator) -> Spare | None:
        """Terms for the columns that were screened out, fitted to what the additive model leaves."""
        table, sample, kept = self.data.table, final.sample, set(final.table.names)
        left = [at for at in screening.best_first if table.names[at] not in kept]
        if not left:
            return None
        rows = rng.permutation(len(table.classes))[: max(int(1e6 / len(left)), 3000)]
        spare = table.columns(left[:_MOST_SPARE]).rows(rows)
        sizes = n_categories(spare.coders)
        values = np.ascontiguousarray(spare.values)
        scales = Scales.of([
            (np.arange(float(size)), np.zeros(size)) if size else number_line(column[column < np.inf])
            for column, size in zip(values.T, sizes, strict=True)
        ])  # fmt: skip
        offsets: Points = sample.interpolation[rows] @ final.terms + sample.prior_margins
        own = replace(sample, scales=scales, n_categories=sizes, values=values, targets=sample.targets[rows])
        return Spare(
            dict(zip(spare.names, spare.coders, strict=True)), scales, fit_terms(own, offsets=offsets)[0]
        )


def _far_from_the_rest(distances: Floats) -> Flags:
    """Those beyond a wide gap among the greatest twentieth, such as a 9999 that was typed for "unknown"."""
    ordered = np.sort(distances[distances > 0])[::-1]
    greatest = ordered[: len(ordered) // 20 + 2]
    return distances >= greatest[:-1][greatest[:-1] / _WIDE_GAP > greatest[1:]].min(initial=np.inf)


def _family(table: CodedTable) -> LossFamily:
    return Normal() if table.numbers is not None else Multinomial() if table.n_classes > 2 else Binomial()


def _shares(sizes: Floats) -> Floats:
    """Shares of the total, with a little for each column."""
    return 0.9 * (sizes + 1e-12) / (sizes + 1e-12).sum() + 0.1 / len(sizes)


def _share_importance(folds: list[FittedFold]) -> None:
    """Give a column one importance in all the models, so that a coverage means the same in each.

    Among columns that repeat each other, chance decides which one a model leans on. The variance of a number
    falls so steeply with coverage that the folds' errors would not describe the final model's.
    """
    by_name = pd.DataFrame(dict(zip(fold.table.names, fold.model.importance, strict=True)) for fold in folds)
    for fold in folds:
        own = by_name[list(fold.table.names)].mean().to_numpy()
        fold.model.importance[:] = own / own.sum()


def _ranges(table: CodedTable) -> dict[str, tuple[float, float]]:
    columns: Sequence[Any] = [*zip(table.names, table.coders, table.values.T, strict=True)]
    return {
        name: (float(own.min()), float(own.max()))
        for name, coder, column in columns
        if isinstance(coder, Bins) and len(own := column[column > EMPTY])
    }
