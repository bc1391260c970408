"""Parquet files, whole or a block at a time. Rows are numbered from 1."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pgfs.io.tables.blocks import TEXT, without
from pgfs.io.tables.cells import gap_words
from pgfs.io.tables.declared import row_numbers
from pgfs.io.tables.limits import check_cells, check_unpacked
from pgfs.io.tables.options import Options


def read_parquet(stream: BinaryIO, options: Options, cells_at_once: int | None) -> Iterator[pd.DataFrame]:
    import pyarrow.parquet as pq

    _check_size(stream, whole=cells_at_once is None)
    file, done = pq.ParquetFile(stream, pre_buffer=False), 0
    rows, columns = file.metadata.num_rows, max(file.metadata.num_columns, 1)
    if cells_at_once is None or rows == 0:
        check_cells(rows * columns)
        parts: Any = [file.read()]
    else:
        parts = map(pa.table, file.iter_batches(max(cells_at_once // columns, 1), use_threads=False))
    for part in parts:
        kept = {
            name: _parquet_column(name, cells, options)
            for name, cells in zip(part.schema.names, part.columns, strict=True)
            if not name.startswith("__index_level_")  # what pandas saves of an index with no name
        }
        frame = pa.table(kept).to_pandas()
        yield frame.set_axis(row_numbers(len(frame), done))
        done += part.num_rows


def _parquet_column(name: str, cells: Any, options: Options) -> Any:
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        text = pc.utf8_trim_whitespace(cells.cast(TEXT).combine_chunks())
        return without(text, gap_words(options.coder(name), options))
    # Whole numbers with gaps become floats, which would lose the last digits of a long ID.
    is_long = pa.types.is_integer(cells.type) and cells.null_count and (pc.max(cells).as_py() or 0) > 2**53
    return cells.cast(pa.string()) if is_long else cells


def _check_size(stream: BinaryIO, whole: bool) -> None:
    """A cell counts as a byte, and repeated text at its length. A stream needs one row group at a time."""
    import pyarrow.parquet as pq

    packed, size = stream.seek(0, io.SEEK_END), 0
    metadata = pq.read_metadata(stream)
    coded = pq.ParquetFile(stream, metadata=metadata, read_dictionary=metadata.schema.names, pre_buffer=False)
    texts = {
        field.name
        for field in metadata.schema.to_arrow_schema()
        if field.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    }
    for number in range(metadata.num_row_groups):
        group, size = metadata.row_group(number), size if whole else 0
        for chunk in map(group.column, range(group.num_columns)):
            check_unpacked(size := size + max(chunk.num_values, chunk.total_uncompressed_size), packed)
            # Arrow cannot give a dictionary for a chunk that falls back on delta coding.
            repeats = chunk.has_dictionary_page and not any("DELTA" in name for name in chunk.encodings)
            if repeats and chunk.path_in_schema in texts:
                for part in coded.read_row_group(number, [chunk.path_in_schema]).column(0).chunks:
                    size += pc.sum(pc.binary_length(part.dictionary).take(part.indices)).as_py() or 0
                check_unpacked(size, packed)
