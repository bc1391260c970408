"""Columns of text become numbers or states, with the missing cells marked.

Cells stay in Arrow arrays, and only a column's distinct values or patterns are looked at in Python.
"""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pgfs._utils.names import Names, case_twins, composed
from pgfs.errors import FormatError, Hint, InputWarning
from pgfs.io.tables.options import Options
from pgfs.tables.coders import Bins
from pgfs.tables.intervals import NumericStates

TEXT = pa.large_string()
SET_DECIMAL = Hint("Set {decimal} to '.' or ','.")
_ERRORS: tuple[str, ...] = (
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NUM!",
    "#NAME?",
    "#NULL!",
    "#SPILL!",
    "#CALC!",
    "#ERROR!",
)
_ERRORS += ("#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#PYTHON!", "#GETTING_DATA")
NULL = "\0"
"""Stands for a cell that is missing whatever the column holds. No text file has this character."""
GAPS = ("", NULL, "?", "NaN", "nan", "\\N", "#N/A", *_ERRORS)
"""Missing, unless a model has a state of that name."""
_MISSING_WORDS = {*GAPS, "NA", "N/A", "n/a", "na", "<NA>", "None", "none", "NULL", "null", "-", "."}
"""Missing among numbers. Those that are no gaps are states among words."""
_SPACERS, _SYMBOLS, _MINUS = " '\u2019\u00a0\u202f", "$€£¥₹%", "\u2212"
_CODE = re.compile("0[0-9]+|[-+]?[0-9]{19,}|[0-9]{2,}[eE][0-9]+")
_FULL_WIDTH = re.compile("[\uff10-\uff19]")  # digits from East Asian keyboards
MANY_COLUMNS = 100
"""From here on, pandas is much faster with a matrix for each type than with separate columns."""
_BATCH_CELLS = 2**16
_MOST_SPELLINGS = 500


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACERS}][0-9]{{3}})+(?:[{decimal}][0-9]*)?"
    digits = rf"(?:(?:[0-9]+(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?|{grouped})"
    sign, symbol, gap = f"[-+{_MINUS}]?", f"[{_SYMBOLS}]", "[ \u00a0\u202f]?"
    prefix = f"(?:{sign}(?:{symbol}{gap})?|{symbol}{gap}{sign})"
    debit = rf"{symbol}?\({symbol}?{digits}\)"  # as accountants write a negative
    return re.compile(f"{prefix}{digits}(?:{gap}{symbol})?|{debit}|{sign}[iI]nf(?:inity)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def is_number(cell: str) -> bool:
    cell = unicodedata.normalize("NFKC", cell) if _FULL_WIDTH.search(cell) else cell
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def is_word(cell: str) -> bool:
    return cell not in _MISSING_WORDS and not is_number(cell)


class Block(NamedTuple):
    """Some rows that are not blank: their line numbers, and an Arrow array of trimmed text a column."""

    lines: NDArray[np.int64]
    columns: list[Any]


class ColumnReader:
    """Types a table's columns, and remembers from call to call which decimal mark the file uses.

    `separator` is None for a workbook. With `only_model`, columns that the model does not know stay text, so
    that their type cannot change from block to block.
    """

    def __init__(self, names: list[str], options: Options, separator: str | None, only_model: bool) -> None:
        self._names, self._options, self._separator, self._only_model = names, options, separator, only_model
        self._seen_marks: set[str] = set()
        self._gaps = gap_words(None, options)
        self._missing = {*_MISSING_WORDS - set(GAPS), *self._gaps}
        self._coders = [options.coder(name) for name in names]
        self._verbatim = set(map(Names(names if options.text else (), "column").index, options.text))
        self._verbatim |= {at for at, coder in enumerate(self._coders) if coder is None and only_model}

    def frame(self, blocks: list[Block]) -> pd.DataFrame:
        """The blocks as one frame, indexed by line."""
        lines = np.concatenate([block.lines for block in blocks])
        self._blocks, self._lines = blocks, lines
        numbers = self._numbers() if len(lines) else {}
        texts = self._texts([at for at in range(len(self._names)) if at not in numbers])
        if len(self._names) < MANY_COLUMNS:
            frame = pd.DataFrame(dict(sorted((numbers | texts).items())), copy=False)
        else:
            alike = [{at: own for at, own in numbers.items() if own.dtype.kind == kind} for kind in "if"]
            parts = [pd.DataFrame(np.array([*part.values()]).T, columns=[*part]) for part in alike if part]
            frame = pd.concat([*parts, pd.DataFrame(texts, range(len(lines)))], axis=1).sort_index(axis=1)
        frame.index, frame.columns = pd.Index(lines), pd.Index(self._names)
        return frame

    def _cells(self, positions: list[int]) -> Any:
        """Some columns, end to end."""
        return pa.concat_arrays(self._chunks(positions))

    def _chunks(self, positions: list[int]) -> list[Any]:
        return [block.columns[at] for at in positions for block in self._blocks]

    def _batches(self, positions: list[int]) -> Iterator[list[int]]:
        """Short columns are handled together, since a table may have thousands."""
        step = max(_BATCH_CELLS // max(len(self._lines), 1), 1)
        return (positions[start : start + step] for start in range(0, len(positions), step))

    def _texts(self, positions: list[int]) -> dict[int, Any]:
        texts, alike = {}, defaultdict(list)
        for at in positions:
            coder, is_verbatim = self._coders[at], at in self._verbatim
            # A block cannot know the commonest spelling, and need not: the model's coders forgive case.
            keeps_case = is_verbatim or self._only_model or (coder and bool(case_twins(coder.states)))
            gaps = self._gaps if coder is None else gap_words(coder, self._options)
            alike[None if is_verbatim else gaps, keeps_case].append(at)
        for (words, keeps_case), members in alike.items():
            for batch in self._batches(members):
                cells = pa.chunked_array(self._chunks(batch))
                if len(batch) == 1 and len(cells[:2000].unique()) > 1500:  # IDs, which are slow to hash
                    texts[batch[0]] = to_values(clean(cells.combine_chunks(), words))
                    continue
                coded = cells.dictionary_encode().combine_chunks()
                labels = clean(coded.dictionary, words)
                codes = coded.indices.to_numpy()
                may_merge = not keeps_case and len(labels) <= _MOST_SPELLINGS * len(batch)
                may_merge = may_merge and len(pc.utf8_lower(labels).unique()) < len(labels.unique())
                values = to_values(labels)
                if (
                    len(batch) == 1
                    and values.dtype != object
                    and not may_merge
                    and labels == coded.dictionary
                ):
                    texts[batch[0]] = to_values(cells)  # pandas 3 keeps Arrow's text, without a copy
                    continue
                for at, own in zip(batch, codes.reshape(len(batch), len(self._lines)), strict=True):
                    texts[at] = values.take(_merge_spellings(own, labels) if may_merge else own)
        return texts

    def _numbers(self) -> dict[int, NDArray[Any]]:
        """The columns that hold only numbers."""
        firsts = [cells[0].as_py() for cells in self._blocks[0].columns]
        words = set(filter(is_word, set(firsts) - self._missing))
        candidates = [
            at
            for at, coder in enumerate(self._coders)
            if firsts[at] not in words and at not in self._verbatim and _takes_numbers(coder)
        ]
        plain, others, batches = [], [], list(self._batches(candidates))
        while batches:
            batch = batches.pop()
            if found := self._read_plain(self._cells(batch), len(batch)):
                plain.append((batch, *found))
            elif len(batch) > 1:
                batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
            else:
                others += batch
        numbers: dict[int, NDArray[Any]] = {}
        marks = {at: self._fitting_marks(at) for at in others}
        for batch, mark, columns in plain:
            if mark is None or self._likely_marks(mark == ",") == {mark}:
                numbers.update(zip(batch, columns, strict=True))
            else:
                marks |= {at: self._fitting_marks(at) for at in batch}
        return numbers | {at: self._read_formatted(at, marks[at]) for at in sorted(marks) if marks[at]}

    def _read_plain(self, cells: Any, n_columns: int) -> tuple[str | None, list[NDArray[Any]]] | None:
        """The decimal mark and the columns, if the bytes show bare numbers that raise no doubt.

        This is a shortcut for `_read_formatted`, and settles most tables.
        """
        text, bounds = bytes_of(cells)
        if not len(text):
            return None
        gaps = (text.take(bounds[1:] - 1) - ord("0") > 9) | (bounds[1:] == bounds[:-1])
        if self._options.missing:
            gaps |= pc.is_in(cells, pa.array(self._options.missing, TEXT)).to_numpy(zero_copy_only=False)
        if gaps.any():
            if not self._missing.issuperset(cells.filter(gaps).unique().to_pylist()):
                return None
            text, bounds = bytes_of(cells := pc.if_else(gaps, pa.scalar("1", TEXT), cells))
        starts, ends, top = bounds[:-1], bounds[1:], text.max()
        zeros = np.flatnonzero(text.take(starts) == ord("0"))
        seconds = starts[zeros] + 1
        if ((text.take(seconds, mode="clip") >= ord("0")) & (seconds < ends[zeros])).any():  # as in 007
            return None
        if top > ord("9") and (text[1:][text[:-1] > ord("9")] > ord("-")).any():  # a letter, but for 1e-05
            return None
        written = text.tobytes()
        mark = next((mark for mark in ".," if mark.encode() in written), None)
        kind = "float64" if mark or gaps.any() or top > ord("9") or b"+" in written else "int64"
        try:
            cast = (_translated(cells, b",", b".") if mark == "," else cells).cast(kind)
        except pa.ArrowInvalid:
            return None
        values = np.frombuffer(cast.buffers()[1], kind, len(cast))  # `to_numpy` would be read-only
        if values.max() >= 10**15 or values.min() <= -(10**15):  # a float might lose an ID's last digits
            return None
        values, gaps = values.reshape(n_columns, -1), gaps.reshape(n_columns, -1)
        if kind == "int64":
            return None, [*values]
        if mark and _may_have_twins(text, ends, mark, values):
            return None
        if mark and mark not in self._seen_marks and _starts_decimals(text, ends, mark, values.ravel()):
            self._seen_marks.add(mark)
        are_floats = gaps.any(axis=1) | (n_columns == 1 and mark is not None)
        if not are_floats.all():
            is_fraction = (text > ord("9")) | (text == ord(mark or "."))
            are_floats |= np.logical_or.reduceat(is_fraction, starts[:: values.shape[1]])
        values = np.where(gaps, np.nan, values) if gaps.any() else values
        pairs = zip(values, are_floats.tolist(), strict=True)
        return mark, [own if is_float else own.astype(np.int64) for own, is_float in pairs]

    def _number_cells(self, at: int) -> Any:
        cells = _without(self._cells([at]), self._missing)
        is_wide = pc.match_substring_regex(cells, _FULL_WIDTH.pattern)
        return pc.if_else(is_wide, pc.utf8_normalize(cells, "NFKC"), cells) if is_wide.true_count else cells

    def _fitting_marks(self, at: int) -> set[str]:
        """The decimal marks under which a column is all numbers: both only if they give different ones."""
        cells = self._number_cells(at)
        # With every digit but 0 read as 1, a million numbers have few patterns.
        shapes = _translated(filled := cells.drop_null(), b"23456789", b"11111111").unique().to_pylist()
        allowed = self._options.decimal or _NUMBER
        marks = {mark for mark in allowed if all(map(_NUMBER[mark].fullmatch, shapes))}
        if not marks or _are_labels(shapes):
            return set()
        if self._coders[at] is None and self._are_codes(at, filled, shapes, cells.null_count > 0):
            return set()
        self._seen_marks |= marks if len(marks) == 1 else set()
        return marks if re.search("[.,]", "".join(shapes)) else {max(marks)}

    def _are_codes(self, at: int, cells: Any, shapes: list[str], has_gaps: bool) -> bool:
        """Whether digits are names, such as 007, that numbers would not keep whole or apart."""
        is_long = has_gaps and any(re.fullmatch("[-+]?[01]{16,}", shape) for shape in shapes)
        if is_long or any(map(_CODE.fullmatch, shapes)):
            return True
        may_be_codes = not (self._options.are_prices or self._options.decimal)
        if not may_be_codes or not all(re.fullmatch("1[01]*([.,][01]{1,2})?", shape) for shape in shapes):
            return False
        distinct = set(cells.unique().to_pylist())
        twins = [cell for cell in distinct if re.search("[.,].0$", cell) and cell[:-1] in distinct]
        if twin := min(twins, default=None):
            message = f"Column {self._names[at]!r} has both {twin[:-1]} and {twin}, so it was kept as text."
            warnings.warn(InputWarning(message, Hint("If they are one number, set {decimal}.")), stacklevel=2)
        return bool(twins)

    def _likely_marks(self, has_comma: bool) -> set[str]:
        """What the rest of the file says of a column of values such as 1.234 or 1,234."""
        if self._options.decimal:
            return {self._options.decimal}
        seen = self._seen_marks if len(self._seen_marks) == 1 else set()
        if has_comma or self._separator == ";":  # the habit of countries where 1.234 is a thousand and more
            return seen
        if self._separator is None:  # a workbook's own numbers, whatever was typed beside them
            return {"."}
        return seen | {"."} if self._separator == "," else seen or {"."}

    def _read_formatted(self, at: int, marks: set[str]) -> NDArray[Any]:
        """A column of numbers, with any grouped thousands, symbols or brackets."""
        cells = self._number_cells(at)
        text = bytes_of(cells.drop_null())[0].tobytes()
        if len(marks) > 1 and len(marks := self._likely_marks(b"," in text)) != 1:
            row = pc.index(pc.match_substring_regex(cells, "[.,]"), True).as_py()
            raise FormatError(
                f"Line {self._lines[row]}: in {cells[row].as_py()!r}, under {self._names[at]!r}, the mark "
                "could start decimals or group thousands.",
                SET_DECIMAL,
            )
        thousands = "," if "." in marks else "."
        cells = pc.replace_substring_regex(cells, f"[+){thousands}{_SPACERS}{_SYMBOLS}]", "")
        cells = pc.replace_substring_regex(pc.replace_substring(cells, ",", "."), f"[({_MINUS}]", "-")
        is_whole = pc.all(pc.match_substring_regex(cells, "^-?[0-9]{1,18}$"), skip_nulls=False).as_py()
        values = cells.cast(pa.int64() if is_whole else pa.float64()).to_numpy(zero_copy_only=False)
        return values / 100 if b"%" in text else values.copy()


def _takes_numbers(coder: Any) -> bool:
    if isinstance(coder, NumericStates):  # a state such as None must not be taken for a gap
        return not any(map(Names(coder.states).matches, _MISSING_WORDS))
    return isinstance(coder, Bins | None)


def _may_have_twins(text: Any, ends: Any, mark: str, columns: NDArray[Any]) -> bool:
    """Whether one of the columns may hold both 250.1 and 250.10."""
    firsts = columns[:, :100]
    fits = ((firsts >= 1) & (firsts.round(2) == firsts)).all(axis=1)
    if not fits.any() or not (padded := text.take(ends - 1) == ord("0")).any():
        return False
    one, two = (text.take(ends - n, mode="clip").reshape(columns.shape) == ord(mark) for n in (2, 3))
    return bool((fits & one.any(axis=1) & (two & padded.reshape(two.shape)).any(axis=1)).any())


def _starts_decimals(text: Any, ends: Any, mark: str, values: NDArray[Any]) -> bool:
    """Whether some mark is not as in 1.234: before the last three digits, and after one to three more."""
    is_mark, size = text == ord(mark), np.abs(values)
    may_group = (
        is_mark.take(ends - 4, mode="clip") & (np.diff(ends, prepend=0) > 4) & (size >= 1) & (size < 1000)
    )
    return bool(np.count_nonzero(may_group) < np.count_nonzero(is_mark))


def _are_labels(shapes: list[str]) -> bool:
    """Whether cells are such as (1) and (2), or have mixed units."""
    units = {symbol for shape in shapes for symbol in _SYMBOLS if symbol in shape}
    is_mixed = len(units) > 1 or len({"%" in shape for shape in shapes}) > 1
    return is_mixed or {shape[0] for shape in shapes} == {"("}


def _merge_spellings(codes: NDArray[Any], labels: Any) -> NDArray[Any]:
    """Give a word's commonest spelling to its others: Yes and YES are one state, but AA and Aa are two."""
    positions, used = pd.factorize(codes)
    if len(used) > _MOST_SPELLINGS:  # names or free text
        return codes
    texts = labels.take(used).to_pylist()
    counts = np.bincount(positions)
    alike = defaultdict(list)
    for at, text in enumerate(texts):
        if text is not None:
            alike[text.lower()].append(at)
    if 2 * len(alike) > sum(counts[members].sum() for members in alike.values()):
        return codes
    for lower, members in alike.items():
        usual = {lower, lower.upper(), lower.capitalize(), lower.title()}
        if len(members) > 1 and _is_wording(lower) and usual.issuperset(texts[at] for at in members):
            used[members] = used[max(members, key=counts.__getitem__)]
    return used[positions]


def _is_wording(lower: str) -> bool:
    """Whether text has a word, and no code such as brca1, a or aabb, whose case may mean something."""
    words = [word for word in re.findall(r"\w+", lower.replace("'", "")) if not word.isdigit()]
    has_code = any(re.search(r"\d|^(.)\1*$", word) or word[::2] == word[1::2] for word in words)
    return any(len(word) > 2 or word == "no" for word in words) and not has_code


def gap_words(coder: Any, options: Options) -> tuple[str, ...]:
    """What means missing in a column of text. Whatever the model has as a state does not."""
    if coder is None:
        return (*(word for word in GAPS if not (options.are_prices and word in _ERRORS)), *options.missing)
    states = Names(coder.states)
    return ("", *(word for word in (*_MISSING_WORDS, *options.missing) if not states.matches(word)))


def clean(cells: Any, gaps: Collection[str] | None) -> Any:
    """Text with its accents composed and its gaps missing. Without `gaps`, it stays as written."""
    if gaps is not None and bytes_of(cells)[0].max(initial=0) >= 0xCC:  # all below is composed already
        cells = pa.array([cell and composed(cell) for cell in cells.to_pylist()], TEXT)
    return _without(cells, gaps or ["", NULL])


def trimmed(cells: Any) -> Any:
    """Text without its outer spaces. Most has none, and is not copied."""
    text, bounds = bytes_of(cells)
    text = text.view(np.int8)  # so that bytes beyond ASCII, which may be spaces, are low too
    if text.min(initial=127) > ord(" "):
        return cells
    if min(text.take(bounds + shift, mode="clip").min() for shift in (0, -1)) > ord(" "):
        return cells
    return pc.utf8_trim_whitespace(cells)


def to_values(cells: Any) -> Any:
    """Text in the kind of array that this version of pandas keeps it in."""
    return cells.to_pandas(deduplicate_objects=False).values


def _without(cells: Any, words: Collection[str]) -> Any:
    found = pc.is_in(cells, pa.array(words, TEXT))
    return pc.if_else(found, None, cells) if found.true_count else cells


def bytes_of(cells: Any) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The bytes of an array of text, and where in them each cell starts and the last one ends."""
    _, offsets, data = cells.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(cells) + 1, 8 * cells.offset)
    return np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0] if bounds[0] else bounds


def _translated(cells: Any, old: bytes, new: bytes) -> Any:
    text, bounds = bytes_of(cells)
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(text.tobytes().translate(bytes.maketrans(old, new)))]
    return pa.Array.from_buffers(TEXT, len(cells), buffers)
