"""Identifiers: columns that name rows and measure nothing. In a table sorted by class they would tell all.

Three things give one away: its name, its order down the rows, and values that repeat less often than
measurements would. Only whole numbers and text can be identifiers.
"""

import enum
import re
import warnings
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pgfs._utils.arrays import Flags, Floats, ratio
from pgfs._utils.names import listing
from pgfs.errors import InputWarning

if TYPE_CHECKING:
    from pgfs.tables.matrix import Matrix

_FEW_VALUES = 20
_MOST_ROWS_AN_ID = 20
_REPEATS_EXPECTED = 12
_LONGEST_GRID = 500
"""So many evenly spaced values, in a shuffled column with a name of its own, may be the steps of a design."""
_YEARS = 1700, 2100
_NAMES_READ = 128
"""At each end of a wide table, where identifiers stand."""
_SAMPLED = np.sort(np.arange(12) * (5**0.5 - 1) / 2 % 1)
"""Places down a column, spaced unevenly so that no period lines up with them."""
_HEAD = 64
_LEAST_KEPT = 4096


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_IDS = _words("id ids uid uuid guid identifier pid mrn ssn")
_LABELS = _words("# no nr nbr num number code key ref name")
_PEOPLE = _words("patient subject person participant respondent customer client user")
_CASES = _PEOPLE | _words("member employee student passenger household account case record sample row")
_COUNTERS = _words("index idx serial unnamed")
_CATEGORIES = _words(
    "type category class group product item store shop merchant brand model region zip postal city country "
    "state site source department diagnosis drug gene campaign"
)
_MEASURES = _words(
    "value year yr age date day week month hour minute second time timestamp duration price amount cost "
    "income salary balance total count score rate level dose weight height length size area distance depth "
    "speed temperature temp pressure quantity volume"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|#")
_RUN_TOGETHER = re.compile(f"({'|'.join(sorted(_CASES))})({'|'.join(sorted(_IDS | _LABELS))})")


class _NameKind(enum.IntEnum):
    """What a column's name says that it holds, from least to most like an identifier."""

    MEASUREMENT = enum.auto()
    DESCRIPTIVE = enum.auto()
    GENERIC = enum.auto()
    """As x3 or V12."""
    LABEL = enum.auto()
    """As zip_code or store_id: an identifier only if it hardly repeats."""
    ID = enum.auto()
    CASE = enum.auto()
    """As patient_id: an identifier however many rows each case has."""


@lru_cache(maxsize=4096)
def _read_name(name: str) -> _NameKind:
    words = [word.lower() for word in _WORD.findall(name)]
    if words and (parts := _RUN_TOGETHER.fullmatch(words[-1])):
        words[-1:] = parts.groups()
    if not words:
        return _NameKind.GENERIC
    if words[-1] not in _IDS and any(word in _MEASURES or word[:-1] in _MEASURES for word in words):
        return _NameKind.MEASUREMENT
    if words[0] in _COUNTERS and words[-1] not in _IDS:
        return _NameKind.LABEL
    if words[0] in _IDS and not words[-1].isdigit():
        words.reverse()
    *_, owner, last = ["case", *words]
    if last in _IDS | _LABELS and owner in _CASES and (last in _IDS or len(words) > 1):
        return _NameKind.CASE
    if last in _IDS:
        return _NameKind.LABEL if owner in _CATEGORIES else _NameKind.ID
    if len(words) == 1 and last in _PEOPLE:
        return _NameKind.CASE
    if last in _LABELS or (len(words) == 1 and last in _CASES):
        return _NameKind.LABEL
    if len(words) <= 2 and (last.isdigit() or len(name) == 1):
        return _NameKind.GENERIC
    return _NameKind.DESCRIPTIVE


def _is_named_so(kind: _NameKind, counts: NDArray[Any]) -> bool:
    """Whether the values repeat seldom enough for an identifier with this kind of name."""
    n_rows, n_values = counts.sum(), np.count_nonzero(counts)
    if n_values <= _FEW_VALUES:
        return kind >= _NameKind.ID and n_values == n_rows > _FEW_VALUES / 2
    if kind >= _NameKind.ID and counts.max() <= n_rows / 4:  # the count of the word "patient" is mostly zero
        return kind == _NameKind.CASE or n_rows <= _MOST_ROWS_AN_ID * n_values
    return kind >= _NameKind.LABEL and n_values > 0.9 * n_rows


def text_identifies(name: str, counts: NDArray[Any]) -> bool:
    """Whether a text column is an identifier, given the rows that hold each of its values.

    >>> visits = np.full(300, 10)
    >>> text_identifies("patient", visits), text_identifies("diagnosis", visits)
    (True, False)
    """
    return bool(_is_named_so(max(_read_name(name), _NameKind.LABEL), counts))


def numbers_identify(name: str, values: Floats, are_integers: bool = True) -> bool:
    """Whether a column's finite values, in the order of the rows, are an identifier.

    >>> numbers_identify("x0", np.arange(100.0)), numbers_identify("age", np.arange(100.0))
    (True, False)
    """
    kind = _read_name(name)
    if kind == _NameKind.MEASUREMENT or not len(values):
        return False
    if kind < _NameKind.LABEL and not _is_suspect(values):
        return False
    if (values != np.floor(values)).any():
        return False
    distinct, counts = np.unique(values, return_counts=True)
    if _is_named_so(kind, counts):
        return True
    if _YEARS[0] <= distinct[0] and distinct[-1] <= _YEARS[1]:
        return False
    steps = np.diff(values) * (1 if 2 * (values[1:] > values[:-1]).sum() > len(distinct) else -1)
    n_rises = np.count_nonzero(steps > 0)
    is_ordered = 20 * np.count_nonzero(steps < 0) <= n_rises and _FEW_VALUES <= n_rises < 2.5 * len(distinct)
    if is_ordered and _counts_up(steps[steps >= 0]):
        return True
    may_be_grid = kind == _NameKind.DESCRIPTIVE and len(values) <= _LONGEST_GRID and not is_ordered
    expected = len(values) ** 2 / (2 * (distinct[-1] - distinct[0] + 1))  # repeats, among random draws
    hardly_repeats = 20 * (len(values) - len(distinct)) <= min(expected, len(values))
    return bool(are_integers and not may_be_grid and expected > _REPEATS_EXPECTED and hardly_repeats)


def _counts_up(steps: Floats) -> bool:
    """Whether the steps down an ascending column are more regular than those of sorted measurements."""
    rises = np.flatnonzero(steps)
    early, late = map(np.median, np.array_split(steps[rises], 2))
    if max(early, late) > 2 * min(early, late):
        return False
    if len(rises) < 0.9 * len(steps):
        runs = np.diff(rises)  # ties among measurements are at least as uneven as Poisson counts
        return bool(len(runs) >= 50 and runs.mean() >= 2 and runs.var() < 0.3 * runs.mean())
    return bool(unevenness(steps) < 0.5 - 1.4 / np.sqrt(len(steps) - 1))


def unevenness(gaps: Floats) -> float:
    """How much neighbouring gaps differ: 0 on a grid, and about a half between sorted random draws.

    The gaps between such draws are exponential, which makes each contrast here uniform on 0 to 1.
    """
    return float(ratio(np.abs(np.diff(gaps)), gaps[1:] + gaps[:-1]).mean())


def may_be_issued(name: str, values: Floats) -> bool:
    """Whether finite values could be numbers issued at random, such as national ones, which lie far apart.

    A few measurements look the same, so this is for audits, which must not clear an identifier.
    """
    distinct = np.unique(values)
    if len(distinct) <= max(_FEW_VALUES, 0.9 * len(values)) or (distinct % 1).any() or distinct[0] < 0:
        return False
    places = (distinct - distinct[0]) / np.ptp(distinct)
    is_even = np.abs(places - np.linspace(0, 1, len(places))).max() < max(2 / np.sqrt(len(places)), 0.03)
    has_one_width = distinct[0] >= 1e6 and len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}")
    return bool(has_one_width or (is_even and _read_name(name) != _NameKind.MEASUREMENT))


@lru_cache
def _sampled_rows(n_rows: int) -> NDArray[np.intp]:
    return np.arange(n_rows) if n_rows < 3 * len(_SAMPLED) else (_SAMPLED * n_rows).astype(np.intp)


def _hardly_repeat(cells: NDArray[Any]) -> Flags:
    """Which columns of a few rows are whole numbers that hardly repeat. Few of a wide table's are."""
    if cells.dtype.kind == "f":
        passes = ~(cells > np.floor(cells)).any(0)
        if not passes.any():
            return passes
    else:
        passes = np.ones(cells.shape[1], bool)
    most = 1 + len(cells) // 16
    repeats = (cells[1:] == cells[:-1]).view(np.uint8).sum(0, np.uint8)
    return passes & (repeats + (cells[2:] == cells[:-2]).view(np.uint8).sum(0, np.uint8) <= most)


def _is_suspect(values: Floats) -> bool:
    return bool(_hardly_repeat(values[_sampled_rows(len(values)), None])[0])


def _suspects(matrix: "Matrix", is_whole: bool) -> list[int]:
    """The columns of numbers that a look at a few rows, or at the name, cannot clear."""
    (n_rows, n_columns), values = matrix.shape, matrix.values
    if matrix.is_sparse:
        stored = np.diff(values.indptr)
        columns = np.flatnonzero(stored > (n_rows - 1) // 2)
        offsets = np.outer(_sampled_rows(n_rows), stored[columns]) // n_rows
        cells = values.data[values.indptr[columns] + offsets]
        columns = columns[_hardly_repeat(cells)]
    else:
        columns = np.flatnonzero(_hardly_repeat(values[_sampled_rows(n_rows)]))
        # A longer look clears those that are neither sorted nor closely packed.
        if len(columns) and (is_whole or n_rows >= _HEAD):
            head = values[:_HEAD, columns].astype(np.float64)
            rises = (head[1:] > head[:-1]).sum(0)
            falls = (head[1:] < head[:-1]).sum(0)
            spans = np.fmax.reduce(head) - np.fmin.reduce(head)
            is_packed = 2 * _REPEATS_EXPECTED * spans < (n_rows**2 if is_whole else np.inf)  # more may come
            head.sort(axis=0)
            is_packed &= (head[1:] == head[:-1]).sum(0) <= len(head) // 32
            columns = columns[is_packed | (8 * np.minimum(rises, falls) <= np.maximum(rises, falls))]
    named = []
    if matrix.header is not None:
        ends = np.r_[: min(_NAMES_READ, n_columns), max(n_columns - _NAMES_READ, _NAMES_READ) : n_columns]
        names = zip(ends.tolist(), matrix.header.take(ends).tolist(), strict=True)
        named = [column for column, name in names if _read_name(name) >= _NameKind.LABEL]
    return sorted({*columns.tolist(), *named}.difference(matrix.coders))


def _finite(matrix: "Matrix", columns: list[int]) -> dict[int, Floats]:
    rows = matrix.dense(columns).T if columns else ()
    return {column: row[np.isfinite(row)] for column, row in zip(columns, rows, strict=True)}


def numeric_identifiers(matrix: "Matrix") -> list[int]:
    """The positions of the columns of numbers that are identifiers."""
    return [
        column
        for column, values in _finite(matrix, _suspects(matrix, is_whole=True)).items()
        if numbers_identify(matrix.name(column), values, matrix.holds_integers(column))
    ]


def without_identifiers(matrix: "Matrix", kept: Collection[int] = ()) -> "Matrix":
    """The table with zeros in place of its numeric identifiers, and a warning of those not `kept`."""
    found = numeric_identifiers(matrix)
    warn_of_identifiers(matrix.name(column) for column in found if column not in kept)
    return matrix.without(found)


def warn_of_identifiers(names: Iterable[str]) -> None:
    if names := list(names):
        looks = "it looks like an identifier" if len(names) == 1 else "they look like identifiers"
        advice = f"To use numbers that measure something, say so in the name, as in '{names[0]} value'."
        warnings.warn(InputWarning(f"Ignoring {listing(names)}: {looks}. {advice}"), stacklevel=4)


class RunningIdentifiers:
    """The numeric identifiers of a table that arrives in batches, judged by each column's least values."""

    def __init__(self, settled: Iterable[int] | None = None) -> None:
        """`settled` are the identifiers of an earlier, whole table, which no batch overrules."""
        self.settled = set(settled or ())
        self._watched: dict[int, tuple[str, Floats, bool]] | None = None if settled is None else {}
        """For each column not yet cleared, the arguments of `numbers_identify`."""

    def add(self, matrix: "Matrix") -> None:
        columns = _suspects(matrix, is_whole=False) if self._watched is None else list(self._watched)
        found = _finite(matrix, columns).items()
        self._extend({at: (matrix.name(at), values, matrix.holds_integers(at)) for at, values in found})

    def merge(self, other: "RunningIdentifiers") -> None:
        if other._watched is not None:
            self._extend(other._watched)

    def read(self) -> list[int]:
        found = {column for column, seen in (self._watched or {}).items() if numbers_identify(*seen)}
        return sorted(found | self.settled)

    def _extend(self, more: dict[int, tuple[str, Floats, bool]]) -> None:
        earlier, self._watched = self._watched, {}
        for column in more if earlier is None else earlier.keys() & more:
            name, values, are_integers = more[column]
            if earlier is not None:
                _, before, were_integers = earlier[column]
                values = np.append(before, values)
                are_integers |= were_integers
            if len(values) > _LEAST_KEPT:  # they keep the column's order, gaps and repeats
                values = values[np.sort(values.argsort(kind="stable")[:_LEAST_KEPT])]
            if _read_name(name) >= _NameKind.LABEL or _is_suspect(values):
                self._watched[column] = name, values, are_integers
