"""Reading a file of bounded size, and replacing one in a single step."""

import gzip
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase, BytesIO
from pathlib import Path

from pgfs.errors import FormatError, InputError
from pgfs.io import limits

FilePath = str | os.PathLike[str]


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name before the message of any of our errors."""
    try:
        yield
    except InputError as error:
        raise error.within(path) from None


def read_bytes(path: FilePath, limit: int) -> bytes:
    """A file's content, unless that is more than `limit` bytes."""
    with Path(path).expanduser().open("rb") as file:
        limits.check(os.fstat(file.fileno()).st_size, limit, "bytes in the file")
        return _read_at_most(file, limit, "bytes in the file")  # a pipe tells no size


def unpack(data: bytes, limit: int) -> bytes:
    """The content of gzipped data; other data as it is."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        return _read_at_most(gzip.GzipFile(fileobj=BytesIO(data)), limit, "bytes in the unpacked file")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FormatError(f"The gzip data is damaged or cut short ({error}).") from None


def encoding_of(data: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252, or else Latin-1, which takes any bytes."""
    if data.isascii():
        return "utf-8"
    from bs4 import UnicodeDammit

    return str(UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).original_encoding)


def write_atomically(path: FilePath, pieces: Iterable[bytes]) -> None:
    """Write a file so that an interrupt or a full disk leaves the old one whole."""
    if (given := Path(path).expanduser()).exists() and not given.is_file():
        with given.open("wb") as stream:  # a pipe or a device must not be replaced
            stream.writelines(pieces)
        return
    target = given.resolve()  # a link keeps pointing to the file
    partial = target.with_name(f".pgfs-{os.urandom(8).hex()}.partial")
    try:
        with partial.open("xb") as file:
            with suppress(OSError):  # there may be no old file, or no modes on this file system
                shutil.copymode(target, partial)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def _read_at_most(stream: BufferedIOBase, limit: int, what: str) -> bytes:
    content = BytesIO()
    while chunk := stream.read(2**20):
        content.write(chunk)
        limits.check(content.tell(), limit, what)
    return content.getvalue()
