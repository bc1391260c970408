"""The few terms that stand for a candidate when sets of candidates are checked."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pgfs._utils.threads import in_parallel
from pgfs.fairness.evidence.views import Candidate

_TERMS_EACH = 12
_MOST_TERMS = 2000
_RUN_CELLS = 4_000_000
_ROUNDING = 1e-13


class Kind(IntEnum):
    """How a term can leak. Weak leaks tend to be of one kind, so each kind is summed apart."""

    SHIFT = 0
    SPREAD = 1
    MISSINGNESS = 2
    LEVELS = 3
    SHAPE = 4


class Sketch(NamedTuple):
    """`terms` are uncorrelated with each other and with the conditioning columns."""

    terms: np.ndarray
    kinds: np.ndarray
    mixing: np.ndarray
    """Turns the first terms, which are those worth multiplying in pairs, back into the original ones."""
    remainder: Kind
    """The kind of whatever the main view holds beyond these terms."""


def terms_each(n_candidates: int, n_rows: int) -> int:
    """Checking a set takes time in the square of its terms, and needs many more rows than terms."""
    return int(np.clip(min(_MOST_TERMS, n_rows // 4) / max(n_candidates, 1) + 0.5, 1, _TERMS_EACH))


def sketch(candidate: Candidate, most: int = _TERMS_EACH) -> Sketch:
    """At most `most` terms, all within the span of the candidate's main view."""
    column, levels, trends = candidate.column, candidate.main.levels, candidate.main.terms
    if column.numbers is None:
        kind = Kind.SHIFT if len(column.labels) == 2 else Kind.LEVELS
        listed = [(indicator, kind, True) for indicator in column.indicators(most)]
    else:
        missing = np.isnan(column.numbers)
        listed = [(missing, Kind.MISSINGNESS, True)] if missing.any() else []
        if trends is not None:
            listed = [(trends[0], Kind.SHIFT, True), *listed, (trends[1], Kind.SPREAD, True)]
            listed += [(levels < cut, Kind.SHAPE, cut == 2) for cut in (2, 1, 3)]
    originals = candidate.given.residuals(
        np.array([term for term, *_ in listed[:most]], float).reshape(-1, len(levels))
    )
    # Gram-Schmidt on the terms' weights, so that the rows are passed over only twice.
    gram = np.dot(originals, originals.T) / len(levels)
    weights, kept = np.eye(len(gram)), list[int]()
    for position, own in enumerate(weights):
        own -= (weights[kept] @ gram @ own) @ weights[kept]
        if (square := own @ gram @ own) > _ROUNDING * (1 + own @ own):
            own /= np.sqrt(square)
            kept.append(position)
    paired = [position for position in kept if listed[position][2]]
    mixing = gram[paired] @ weights[paired].T
    mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
    return Sketch(
        (weights[kept] @ originals).astype(np.float32),
        np.array([listed[position][1] for position in kept], int),
        mixing,
        Kind.LEVELS if column.numbers is None else Kind.SHAPE,
    )


def sum_over_rows(
    work: Callable[[slice, np.ndarray], list[np.ndarray]], blocks: Sequence[np.ndarray], n_jobs: int | None
) -> list[np.ndarray]:
    """Add up `work(rows, terms)` for runs of rows, so that the blocks of terms are never stacked whole."""
    n_rows = blocks[0].shape[1]
    n_runs = min(-(-n_rows * sum(map(len, blocks)) // _RUN_CELLS), n_rows) or 1
    runs = [slice(n_rows * run // n_runs, n_rows * (run + 1) // n_runs) for run in range(n_runs)]
    pieces = [(rows, [block[:, rows] for block in blocks]) for rows in runs]
    parts = in_parallel(lambda piece: work(piece[0], np.concatenate(piece[1])), pieces, n_jobs)
    totals = next(parts)
    for part in parts:
        for total, more in zip(totals, part, strict=True):
            total += more
    return totals
