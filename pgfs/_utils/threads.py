"""Sharing work among threads."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs

Piece = TypeVar("Piece")
Result = TypeVar("Result")
_CELLS_A_THREAD = 2**24
"""Fewer are done in the time that joblib takes to start a thread and wait for it."""


def in_parallel(
    work: Callable[[Piece], Result], pieces: Iterable[Piece], n_jobs: int | None
) -> Iterator[Result]:
    """The results in order. Several workers start at once; a single one waits until a result is asked for."""
    return Parallel(n_jobs, prefer="threads", return_as="generator")(map(delayed(work), pieces))


def in_shares(
    work: Callable[[int, int], Result], n_items: int, n_cells: int, n_jobs: int | None
) -> list[Result]:
    """`work(start, stop)` on runs of items that cover them all, in threads that share memory."""
    n_shares = min(n_cells // _CELLS_A_THREAD, n_items)
    if n_shares < 2 or (n_shares := min(n_shares, effective_n_jobs(n_jobs))) < 2:
        return [work(0, n_items)]
    edges = [n_items * share // n_shares for share in range(n_shares + 1)]
    return Parallel(n_shares, require="sharedmem")(delayed(work)(*run) for run in pairwise(edges))
