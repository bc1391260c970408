"""What counts as a number or a gap in a cell, and how columns of such text become numbers."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pgfs._utils.arrays import Flags, Floats, Integers
from pgfs.io.tables.blocks import bytes_of, translated
from pgfs.io.tables.shapes import Shapes

GAPS = ("", "?", "NaN", "nan", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
"""Missing, unless a model has a state of that name."""
MISSING_WORDS = frozenset([*GAPS, "NA", "N/A", "n/a", "na", "<NA>", "None", "none", "NULL", "null", "-", "."])
"""Missing among numbers. Those that are no gaps are states among words."""

_SPACERS = " '\u2019\u00a0\u202f"
_SYMBOLS = "$€£¥₹%"
_MINUS = "\u2212"


def _number_pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACERS}][0-9]{{3}})+(?:[{decimal}][0-9]*)?"
    digits = rf"(?:(?:[0-9]+(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?|{grouped})"
    sign, symbol, gap = f"[-+{_MINUS}]?", f"[{_SYMBOLS}]", "[ \u00a0\u202f]?"
    prefix = f"(?:{sign}(?:{symbol}{gap})?|{symbol}{gap}{sign})"
    debit = rf"{symbol}?\({symbol}?{digits}\)"  # as accountants write a negative
    return f"^(?:{prefix}{digits}(?:{gap}{symbol})?|{debit}|{sign}[iI]nf(?:inity)?)$"


PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
"""For each decimal mark."""
_EITHER = re.compile("|".join(PATTERNS.values()))
_CODE = r"^0[0-9]+$|^[-+]?[0-9]{19,}$"
_WHOLE = r"^-?[0-9]{1,18}$"
_TOO_LONG_FOR_A_FLOAT = r"^[-+]?[0-9]{16,}$"


def is_number(cell: str) -> bool:
    return _EITHER.match(cell) is not None


def is_word(cell: str) -> bool:
    return cell not in MISSING_WORDS and not is_number(cell)


def are_codes(shapes: Shapes) -> Flags:
    """Columns of digits that are a name, such as 007: a number would not hold them all."""
    return shapes.any(_CODE) | (shapes.any(_TOO_LONG_FOR_A_FLOAT) & shapes.have_gaps())


def are_labels(shapes: Shapes) -> Flags:
    """Columns such as (1) and (2), or with mixed units."""
    n_units = np.sum([shapes.any(f"[{symbol}]") for symbol in _SYMBOLS], axis=0)
    return (shapes.any(r"^\(") & shapes.all(r"^\(")) | (n_units > 1) | (shapes.any("%") & ~shapes.all("%"))


def read_dressed(cells: Any, mark: str, is_percent: bool) -> NDArray[Any]:
    """One column of numbers, with any grouped thousands, symbols or brackets."""
    if (plain := read_plain(cells, 1, mark)) is not None:
        return plain.values[0].astype(np.int64) if plain.are_whole[0] else plain.values[0]
    thousands = "," if mark == "." else "."
    cells = pc.replace_substring_regex(cells, f"[+){thousands}{_SPACERS}{_SYMBOLS}]", "")
    cells = pc.replace_substring_regex(pc.replace_substring(cells, ",", "."), f"[({_MINUS}]", "-")
    is_whole = (
        not is_percent and not cells.null_count and pc.all(pc.match_substring_regex(cells, _WHOLE)).as_py()
    )
    values = cells.cast(pa.int64() if is_whole else pa.float64()).to_numpy(zero_copy_only=False)
    return values / 100 if is_percent else values


class Plain(NamedTuple):
    """Columns of numbers that had only signs, digits, exponents and one kind of mark, taken for decimals."""

    values: NDArray[Any]
    """A row for each column."""
    are_whole: Flags
    mark: str | None
    proves_mark: bool
    """Whether in some cell it could not have grouped thousands."""


def read_plain(cells: Any, n_columns: int, decimal: str | None) -> Plain | None:
    """Columns that lie end to end, or None unless all are plain. A look at the bytes settles most tables."""
    text, bounds = bytes_of(cells)
    if not len(text) or (lowest := text.min()) < ord("+") or (highest := text.max()) > ord("e"):
        return None
    lengths = np.diff(bounds)
    if np.count_nonzero(lengths) < len(cells) - cells.null_count or _has_leading_zero(text, bounds, lengths):
        return None
    marks = {mark: at for mark in PATTERNS if lowest <= ord(mark) and (at := text == ord(mark)).any()}
    mark = next(iter(marks), None)
    if len(marks) > 1 or (mark and decimal and mark != decimal):
        return None
    if mark == ",":
        cells = translated(cells, bytes.maketrans(b",", b"."))
    are_digits = not mark and lowest > ord("+") and highest <= ord("9") and not cells.null_count
    try:
        values = cells.cast(pa.int64() if are_digits else pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    if np.count_nonzero((values > -(10**15)) & (values < 10**15)) < len(cells) - cells.null_count:
        return None  # a long ID, or a word such as NAN
    values = values.reshape(n_columns, -1)
    if are_digits:
        return Plain(values, np.ones(n_columns, bool), None, False)
    are_whole = ~np.isnan(values).any(axis=1)
    starts = np.minimum(bounds[: -1 : values.shape[1]], len(text))
    fractional = np.append(marks[mark] | (text > ord("9")) if mark else text > ord("9"), False)
    are_whole &= ~np.logical_or.reduceat(fractional, starts)
    return Plain(values, are_whole, mark, mark is not None and _starts_decimals(marks[mark], bounds, values))


def _has_leading_zero(text: NDArray[np.uint8], bounds: Integers, lengths: Integers) -> bool:
    starts = bounds[:-1]
    seconds = text.take(starts[(text.take(starts, mode="clip") == ord("0")) & (lengths > 1)] + 1)
    return bool((seconds >= ord("0")).any())


def _starts_decimals(is_mark: Flags, bounds: Integers, values: Floats) -> bool:
    """Whether some mark is not as in 1.234: before the last three digits, and after one to three more."""
    ends = bounds[1:][np.diff(bounds) > 4]
    if np.count_nonzero(is_mark.take(ends - 4)) < np.count_nonzero(is_mark):
        return True
    sizes = np.abs(values)
    return bool((((sizes < 1) | (sizes >= 1000)) & (sizes % 1 > 0)).any())
