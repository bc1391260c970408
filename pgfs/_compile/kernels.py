"""The one way in which pgfs compiles a hot loop."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import singledispatch, wraps
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np

from pgfs._compile.cache import build_digest, enable_cache
from pgfs._compile.linking import IS_INTERPRETED, LEAN_ENTRY, OPTIONS, USES_INTERNALS, link_calls

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code between runs."""
    return cast(Function, _compile(function, OPTIONS, function))


def subroutine(function: Function) -> Function:
    """A lean function for kernels to call. From Python, it runs as plain Python."""
    link_calls(function)
    return function


def generic(function: Callable[..., Any]) -> Any:
    """A subroutine with a version for each NamedTuple class of its first argument.

    `@function.register(Class)` adds a version, and the body serves any other class. Compiled code picks the
    version while compiling, so the choice costs nothing.
    """
    versions = singledispatch(function)
    link_calls(versions)
    return versions


def on_demand(function: Function) -> Function:
    """Compile a lean function only once a kernel reaches it, and once for all the kernels that call it.

    It suits a large one that many runs never need, or that several kernels share. It cannot be inlined, and
    its annotation must say that it returns None, a bool, an int or a float. Put this decorator innermost.
    """
    if USES_INTERNALS:
        from pgfs._compile.internals import ON_DEMAND

        twin = FunctionType(function.__code__, function.__globals__)  # compiling renames it
        options = LEAN_ENTRY | {"no_cpython_wrapper": True}
        ON_DEMAND[function.__module__, function.__qualname__] = _compile(twin, options, function)
    return function


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing and returns no array, and so need not count references.

    Counting them costs more than the arithmetic when many arrays pass through small functions.
    """

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return entry(arguments)

    link_calls(function, call)
    call.entry = entry = _entry(function)  # type: ignore[attr-defined]
    return cast(Function, call)


def specialised(function: Function) -> Function:
    """A lean kernel that calls generic subroutines, compiled and cached for each class of its first argument.

    With one such class, its arguments must always have the same types and layouts.
    """
    versions: dict[type, tuple[Any, Callable[..., Any]]] = {}

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if (version := versions.get(kind := type(arguments[0]))) is None:
            entry = _entry(function, kind)
            # The entry is kept, since it owns the compiled code.
            version = versions[kind] = (
                entry,
                entry.compile((numba.typeof(arguments),)) if USES_INTERNALS else entry,
            )
        return version[1](arguments)

    link_calls(function, call)
    return cast(Function, call)


def with_fixed_types(lean: Function) -> Function:
    """A lean kernel for callers whose arguments always have the types and layouts of the first call's.

    Working out the types of a few dozen arrays takes five microseconds, longer than most steps.
    """
    return cast(Function, _fixed(lean.entry))  # type: ignore[attr-defined]


def _fixed(entry: Any) -> Callable[..., Any]:
    compiled: list[Callable[..., Any]] = [] if USES_INTERNALS else [entry]

    def call(*arguments: Any) -> Any:
        if not compiled:
            compiled.append(entry.compile((numba.typeof(arguments),)))
        return compiled[0](arguments)

    return call


def _enter(arguments: tuple[Any, ...]) -> Any:
    """The code of an entry from Python, in whose globals this name stands for the kernel."""
    return _enter(*arguments)


def _entry(function: Callable[..., Any], *classes: type) -> Any:
    # A closure would be pickled into the cache's key, so each entry gets globals of its own.
    enter = FunctionType(_enter.__code__, {"__name__": __name__, "_enter": function})
    return _compile(enter, LEAN_ENTRY, function, *classes)


def _compile(function: Callable[..., Any], options: dict[str, Any], *sources: Any) -> Any:
    """Compile on first use, and cache under the names and digests of some functions or classes."""
    if IS_INTERPRETED:
        return _interpret(function)
    function.__qualname__ = "_".join(
        f"{each.__qualname__}_{build_digest(each.__module__)}" for each in sources
    )
    compiled = numba.njit(function, **options)
    compiled.compile = _without_collecting()(compiled.compile)
    enable_cache(compiled, is_lean=options.get("_nrt") is False)
    return compiled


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


def _interpret(function: Callable[..., Any]) -> Callable[..., Any]:
    """Under NUMBA_DISABLE_JIT=1: as in compiled code, arithmetic never warns and fields are attributes."""

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*map(_with_records, arguments), **keywords)

    return call


def _with_records(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return value.view((np.record, value.dtype))
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_with_records, value))
    return value


@subroutine
def fill(values: np.ndarray, value: float) -> None:
    for index in range(len(values)):  # assigning to a slice takes far longer to compile
        values[index] = value


@subroutine
def copy(source: np.ndarray, destination: np.ndarray) -> None:
    for index in range(len(source)):
        destination[index] = source[index]
