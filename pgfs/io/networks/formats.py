"""Network files of any format: the suffix says which."""

import gzip
import os
import re
from pathlib import Path
from types import ModuleType

from pgfs.errors import FormatError, InputError
from pgfs.io import limits
from pgfs.io.files import FilePath, read_bytes, unpack, write_atomically
from pgfs.io.networks import bif, hugin, uai, xdsl, xmlbif
from pgfs.io.networks.nodes import Nodes, excerpt

FORMATS: dict[str, ModuleType] = {
    "bif": bif,
    "xml": xmlbif,
    "xmlbif": xmlbif,
    "bifxml": xmlbif,
    "net": hugin,
    "hugin": hugin,
    "oobn": hugin,
    "xdsl": xdsl,
    "uai": uai,
}
"""For each suffix, a module with `read(bytes) -> Nodes` and `write(Nodes) -> str`."""


def read_nodes(path: FilePath, format: str | None = None) -> Nodes:
    """The nodes in a file, plain or gzipped."""
    module = _module(path, format)
    data = unpack(read_bytes(path, limits.NETWORK_BYTES), limits.NETWORK_BYTES)
    if module is bif and re.match(rb"(\xef\xbb\xbf)?\s*<", data):  # XMLBIF often goes by this suffix too
        module = xmlbif
    return module.read(data)


def write_nodes(path: FilePath, nodes: Nodes, format: str | None = None) -> None:
    """Replace a file with these nodes, gzipped if its name ends in `.gz`."""
    module = _module(path, format)
    text = module.write(nodes)
    try:
        data = text.encode()
    except UnicodeEncodeError as error:
        line = text[text.rfind("\n", 0, error.start) + 1 :]
        raise FormatError(
            f"A name in {excerpt(line)} is not valid Unicode, so no file can hold it."
        ) from None
    limits.check(len(data), limits.NETWORK_BYTES, "bytes in the file")
    if _is_near_a_limit(nodes):
        module.read(data)  # it must not be saved where it cannot be opened
    packed = Path(path).suffix.lower() == ".gz"
    write_atomically(path, [gzip.compress(data, compresslevel=6, mtime=0) if packed else data])


def suffix_of(name: str) -> str:
    """In lower case, without its point, and before any `.gz`."""
    return name.lower().removesuffix(".gz").rpartition(".")[2]


def _is_near_a_limit(nodes: Nodes) -> bool:
    """Whether a reader might refuse the network. No format has more items or elements than this counts."""
    items = sum(20 + 2 * len(states) + table.ndim + table[..., 0].size for states, _, table in nodes.values())
    return (
        items > min(limits.VARIABLES, limits.STATES, limits.XML_ELEMENTS, limits.TEXT_ITEMS)
        or sum(table.size for _, _, table in nodes.values()) > limits.CELLS
        or max(len(parents) for _, parents, _ in nodes.values()) > limits.PARENTS
    )


def _module(path: FilePath, format: str | None) -> ModuleType:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A network file is given by its path, not as a {type(path).__name__}.")
    suffix = suffix_of(format or Path(path).name)
    if suffix not in FORMATS:
        known = ", ".join(f".{known}" for known in FORMATS)
        raise FormatError(f"{suffix!r} is not a network format. Use one of {known}, with or without .gz.")
    return FORMATS[suffix]
