"""The criteria on single features by name, and how counts or moments become their scores."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pgfs._utils.arrays import Flags, Floats
from pgfs.errors import InputError
from pgfs.measures import criteria as tables
from pgfs.measures import moments
from pgfs.measures.moments import Moments
from pgfs.tables.binning import Binning
from pgfs.tables.matrix import Design
from pgfs.tables.packed import Joints
from pgfs.tables.targets import CodedTarget


class OnTable(NamedTuple):
    """A criterion on joint tables, and the test that gives its p-values."""

    score: Callable[[Joints], Floats]
    test: Callable[[Joints], Floats] | None = None


ON_TABLES = {
    "bayesian_accuracy": OnTable(tables.bayesian_accuracy),
    "balanced_accuracy": OnTable(tables.balanced_accuracy),
    "binormal_separation": OnTable(tables.binormal_separation),
    "f_measure": OnTable(tables.f_measure),
    "odds_ratio": OnTable(tables.odds_ratio),
    "chi_squared": OnTable(tables.chi_squared, tables.chi_squared_test),
    "relief": OnTable(tables.relief),
    "separability_split_value": OnTable(tables.separability_split_value),
    "kolmogorov": OnTable(tables.kolmogorov),
    "bayesian_measure": OnTable(tables.bayesian_measure),
    "kullback_leibler": OnTable(tables.mutual_information, tables.g_test),
    "jeffreys_matusita": OnTable(tables.jeffreys_matusita),
    "value_difference": OnTable(tables.value_difference),
    "mutual_information": OnTable(tables.mutual_information, tables.g_test),
    "gain_ratio": OnTable(tables.gain_ratio, tables.g_test),
    "symmetrical_uncertainty": OnTable(tables.symmetrical_uncertainty, tables.g_test),
    "j_measure": OnTable(tables.j_measure),
    "weight_of_evidence": OnTable(tables.weight_of_evidence),
    "mdl": OnTable(tables.mdl),
    "rescaled_accuracy": OnTable(tables.rescaled_accuracy),
    "log_odds_ratio": OnTable(tables.log_odds_ratio),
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
    """One criterion's verdict on every column."""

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
            f"{criterion!r} compares classes, but y is continuous. Use 'pearson' or 'mutual_information', "
            "or pass task='classification' if y's values are classes."
        )
