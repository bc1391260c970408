"""Scores of single features, kept up to date as rows arrive."""

from collections.abc import Callable
from typing import Any

from pgfs.errors import InputError
from pgfs.measures.moments import RunningMoments
from pgfs.selection.catalogue import ON_TABLES, Scores, check_target, score_joints, score_moments
from pgfs.selection.scoring import Scorer, tally_partitions
from pgfs.tables.binning import BinsOption
from pgfs.tables.identifiers import RunningIdentifiers
from pgfs.tables.matrix import Design, as_matrix
from pgfs.tables.packed import Joints
from pgfs.tables.streamed import Tally
from pgfs.tables.targets import CodedTarget, read_target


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

    def add(self, table: Any, y: Any, names: Callable[[], list[str]]) -> None:
        """Take in a batch. `names` gives the columns' names, should they be needed."""
        target = read_target(y, table.shape[0], self.task, whole=False)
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
            return score_moments(
                self._sums.moments.without(self.identifiers.read()), self._design, self.criterion
            ), None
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
