"""A user's table made ready for training: weights, groups of related rows, folds and gaps."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.random import Generator

from pgfs._utils.arrays import Codes, Floats, Integers, Rows
from pgfs._utils.folds import Folds, code_groups, make_folds
from pgfs._utils.names import Names, as_list, listing
from pgfs.errors import Hint, InputError, InputWarning
from pgfs.estimators.predictors.scales import Scales, category_line, number_line
from pgfs.learning.sampling import fill_gaps, folds
from pgfs.measures.independence import Strata
from pgfs.tables.coders import EMPTY, Bins, BinsWithEmpty, Categories, CategoriesWithEmpty, Coder
from pgfs.tables.coding import CodedTable
from pgfs.tables.groups import infer_groups

_FEW_COPIES = 5000
_LEAST_GAPS = 5
"""Fewer empty cells than this teach nothing about what an empty one means."""
_SWEEPS, _DONORS = 4, 3
_MOST_PREDICTORS = 60
_DETERMINED = 0.005
"""The share of a column's variance that the other columns leave unexplained."""
_ROWS_A_DONOR = 25
"""The most rows of its kind that a row with a value can speak for."""


def repeat_rows(weights: Floats, classes: Codes, rng: Generator) -> Rows:
    """Rows, repeated in proportion to their weights within each class.

    Every learner then honours the weights without knowing of them. Modest whole numbers are followed
    exactly. Otherwise the rows are resampled, and the classes' total weights are left to the prior, so that
    weighting a class down loses none of its rows.
    """
    rows, is_whole = np.flatnonzero(weights), not (weights % 1).any()
    own, classes = weights[rows], classes[rows]
    if is_whole and own.sum() <= max(2 * len(rows), _FEW_COPIES):
        return np.repeat(rows, own.astype(np.intp))
    relative = own * np.bincount(classes)[classes] / np.bincount(classes, own)[classes]
    if np.allclose(relative, 1):
        return rows
    ends = np.cumsum(relative * max(2, is_whole * _FEW_COPIES / len(rows)))
    return np.repeat(rows, np.diff(np.floor(ends + rng.random()), prepend=0).astype(np.intp))


def with_empty_states(table: CodedTable, informative: Any, columns: Names) -> CodedTable:
    """The table in which an empty cell of the `informative` columns is a paid result."""
    is_flag = isinstance(informative, bool | np.bool_)
    wanted = table.names * bool(informative) if is_flag else map(columns.name, as_list(informative))
    named = set(wanted)
    coders = list(table.coders)
    values = table.values.copy("F")
    codes = table.codes.copy()
    for at, (name, coder) in enumerate(zip(table.names, table.coders, strict=True)):
        if name not in named or not isinstance(coder, Bins | Categories):
            continue
        gaps = np.isnan(values[:, at])
        is_evidence = bool(gaps.sum() >= _LEAST_GAPS)
        if isinstance(coder, Bins):
            coders[at] = BinsWithEmpty.like(coder, is_evidence)
            values[gaps & is_evidence, at] = EMPTY
        else:
            coders[at] = CategoriesWithEmpty.like(coder, is_evidence)
            values[gaps & is_evidence, at] = codes[gaps & is_evidence, at] = len(coder.labels)
    return replace(table, values=values, codes=codes).coded_by(coders)


def warn_of_informative_gaps(table: CodedTable) -> None:
    gappy = np.flatnonzero(np.isnan(table.values).sum(axis=0) >= _LEAST_GAPS)
    if not len(gappy):
        return
    flags = np.isnan(table.values[:, gappy]).astype(np.int32)
    if len(telling := gappy[Strata(flags[:, :0]).test(flags, table.classes).dependent(1e-3 / len(gappy))]):
        message = (
            f"Whether a cell is empty predicts the target in {listing(table.names[at] for at in telling)}. "
            "An empty cell is taken to mean that the value was not ordered, which is no evidence."
        )
        hint = Hint("If it means that a lookup found nothing, name the column in {informative_missing}.")
        warnings.warn(InputWarning(message, hint), stacklevel=5)


def recut(table: CodedTable) -> CodedTable:
    """`CodedTable.recut`, keeping the states for empty cells."""
    pairs: Any = zip(table.coders, table.recut().coders, strict=True)
    coders = [
        BinsWithEmpty.like(new, old.is_evidence) if isinstance(old, BinsWithEmpty) else new
        for old, new in pairs
    ]
    return table.coded_by(coders)


def n_categories(coders: Iterable[Coder]) -> Integers:
    return np.array([0 if isinstance(coder, Bins) else len(coder.states) for coder in coders], np.int64)


@dataclass
class TrainingTable:
    table: CodedTable
    """The usable columns, in bins fit for screening."""
    groups: Integers | None
    splits: Folds
    order: Rows
    """Where each row stood before they were sorted."""

    @classmethod
    def of(
        cls,
        table: CodedTable,
        frame: pd.DataFrame,
        origins: Rows,
        n_given: int,
        groups: Any,
        cv: Any,
        rng: Generator,
    ) -> Self:
        """`origins` has each row's position among the `n_given`, to which `groups` and `cv` refer."""
        targets = table.classes if table.numbers is None else table.numbers
        codes, splits = code_groups(groups, n_given), None
        if cv is not None and not isinstance(cv, int | np.integer):
            given = np.zeros(n_given, targets.dtype)
            given[origins] = targets
            splits = make_folds(cv, given, groups, table.numbers is None)
        codes = infer_groups(frame, table.classes) if codes is None else codes[origins]

        # The rows are sorted by their contents, so that their order makes no difference to the model.
        multipliers = np.random.default_rng(0).integers(2**63, size=len(table.names), dtype=np.uint64) * 2 + 1
        bits = np.nan_to_num(table.values + 0.0).view(np.uint64)
        order = np.lexsort([targets, ((bits ^ (bits >> np.uint64(29))) * multipliers).sum(axis=1)])
        table, origins = table.rows(order), origins[order]
        codes = None if codes is None else pd.factorize(codes[order])[0]
        if splits is None:
            return cls(table, codes, list(folds(table.classes, rng, codes, cv)), order)
        mapped = [
            (np.flatnonzero(np.isin(origins, a)), np.flatnonzero(np.isin(origins, b))) for a, b in splits
        ]
        if not (usable := [split for split in mapped if all(map(len, split))]):
            raise InputError(
                "cv has no fold with both training rows and held-out rows. "
                "Rows with a weight of 0 do not count."
            )
        return cls(table, codes, usable, order)

    @property
    def given_splits(self) -> Folds:
        return [(self.order[training], self.order[held_out]) for training, held_out in self.splits]

    @cached_property
    def design_effect(self) -> float:
        """How many rows are worth one, because rows of a group have alike targets (Kish's)."""
        if self.groups is None:
            return 1.0
        table = self.table
        target = (
            table.classes == np.bincount(table.classes).argmax() if table.numbers is None else table.numbers
        )
        residuals = target - target.mean()
        return max(
            float(np.sum(np.bincount(self.groups, residuals) ** 2) / (residuals @ residuals + 1e-300)), 1.0
        )


def complete(table: CodedTable, splits: Folds, rng: Generator) -> CodedTable:
    """The table with every gap filled by a like row's value (chained predictive mean matching).

    New cases may have what past ones lacked. If a test was ordered only on suspicion, a model of the rows as
    they are would learn that having a result means illness, and a budget would count on results that never
    came. Donors are of the row's own class and fold, so nothing leaks from a held-out row.
    """
    values, sizes = table.values.copy("F"), n_categories(table.coders)
    for column in np.flatnonzero(np.isinf(values).any(axis=0)):
        own, coder = values[:, column], table.coders[column]
        is_empty = (own == EMPTY) & isinstance(coder, BinsWithEmpty)
        finite = own[np.isfinite(own)]
        own[:] = np.where(is_empty, EMPTY, own.clip(finite.min(initial=np.inf), finite.max(initial=-np.inf)))
    if (gaps := np.isnan(values)).any():
        strata = table.classes.astype(np.int64)
        for fold, (_, held_out) in enumerate(splits, start=1):
            strata[held_out] = fold * table.n_classes + table.classes[held_out]
        values = np.where(gaps, fill_gaps(values, table.classes, rng), values)
        _match_donors(values, gaps, sizes, table, strata, rng)
        if table.numbers is not None:
            is_number = (sizes == 0) & np.isfinite(values).all(axis=0)
            values[:, is_number] = _keep_linear_relations(values[:, is_number], gaps[:, is_number])
    codes = np.where(sizes > 0, values.clip(0, 2**30), 0).astype(np.int32, "C")
    return replace(table, values=np.asfortranarray(values), codes=codes).coded_by(table.coders)


def _match_donors(
    values: Floats, gaps: np.ndarray, sizes: Integers, table: CodedTable, strata: Integers, rng: Generator
) -> None:
    lines = [
        category_line(column, table.classes, size) if size else number_line(column)
        for column, size in zip(values.T, sizes, strict=True)
    ]
    scores = np.asfortranarray(Scales.of(lines).apply(values).clip(-4, 4))
    counts = np.bincount(table.classes)[:, None].clip(1)
    used = np.argsort(gaps.sum(axis=0), kind="stable")[:_MOST_PREDICTORS]
    for _ in range(_SWEEPS):
        means = np.stack([np.bincount(table.classes, column) for column in scores.T], axis=1) / counts
        centres = means[table.classes].astype(np.float32)
        inputs = scores[:, used] - centres[:, used]
        gram = (inputs.T @ inputs).astype(np.float64) + (0.02 * len(inputs) + len(used)) * np.eye(len(used))
        for column in np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0)):
            others, empty = used != column, np.flatnonzero(gaps[:, column])
            slopes = np.zeros(len(used), np.float32)
            products = inputs.T @ (scores[:, column] - centres[:, column])
            slopes[others] = np.linalg.solve(gram[np.ix_(others, others)], products[others])
            # One sort finds the nearest prediction within each stratum.
            keys = 1000.0 * strata + inputs @ slopes + 1e-3 * rng.random(len(strata))
            donors = np.flatnonzero(~gaps[:, column])
            donors = donors[np.argsort(keys[donors])]
            first, stop = (strata[donors].searchsorted(strata[empty], side) for side in ("left", "right"))
            places = keys[donors].searchsorted(keys[empty]) + rng.integers(-_DONORS, _DONORS, len(empty))
            empty = empty[first < stop]
            chosen = donors[places.clip(first, stop - 1)[first < stop]]
            values[empty, column], scores[empty, column] = values[chosen, column], scores[chosen, column]
            inputs[:, ~others] = (scores[:, column] - centres[:, column])[:, None]
    for column in np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0)):
        others = np.column_stack([scores[:, used[used != column]], table.classes])
        if len(unlike := _without_likes(others, gaps[:, column], table.classes, rng)):
            own = np.where(gaps[:, column], np.nan, values[:, column])[:, None]
            filled = fill_gaps(own, (strata // table.n_classes).astype(np.int32), rng)
            values[unlike, column] = filled[unlike, 0]


def _keep_linear_relations(values: Floats, gaps: np.ndarray) -> Floats:
    """Refill by regression the columns that the others all but determine, as in a spectrum.

    Ridge regression lives on the small differences between those, which a donor's value would drown.
    """
    n_rows, width = values.shape
    if n_rows < 2 * width:
        return values
    size = np.abs(values).max(axis=0).clip(1e-300)  # so that huge numbers do not overflow
    centres, deviations = (values / size).mean(axis=0), (values / size).std(axis=0).clip(1e-12)
    points, is_refilled = (values / size - centres) / deviations, np.zeros_like(gaps)
    columns = np.flatnonzero(gaps.any(axis=0) & (np.sum(~gaps, axis=0) > 1.5 * width))
    for ridge in np.geomspace(1e-3, 1e-10, 15).repeat(2):
        centred = points - points.mean(axis=0)
        precision = np.linalg.inv(centred.T @ centred / n_rows + ridge * np.eye(width))
        residuals = centred @ (precision[:, columns] / precision[columns, columns])
        is_determined = np.mean(residuals**2, axis=0, where=~gaps[:, columns]) < _DETERMINED
        if not len(columns := columns[is_determined]):
            break
        for column in columns:
            empty = is_refilled[:, column] = gaps[:, column]
            change = centred[empty] @ precision[column] / precision[column, column]
            centred[empty, column] -= change
            points[empty, column] -= change
    return np.where(is_refilled, (points * deviations + centres) * size, values)


def _without_likes(others: np.ndarray, gaps: np.ndarray, classes: Codes, rng: Generator) -> Rows:
    """The empty rows of a kind that hardly ever had the value, as with a follow-up after a normal result.

    Nothing is known of their values, so they get those of any class, which makes no claim about them.
    """
    if np.max(np.bincount(classes, gaps) / np.bincount(classes).clip(1)) < 0.3:
        return np.empty(0, np.intp)
    from sklearn.tree import DecisionTreeClassifier

    some = rng.permutation(len(gaps))[:3000]
    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=6, min_samples_leaf=40, random_state=0)
    kinds = tree.fit(others[some], gaps[some]).apply(others) * (classes.max() + 1) + classes
    covered = _ROWS_A_DONOR * (np.bincount(kinds, ~gaps) + 1) / np.bincount(kinds).clip(1)
    return np.flatnonzero(gaps & (rng.random(len(gaps)) > covered[kinds]))
