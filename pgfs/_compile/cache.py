"""Machine code kept between runs. Whatever is wrong with the cache, the kernel is just compiled again."""

import hashlib
import inspect
import multiprocessing
import pickle
import re
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

from pgfs._compile.linking import USES_INTERNALS

_DECORATORS = "pgfs._compile.kernels"


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


@cache
def source_digest(name: str) -> str:
    """A digest of a module's source and, if it has kernels, of the modules that it imports from.

    Numba notices an edit only to a kernel's own file, and would go on running the old callees and constants
    of other files, even after an upgrade.
    """
    module = sys.modules[name]
    source = Path(inspect.getfile(module)).read_text(encoding="utf-8")
    imported = set(re.findall(r"^from (\w\S*) import", source, re.MULTILINE))
    if _DECORATORS not in {name, *imported}:
        return _digest(source)
    imported |= {value.__name__ for value in vars(module).values() if inspect.ismodule(value)}
    packages = {"pgfs", name.partition(".")[0]}
    own = sorted(other for other in imported if other.partition(".")[0] in packages)
    return _digest(source, *map(source_digest, own))


def build_digest(module: str) -> str:
    """What a kernel's name must carry, since caches go by name: its sources, and how it is compiled."""
    checks_bounds = bool(numba.config.BOUNDSCHECK)
    return _digest(source_digest(module), USES_INTERNALS, checks_bounds)


def enable_cache(dispatcher: Any, *, is_lean: bool) -> None:
    with suppress(RuntimeError, OSError):  # nowhere to write, as in a read-only container
        dispatcher.enable_caching()
    with suppress(AttributeError):  # a later Numba may keep its cache elsewhere
        dispatcher._cache = _ForgivingCache(dispatcher._cache, dispatcher.py_func.__qualname__, is_lean)


class _ForgivingCache:
    """Numba's cache of one function, in which any failure is a miss."""

    def __init__(self, inner: Any, name: str, is_lean: bool) -> None:
        self._inner, self._is_lean = inner, is_lean
        if inner.cache_path is not None:
            inner._cache_file = _CheckedFiles(Path(inner.cache_path), name)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(Exception):
            if (loaded := self._load(*arguments)) is not None:
                return loaded
        _announce_compiling(self._inner.cache_path is not None)
        return None

    def _load(self, signature: Any, context: Any) -> Any:
        if not self._is_lean:
            return self._inner.load_overload(signature, context)
        # That would first import all that Numba can compile, which takes a fifth of a short run.
        numba.core.runtime.rtsys.initialize(context)
        return self._inner._load_overload(signature, context)

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            self._inner.save_overload(*arguments)


class _CheckedFiles:
    """A file for each signature, with a checksum, since damaged machine code would crash the process."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def load(self, key: tuple[Any, ...]) -> Any:
        content = self._path(key).read_bytes()
        checksum, pickled = content[:32], content[32:]
        return pickle.loads(pickled) if hashlib.sha256(pickled).digest() == checksum else None

    def save(self, key: tuple[Any, ...], compiled: Any) -> None:
        pickled, path = numba.core.serialize.dumps(compiled), self._path(key)
        draft = path.with_suffix(f".{uuid.uuid4().hex[:8]}")
        try:
            draft.write_bytes(hashlib.sha256(pickled).digest() + pickled)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, key: tuple[Any, ...]) -> Path:
        signature, machine = getattr(key[0], "args", key[0]), key[1]
        # A NamedTuple may bring in code from its own module, which the kernel's need not import.
        modules = sorted({name for name in _bundle_modules(signature) if name.startswith("pgfs.")})
        versions = numba.__version__, sys.implementation.cache_tag, *map(source_digest, modules)
        return self._folder / f"{self._name}-{_digest(signature)}{_digest(machine, versions)}.nbc"


def _bundle_modules(kinds: Any) -> Iterator[str]:
    for passed in kinds:
        kind = getattr(passed, "bundle", passed)
        if isinstance(kind, numba.types.BaseNamedTuple):
            yield kind.instance_class.__module__
        if isinstance(kind, numba.types.BaseTuple):
            yield from _bundle_modules(kind)


@cache
def _announce_compiling(is_kept: bool) -> None:
    """Say, once and only to someone at a terminal, why the program pauses."""
    if sys.stderr and sys.stderr.isatty() and multiprocessing.current_process().name == "MainProcess":
        later = (
            "Later runs skip this." if is_kept else "Set NUMBA_CACHE_DIR to a writable folder to do it once."
        )
        print(f"pgfs is compiling for this machine, which takes some seconds. {later}", file=sys.stderr)
