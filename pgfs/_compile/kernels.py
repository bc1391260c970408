"""The one way in which pgfs compiles a hot loop."""

import gc
import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, singledispatch, wraps
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba

from pgfs._compile.linking import link_calls

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; infinities and NaN keep their meaning.
# Kernels are serial, because a forked child dies in a parallel one under GNU OpenMP.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}
_LEAN = _OPTIONS | {"_nrt": False}


@cache
def _edition(module: str) -> str:
    """A digest of a module's source and, if it has kernels, of every module that it imports from.

    Numba notices an edit only to a kernel's own file, and would go on running the old callees and constants
    of other files, even after an upgrade. Caches go by name, so each kernel's name carries this digest.
    """
    source = Path(inspect.getfile(sys.modules[module])).read_text(encoding="utf-8")
    imported = re.findall(r"^from (pgfs\S*) import", source, re.MULTILINE)
    editions = map(_edition, imported if __name__ in [module, *imported] else [])
    return hashlib.sha256("".join([source, *editions]).encode()).hexdigest()[:8]


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Numba makes millions of objects, and looking through them for garbage takes an eighth of its time."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


def _compile(function: Callable[..., Any], options: dict[str, Any], *sources: Any) -> Any:
    """Compile on first use, and cache under the names and editions of some functions or classes."""
    function.__qualname__ = "_".join(f"{each.__qualname__}_{_edition(each.__module__)}" for each in sources)
    compiled = numba.njit(function, **options)
    compiled.compile = _without_collecting()(compiled.compile)
    with suppress(RuntimeError):  # nowhere to write a cache, as in a read-only container
        compiled.enable_caching()
    return compiled


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code between runs."""
    return cast(Function, _compile(function, _OPTIONS, function))


def subroutine(function: Function) -> Function:
    """A lean function for kernels to call. From Python, it runs as plain Python."""
    link_calls(function, _LEAN)
    return function


def generic(function: Callable[..., Any]) -> Any:
    """A subroutine with a version for each NamedTuple class of its first argument.

    `@function.register(Class)` adds a version, and the body serves any other class. Compiled code picks the
    version while compiling, so the choice costs nothing.
    """
    versions = singledispatch(function)
    link_calls(versions, _LEAN)
    return versions


def _enter(arguments: tuple[Any, ...]) -> Any:
    """The code of an entry from Python, in whose globals this name stands for the kernel."""
    return _enter(*arguments)


def _entry(function: Callable[..., Any], *classes: type) -> Any:
    # A closure would be pickled into the cache's key, so each entry gets globals of its own.
    enter = FunctionType(_enter.__code__, {"__name__": __name__, "_enter": function})
    return _compile(enter, _LEAN, function, *classes)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing and returns no array, and so need not count references.

    Counting them costs more than the arithmetic when many arrays pass through small functions.
    """

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return entry(arguments)

    link_calls(function, _LEAN, call)
    call.entry = entry = _entry(function)  # type: ignore[attr-defined]
    return cast(Function, call)


def specialised(function: Function) -> Function:
    """A lean kernel that calls generic subroutines, compiled and cached for each class of its first argument.

    With one such class, its arguments must always have the same types and layouts.
    """
    versions: dict[type, Callable[..., Any]] = {}

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if (version := versions.get(kind := type(arguments[0]))) is None:
            version = versions[kind] = _fixed(_entry(function, kind))
        return version(*arguments)

    link_calls(function, _LEAN, call)
    return cast(Function, call)


def with_fixed_types(lean: Function) -> Function:
    """A lean kernel for callers whose arguments always have the types and layouts of the first call's.

    Working out the types of a few dozen arrays takes five microseconds, longer than most steps.
    """
    return cast(Function, _fixed(lean.entry))  # type: ignore[attr-defined]


def _fixed(entry: Any) -> Callable[..., Any]:
    compiled: list[Callable[..., Any]] = []

    def call(*arguments: Any) -> Any:
        if not compiled:
            compiled.append(entry.compile((numba.typeof(arguments),)))
        return compiled[0](arguments)

    return call
