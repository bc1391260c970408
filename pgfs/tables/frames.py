"""Whatever holds a user's table and labels becomes pandas."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs.errors import InputError


def as_frame(table: Any) -> pd.DataFrame:
    """A pandas or polars frame, an array or a list of rows, with text for column names.

    Columns that come without names are called x0, x1 and so on.

    >>> as_frame([[1.5, "red"], [None, "blue"]]).columns.tolist()
    ['x0', 'x1']
    """
    if hasattr(table, "tocsr"):
        raise InputError("A sparse table is not supported here. Make it dense with .toarray().")
    if isinstance(table, pd.DataFrame):
        frame = table
    elif is_dask(table):
        frame = table.compute()
    elif hasattr(table, "get_columns"):  # polars
        frame = _from_polars(table)
    elif isinstance(table, dict) or (isinstance(table, list) and table and isinstance(table[0], dict)):
        try:
            frame = pd.DataFrame(table)
        except ValueError:
            raise InputError("A table needs columns of equal length, each a list or an array.") from None
    else:
        cells = as_array(table)
        if cells.ndim != 2:
            raise InputError(
                f"A table needs rows of equal length, but this one has shape {cells.shape}. Reshape your "
                "data with .reshape(-1, 1) if it is one column, or .reshape(1, -1) if it is one row."
            )
        frame = pd.DataFrame(cells).infer_objects()
    given = frame.columns.tolist()
    names = [*map(str, given)] if has_names(frame) else [f"x{position}" for position in range(len(given))]
    if len(set(names)) < len(names):
        raise InputError(f"More than one column is called {Counter(names).most_common(1)[0][0]!r}.")
    if names != given:
        frame = frame.copy(deep=False)  # `set_axis` would copy the cells too, before pandas 3
        frame.columns = pd.Index(names)
    return frame


def as_array(cells: Any) -> NDArray[Any]:
    """Left to itself, NumPy turns a list of numbers and text into text, and uncovers masked cells.

    >>> as_array(np.ma.masked_equal([1, -999], -999)).tolist(), as_array([1, "a"]).tolist()
    ([1.0, nan], [1, 'a'])
    """
    if isinstance(cells, np.ma.MaskedArray) and np.ma.is_masked(cells):
        return np.ma.filled(cells.astype(float if cells.dtype.kind in "iuf" else object), np.nan)
    return np.asarray(cells, dtype=object if isinstance(cells, list | tuple) else None)


def refuse_empty(shape: tuple[int, ...]) -> None:
    if 0 in shape:
        lacking = "feature" if shape[0] else "sample"
        raise InputError(f"The table has 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required.")


def is_dask(table: Any) -> bool:
    return hasattr(table, "to_delayed") and hasattr(table, "columns")


def has_names(table: Any) -> bool:
    """Whether a table's columns have names, and not merely positions."""
    return hasattr(table, "columns") and any(name != at for at, name in enumerate(table.columns))


def _from_polars(table: Any) -> pd.DataFrame:
    """polars' own conversion is slow on a wide table of numbers."""
    types = set(table.dtypes)
    if len(types) == 1 and types.pop().is_numeric() and not any(table.null_count().row(0)):
        return pd.DataFrame(table.to_numpy(), columns=table.columns, copy=False)
    return pd.DataFrame({column.name: _polars_cells(column) for column in table.get_columns()})


def _polars_cells(column: Any) -> Any:
    if column.dtype.is_integer() and column.null_count():  # as floats, a shuffled identifier would pass
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    if column.dtype.is_numeric():
        return column.to_numpy()
    return column.to_pandas().array if str(column.dtype) == "String" else column.to_list()
