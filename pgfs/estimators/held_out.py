"""The folds' models at work on the rows that they never saw, with some of the columns hidden."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.random import Generator

from pgfs._utils.arrays import Codes, Flags, Floats, Integers, Points, Rows
from pgfs._utils.threads import in_parallel
from pgfs.costs.shortlist import first_prices
from pgfs.estimators.belief import seen_columns
from pgfs.estimators.ensemble import PERCEPTRON, Stacking
from pgfs.estimators.model import Model, Paths, Spread, TargetScale
from pgfs.estimators.predictors.base import LossFamily, Masked, TrainingRows
from pgfs.estimators.predictors.perceptron import Perceptron, fit_perceptrons, input_functions
from pgfs.estimators.preparation import TrainingTable
from pgfs.estimators.trajectories import Masks, Purchases, Simulator, Strategy, joined, stacked
from pgfs.learning.sampling import row_weights
from pgfs.tables.coding import CodedTable

if TYPE_CHECKING:
    from pgfs.estimators.training import Config

TRIAL_STEPS = 12
"""Ways of choosing are compared over so many purchases."""
OFF_POLICY_WEIGHT = 0.25
"""Of the sets of columns that the policy would not buy, against those that it would."""
_OFF_POLICY_ROWS = 1200
_MOST_CELLS = 4e7
"""Of the members' evidence along all the held-out trajectories."""


@dataclass
class FittedFold:
    """A model with its training rows and its held-out rows, of which the final model has none."""

    model: Model
    sample: TrainingRows
    table: CodedTable
    held_out: CodedTable
    training_rows: Rows
    held_out_rows: Rows
    terms: Points
    alone: Points
    """These two as `fit_additive` gives them."""

    @cached_property
    def is_free(self) -> Flags:
        return first_prices(self.model.costs, self.model.costs.features) == 0


class HeldOutRows:
    def __init__(
        self,
        folds: list[FittedFold],
        data: TrainingTable,
        scale: TargetScale,
        config: "Config",
        dtypes: pd.Series,
        rng: Generator,
    ) -> None:
        self.final, *self.folds = folds
        self.data, self.scale, self.config, self.dtypes, self.rng = data, scale, config, dtypes, rng
        self.is_number, self.prior = bool(len(scale.centres)), self.final.model.prior
        error_cost = None if self.is_number else config.error_cost
        n_jobs = effective_n_jobs(config.n_jobs) // len(self.folds)  # a large table has just a fold or two
        self.final_simulator, *self.simulators = (
            Simulator(fold.model, scale, error_cost, n_jobs) for fold in folds
        )
        self.steps = max(len(np.unique(fold.model.groups[~fold.is_free])) for fold in folds)
        self.most_rows = max(int(_MOST_CELLS / (self.steps + 1) / (PERCEPTRON + 1) / len(self.prior)), 300)
        self.rows = self.some_rows(self.most_rows)
        self.share_columns = all(fold.table.names == self.final.table.names for fold in folds)
        self.slots = sorted(self.final.model.slots.values())
        """The members that are still in the running."""
        groups = self.final.model.groups
        self.has_panels = np.bincount(groups).max() > 1 and self.steps > 0

    def each(self, work: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """`work(simulator, fold, ...)` for each fold, in threads, since compiled code frees the lock."""
        jobs = zip(self.simulators, self.folds, *arguments, strict=True)
        return [*in_parallel(lambda own: work(*own), jobs, self.config.n_jobs, in_place=True)]

    def some_rows(self, most: int) -> list[Rows]:
        """Of each fold's held-out rows. Rare classes keep more than their share, as `row_weights` undoes."""
        classes = np.concatenate([fold.held_out.classes for fold in self.folds])
        odds = np.bincount(classes)[classes] ** -0.5
        is_kept = np.zeros(len(classes), bool)
        is_kept[np.argsort(self.rng.exponential(size=len(classes)) / odds)[:most]] = True
        ends = np.cumsum([len(fold.held_out.classes) for fold in self.folds])[:-1]
        return [np.flatnonzero(own) if own.any() else np.arange(1) for own in np.split(is_kept, ends)]

    def purchases(self, policy: Strategy, rows: list[Rows], steps: int) -> list[Purchases]:
        return self.each(
            lambda simulator, fold, own: simulator.purchases(fold.held_out, own, policy, steps), rows
        )

    def evidence(self, masks: Sequence[Masks]) -> list[tuple[Points, Floats]]:
        slots = self.slots
        return self.each(lambda simulator, fold, own: simulator.evidence(fold.held_out, own, slots), masks)

    def truths(self, masks: Iterable[Masks]) -> tuple[Codes, np.ndarray, Floats]:
        """Those rows' classes, their targets, and their weights."""
        pairs = [*zip(self.folds, masks, strict=True)]
        classes = np.concatenate([fold.held_out.classes[own.rows] for fold, own in pairs])
        numbers = [
            self.scale.apply(fold.held_out.numbers[own.rows])
            for fold, own in pairs
            if fold.held_out.numbers is not None
        ]
        return classes, np.concatenate(numbers) if numbers else classes, row_weights(classes, self.prior)

    def paths(
        self,
        purchases: list[Purchases],
        evidence: list[tuple[Points, Floats]],
        stacking: Stacking,
        spread: Spread,
    ) -> Paths:
        def paths(
            simulator: Simulator, fold: FittedFold, own: Purchases, found: tuple[Points, Floats]
        ) -> Paths:
            posteriors = simulator.posteriors(
                fold.held_out, own.masks, stacked(stacking, *found), found[1], spread
            )
            return Paths(fold.held_out.classes[own.masks.rows], own.prices, own.gains, posteriors)

        return joined(self.each(paths, purchases, evidence))

    def masks(
        self,
        fold: FittedFold,
        like: Masks,
        rows: Rows,
        n_ends: int,
        off_policy: float,
        own_order: bool = False,
    ) -> Masks:
        """Masks for these rows, in the orders of `like`. A share are disturbed, as real cases are.

        In those, some purchases are unavailable, or the order is random, as if values were known in advance
        or priced out. Some also have their columns, free ones too, shuffled one by one.
        """
        rng, groups, count = self.rng, fold.model.groups, len(rows)
        picks = (
            np.resize(np.arange(len(like.rows)), count)
            if own_order
            else rng.integers(len(like.rows), size=count)
        )
        ranks = np.argsort(like.orders[picks], axis=1).astype(np.float32)
        kinds = rng.random((count, 1)) / max(off_policy, 1e-9)
        by_group = rng.random((count, groups.max() + 1))[:, groups]
        is_lost = (kinds < 1) & (by_group < 0.3) & ~fold.is_free
        ranks = np.where(is_lost, ranks + len(groups), ranks)
        ranks = np.where(kinds < 0.55, by_group - fold.is_free, ranks)
        ranks = np.where(kinds < 0.3, rng.random(ranks.shape), ranks)
        orders = np.argsort(ranks, axis=1, kind="stable").astype(np.int32)

        # Stops lie between purchases. They favour the early ones, where most cases stop.
        ordered = groups[orders]
        is_end = np.column_stack([ordered[:, 1:] != ordered[:, :-1], np.ones(count, bool)]) | (kinds < 0.3)
        n_stops = (
            (is_end & ~(is_lost & (kinds >= 0.55))[np.arange(count)[:, None], orders])
            .sum(axis=1, keepdims=True)
            .clip(1)
        )
        draws = np.sort(rng.random((count, n_ends)), axis=1)
        stops = np.where(
            (kinds < 0.15) | (kinds < 1) & (draws > 0.8), draws * n_stops + 1, (n_stops + 1.5) ** draws
        )
        stops = np.sort(np.minimum(stops.astype(np.int64), n_stops), axis=1)
        ends = (is_end.cumsum(axis=1)[:, None] < stops[..., None]).sum(axis=2) + 1
        return Masks(rows, orders, ends.astype(np.int32))

    def off_policy(self, purchases: list[Purchases]) -> tuple[list[Masks], list[tuple[Points, Floats]]]:
        masks = []
        for fold, own in zip(self.folds, purchases, strict=True):
            count = min(_OFF_POLICY_ROWS // len(self.folds), 3 * len(own.masks.rows))
            picks = np.resize(self.rng.permutation(len(own.masks.rows)), count)
            like = own.masks.of(picks)
            masks.append(self.masks(fold, like, like.rows, 4, 1.0, own_order=True))
        return masks, self.evidence(masks)

    def states(self, masks: list[Masks]) -> tuple[Rows, Flags]:
        """For each row and step of the folds' masks: the row's place in the table, and the columns seen."""
        rows, seen = [], []
        for fold, own in zip(self.folds, masks, strict=True):
            n_steps = own.ends.shape[1]
            rows.append(np.repeat(fold.held_out_rows[own.rows], n_steps))
            seen.append(seen_columns(np.repeat(own.orders, n_steps, axis=0), own.ends.ravel()))
        return np.concatenate(rows), np.concatenate(seen)

    def part_of(self, rows: Rows, n_parts: int) -> Integers:
        """Deal the table's rows into parts, with those of a group together."""
        return (rows if self.data.groups is None else self.data.groups[rows]) % n_parts

    def fit_amounts(
        self, states: Masked, tests: list[Flags], family: LossFamily, checks: int
    ) -> list[Perceptron]:
        """Perceptrons for amounts measured on held-out rows. Each is checked on one of `tests`, left out."""
        sample = self.final.sample
        none = Perceptron.zero(sample.scales, states.targets.shape[1])
        if any(test.all() for test in tests):
            return [none] * len(tests)

        def part(chosen: Flags) -> Masked:
            offsets, targets = states.offsets[chosen], states.targets[chosen]
            return Masked(sample, states.rows[chosen], states.seen[chosen], offsets, targets)

        copies = [part(~test)._replace(held_out=part(test) if test.any() else None) for test in tests]
        inputs = [input_functions(sample, self.final.terms, self.final.alone)] * len(tests)
        return fit_perceptrons(copies, inputs, family, checks, 1) or [none] * len(tests)
