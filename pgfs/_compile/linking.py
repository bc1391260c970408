"""What compiled functions use to call each other, and the choice of how they are compiled.

On a release of Numba that has been tested, `internals` makes compiling and calls quick. Any other release
gets only Numba's public interface, which gives the same results more slowly.
"""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import overload, register_jitable

Bundle = TypeVar("Bundle", bound=type)

TESTED_RELEASES = (0, 61), (0, 68)
"""The first and the last. Raise the last once the tests pass with it raised."""
_RELEASE = tuple(int(part) for part in numba.__version__.split(".")[:2] if part.isdigit())

IS_INTERPRETED: bool = bool(numba.config.DISABLE_JIT)
USES_INTERNALS = TESTED_RELEASES[0] <= _RELEASE <= TESTED_RELEASES[1] and not IS_INTERPRETED

# Sums may be reordered, so that they vectorise; infinities and NaN keep their meaning.
# Kernels are serial, because a forked child dies in a parallel one under GNU OpenMP.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def link_calls(function: Callable[..., Any], *aliases: Callable[..., Any]) -> None:
    """Let compiled code call a lean function, or an alias of it."""

    def version(*arguments: Any) -> Callable[..., Any]:
        """The Python code to compile: for a generic function, that for the class of the first argument."""
        if not hasattr(function, "dispatch"):
            return function
        first = getattr(arguments[0], "bundle", arguments[0])
        kind = type(None) if first == numba.types.none else first.instance_class
        return inspect.unwrap(function.dispatch(kind))

    if USES_INTERNALS:
        internals.link_calls([function, *aliases], version, _LEAN)
        return
    for callee in (function, *aliases):
        overload(callee, jit_options=OPTIONS, strict=False)(version)


def by_reference(bundle: Bundle) -> Bundle:
    """Mark a NamedTuple that compiled callees get by its address. They can only read its fields by name."""
    if USES_INTERNALS:
        internals.BY_REFERENCE.add(bundle)
    return bundle


def span(vector: np.ndarray, start: int, stop: int) -> Any:
    """A slice of a contiguous vector, without the dozen checks that a slice compiles to.

    Like an index, it is checked only under NUMBA_BOUNDSCHECK=1.
    """
    return vector[start:stop]


def check_interrupt() -> None:
    """Let Python handle Ctrl-C, which raises through the kernel and leaves its arrays as they are.

    It waits for the interpreter's lock, so call it once a millisecond at most. Plain Numba skips it.
    """


if USES_INTERNALS:
    from pgfs._compile import internals

    OPTIONS["no_cfunc_wrapper"] = True
    _LEAN = OPTIONS | {"_nrt": False}
    LEAN_ENTRY = _LEAN | {"pipeline_class": internals.LeanCompiler}
    internals.define_span(span)
    internals.define_interrupt_check(check_interrupt)
else:
    LEAN_ENTRY = OPTIONS
    register_jitable(span)
    register_jitable(check_interrupt)
