"""Scoring each feature on its own."""

from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs._utils.names import as_list
from pgfs._utils.options import Seed, as_generator, one_of, whole_number, workers
from pgfs._utils.progress import progress_bar
from pgfs._utils.threads import in_parallel
from pgfs.measures.moments import RunningMoments
from pgfs.measures.relief import relieff
from pgfs.selection.catalogue import (
    CRITERIA,
    NEED_CLASSES,
    ON_MOMENTS,
    ON_TABLES,
    UNIVARIATE,
    Scores,
    check_target,
    score_joints,
    score_moments,
)
from pgfs.tables.binning import Binning, BinsOption
from pgfs.tables.frames import is_dask
from pgfs.tables.identifiers import warn_of_identifiers, without_identifiers
from pgfs.tables.matrix import Design, Matrix, as_matrix, varies
from pgfs.tables.packed import Joints, PackedTable, code_states, count_joints
from pgfs.tables.streamed import Partitions, Tally
from pgfs.tables.targets import CodedTarget, read_target


def counts_in_place(X: Any, criteria: Iterable[str], permutations: int) -> bool:
    """Whether X is a Dask frame, and adding up its partitions' counts is all that these criteria need."""
    return is_dask(X) and not permutations and all(name in ON_TABLES for name in criteria)


def tally_partitions(
    X: Any, y: Any, criteria: Iterable[str], bins: BinsOption, task: str
) -> tuple[Tally, CodedTarget]:
    partitions = Partitions(X, y, task)
    for criterion in criteria:
        check_target(criterion, partitions.target)
    return partitions.tally(bins), partitions.target


class Scorer:
    """A table and its target, coded and counted at most once, when a criterion first needs it."""

    def __init__(
        self,
        matrix: Matrix,
        target: CodedTarget,
        bins: BinsOption = None,
        n_neighbors: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.matrix, self.target, self.bins, self.n_jobs = matrix, target, bins, n_jobs
        self.n_neighbors = whole_number(n_neighbors, "n_neighbors")

    @cached_property
    def coded(self) -> tuple[PackedTable, Binning]:
        return code_states(self.matrix, self.bins, self.n_jobs, self.target)

    @cached_property
    def design(self) -> Design:
        return Design(self.matrix)

    @cached_property
    def design_with_gaps(self) -> Design:
        return Design(self.matrix, fills=False)

    @cached_property
    def joints(self) -> Joints:
        return count_joints(*self.coded, self.target, self.n_jobs)

    @cached_property
    def sums(self) -> RunningMoments:
        sums = RunningMoments()
        sums.add(self.design_with_gaps.expand(self.matrix), self.target)
        if not np.isfinite(sums.moments.x).all():
            self.matrix.refuse_infinity()
        return sums

    def score(self, criterion: str) -> Scores:
        check_target(criterion, self.target)
        if criterion in ON_TABLES:
            return score_joints(self.joints, criterion)
        if criterion in ON_MOMENTS:
            return score_moments(self.sums.moments, self.design_with_gaps, criterion)
        weights = relieff(self.matrix, self.target, self.n_neighbors)
        return Scores(weights, weights, self.design.any(varies(self.design.expand(self.matrix))))

    def permutation_p_values(
        self,
        observed: dict[str, Scores],
        permutations: int,
        random_state: Seed,
        progress: bool,
    ) -> dict[str, Floats]:
        """The share of shuffles of the labels, the true order included, in which a column does as well."""
        seeds = as_generator(random_state).integers(2**31 - 1, size=permutations)
        merits = np.array([scores.merit for scores in observed.values()])
        shuffles = in_parallel(partial(self._shuffled, list(observed)), seeds, self.n_jobs)
        as_good = np.ones(merits.shape)
        for shuffled in progress_bar(shuffles, "Shuffling", progress, total=permutations):
            as_good += shuffled >= merits - 1e-10 * np.abs(merits) - 1e-14
        return dict(zip(observed, as_good / (permutations + 1), strict=True))

    def _shuffled(self, criteria: list[str], seed: int) -> Floats:
        order = np.random.default_rng(seed).permutation(self.matrix.shape[0])
        scorer = Scorer(self.matrix, self.target.rows(order), self.bins, self.n_neighbors)
        shared = ["design"] if callable(self.bins) else ["design", "coded"]  # a function may read the labels
        vars(scorer).update({name: vars(self)[name] for name in shared if name in vars(self)})
        return np.array([scorer.score(criterion).merit for criterion in criteria])


def score_features(
    X: Any,
    y: Any,
    criteria: str | Iterable[str] | None = None,
    *,
    p_values: bool = False,
    permutations: int = 0,
    bins: BinsOption = None,
    task: str = "auto",
    n_neighbors: int = 10,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Score every column of X: a row a feature, in X's order, and a column a criterion.

    Parameters
    ----------
    criteria : name or names
        By default all of `pgfs.CRITERIA` that suit the target. The table is counted once for them all.
    p_values : bool
        Add a column `<criterion>_p` for each criterion that has a test.
    permutations : int
        Add such a column for every criterion, from this many shuffles of the labels.
    bins : int or {column: cut points}
        Quantile bins for numeric columns. By default a column with few values keeps them, and any
        other gets 4 to 10 bins, more for more rows.
    task : "auto", "classification" or "regression"
        Whether y holds classes or measurements.
    n_neighbors : int
        For "relieff".
    n_jobs : int
        Threads that share the counting of a large table, and the shuffles.

    >>> X = {"fever": [1, 1, 0, 0], "ward": ["a", "b", "a", "b"]}
    >>> score_features(X, ["flu", "flu", "well", "well"])["chi_squared"].to_dict()
    {'fever': 4.0, 'ward': 0.0}
    """
    whole_number(permutations, "permutations", least=0)
    workers(n_jobs)
    asked = CRITERIA if criteria is None else as_list(criteria)
    names = [one_of(name, UNIVARIATE, "A criterion") for name in asked]
    tested = {}
    if counts_in_place(X, names, permutations):
        tally = tally_partitions(X, y, names, bins, task)[0]
        joints, features = tally.read()[0], tally.names
        warn_of_identifiers(features[column] for column in tally.identifiers.read())
        scored = {name: score_joints(joints, name) for name in names}
    else:
        matrix = without_identifiers(as_matrix(X))
        scorer = Scorer(matrix, read_target(y, matrix.shape[0], task), bins, n_neighbors, n_jobs)
        if criteria is None and scorer.target.numbers is not None:
            names = [name for name in names if name not in NEED_CLASSES]
        scored, features = {name: scorer.score(name) for name in names}, matrix.names()
        if permutations:
            tested = scorer.permutation_p_values(scored, permutations, random_state, progress)
    if p_values and not permutations:
        tested = {name: scores.test() for name, scores in scored.items() if scores.test}
    columns = {name: scores.values for name, scores in scored.items()}
    columns |= {f"{name}_p": found for name, found in tested.items()}
    return pd.DataFrame(columns, pd.Index(features, name="feature"))
