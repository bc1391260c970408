"""Sharing work among threads, in pieces short enough for Ctrl-C."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs

from pgfs._compile.kernels import subroutine
from pgfs._compile.linking import check_interrupt

Piece = TypeVar("Piece")
Result = TypeVar("Result")
STEPS_A_CALL = 2**25
"""Ctrl-C waits for compiled code to return, so one call takes about so many steps at most."""
_CELLS_A_THREAD = 2**24
"""Fewer are done in the time that joblib takes to start a thread and wait for it."""


def in_parallel(
    work: Callable[[Piece], Result], pieces: Iterable[Piece], n_jobs: int | None, *, in_place: bool = False
) -> Iterator[Result]:
    """The results in order. Several workers start at once; a single one waits until a result is asked for.

    Work that changes its pieces `in_place` stays in this process, whatever joblib's backend.
    """
    workers = Parallel(
        n_jobs, prefer="threads", require="sharedmem" if in_place else None, return_as="generator"
    )
    return workers(map(delayed(work), pieces))


def in_shares(
    work: Callable[[int, int], Result], n_items: int, n_cells: int, n_jobs: int | None
) -> list[Result]:
    """`work(start, stop)` on short runs of items that cover them all, in threads that share memory."""
    if (n_threads := min(n_cells // _CELLS_A_THREAD, n_items)) < 2:
        return [work(0, n_items)]
    n_threads = min(n_threads, effective_n_jobs(n_jobs))
    n_shares = min(n_threads * -(-n_cells // (n_threads * STEPS_A_CALL)), n_items)
    runs = pairwise(n_items * share // n_shares for share in range(n_shares + 1))
    if n_threads < 2:
        return [work(*run) for run in runs]
    return Parallel(n_threads, require="sharedmem")(delayed(work)(*run) for run in runs)


@subroutine
def paced(steps: int) -> int:
    """Let Ctrl-C into a compiled loop once it has taken many steps. Returns the steps since it last could."""
    if steps < STEPS_A_CALL:
        return steps
    check_interrupt()
    return 0
