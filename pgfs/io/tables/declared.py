"""ARFF and svmlight: text files that declare their columns' types. Rows are numbered from 1."""

import re
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from pgfs.errors import FormatError
from pgfs.io.tables.limits import check_cells, check_columns, check_unpacked

_ATTRIBUTE = re.compile(
    r"""@attribute\s+('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s{]+)\s*(.*)""", re.IGNORECASE
)
_READ_AS = {"date": "string", "integer": "numeric"}
"""To Weka an integer is any number, but liac-arff would cut off its decimals."""


def read_arff(lines: Iterable[str]) -> pd.DataFrame:
    """Nominal attributes become categories, even where their states are digits. Dates stay text."""
    import arff

    try:
        content = arff.load(map(_tidied, _checked_arff(lines)))
    except arff.ArffException as error:
        error.message = error.message.replace("%d", str(error.line))  # its own text fails on a % in the file
        raise FormatError(error.message) from None
    cells = np.array(content["data"], object).reshape(-1, len(content["attributes"]))
    columns = zip(content["attributes"], cells.T, strict=True)
    frame = pd.DataFrame({name: _arff_column(values, kind) for (name, kind), values in columns}, copy=False)
    return frame.set_axis(row_numbers(len(frame)))


def read_svmlight(stream: BinaryIO, expected: Iterable[str]) -> pd.DataFrame:
    """Sparse columns, x7 for index 7, and then the label, as `class`.

    Whether indices start at 0 or 1, a column has one name in every file. Those that a model expects are
    there even if all zero.
    """
    from sklearn.datasets import load_svmlight_file

    matrix, labels = load_svmlight_file(stream, zero_based=True)
    indices = [int(name[1:]) for name in expected if re.fullmatch("x[0-9]+", name)]
    start, stop = (
        min([*indices, int(matrix.indices.min(initial=1)), 1]),
        max([*indices, matrix.shape[1] - 1]) + 1,
    )
    check_columns(stop)
    matrix.resize(len(labels), stop)
    matrix, names = matrix[:, start:], [f"x{index}" for index in range(start, stop)]
    frame = pd.DataFrame.sparse.from_spmatrix(matrix, row_numbers(len(labels)), names)  # type: ignore[attr-defined]
    if frame.dtypes.iloc[0].fill_value != 0:  # pandas 3.0 takes the cells that are left out for NaN
        columns = {name: column.array for name, column in frame.items()}
        for column in columns.values():
            column.fill_value = 0.0
        frame = pd.DataFrame(columns, frame.index, copy=False)
    frame["class"] = _whole_if_possible(labels)
    return frame


def _checked_arff(lines: Iterable[str]) -> list[str]:
    """The lines, unless their cells, at a byte each, are too many. A sparse row has every column."""
    kept = list(lines)
    starts = [line.lstrip()[:2].lower() for line in kept]
    cells = starts.count("@a") * sum(start[:1] not in ("", "@", "%") for start in starts)
    check_cells(cells)
    check_unpacked(cells, sum(map(len, kept)))
    return kept


def _tidied(line: str) -> str:
    """A line as liac-arff needs it, which is stricter about declarations than Weka is."""
    if not (line := line.strip()).startswith("@"):
        return line
    if not (attribute := _ATTRIBUTE.fullmatch(line)):
        return " ".join(line.split(None, 1))
    name, kind = attribute.groups()
    if not kind.startswith("{"):
        kind = re.split(r"[\s%]", kind)[0]  # without a date's pattern, a range or a comment
    return f"@attribute {name} {_READ_AS.get(kind.lower(), kind)}"


def _arff_column(values: np.ndarray, kind: str | list[str]) -> Any:
    if isinstance(kind, list):
        return pd.Categorical(values, list(dict.fromkeys(state for state in kind if state is not None)))
    return pd.Series(values).infer_objects() if kind == "STRING" else _whole_if_possible(values.astype(float))


def _whole_if_possible(numbers: np.ndarray) -> np.ndarray:
    is_whole = (np.abs(numbers) < 2**53).all() and (numbers % 1 == 0).all()
    return numbers.astype(np.int64) if is_whole else numbers


def row_numbers(count: int, done: int = 0) -> pd.RangeIndex:
    return pd.RangeIndex(done + 1, done + 1 + count)
