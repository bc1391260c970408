import json
import struct
import zlib

import numpy as np
import pytest

from pgfs.errors import FormatError, TooLargeError
from pgfs.io import limits
from pgfs.io.container import VERSION, read_container, write_container

HEADER = {"kind": "网络", "cuts": [0.1, float("inf")], "options": {"budget": None, "seed": 2**70}}
ARRAYS = {
    "table": np.arange(6.0).reshape(2, 3).T,
    "mask": np.array([True, False]),
    "big-endian": np.array([1, -2], ">i4"),
    "scalar": np.array(1.5, np.float32),
    "empty": np.zeros((0, 3), np.uint8),
}


@pytest.fixture
def path(tmp_path):
    write_container(tmp_path / "model.pgfs", HEADER, ARRAYS)
    return tmp_path / "model.pgfs"


def forge(path, contents, data=b"", version=2):
    """A file with a correct checksum, whatever it holds."""
    text = contents if isinstance(contents, bytes) else json.dumps(contents).encode()
    body = path.read_bytes()[:8] + struct.pack("<IQ", version, len(text)) + text + data
    path.write_bytes(body + struct.pack("<I", zlib.crc32(body)))


def test_the_header_and_the_arrays_come_back(path):
    header, arrays = read_container(path)
    assert (header, list(arrays)) == (HEADER | {"version": VERSION}, list(ARRAYS))
    for name, array in arrays.items():
        np.testing.assert_array_equal(array, ARRAYS[name].astype(ARRAYS[name].dtype.name), strict=True)
        assert array.flags.carray  # aligned, writeable and contiguous, as compiled kernels want


def test_the_layout_of_version_2_is_fixed(path):
    forge(path, {"header": {"a": 1}, "arrays": {"x": ["int16", [2]]}}, b"\x01\x00\x00\x01")
    header, arrays = read_container(path)
    assert (header, arrays["x"].tolist()) == ({"a": 1, "version": 2}, [1, 256])


def test_any_cut_or_changed_byte_is_noticed(path):
    whole = path.read_bytes()
    for position in range(len(whole)):
        flipped = whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :]
        for damaged in (whole[:position], flipped):
            path.write_bytes(damaged)
            with pytest.raises(FormatError, match=r"model\.pgfs: "):
                read_container(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    forge(path, {}, version=VERSION + 1)
    with pytest.raises(FormatError, match=rf"format version {VERSION + 1}.*Upgrade pgfs"):
        read_container(path)


@pytest.mark.parametrize(
    "contents",
    [
        *({"header": {}, "arrays": {"x": ["float64", shape]}} for shape in ([10**30], [-1], [0.5], [0], "8")),
        {"header": {}, "arrays": {"x": ["object", [1]]}},
        {"header": [], "arrays": {"x": ["float64", [1]]}},
        {"header": {}, "arrays": []},
        [],
        b"\xff",
        pytest.param(b"[" * 100_000, id="nested"),
    ],
)
def test_a_false_list_of_contents_is_refused(path, contents):
    forge(path, contents, bytes(8))
    with pytest.raises(FormatError, match="damaged"):
        read_container(path)


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [({}, {"labels": np.array([None])}, "'labels' must hold"), ({"model": object()}, {}, "as JSON")],
)
def test_what_would_need_pickle_is_refused_and_the_old_file_stays(path, header, arrays, message):
    with pytest.raises(FormatError, match=message):
        write_container(path, header, arrays)
    assert read_container(path)[0] == HEADER | {"version": VERSION}


@pytest.mark.parametrize("limit", ["MODEL_BYTES", "HEADER_BYTES"])
def test_limits_hold_for_reading_and_writing(path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(TooLargeError, match="more than 100 bytes"):
        read_container(path)
    with pytest.raises(TooLargeError, match="more than 100 bytes"):
        write_container(path, HEADER, ARRAYS)
