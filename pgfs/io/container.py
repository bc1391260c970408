"""The file that holds a saved model: JSON and arrays of numbers, and nothing that could run.

    signature | format version (u32) | length of the JSON (u64) | JSON | each array's bytes | CRC-32 (u32)

The JSON is `{"header": ..., "arrays": {name: [dtype, shape]}}`. Arrays follow in that order, in C order.
All numbers are little-endian.
"""

import json
import math
import struct
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgfs.errors import FormatError
from pgfs.io import limits
from pgfs.io.files import FilePath, naming, read_bytes, write_atomically

OLDEST_VERSION, VERSION = 2, 3
_SIGNATURE = b"\x89pgfs\r\n\x1a"  # as in PNG, a transfer as text spoils it
_PREFIX = struct.Struct("<8sIQ")
_CHECKSUM = struct.Struct("<I")
_DTYPES = {np.dtype(code).name: np.dtype(code).newbyteorder("<") for code in "?bBhHiIqQefd"}


def write_container(path: FilePath, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Replace a file, in one step, with a header that JSON can hold and arrays of booleans or numbers.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.pgfs")
    ...     write_container(path, {"kind": "prior"}, {"shares": np.array([0.9, 0.1])})
    ...     read_container(path)
    ({'kind': 'prior', 'version': 3}, {'shares': array([0.9, 0.1])})
    """
    with naming(path):
        for name, array in arrays.items():
            if array.dtype.name not in _DTYPES:
                raise FormatError(
                    f"The array {name!r} must hold booleans or real numbers, not {array.dtype}."
                )
        layout = {name: (array.dtype.name, array.shape) for name, array in arrays.items()}
        try:
            contents = json.dumps({"header": dict(header), "arrays": layout}).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise FormatError(f"The header cannot be saved as JSON: {error}.") from None
        limits.check(len(contents), limits.HEADER_BYTES, "bytes in the header")
        size = _PREFIX.size + len(contents) + sum(array.nbytes for array in arrays.values()) + _CHECKSUM.size
        limits.check(size, limits.MODEL_BYTES, "bytes in the file")
    pieces = [_PREFIX.pack(_SIGNATURE, VERSION, len(contents)), contents]
    pieces += [array.astype(_DTYPES[array.dtype.name], copy=False).tobytes() for array in arrays.values()]
    checksum = 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    write_atomically(path, [*pieces, _CHECKSUM.pack(checksum)])


def read_container(path: FilePath) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header and the arrays that `write_container` saved. The header gains the format's "version"."""
    with naming(path):
        data = memoryview(read_bytes(path, limits.MODEL_BYTES))
        if data[: len(_SIGNATURE)] != _SIGNATURE:
            raise FormatError("This is not a model saved by pgfs.")
        if len(data) < _PREFIX.size + _CHECKSUM.size:
            raise FormatError("The file is cut short.")
        _, version, length = _PREFIX.unpack_from(data)
        if not OLDEST_VERSION <= version <= VERSION:
            advice = "Upgrade pgfs to read it." if version > VERSION else "It is damaged."
            raise FormatError(
                f"The file has format version {version}, and this pgfs reads up to {VERSION}. {advice}"
            )
        body = data[: -_CHECKSUM.size]
        if data[len(body) :] != _CHECKSUM.pack(zlib.crc32(body)):
            raise FormatError("The file is damaged or cut short: its checksum does not match.")
        limits.check(length, limits.HEADER_BYTES, "bytes in the header")
        try:
            header, arrays = _decode(body[_PREFIX.size :], length)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
            raise FormatError(
                f"The file is damaged: its contents do not match their list ({error})."
            ) from None
    return header | {"version": version}, arrays


def _decode(body: memoryview, length: int) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    contents = json.loads(str(body[:length], "utf-8"))
    arrays, start = {}, length
    for name, (dtype_name, shape) in contents["arrays"].items():
        dtype = _DTYPES[dtype_name]
        if len(shape) > 64 or not all(type(size) is int and size >= 0 for size in shape):
            raise ValueError(f"the shape of {name!r} is impossible")
        if math.prod(filter(None, shape)) > len(body):  # an empty array may still have 10**12 rows
            raise ValueError(f"the shape of {name!r} is larger than the file")
        stop = start + math.prod(shape) * dtype.itemsize
        arrays[name] = np.frombuffer(body[start:stop], dtype).reshape(shape).astype(dtype_name)
        start = stop
    if start != len(body):
        raise ValueError("bytes are left over")
    return {**contents["header"]}, arrays
