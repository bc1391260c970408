"""What kind of column some cells make: numbers, categories or an identifier.

The dense, packed and streamed forms of a table all ask here.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.names import composed
from pgfs.errors import CellError, InputError
from pgfs.tables.coders import (
    MISSING,
    Categories,
    Coder,
    Ignored,
    as_numbers,
    factorise,
    is_identifier,
    is_mixed,
)
from pgfs.tables.identifiers import may_be_issued, numbers_identify, text_identifies

_FEW_VALUES = 20
_UNCHANGED = bytes(range(256))
NUMBER_TYPES = ("integer", "floating", "mixed-integer-float", "decimal")
"""As pandas infers them."""


def code_text(
    name: str, column: pd.Series, most: int | None = None
) -> tuple[Coder, NDArray[np.integer]] | None:
    """A column's coder and codes, or None if it is meant as numbers. Each distinct value is read once.

    Every category is kept, unless there are more than `most`.

    >>> coder, codes = code_text("colour", pd.Series(["red", None, "blue"]))
    >>> coder.states, codes.tolist(), code_text("dose", pd.Series(["0.5", "2"]))
    (('blue', 'red'), [1, -1, 0], None)
    """
    cells, may_differ_in_type = column.array, is_mixed(column)
    if isinstance(cells, pd.Categorical):
        positions, labels = cells.codes, cells.categories.tolist()
        if len(labels) <= _FEW_VALUES:
            return _code_few(name, positions, labels)
    elif _has_numeric_type(name, column) or (may_differ_in_type and _holds_numbers(name, column.dropna())):
        return None
    else:
        positions, labels = factorise(column)
    counts = np.bincount(positions.astype(np.intp, copy=False) + 1, minlength=len(labels) + 1)[1:]
    if not isinstance(cells, pd.Categorical) and spells_numbers(labels, counts):
        return None
    coder = learn_categories(name, labels, counts, most)
    if may_differ_in_type:
        return coder, coder.code_column(column)
    codes = [
        coder.code(label) if rows else MISSING for label, rows in zip(labels, counts.tolist(), strict=True)
    ]
    narrow: Any = np.int8 if len(coder.states) < 128 else np.int32
    return coder, np.array([*codes, MISSING], narrow).take(positions)  # an empty cell's position is -1


def _code_few(name: str, positions: NDArray[np.int8], labels: list[Any]) -> tuple[Coder, NDArray[np.int8]]:
    """No rule on rare categories applies, so nothing is counted. Bytes are searched and mapped quickest."""
    cells = positions.astype(np.int8, copy=False).tobytes()
    present = {position: label for position, label in enumerate(labels) if position in cells}
    coder = _categories(name, list(present.values()))
    codes = bytearray(_UNCHANGED)
    for position, label in present.items():
        codes[position] = coder.code(str(label))
    return coder, np.frombuffer(cells if codes == _UNCHANGED else cells.translate(codes), np.int8)


def _has_numeric_type(name: str, column: pd.Series) -> bool:
    kind = column.dtype.kind
    if kind == "c":
        raise InputError(f"Complex data not supported, as in column {name!r}.")
    if kind in "mM":
        raise InputError(f"Column {name!r} holds dates or durations. Turn them into numbers, such as days.")
    return kind in "iuf"


def _holds_numbers(name: str, cells: pd.Series) -> bool:
    """Whether some objects are all numbers. One that is no scalar is an error."""
    if pd.api.types.infer_dtype(cells) in NUMBER_TYPES:
        return True
    for cell in cells.tolist():
        if not pd.api.types.is_scalar(cell):
            raise CellError(
                f"Column {name!r} holds a {type(cell).__name__}, but each cell of the argument must be a "
                "string, a number or a boolean."
            )
    return False


def spells_numbers(labels: Sequence[Any], counts: NDArray[Any]) -> bool:
    """Whether distinct values, so often each, are measurements, if with a stray word among them."""
    numbers = pd.to_numeric(np.array([str(label) for label in labels], object), errors="coerce")
    parsed = numbers == numbers
    if 2 * counts[parsed].sum() <= counts.sum():
        return False
    numbers = np.unique(numbers[parsed].astype(np.float64))
    return len(numbers) > _FEW_VALUES or bool((numbers != np.floor(numbers)).any())


def learn_categories(
    name: str, labels: Sequence[Any], counts: NDArray[Any], most: int | None = None
) -> Coder:
    """The coder of a text column, from its distinct values and the number of rows that hold each."""
    if text_identifies(name, counts):
        return Ignored(name, "identifier")
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if most is not None and len(commonest) > most:
        commonest = commonest[counts[commonest] > 1][:most]
    return _categories(name, [labels[position] for position in commonest.tolist()])


def _categories(name: str, labels: list[Any]) -> Coder:
    by_state = {composed(str(label)): label for label in reversed(labels)}  # 1 and "1" are one, as the first
    if not by_state:
        return Ignored(name, "empty")
    return Categories(name, [by_state[state] for state in sorted(by_state)], learned=True)


def find_identifiers(frame: pd.DataFrame, sparse: bool = False) -> list[str]:
    """The names of the columns that only name the rows. Dates, and cells that cannot be read, never do.

    With `sparse`, so do whole numbers that hardly repeat and may have been issued at random.

    >>> find_identifiers(pd.DataFrame({"patient_id": np.arange(300) // 10, "year": np.arange(300) + 1720}))
    ['patient_id']
    """
    found, kinds = [], np.array([kind.kind for kind in frame.dtypes], "U1")
    is_number = np.isin(kinds, list("iuf"))  # read together, since a wide table is slow to take apart
    plain = iter(frame.iloc[:, is_number].to_numpy(np.float64, na_value=np.nan).T)
    for at, name in enumerate(map(str, frame.columns.tolist())):
        with suppress(InputError):
            if not is_number[at] and (coded := code_text(name, frame.iloc[:, at], most=0)):
                if is_identifier(coded[0]):
                    found.append(name)
                continue
            numbers = next(plain) if is_number[at] else as_numbers(name, frame.iloc[:, at])
            numbers = numbers[np.isfinite(numbers)]
            if numbers_identify(name, numbers, kinds[at] != "f") or (sparse and may_be_issued(name, numbers)):
                found.append(name)
    return found
