"""Scoring each feature on its own: the criteria by name, on a whole table or as its rows arrive."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Flags, Floats
from pgfs._utils.names import as_list
from pgfs._utils.options import Seed, as_generator, one_of, whole_number, workers
from pgfs._utils.progress import progress_bar
from pgfs._utils.threads import in_parallel
from pgfs.errors import Hint, InputError
from pgfs.measures import criteria as tables
from pgfs.measures import moments
from pgfs.measures.moments import Moments, RunningMoments
from pgfs.measures.relief import relieff
from pgfs.selection.base import unweighted_rows, weighted_rows
from pgfs.tables.binning import Binning, BinsOption
from pgfs.tables.frames import as_frame, is_dask
from pgfs.tables.identifiers import RunningIdentifiers, warn_of_identifiers, without_identifiers
from pgfs.tables.matrix import Design, Matrix, as_matrix, varies
from pgfs.tables.packed import Joints, PackedTable, code_states, count_joints
from pgfs.tables.streamed import Partitions, Tally
from pgfs.tables.targets import CodedTarget, as_labels, read_target


class TableCriterion(NamedTuple):
    """A criterion on joint tables, and the test that gives its p-values."""

    score: Callable[[Joints], Floats]
    test: Callable[[Joints], Floats] | None = None


ON_TABLES = {
    "bayesian_accuracy": TableCriterion(tables.bayesian_accuracy),
    "balanced_accuracy": TableCriterion(tables.balanced_accuracy),
    "binormal_separation": TableCriterion(tables.binormal_separation),
    "f_measure": TableCriterion(tables.f_measure),
    "odds_ratio": TableCriterion(tables.odds_ratio),
    "chi_squared": TableCriterion(tables.chi_squared, tables.chi_squared_test),
    "relief": TableCriterion(tables.relief),
    "separability_split_value": TableCriterion(tables.separability_split_value),
    "kolmogorov": TableCriterion(tables.kolmogorov),
    "bayesian_measure": TableCriterion(tables.bayesian_measure),
    "kullback_leibler": TableCriterion(tables.mutual_information, tables.g_test),
    "jeffreys_matusita": TableCriterion(tables.jeffreys_matusita),
    "value_difference": TableCriterion(tables.value_difference),
    "mutual_information": TableCriterion(tables.mutual_information, tables.g_test),
    "gain_ratio": TableCriterion(tables.gain_ratio, tables.g_test),
    "symmetrical_uncertainty": TableCriterion(tables.symmetrical_uncertainty, tables.g_test),
    "j_measure": TableCriterion(tables.j_measure),
    "weight_of_evidence": TableCriterion(tables.weight_of_evidence),
    "mdl": TableCriterion(tables.mdl),
    "rescaled_accuracy": TableCriterion(tables.rescaled_accuracy),
    "log_odds_ratio": TableCriterion(tables.log_odds_ratio),
}

ON_MOMENTS = {
    "means_separation": moments.means_separation,
    "t_statistic": moments.t_statistic,
    "pearson": moments.pearson,
    "group_correlation": moments.group_correlation,
    "welch_t": moments.welch_t,
    "fisher_score": moments.fisher_score,
}

UNIVARIATE = (*ON_TABLES, *ON_MOMENTS, "relieff")

_VARIANTS = ("rescaled_accuracy", "log_odds_ratio", "welch_t", "fisher_score", "relieff")

CRITERIA = tuple(name for name in UNIVARIATE if name not in _VARIANTS)
"""The 23 criteria that `score_features` gives by default."""

_FOR_TWO_STATES = ("binormal_separation", "f_measure", "odds_ratio", "log_odds_ratio")

NEED_CLASSES = (*_FOR_TWO_STATES, "means_separation", "t_statistic", "welch_t", "fisher_score", "relieff")

GREEDY = ("mrmr", "mrmr_quotient", "jmi", "cmim")

RELEVANCE = {
    **dict.fromkeys([*GREEDY, "iamb", "markov_blanket"], "mutual_information"),
    **dict.fromkeys(["fcbf", "cfs"], "symmetrical_uncertainty"),
    "group_correlation": "group_correlation",
}
"""The criteria that judge sets, and the score of single features from which each starts."""

FILTERS = tuple(dict.fromkeys([*UNIVARIATE, *RELEVANCE]))


class Scores(NamedTuple):
    """One criterion's scores of every column."""

    values: Floats
    merit: Floats
    """What ranks the columns: the values, or their magnitudes if the criterion is signed."""
    varies: Flags
    test: Callable[[], Floats] | None = None
    """Gives the p-values, which cost more than many scores do."""
    chance: float = 0.0
    """The merit of a column that tells nothing."""


def score_joints(joints: Joints, criterion: str) -> Scores:
    score, test = ON_TABLES[criterion]
    values = score(joints)
    return Scores(values, values, joints.varies, test and partial(test, joints), _chance(joints, criterion))


def _chance(joints: Joints, criterion: str) -> float:
    if criterion in ("bayesian_accuracy", "balanced_accuracy", "bayesian_measure"):
        constant = Joints(joints.class_rows, Binning.of_whole_numbers(np.zeros(1, int), np.ones(1, int)))
        return float(ON_TABLES[criterion].score(constant)[0])
    return float(criterion == "odds_ratio")


def score_moments(sums: Moments, design: Design, criterion: str) -> Scores:
    """A text column scores as its best category does, with a p-value that allows for the choice."""
    tested, varies = ON_MOMENTS[criterion](sums), sums.pooled().scatter[0] > 0
    if len(design.owners) > design.n_features:
        tested = tested.best(design.strongest(tested.scores), np.bincount(design.owners))
        varies = design.any(varies)
    return Scores(tested.scores, np.abs(tested.scores), varies, tested.p_values)


def check_target(criterion: str, target: CodedTarget) -> None:
    if target.numbers is not None and criterion in NEED_CLASSES:
        raise InputError(
            f"{criterion!r} compares classes, but y is continuous. Use 'pearson' or 'mutual_information'.",
            Hint("If y's values are classes, pass {task}.", task="classification"),
        )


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
        return Design(self.matrix, weights=self.target.weights)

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

    @cached_property
    def unweighted(self) -> "Scorer":
        """For methods that look at single rows: the scorer of rows repeated by their weights."""
        return Scorer(*unweighted_rows(self.matrix, self.target), self.bins, self.n_neighbors, self.n_jobs)

    def score(self, criterion: str) -> Scores:
        check_target(criterion, self.target)
        if criterion in ON_TABLES:
            return score_joints(self.joints, criterion)
        if criterion in ON_MOMENTS:
            return score_moments(self.sums.moments, self.design_with_gaps, criterion)
        weights = relieff(*unweighted_rows(self.matrix, self.target), self.n_neighbors)
        return Scores(weights, weights, self.design.any(varies(self.design.expand(self.matrix))))

    def permutation_p_values(
        self, observed: dict[str, Scores], permutations: int, random_state: Seed, progress: bool
    ) -> dict[str, Floats]:
        """The share of shuffles of the labels, the true order included, in which a column does as well."""
        if self.target.weights is not None:
            observed = {name: self.unweighted.score(name) for name in observed}
            return self.unweighted.permutation_p_values(observed, permutations, random_state, progress)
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
    sample_weight: Any = None,
    p_values: bool = False,
    permutations: int = 0,
    bins: BinsOption = None,
    task: str = "auto",
    n_neighbors: int = 10,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Score every column of a table on its own, by one criterion or many.

    Parameters
    ----------
    X : DataFrame, array, sparse matrix or Dask DataFrame
        Numbers, text, categories and booleans, with or without gaps.
    y : array-like
        Each row's class or number.
    criteria : str or list of str, optional
        By default all of `pgfs.CRITERIA` that suit the target. The table is counted once for them all.
    sample_weight : array-like, optional
        Each row's weight. A whole number counts the row that many times.
    p_values : bool, default False
        Add a column `<criterion>_p` for each criterion that has a test.
    permutations : int, default 0
        Add such a column for every criterion, from this many shuffles of the labels.
    bins : int, dict or function, optional
        A number of quantiles for each numeric column, {column: cut points}, or a function from a column's
        values and classes to its cut points. By default a column with few values keeps them, and any other
        gets 4 to 10 quantiles, more for more rows.
    task : {"auto", "classification", "regression"}, default "auto"
        Whether y holds classes or measurements.
    n_neighbors : int, default 10
        The neighbours in each class that "relieff" looks at.
    random_state : int, Generator or None, default 0
        Seeds the shuffles.
    n_jobs : int, optional
        Threads that share the counting of a large table, and the shuffles.
    progress : bool, default True
        Show a bar while slow shuffles run.

    Returns
    -------
    DataFrame
        A row for each feature, in X's order, and a column for each criterion.

    Raises
    ------
    InputError
        If a criterion is unknown or does not suit the target, or the table or labels cannot be read.

    Examples
    --------
    >>> X = {"fever": [1, 1, 0, 0], "ward": ["a", "b", "a", "b"]}
    >>> score_features(X, ["flu", "flu", "well", "well"])["chi_squared"].to_dict()
    {'fever': 4.0, 'ward': 0.0}
    """
    whole_number(permutations, "permutations", least=0)
    workers(n_jobs)
    asked = CRITERIA if criteria is None else as_list(criteria)
    names = [one_of(name, UNIVARIATE, "A criterion") for name in asked]
    tested = {}
    if counts_in_place(X, names, permutations) and sample_weight is None:
        tally = tally_partitions(X, y, names, bins, task)[0]
        joints, features = tally.read()[0], tally.names
        warn_of_identifiers(features[column] for column in tally.identifiers.read())
        scored = {name: score_joints(joints, name) for name in names}
    else:
        matrix = without_identifiers(as_matrix(X))
        scorer = Scorer(*weighted_rows(matrix, y, sample_weight, task), bins, n_neighbors, n_jobs)
        if criteria is None and scorer.target.numbers is not None:
            names = [name for name in names if name not in NEED_CLASSES]
        scored = {name: scorer.score(name) for name in names}
        features = matrix.names()
        if permutations:
            tested = scorer.permutation_p_values(scored, permutations, random_state, progress)
    if p_values and not permutations:
        tested = {name: scores.test() for name, scores in scored.items() if scores.test}
    columns = {name: scores.values for name, scores in scored.items()}
    columns |= {f"{name}_p": found for name, found in tested.items()}
    return pd.DataFrame(columns, pd.Index(features, name="feature"))


class RunningScores:
    """What a criterion needs of the rows so far: counts or moments, never the rows."""

    def __init__(self, criterion: str, bins: BinsOption, task: str, earlier: Scorer | None = None) -> None:
        self.criterion, self.task = criterion, task
        self.identifiers = RunningIdentifiers(earlier.matrix.blanked if earlier else None)
        self._tally, self._sums = Tally(bins, self.identifiers), RunningMoments()
        self._counted: tuple[Any, ...] | None = None
        """What `fit` counted. It goes into the tally only if a batch follows."""
        self._design: Design | None = None
        if earlier is not None:
            self._settle_task(earlier.target)
            if criterion in ON_TABLES:
                self._counted = earlier.joints, earlier.matrix.coders, earlier.target.labels
            else:
                self._sums, self._design = earlier.sums, earlier.design_with_gaps

    def add(self, table: Any, y: Any, weights: Floats | None, names: Callable[[], list[str]]) -> None:
        """Take in a batch. `names` gives the columns' names, should they be needed."""
        if weights is not None and not weights.all():
            rows = np.flatnonzero(weights)
            table = table.tocsr()[rows] if hasattr(table, "tocsr") else as_frame(table).iloc[rows]
            y, weights = as_labels(y, len(weights))[rows], weights[rows]
        target = read_target(y, table.shape[0], self.task, whole=False, weights=weights)
        check_target(self.criterion, target)
        if self.criterion not in ON_TABLES:
            self._add_moments(table, target)
        elif target.numbers is not None:
            raise InputError(
                f"partial_fit cannot bin a continuous y for {self.criterion!r}. "
                "Cut y into classes, or use 'pearson'."
            )
        else:
            if self._counted:
                self._tally.resume(names(), *self._counted)
                self._counted = None
            self._tally.add(table, target)
        self._settle_task(target)

    def count_partitions(self, table: Any, y: Any) -> None:
        """Start from the counts of a whole Dask frame."""
        self._tally, target = tally_partitions(table, y, [self.criterion], self._tally.bins, self.task)
        self.identifiers = self._tally.identifiers
        self._settle_task(target)

    def read(self) -> tuple[Scores, Joints | None]:
        labels = self._tally.labels or self._sums.labels
        if self.task == "classification" and len(labels) < 2:
            raise InputError(
                f"Every row so far is of one class, {labels[0]}, so no feature can be scored yet."
            )
        if self._design is not None:
            sums = self._sums.moments.without(self.identifiers.read())
            return score_moments(sums, self._design, self.criterion), None
        joints = self._tally.read()[0]
        return score_joints(joints, self.criterion), joints

    def _settle_task(self, target: CodedTarget) -> None:
        self.task = "classification" if target.numbers is None else "regression"

    def _add_moments(self, table: Any, target: CodedTarget) -> None:
        matrix = as_matrix(table)
        if text := [*matrix.coders, *(self._design.coders if self._design else ())]:
            raise InputError(
                f"Column {matrix.name(text[0])!r} holds text, which partial_fit takes only with a criterion "
                "on counts, such as 'mutual_information'."
            )
        matrix.refuse_infinity()
        self._sums.add(matrix.values, target)
        self.identifiers.add(matrix)
        self._design = self._design or Design(matrix, fills=False)
