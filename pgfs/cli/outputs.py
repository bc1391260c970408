"""Frames go out as a readable table, CSV or JSON: to the terminal, or to a file replaced in one step."""

import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from pgfs._utils.arrays import Floats, Rows
from pgfs.cli.terminal import harmless, say
from pgfs.io.files import write_atomically

_SUFFIXES = {".csv": "csv", ".json": "json", ".txt": "table"}
# A spreadsheet set to another language splits at semicolons or tabs, so a formula could start there too.
_FORMULA = re.compile(r"(^|[;\t])(?=\s*[-=+@])|^(?=[\t\r])")
_PERHAPS_FORMULA = r"(^|[;\t])[^\pL\pN]*[-=+@]|^[\t\r]"
_NUMBER = re.compile(r"-[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?")


def choose_format(format: str | None, output: Path | None) -> str:
    if format or output is None:
        return format or "table"
    if (suffix := output.suffix.lower()) not in _SUFFIXES:
        raise click.UsageError(f"{output} must end in {', '.join(_SUFFIXES)}, or --format must be given.")
    return _SUFFIXES[suffix]


def emit(frames: pd.DataFrame | Iterable[pd.DataFrame], format: str, output: Path | None) -> None:
    """Write a frame, or one that comes in parts. Its index goes too, if that has a name."""
    parts = (
        frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
        for frame in ([frames] if isinstance(frames, pd.DataFrame) else frames)
    )
    emit_text(
        {"table": _table, "csv": _csv, "json": _json}[format](parts), output, for_people=format == "table"
    )


def emit_text(pieces: Iterable[str], output: Path | None, *, for_people: bool = True) -> None:
    if output is not None:
        write_atomically(output, (piece.encode(errors="replace") for piece in pieces))
        return
    for piece in pieces:
        if for_people or sys.stdout.isatty():
            say(piece, nl=False)
        else:
            click.echo(piece.encode(errors="replace"), nl=False)  # as bytes, so that nothing is altered


def defused(cell: str) -> str:
    """A cell that no spreadsheet will run.

    >>> defused("=1+1"), defused("-1"), defused("a-b")
    ("'=1+1", '-1', 'a-b')
    """
    return cell if _NUMBER.fullmatch(cell) else _FORMULA.sub(r"\1'", cell)


def _distinct(column: pd.Series) -> tuple[list[Any], Rows]:
    """A column's values, to be spelt out once each, and each cell's position among them or else -1."""
    positions, values = pd.factorize(column)
    return values.tolist(), positions


def _table(frames: Iterable[pd.DataFrame]) -> Iterator[str]:
    widths: dict[int, int] = {}
    for part, frame in enumerate(frames):
        columns = []
        for at, (name, column) in enumerate(frame.items()):
            values, positions = _distinct(column)
            spell = _decimals(np.array(values)) if column.dtype.kind == "f" else _one_line
            cells = [*map(spell, values), _one_line(name), ""]
            widths[at] = width = max(widths.get(at, 0), *map(len, cells))
            align = str.rjust if column.dtype.kind in "iuf" else str.ljust
            aligned = np.array([align(cell, width) for cell in cells], object)
            columns.append(aligned[positions if part else np.append(-2, positions)].tolist())
        yield "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def _decimals(numbers: Floats) -> Callable[[Any], str]:
    """One way to write all of a column's numbers."""
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    decimals = next((places for places in (0, 2) if np.allclose(sizes, sizes.round(places), 1e-12, 0)), 3)
    return "{:.4g}".format if sizes.min(initial=1) < 1e-3 else f"{{:.{decimals}f}}".format


def _one_line(value: object) -> str:
    return " ".join(harmless(_text(value)).split())


def _text(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _csv(frames: Iterable[pd.DataFrame]) -> Iterator[str]:
    for part, frame in enumerate(frames):
        columns = [_arrow_column(column) for _, column in frame.items()]
        text = io.BytesIO()
        table = pa.table(columns, [defused(str(name)) for name in frame.columns])
        csv.write_csv(table, text, csv.WriteOptions(include_header=not part))
        yield text.getvalue().decode()


def _arrow_column(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "biuf":
        return pa.array(column)
    if pd.api.types.infer_dtype(column) == "string":  # such as an ID, too varied to look at one by one
        texts = pa.array(column, pa.large_string())
        if not pc.any(pc.match_substring_regex(texts, _PERHAPS_FORMULA)).as_py():
            return texts
    values, positions = _distinct(column)
    texts = pa.array([defused(_text(value)) for value in values], pa.string())
    return texts.take(pa.array(positions, mask=positions < 0))


def _json(frames: Iterable[pd.DataFrame]) -> Iterator[str]:
    encode, opening = json.JSONEncoder(ensure_ascii=False, default=str).encode, "[\n"
    for frame in filter(len, frames):
        columns = []
        for name, column in frame.items():
            values, positions = _distinct(column)
            key = encode(str(name))
            # JSON has no infinity.
            cells = [encode(str(value) if value in (np.inf, -np.inf) else value) for value in [*values, None]]
            columns.append(np.array([f"{key}: {cell}" for cell in cells], object)[positions].tolist())
        yield opening + ",\n".join(f"{{{', '.join(row)}}}" for row in zip(*columns, strict=True))
        opening = ",\n"
    yield "[]\n" if opening == "[\n" else "\n]\n"
