"""A target that may be classes or numbers."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Floats
from pgfs.errors import InputError, TooLargeError
from pgfs.tables.cuts import quantile_cuts
from pgfs.tables.frames import as_array, code_labels

TASKS = ("auto", "classification", "regression")
_FEW_CLASSES = 20


class Target(NamedTuple):
    """Each row's class. A numeric target has `numbers` too, and its quantile bins for classes."""

    classes: NDArray[np.uint16]
    labels: tuple[Any, ...]
    numbers: Floats | None = None

    @classmethod
    def of_codes(cls, codes: NDArray[np.integer]) -> Self:
        ordered = np.sort(codes)
        present = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        return cls(_narrow(present.searchsorted(codes), len(present)), tuple(present.tolist()))

    @property
    def n_classes(self) -> int:
        return len(self.labels)

    def rows(self, rows: NDArray[Any]) -> "Target":
        return Target(self.classes[rows], self.labels, None if self.numbers is None else self.numbers[rows])

    def after(self, earlier: tuple[Any, ...]) -> tuple["Target", NDArray[np.integer]]:
        """This batch with the classes of earlier ones added, and where those lie among them all."""
        if self.labels == earlier or not earlier:
            return self, np.arange(len(earlier))
        labels = max(earlier, self.labels, key=len)
        if len({*earlier, *self.labels}) > len(labels):
            labels = code_labels([*earlier, *self.labels], "y")[0].labels
        place = {label: position for position, label in enumerate(labels)}
        classes = _narrow(np.array([place[label] for label in self.labels]), len(labels))[self.classes]
        return Target(classes, labels), np.array([place[label] for label in earlier], np.intp)

    def responses(self) -> Floats:
        """Columns for a linear model to fit: the numbers, or an indicator a class (one for two classes)."""
        if self.numbers is not None:
            return self.numbers[:, None]
        indicated = np.arange(self.n_classes == 2, self.n_classes)
        return (self.classes[:, None] == indicated).astype(np.float64)


def default_bins(n_rows: int) -> int:
    """The cube root of the number of rows, from 4 to 10."""
    return min(max(round(n_rows ** (1 / 3)), 4), 10)


def as_labels(y: Any, n_rows: int | None = None) -> NDArray[Any]:
    """A flat array with a label for each row."""
    if y is None:
        raise InputError("Selection requires y to be passed, but the target y is None.")
    labels = as_array(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"y should be a 1d array with a label for each row, not of shape {labels.shape}.")
    if n_rows not in (None, len(labels)):
        raise InputError(f"The table has {n_rows} rows, but there are {len(labels)} labels.")
    return pd.Series(labels).infer_objects().to_numpy() if labels.dtype == object else labels


def is_numeric(labels: NDArray[Any], task: str = "auto", whole: bool = True) -> bool:
    """Whether labels are measurements: they have fractions, or many values of which a tenth occur once.

    Rare values say nothing in a batch that is not the `whole` table.
    """
    if task not in TASKS:
        raise InputError(f"task must be one of {TASKS}, not {task!r}.")
    if task != "auto" or labels.dtype.kind not in "iuf":
        return task == "regression"
    if labels.dtype.kind == "f" and (labels != np.floor(labels))[np.isfinite(labels)].any():
        return True
    if not whole or float(labels.max()) - float(labels.min()) < _FEW_CLASSES:
        return False
    counts = np.unique(labels, return_counts=True)[1]
    return len(counts) > _FEW_CLASSES and bool((counts == 1).mean() >= 0.1)


def read_target(y: Any, n_rows: int | None = None, task: str = "auto", *, whole: bool = True) -> Target:
    """Code the labels. Unless they are only a batch of the `whole`, they must differ.

    >>> read_target(["ill", "well", "ill"]).classes.tolist(), read_target([0.5, 2.5]).numbers.tolist()
    ([0, 1, 0], [0.5, 2.5])
    """
    labels = as_labels(y, n_rows)
    if not len(labels):
        raise InputError("There are no rows, and at least one is required.")
    if is_numeric(labels, task, whole):
        numbers = pd.to_numeric(labels, errors="coerce").astype(np.float64)
        if len(bad := np.flatnonzero(~np.isfinite(numbers))):
            raise InputError(
                f"The target must be a finite number, but at position {bad[0]} is {labels[bad[0]]}."
            )
        cuts = quantile_cuts(numbers, default_bins(len(numbers)))
        target = Target.of_codes(np.searchsorted(cuts, numbers, "right"))._replace(numbers=numbers)
    elif labels.dtype.kind in "biu":  # the common case, a hundred microseconds sooner
        target = Target.of_codes(labels)
    else:
        coder, classes = code_labels(labels, "y")
        target = Target(_narrow(classes, len(coder.labels)), coder.labels)
    if whole and target.n_classes < 2:
        raise InputError(
            f"y holds one class or value only, {labels[0]}, so no feature can tell anything of it."
        )
    return target


def _narrow(classes: NDArray[np.integer], n_classes: int) -> NDArray[np.uint16]:
    if n_classes > 2**16:
        raise TooLargeError(f"y has {n_classes:,} classes, and the limit is {2**16:,}.")
    return classes.astype(np.uint16)
