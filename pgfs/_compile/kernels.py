"""The one way in which pgfs compiles a hot loop."""

import gc
import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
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


def _compile(function: Callable[..., Any], source: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Compile on first use, and cache under the name and edition of `source`."""
    function.__qualname__ = f"{source.__qualname__}_{_edition(source.__module__)}"
    compiled = numba.njit(function, **options)
    compiled.compile = _without_collecting()(compiled.compile)
    with suppress(RuntimeError):  # nowhere to write a cache, as in a read-only container
        compiled.enable_caching()
    return compiled


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code between runs."""
    return cast(Function, _compile(function, function, _OPTIONS))


def subroutine(function: Function) -> Function:
    """A lean function for kernels to call. From Python, it runs as plain Python."""
    link_calls(function, _LEAN)
    return function


def _enter(arguments: tuple[Any, ...]) -> Any:
    """The code of an entry from Python, in whose globals this name stands for the kernel."""
    return _enter(*arguments)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing and returns no array, and so need not count references.

    Counting them costs more than the arithmetic when many arrays pass through small functions.
    """

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return entry(arguments)

    link_calls(function, _LEAN, call)
    # A closure would be pickled into the cache's key, so each entry gets globals of its own.
    enter = FunctionType(_enter.__code__, {"__name__": __name__, "_enter": function})
    call.entry = entry = _compile(enter, function, _LEAN)  # type: ignore[attr-defined]
    return cast(Function, call)


def with_fixed_types(lean: Function) -> Function:
    """A lean kernel for callers whose arguments always have the types and layouts of the first call's.

    Working out the types of a few dozen arrays takes five microseconds, longer than most steps.
    """
    entries: list[Function] = []

    def call(*arguments: Any) -> Any:
        if not entries:
            entries.append(lean.entry.compile((numba.typeof(arguments),)))  # type: ignore[attr-defined]
        return entries[0](arguments)

    return cast(Function, call)
