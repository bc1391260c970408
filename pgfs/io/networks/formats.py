"""Network files of any format: the suffix says which."""

import gzip
import os
import re
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs._utils.options import one_of
from pgfs.errors import FormatError, Hint, InputError
from pgfs.io import limits
from pgfs.io.files import FilePath, read_bytes, unpack, write_atomically
from pgfs.io.networks import bif, dsc, hugin, netica, uai, xdsl, xmlbif
from pgfs.io.networks.nodes import Contents, stated
from pgfs.io.networks.noisy import NoisyMax
from pgfs.io.networks.properties import adapt, keeps_parameters, restore
from pgfs.io.networks.syntax import excerpt

FORMATS: dict[str, ModuleType] = {
    "bif": bif,
    "xml": xmlbif,
    "xmlbif": xmlbif,
    "bifxml": xmlbif,
    "net": hugin,
    "hugin": hugin,
    "oobn": hugin,
    "xdsl": xdsl,
    "dne": netica,
    "dnet": netica,
    "dsc": dsc,
    "uai": uai,
}
"""For each suffix, a module with a `DIALECT` and `read(bytes) -> Contents`.

It may also have `write(Contents) -> str`, and `repair(bytes) -> bytes` to escape the names that some writer
leaves bare.
"""
TABLE_ORDERS = ("standard", "pyagrum")


def read_file(path: FilePath, format: str | None = None, table_order: str | None = None) -> Contents:
    """The contents of a file, plain or gzipped."""
    module = _module(path, format)
    one_of(table_order, [*TABLE_ORDERS, None], "table_order")
    if table_order == "pyagrum" and module not in (xdsl, uai):
        raise InputError("Only XDSL and UAI files can list their tables in pyAgrum's order.")
    data = unpack(read_bytes(path, limits.NETWORK_BYTES), limits.NETWORK_BYTES)
    if module is bif and re.match(rb"(\xef\xbb\xbf)?\s*<", data):  # XMLBIF often goes by this suffix too
        module = xmlbif
    return restore(_in_standard_order(_parse(module, data), table_order), module.DIALECT)


def write_file(path: FilePath, contents: Contents, format: str | None = None) -> None:
    """Replace a file with these contents, gzipped if its name ends in `.gz`."""
    module = _writer(path, format, contents)
    contents = adapt(
        contents if module.DIALECT.has_diagrams else _without_utilities(contents), module.DIALECT
    )
    try:
        data = module.write(contents).encode()
    except UnicodeEncodeError as error:
        line = error.object[error.object.rfind("\n", 0, error.start) + 1 :]
        raise FormatError(f"The text {excerpt(line)} is not valid Unicode, so no file can hold it.") from None
    limits.check(len(data), limits.NETWORK_BYTES, "bytes in the file")
    if _is_near_a_limit(contents):
        module.read(data)  # it must not be saved where it cannot be opened
    packed = Path(path).suffix.lower() == ".gz"
    write_atomically(path, [gzip.compress(data, compresslevel=6, mtime=0) if packed else data])


def losses(contents: Contents, format: str) -> list[str]:
    """What a file of this format would not give back."""
    dialect = _writer(format, None, contents).DIALECT
    present = {field for info in contents.info.values() for field in stated(info)}
    lost = [f"{field.replace('_', ' ').removesuffix('s')}s" for field in dialect.omits if field in present]
    if contents.utilities and not dialect.has_diagrams:
        lost.append("utilities")
    tables = (table for _, _, table in contents.nodes.values())
    if any(isinstance(table, NoisyMax) and not keeps_parameters(table, dialect) for table in tables):
        lost.append("the parameters of noisy nodes, which become full tables")
    return lost


def suffix_of(name: str) -> str:
    """In lower case, without its point, and before any `.gz`."""
    return name.lower().removesuffix(".gz").rpartition(".")[2]


def _module(path: FilePath, format: str | None) -> ModuleType:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A network file is given by its path, not as a {type(path).__name__}.")
    suffix = suffix_of(format or Path(path).name)
    if suffix == "neta":
        raise FormatError("This is Netica's binary format. Have Netica save the network as .dne.")
    if suffix not in FORMATS:
        known = ", ".join(f".{known}" for known in FORMATS)
        raise FormatError(f"{suffix!r} is not a network format. Use one of {known}, with or without .gz.")
    return FORMATS[suffix]


def _writer(path: FilePath, format: str | None, contents: Contents) -> ModuleType:
    module = _module(path, format)
    if not hasattr(module, "write"):
        raise FormatError("pgfs reads this format but does not write it. bnlearn also reads .bif and .net.")
    if contents.decision is not None and not module.DIALECT.has_diagrams:
        raise FormatError(
            f"This format cannot hold the decision {contents.decision!r} or utilities, which would be lost. "
            "Save as .xdsl, .net, .dne or .xml."
        )
    return module


def _without_utilities(contents: Contents) -> Contents:
    info = {name: own for name, own in contents.info.items() if name not in contents.utilities}
    return replace(contents, utilities={}, info=info)


def _parse(module: ModuleType, data: bytes) -> Contents:
    try:
        return module.read(data)
    except FormatError as error:
        if not hasattr(module, "repair") or (repaired := module.repair(data)) == data:
            raise
        try:
            return module.read(repaired)
        except FormatError:
            raise error from None


def _in_standard_order(contents: Contents, table_order: str | None) -> Contents:
    """pyAgrum both reads and writes with the first parent fastest, so its files may be in either order."""
    if table_order == "pyagrum" or (contents.by_pyagrum and table_order is None):
        for name, (states, parents, table) in contents.nodes.items():
            if not isinstance(table, np.ndarray):
                continue
            reordered = _first_parent_fastest(table)
            if table_order is None and not np.array_equal(table, reordered, equal_nan=True):
                raise FormatError(
                    f"The order of the numbers in the table of {name!r} is in doubt. pyAgrum wrote this "
                    "file, and lists tables in an order of its own unless it read them from such a file.",
                    Hint(
                        "If the network was built or learned in pyAgrum, load it with {table_order}. If "
                        "pyAgrum only read and saved another program's file, use 'standard'.",
                        command="If the network was built or learned in pyAgrum, run pgfs convert with "
                        "{table_order}. If pyAgrum only read and saved another program's file, use standard.",
                        table_order="pyagrum",
                    ),
                )
            contents.nodes[name] = states, parents, reordered
    return contents


def _first_parent_fastest(table: Floats) -> Floats:
    """The table meant by numbers that were listed with the first parent, not the last, changing fastest."""
    *parents, own = range(table.ndim)
    return table.reshape(*table.shape[-2::-1], -1).transpose(*reversed(parents), own)


def _is_near_a_limit(contents: Contents) -> bool:
    """Whether a reader might refuse the network. No format has more items or elements than this counts."""
    tables = [table for _, _, table in contents.nodes.values() if table is not None]
    tables += [table[..., None] for _, table in contents.utilities.values()]
    arrays = [table.parameters if isinstance(table, NoisyMax) else table for table in tables]
    items = sum(40 + 3 * array.shape[-1] + array.ndim + array.size // array.shape[-1] for array in arrays)
    return (
        items > min(limits.VARIABLES, limits.STATES, limits.XML_ELEMENTS, limits.TEXT_ITEMS)
        or sum(array.size for array in arrays) > limits.CELLS
        or any(array.ndim - 1 > limits.PARENTS for array in arrays)
    )
