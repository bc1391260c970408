"""The ways to compile a loop, which rest on Numba's extension interface."""

import gc
import signal
import sys
import threading
from typing import NamedTuple

import numba
import numpy as np
import pytest

from pgfs._compile.kernels import (
    generic,
    kernel,
    lean_kernel,
    on_demand,
    specialised,
    subroutine,
    with_fixed_types,
)
from pgfs._compile.linking import USES_INTERNALS, by_reference, check_interrupt, span

needs_internals = pytest.mark.skipif(
    not USES_INTERNALS, reason="plain Numba has slices for spans, and no interrupts"
)


@by_reference
class Inner(NamedTuple):
    values: np.ndarray
    scale: np.float32


@by_reference
class Outer(NamedTuple):
    is_on: bool
    inner: Inner


@subroutine
def scale(inner, start, stop):
    if stop > len(inner.values):
        raise IndexError("past the end")
    part = span(inner.values, start, stop)
    for index in range(len(part)):
        part[index] *= inner.scale
    return len(part)


@lean_kernel
def scale_if_on(outer, stop):
    return scale(outer.inner, 1, stop) if outer.is_on else -1


@kernel
def scaled_copy(values):
    copy = values.copy()
    scale_if_on(Outer(True, Inner(copy, np.float32(3))), np.int32(2))
    return copy


def test_nested_tuples_are_read_by_reference():
    inner = Inner(np.ones(4), np.float32(2))
    assert (scale_if_on(Outer(False, inner), 3), scale_if_on(Outer(True, inner), 3)) == (-1, 2)
    assert inner.values.tolist() == [1, 2, 2, 1]
    assert gc.isenabled()


def test_a_kernel_that_allocates_calls_lean_ones():
    assert scaled_copy(np.ones(3)).tolist() == [1, 3, 1]


@subroutine
@on_demand
def scale_rarely(inner, stop) -> int:
    return scale(inner, 0, stop)


@lean_kernel
def scale_rarely_if_on(outer, stop):
    return scale_rarely(outer.inner, stop) if outer.is_on else -1


@needs_internals
def test_an_on_demand_callee_is_compiled_when_it_is_reached_and_raises_through_its_caller():
    from pgfs._compile.internals import ON_DEMAND

    inner, callee = Inner(np.ones(3), np.float32(2)), ON_DEMAND[__name__, "scale_rarely"]
    assert (scale_rarely_if_on(Outer(False, inner), 2), len(callee.signatures)) == (-1, 0)
    assert (scale_rarely_if_on(Outer(True, inner), 2), len(callee.signatures)) == (2, 1)
    assert inner.values.tolist() == [2, 2, 1]
    with pytest.raises(IndexError, match="past the end"):
        scale_rarely_if_on(Outer(True, inner), 9)


def test_a_subroutine_raises_through_its_callers():
    with pytest.raises(IndexError, match="past the end"):
        scale_if_on(Outer(True, Inner(np.ones(4), np.float32(2))), 9)


@subroutine
def doubled(number):
    return 2 * number


@lean_kernel
def doubled_each(small, unsigned, real):
    return doubled(3), doubled(small), doubled(unsigned), doubled(real)


def test_a_callee_widens_signed_integers_and_keeps_other_types():
    assert doubled_each(np.int8(-100), np.uint32(2**32 - 1), 0.25) == (6, -200, 2**33 - 2, 0.5)


def test_fixed_types_give_what_dispatch_gives():
    fixed = with_fixed_types(scale_if_on)
    for size in (4, 7):
        inner = Inner(np.ones(size), np.float32(2))
        assert fixed(Outer(True, inner), size) == size - 1
        assert inner.values.sum() == 2 * size - 1


@needs_internals
def test_a_span_is_a_slice_and_is_checked_where_indices_are():
    checked = numba.njit(lambda values, start, stop: span(values, start, stop).sum(), boundscheck=True)
    values = np.arange(5.0)
    for start, stop in [(0, 5), (1, 3), (5, 5)]:
        assert checked(values, start, stop) == values[start:stop].sum()
    for start, stop in [(-1, 2), (3, 2), (2, 6)]:
        with pytest.raises(IndexError, match="span"):
            checked(values, start, stop)


@subroutine
def ends(values):
    return values[:1], values[1:]


@kernel
def views_of(values):
    return span(values, 0, 2), ends(values)[1]


def test_a_kernel_that_allocates_owns_the_views_that_it_is_given():
    values = np.arange(3.0)
    references = sys.getrefcount(values)
    head, rest = views_of(values)
    assert (head.tolist(), rest.tolist()) == ([0, 1], [1, 2])
    del head, rest
    assert sys.getrefcount(values) == references


@needs_internals
def test_a_vector_with_gaps_has_no_span():
    with pytest.raises(numba.TypingError):
        numba.njit(lambda values: span(values, 0, 1)[0])(np.arange(4.0)[::2])


@generic
def inside(bundle):
    return None


@inside.register(Outer)
def _inside_outer(outer):
    return outer.inner


@generic
def size(bundle):
    return len(bundle.values)


@size.register(type(None))
@lean_kernel
def _no_size(nothing):
    return -1


@specialised
def size_inside(bundle):
    return size(inside(bundle))


def test_a_generic_subroutine_follows_the_class_of_its_first_argument():
    inner = Inner(np.ones(4), np.float32(2))
    assert [size_inside(Outer(True, inner)), size_inside(inner), size(inner)] == [4, -1, 4]


@lean_kernel
def swap_corners(table, flags, last):
    table[0, last], table[last, np.uint8(1)] = table[last, 1], table[0, last]
    flags[last] = table[0, 0]
    return flags[last]


@pytest.mark.parametrize("order", ["C", "F"])
def test_elements_are_indexed_as_in_numpy(order):
    table, flags = np.array([[7, 1, 2], [3, 4, 5]], np.int16, order=order), np.zeros(3, bool)
    assert swap_corners(table, flags, -1) is True
    assert (table.tolist(), flags.view(np.uint8).tolist()) == ([[7, 1, 4], [3, 2, 5]], [0, 0, 1])


@lean_kernel
def count_to(counts, limit):
    while counts[0] < limit:
        counts[0] += 1
        check_interrupt()


@needs_internals
def test_a_loop_that_checks_is_stopped_by_ctrl_c():
    count_to(counts := np.zeros(1, np.int64), 3)
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        count_to(counts, 10**9)
    assert 3 < counts[0] < 10**9
