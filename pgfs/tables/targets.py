"""The `y` of a fit: whether it holds classes or numbers, and its codes."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Floats
from pgfs._utils.names import Names
from pgfs._utils.options import one_of
from pgfs.errors import CellError, Hint, InputError, InputWarning, TooLargeError
from pgfs.tables.binning import default_bins, quantile_cuts
from pgfs.tables.coders import Categories
from pgfs.tables.frames import as_array, as_frame, has_names

TASKS = ("auto", "classification", "regression")
_FEW_CLASSES = 20
_MANY_CLASSES, _ROWS_A_CLASS = 32, 4
_FOR_NUMBERS = Hint(
    "Predict numbers with AcquisitionRegressor, or cut them into classes with pandas.qcut.",
    command="Predict numbers with --task regression, or cut them into classes.",
)


def code_labels(labels: Any, name: str = "class") -> tuple[Categories, NDArray[np.int32]]:
    """The sorted classes, in the labels' own type, and each row's class.

    >>> classes, codes = code_labels(["ill", "well", "ill"])
    >>> classes.labels, codes.tolist()
    (('ill', 'well'), [0, 1, 0])
    """
    values = as_array(labels)
    if values.ndim != 1:
        raise InputError(f"y should be a 1d array with a label for each row, not of shape {values.shape}.")
    cells = pd.Series(values).infer_objects()
    _refuse_complex(cells, name)
    try:
        codes, classes = pd.factorize(cells, sort=True)
    except TypeError as error:
        raise CellError(f"Each label of the target {name!r} must be a single value ({error}).") from None
    if len(empty := np.flatnonzero(codes < 0)):
        raise InputError(
            f"The target {name!r} is missing (None or NaN) in {len(empty)} of {len(codes)} rows, first at "
            f"position {empty[0]}. Drop those rows or label them."
        )
    for label in classes.tolist():
        if isinstance(label, float) and not label.is_integer():
            raise InputError(
                f"Unknown label type: the target {name!r} is continuous, with values such as {label}.",
                _FOR_NUMBERS,
            )
    return Categories(name, classes.tolist()), codes.astype(np.int32)


def _refuse_complex(labels: Any, name: str) -> None:
    if labels.dtype.kind == "c":
        raise InputError(f"Complex data not supported, as in the target {name!r}.")


class CodedTarget(NamedTuple):
    """Each row's class. A numeric target has `numbers` too, and its quantile bins for classes."""

    classes: NDArray[np.uint16]
    labels: tuple[Any, ...]
    numbers: Floats | None = None
    weights: Floats | None = None
    """As `as_weights` gives them."""

    @classmethod
    def of_codes(cls, codes: NDArray[np.integer]) -> Self:
        ordered = np.sort(codes)
        present = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        return cls(_narrow(present.searchsorted(codes), len(present)), tuple(present.tolist()))

    @property
    def n_classes(self) -> int:
        return len(self.labels)

    def rows(self, rows: NDArray[Any]) -> "CodedTarget":
        numbers, weights = (None if own is None else own[rows] for own in (self.numbers, self.weights))
        return CodedTarget(self.classes[rows], self.labels, numbers, weights)

    def after(self, earlier: tuple[Any, ...]) -> tuple["CodedTarget", NDArray[np.integer]]:
        """This batch with the classes of earlier ones added, and where those lie among them all."""
        if self.labels == earlier or not earlier:
            return self, np.arange(len(earlier))
        labels = max(earlier, self.labels, key=len)
        if len({*earlier, *self.labels}) > len(labels):
            labels = code_labels([*earlier, *self.labels], "y")[0].labels
        place = {label: position for position, label in enumerate(labels)}
        classes = _narrow(np.array([place[label] for label in self.labels]), len(labels))[self.classes]
        places = np.array([place[label] for label in earlier], np.intp)
        return CodedTarget(classes, labels, None, self.weights), places

    def responses(self) -> Floats:
        """Columns for a linear model to fit: the numbers, or an indicator a class (one for two classes)."""
        if self.numbers is not None:
            return self.numbers[:, None]
        indicated = np.arange(self.n_classes == 2, self.n_classes)
        return (self.classes[:, None] == indicated).astype(np.float64)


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


def flat_target(y: Any) -> Any:
    """y, flattened with scikit-learn's warning if it is a table of one column."""
    if np.ndim(y if hasattr(y, "shape") else np.asarray(y, object)) != 2:
        return y
    from sklearn.utils import column_or_1d

    return column_or_1d(y, warn=True)


def is_numeric(y: Any, task: str = "auto", whole: bool = True) -> bool:
    """Whether a target holds numbers and not classes. This is the one rule, unless `task` says which.

    Numbers have fractions, or over 20 values of which a tenth occur once. Rare values say nothing in a batch
    that is not the `whole` table. Text, booleans and a categorical type are always classes.

    >>> is_numeric([0.5, 2]), is_numeric(np.arange(260) % 26), is_numeric(np.arange(260))
    (True, False, True)
    """
    if one_of(task, TASKS, "task") != "auto" or isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return task == "regression"
    labels = as_labels(y)
    if labels.dtype.kind == "f":
        labels = labels[np.isfinite(labels)]
        if (labels != np.floor(labels)).any():
            return True
    if not whole or labels.dtype.kind not in "iuf" or len(labels) <= _FEW_CLASSES:
        return False
    if float(labels.max()) - float(labels.min()) < _FEW_CLASSES:
        return False
    counts = np.unique(labels, return_counts=True)[1]
    return len(counts) > _FEW_CLASSES and bool((counts == 1).mean() >= 0.1)


def target_numbers(y: Any, name: str = "y") -> Floats:
    """A numeric target as floats, every one finite."""
    labels = as_labels(y)
    parsed = pd.to_numeric(labels, errors="coerce")
    _refuse_complex(parsed, name)
    numbers = np.asarray(parsed, np.float64)
    if len(bad := np.flatnonzero(~np.isfinite(numbers))):
        raise InputError(
            f"The target {name!r} must be a finite number, but at position {bad[0]} is {labels[bad[0]]}."
        )
    return numbers


def read_target(
    y: Any,
    n_rows: int | None = None,
    task: str = "auto",
    *,
    whole: bool = True,
    weights: Floats | None = None,
) -> CodedTarget:
    """Code the labels. Unless they are only a batch of the `whole`, they must differ.

    >>> read_target(["ill", "well", "ill"]).classes.tolist(), read_target([0.5, 2.5]).numbers.tolist()
    ([0, 1, 0], [0.5, 2.5])
    """
    labels = as_labels(y, n_rows)
    if not len(labels):
        raise InputError("There are no rows, and at least one is required.")
    if is_numeric(y if isinstance(y, pd.Series | pd.Categorical) else labels, task, whole):
        numbers = target_numbers(labels)
        n_bins = default_bins(len(numbers) if weights is None else weights.sum())
        cuts = quantile_cuts(numbers, n_bins, weights)
        target = CodedTarget.of_codes(np.searchsorted(cuts, numbers, "right"))._replace(numbers=numbers)
    elif labels.dtype.kind in "biu":  # the common case, a hundred microseconds sooner
        target = CodedTarget.of_codes(labels)
    else:
        coder, classes = code_labels(labels, "y")
        target = CodedTarget(_narrow(classes, len(coder.labels)), coder.labels)
    if whole and target.n_classes < 2:
        raise InputError(
            f"y holds one class or value only, {labels[0]}, so no feature can tell anything of it."
        )
    return target if weights is None else target._replace(weights=weights)


def _narrow(classes: NDArray[np.integer], n_classes: int) -> NDArray[np.uint16]:
    if n_classes > 2**16:
        raise TooLargeError(f"y has {n_classes:,} classes, and the limit is {2**16:,}.")
    return classes.astype(np.uint16)


def label_frame(frame: pd.DataFrame, y: Any, columns: Names, task: str = "classification") -> pd.DataFrame:
    """A column for each target, indexed like `frame`, under a name that none of `columns` has.

    It refuses whatever would make a model of classes, or for the task "regression" of numbers, meaningless.
    """
    if y is None:
        raise InputError("Learning from a table requires y to be passed, but the target y is None.")
    labels: dict[str, Any] = {}
    for name, values in _split(y.toarray() if hasattr(y, "toarray") else y, task).items():
        checked = target_numbers(values, name) if task == "regression" else _checked_classes(values, name)
        if len(checked) != len(frame):
            raise InputError(f"The table has {len(frame)} rows, but there are {len(checked)} labels.")
        if name in frame and np.array_equal(frame[name].to_numpy(object), np.asarray(values, object)):
            raise InputError(f"The target {name!r} is also a column of the table. Drop it from X.")
        while columns.matches(name) or name in labels:
            name += "_"
        labels[name] = checked
    targets = pd.DataFrame(labels).set_axis(frame.index)
    if frame.shape[1] and targets.nunique().max() == 1:
        kind = "value" if task == "regression" else "class"
        only = targets[name].tolist()[0]
        rows = " in its 1 sample" if len(frame) == 1 else ""
        raise InputError(
            f"The target {name!r} has only one {kind}{rows}, {only!r}, so there is nothing to decide."
        )
    return targets


def _checked_classes(values: Any, name: str) -> pd.Index:
    coder, classes = code_labels(values, name)
    if is_numeric(values):
        found = (
            f"The target {name!r} looks continuous: it has {len(coder.labels)} different numbers in "
            f"{len(classes)} rows."
        )
        if len(coder.labels) > max(_MANY_CLASSES, len(classes) / _ROWS_A_CLASS):
            raise InputError(found, _FOR_NUMBERS)
        warnings.warn(InputWarning(f"{found} Each is taken for a class.", _FOR_NUMBERS), stacklevel=5)
    return pd.Index(coder.labels).take(classes)


def _split(y: Any, task: str) -> dict[str, Any]:
    shape = np.asarray(y, object).shape
    if len(shape) == 2 and shape[1] > 1:
        named = as_frame(y).items()
        return {str(name) if has_names(y) else f"y{index}": own for index, (name, own) in enumerate(named)}
    name = next(iter(y.columns), None) if hasattr(y, "columns") else getattr(y, "name", None)
    y = flat_target(y)
    return {name if isinstance(name, str) and name else "target" if task == "regression" else "class": y}
