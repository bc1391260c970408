"""The `y` of a fit, checked for what would make a model meaningless."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from pgfs._utils.names import Names
from pgfs.errors import Hint, InputError
from pgfs.tables.frames import as_frame, code_labels, has_names

_MANY_CLASSES, _ROWS_A_CLASS = 32, 4


def label_frame(frame: pd.DataFrame, y: Any, columns: Names) -> pd.DataFrame:
    """A column for each target, indexed like `frame`, under a name that none of `columns` has."""
    if y is None:
        raise InputError("Learning from a table requires y to be passed, but the target y is None.")
    labels, n_classes = {}, 0
    for name, values in _split(y.toarray() if hasattr(y, "toarray") else y).items():
        coder, classes = code_labels(values, name)
        if len(classes) != len(frame):
            raise InputError(f"The table has {len(frame)} rows, but there are {len(classes)} labels.")
        if name in frame and np.array_equal(frame[name].to_numpy(object), np.asarray(values, object)):
            raise InputError(f"The target {name!r} is also a column of the table. Drop it from X.")
        count = len(coder.labels)
        if count > max(_MANY_CLASSES, len(frame) / _ROWS_A_CLASS) and isinstance(coder.labels[0], Real):
            raise InputError(
                f"The target {name!r} looks continuous: it has {count} different numbers in {len(frame)} "
                "rows.",
                Hint(
                    "Cut it into classes first, for instance with pandas.qcut.",
                    command="Cut it into classes first.",
                ),
            )
        while columns.matches(name) or name in labels:
            name += "_"
        labels[name], n_classes = pd.Index(coder.labels).take(classes), max(n_classes, count)
    if n_classes == 1 and frame.shape[1]:
        raise InputError(
            f"The target {name!r} has only one class, {coder.labels[0]!r}, so there is nothing to decide."
        )
    return pd.DataFrame(labels).set_axis(frame.index)


def _split(y: Any) -> dict[str, Any]:
    shape = np.asarray(y, object).shape
    if len(shape) == 2 and shape[1] > 1:
        named = as_frame(y).items()
        return {str(name) if has_names(y) else f"y{index}": own for index, (name, own) in enumerate(named)}
    name = next(iter(y.columns), None) if hasattr(y, "columns") else getattr(y, "name", None)
    y = column_or_1d(y, warn=True) if shape[1:] == (1,) else y
    return {name if isinstance(name, str) and name else "class": y}
