"""Columns of text become numbers or states, with the missing cells marked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pgfs._utils.names import Names, case_twins
from pgfs.errors import FormatError
from pgfs.io.tables import numbers
from pgfs.io.tables.blocks import Block, cut, end_to_end, without
from pgfs.io.tables.numbers import GAPS, MISSING_WORDS, PATTERNS
from pgfs.io.tables.options import Options
from pgfs.io.tables.shapes import Shapes
from pgfs.io.tables.spellings import merge_spellings
from pgfs.tables.coders import Bins

_CELLS_AT_ONCE = 2**16
"""Short columns are typed this many cells together, since a table may have thousands."""

Words = tuple[str, ...]
Piece = tuple[list[int], NDArray[Any]]
"""Some columns' positions, and a row of numbers for each."""


class ColumnReader:
    """Types a table's columns, a block of rows at a time, remembering which decimal mark it has seen.

    `separator` is the file's, or None for a workbook. Columns that the model does not know stay text if
    `only_model`, so that their type cannot change from block to block.
    """

    def __init__(self, names: list[str], options: Options, separator: str | None, only_model: bool) -> None:
        self._names, self._options, self._separator = names, options, separator
        self._labels = pd.Index(names)
        self._seen_marks: set[str] = set()
        self._missing = (*MISSING_WORDS, *options.missing)
        self._coders = [options.coder(name) for name in names]
        known = Names(names if options.text else (), "column")
        verbatim = {known.index(name) for name in options.text}
        verbatim |= {at for at, coder in enumerate(self._coders) if coder is None and only_model}
        self._gaps = [
            () if at in verbatim else gap_words(coder, options) for at, coder in enumerate(self._coders)
        ]
        # A block cannot know the commonest spelling, and need not: the model's coders forgive case.
        self._as_written = [
            only_model or at in verbatim or (coder is not None and bool(case_twins(coder.states)))
            for at, coder in enumerate(self._coders)
        ]
        self._open = [
            at
            for at, coder in enumerate(self._coders)
            if at not in verbatim and (coder is None or isinstance(coder, Bins))
        ]

    def frame(self, block: Block) -> pd.DataFrame:
        """A frame, indexed by line."""
        pieces = self._numbers(block) if len(block.lines) else []
        by_type = defaultdict(list)
        for piece in pieces:
            by_type[piece[1].dtype].append(piece)
        order, frames = [], []
        for alike in by_type.values():
            order += [at for positions, _ in alike for at in positions]
            frames.append(pd.DataFrame(np.concatenate([values for _, values in alike]).T, copy=False))
        if texts := self._texts(block, sorted(set(range(len(self._names))).difference(order))):
            order += texts
            frames.append(pa.table([*texts.values()], [*map(str, texts)]).to_pandas(use_threads=False))
        frame = pd.concat(frames, axis=1, ignore_index=True)
        if order != sorted(order):
            frame = frame.take(np.argsort(order), axis=1)
        frame.index, frame.columns = pd.Index(block.lines), self._labels
        return frame

    def _texts(self, block: Block, positions: list[int]) -> dict[int, Any]:
        texts: dict[int, Any] = {}
        alike = defaultdict(list)
        for at in positions:
            alike[self._gaps[at], self._as_written[at]].append(at)
        for (gaps, as_written), members in alike.items():
            split = cut if as_written else merge_spellings
            for batch, cells in _batches(block, members):
                texts.update(zip(batch, split(without(cells, gaps), len(batch)), strict=True))
        return dict(sorted(texts.items()))

    def _numbers(self, block: Block) -> list[Piece]:
        """The columns that hold only numbers."""
        # A glance at the first cell spares most columns of words a closer look.
        firsts = [block.columns[at][0].as_py() for at in self._open]
        words = set(filter(numbers.is_word, set(firsts))).difference(self._missing)
        candidates = [at for at, first in zip(self._open, firsts, strict=True) if first not in words]
        plain, others = [], []
        for batch, cells in _batches(block, candidates):
            if (found := self._plain(cells, len(batch))) is None:
                others += batch
                continue
            plain.append((batch, found))
            if found.mark and found.proves_mark:
                self._seen_marks.add(found.mark)
        pieces, doubtful = self._dressed(block, others), []
        for batch, (values, are_whole, mark, _) in plain:
            if mark and not self._options.decimal and self._likely_marks(mark == ",") != {mark}:
                doubtful += batch
                continue
            for kind, members in (np.int64, are_whole), (np.float64, ~are_whole):
                if members.any():
                    own = values if members.all() else values[members]
                    pieces.append((np.array(batch)[members].tolist(), own.astype(kind, copy=False)))
        return pieces + self._dressed(block, doubtful)

    def _plain(self, cells: Any, n_columns: int) -> numbers.Plain | None:
        decimal = self._options.decimal
        found = None if self._options.missing else numbers.read_plain(cells, n_columns, decimal)
        return found or numbers.read_plain(without(cells, self._missing), n_columns, decimal)

    def _dressed(self, block: Block, positions: list[int]) -> list[Piece]:
        """Those of the columns that hold only numbers, however they are written."""
        if not positions:
            return []
        cells = without(end_to_end(block.columns[at] for at in positions), self._missing)
        shapes = Shapes(cells, len(positions))
        are_modelled = np.array([self._coders[at] is not None for at in positions])
        are_words = numbers.are_labels(shapes) | (numbers.are_codes(shapes) & ~are_modelled)
        fits = {mark: shapes.all(PATTERNS[mark]) & ~are_words for mark in self._options.decimal or PATTERNS}
        n_fits = np.sum([*fits.values()], axis=0)
        self._seen_marks |= {mark for mark, fit in fits.items() if fit[n_fits == 1].any()}
        points, commas, percents = (shapes.any(sign) for sign in (r"\.", ",", "%"))
        pieces = []
        for rank, (at, own) in enumerate(zip(positions, cut(cells, len(positions)), strict=True)):
            marks = {mark for mark, fit in fits.items() if fit[rank]}
            is_doubtful = len(marks) > 1 and (points[rank] or commas[rank])
            if is_doubtful and len(marks := self._likely_marks(commas[rank])) != 1:
                row = pc.index(pc.match_substring_regex(own, "[.,]"), True).as_py()
                raise FormatError(
                    f"Line {block.lines[row]}: in {own[row].as_py()!r}, under {self._names[at]!r}, the mark "
                    "could start decimals or group thousands. Set decimal to '.' or ','."
                )
            if marks:
                pieces.append(([at], numbers.read_dressed(own, max(marks), percents[rank])[None]))
        return pieces

    def _likely_marks(self, has_comma: bool) -> set[str]:
        """What the rest of the file says of a column of values such as 1.234 or 1,234."""
        seen = self._seen_marks if len(self._seen_marks) == 1 else set()
        if has_comma or self._separator == ";":  # the habit of countries where 1.234 is a thousand and more
            return seen
        if self._separator is None:  # a workbook's own numbers, whatever was typed beside them
            return {"."}
        return seen | {"."} if self._separator == "," else seen or {"."}


def gap_words(coder: Any, options: Options) -> Words:
    """What means missing in a column of text. Whatever the model has as a state does not."""
    if coder is None:
        return (*GAPS, *options.missing)
    states = Names(coder.states)
    return tuple(word for word in (*MISSING_WORDS, *options.missing) if not states.matches(word))


def _batches(block: Block, positions: Sequence[int]) -> Iterator[tuple[list[int], Any]]:
    """A few columns at a time, end to end."""
    step = max(_CELLS_AT_ONCE // max(len(block.lines), 1), 1)
    for start in range(0, len(positions), step):
        batch = list(positions[start : start + step])
        yield batch, end_to_end(block.columns[at] for at in batch)
