"""A file, gzipped or not, as a stream of bytes or of lines."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pgfs.errors import FormatError, InputError, TooLargeError
from pgfs.io.tables.limits import FREELY_UNPACKED_BYTES, LINE_CHARACTERS, check_unpacked

_SAVED_BY_EXCEL = ("utf-8", "utf-16le", "utf-16be", "windows-1252")
_BLOCK = 2**20
_PIECE = 2**16
"""Characters decoded at once: few enough to stay in the cache."""


@contextmanager
def open_bytes(path: Path, whole: bool) -> Iterator[BinaryIO]:
    """The unpacked content, as a stream that can be rewound."""
    with path.open("rb") as file:
        stream: Any = file if file.seekable() else io.BytesIO(file.read())
        is_packed = peek(stream, 2) == b"\x1f\x8b"
        yield _unpacked(stream, FREELY_UNPACKED_BYTES if whole else 16 * _BLOCK) if is_packed else stream


def peek(stream: BinaryIO, size: int) -> bytes:
    start = stream.read(size)
    stream.seek(0)
    return start


class Lines:
    """The lines of a text file, taken one at a time or many at once."""

    def __init__(self, stream: BinaryIO, encoding: str | None) -> None:
        try:
            self._text = io.TextIOWrapper(stream, encoding or _encoding(stream))
        except LookupError:
            raise InputError(f"{encoding!r} is not an encoding.") from None
        self.number = 1
        """Of the next line."""

    def __iter__(self) -> Iterator[str]:
        while line := self._read(0):
            self.number += 1
            yield line

    def take(self, characters: int) -> bytes:
        """As UTF-8, the next whole lines that hold this many characters. The last too has its ending."""
        pieces, size = [], 0
        while size < characters and (piece := self._read(min(characters - size, _PIECE)).encode()):
            pieces.append(piece if piece.endswith(b"\n") else piece + b"\n")
            self.number += int(np.count_nonzero(np.frombuffer(pieces[-1], np.uint8) == ord("\n")))
            size += len(piece)
        return b"".join(pieces)

    def go_to(self, number: int) -> None:
        self._text.seek(0)
        self.number = 1
        for _ in zip(range(number - 1), self, strict=False):
            pass

    def _read(self, characters: int) -> str:
        text = self._text.read(characters) + (rest := self._text.readline(LINE_CHARACTERS))
        if len(rest) == LINE_CHARACTERS:
            number = self.number + text.count("\n", 0, -1)
            raise TooLargeError(f"Line {number} has more than {LINE_CHARACTERS:,} characters, the limit.")
        if "\0" in text:
            number = self.number + text.count("\n", 0, text.index("\0"))
            raise FormatError(f"Line {number} is not text. If this is a table, set format or encoding.")
        return text.removeprefix("\ufeff")


def _unpacked(stream: BinaryIO, most_kept: int) -> Any:
    """Gzipped content of a size that is allowed: from memory if it is small, or else unpacked afresh."""
    packed = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    content, kept = gzip.GzipFile(fileobj=stream), io.BytesIO()
    while block := content.read(_BLOCK):
        check_unpacked(content.tell(), packed)
        if content.tell() <= most_kept:
            kept.write(block)
    source = kept if kept.tell() == content.tell() else content
    source.seek(0)
    return source


def _encoding(stream: BinaryIO) -> str:
    # Blocks of plain ASCII say nothing, and the first accent may come a million rows down.
    sample = next((block for block in iter(partial(stream.read, _BLOCK), b"") if not block.isascii()), b"")
    while sample[-1:] >= b"\x80" and len(sample) < 2 * _BLOCK and (rest := stream.read(2)):
        sample += rest  # so that it does not end inside a character
    stream.seek(0)
    if not sample:
        return "utf-8"
    from bs4 import UnicodeDammit

    found = UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252", "latin-1"]).original_encoding
    if found not in _SAVED_BY_EXCEL:  # Latin-1 takes any bytes, and so keeps the library from guessing
        raise FormatError("This is not UTF-8, UTF-16 or Windows-1252 text. Set encoding or format.")
    return str(found)
