"""Three or more columns that reveal the groups by their parity, while no fewer of them tell anything.

Each column stands as one bit a row, so a word holds 64 rows and a set's parity is an XOR of words. Small sets
are tried one by one, on fewer rows the more of them there are. A parity with no noise is solved for, whatever
its size.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from pgfs._compile.kernels import kernel, subroutine
from pgfs._utils.arrays import Flags, Floats, Rows
from pgfs._utils.threads import in_parallel
from pgfs.fairness.attribute import Attribute
from pgfs.fairness.candidates import Sketch
from pgfs.fairness.columns import Column
from pgfs.fairness.verdicts import FALSE_PATTERNS

_WORD = 64
_STEPS = {3: 1e9, 4: 1e9, **dict.fromkeys(range(5, 9), 5e7)}
"""The work that the sets of each size may take. A word of a set is one step."""
_STEPS_TO_START = 8
_LEAST_WORDS = 4
_AMPLE = 100
"""Once the tolerance is this large a noncentrality, more rows would find nothing more."""
_PIECES = 8


def revealing_parities(
    columns: Sequence[Column],
    sketches: Sequence[Sketch],
    n_candidates: int,
    attribute: Attribute,
    n_jobs: int | None,
) -> Iterator[list[int]]:
    """Sets of positions, no two of which share a candidate. The admissible columns follow the candidates."""
    bits = {
        place: _bits(columns[place], sketch) for place, sketch in enumerate(sketches) if len(sketch.terms)
    }
    left, contrasts = list(bits), attribute.checks[0].contrasts
    for contrast in contrasts:
        search = _ParitySearch(attribute, contrast, 1 / len(contrasts), n_jobs)
        looks: list[Callable[[list[Flags]], list[list[int]]]] = [partial(search.among, n) for n in _STEPS]
        for look in [*looks, search.exactly]:
            while len(left) > 2 and left[0] < n_candidates:
                before = left
                for members in look([bits[place] for place in before]):
                    found = [before[member] for member in members]
                    if found[0] < n_candidates and set(found) <= set(left):
                        yield found
                        left = [each for each in left if each >= n_candidates or each not in found]
                if left is before:
                    break


class _ParitySearch:
    """Each method takes the columns' bits, and gives the sets that reveal one contrast, strongest first."""

    def __init__(self, attribute: Attribute, contrast: int, share: float, n_jobs: int | None) -> None:
        """This contrast has a `share` of the work and of the false alarms."""
        self._answers = attribute.memberships[contrast].answers
        self._residuals = attribute.contrasts[contrast].residuals
        self._rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(self._answers)))
        self._limit_a_row = 2 * attribute.n_rows * attribute.tolerance_for(contrast) / len(self._rows)
        self._share, self._n_jobs = share, n_jobs

    def among(self, size: int, bits: list[Flags]) -> list[list[int]]:
        """Try every set of `size` columns, if that leaves enough rows for each."""
        n_sets = math.comb(len(bits), size)
        affordable = self._share * _STEPS[size] / max(n_sets, 1) - _STEPS_TO_START
        n_words = int(
            min(affordable, len(self._rows) / _WORD, _AMPLE / self._limit_a_row / _WORD + _LEAST_WORDS)
        )
        if not n_sets or n_words < _LEAST_WORDS:
            return []
        # Sorted by residual, the rows of a word are alike enough to share one weight.
        rows = self._rows[: n_words * _WORD]
        rows = rows[np.argsort(self._residuals[rows], kind="stable")]
        weights = self._residuals[rows].reshape(-1, _WORD).mean(1)
        weights /= np.sqrt(_WORD * weights @ weights + 1e-12)
        words = np.array([np.packbits(column[rows]) for column in bits]).view(np.uint64)
        firsts = np.arange(len(bits) - size + 1)
        pieces = [firsts[start::_PIECES].copy() for start in range(_PIECES)]
        parts = in_parallel(partial(_strongest_sets, words, weights, size), pieces, self._n_jobs)
        statistics, sets = map(np.concatenate, zip(*parts, strict=True))
        level = (
            self._share * FALSE_PATTERNS / (size - 1) / (size - 2) / n_sets
        )  # the sizes' shares add up to 1
        needed = max(chdtri(1, level), self._limit_a_row * len(rows))
        return sets[np.argsort(-statistics, kind="stable")[: (statistics > needed).sum()]].tolist()

    def exactly(self, bits: list[Flags]) -> list[list[int]]:
        """Gaussian elimination modulo 2, on a word more rows of each answer than could fit by chance."""
        sides = [self._rows[self._answers[self._rows] == answer][: len(bits) + _WORD] for answer in (0, 1)]
        rows, pivots = np.concatenate(sides), dict[int, int]()
        if min(map(len, sides)) < _WORD:
            return []
        # A vector is a whole number: its rows, and below them a bit for each of the vectors XORed into it.
        vectors = [np.ones(len(rows), bool), *(column[rows] for column in bits), self._answers[rows] == 1]
        for place, cells in enumerate(vectors):
            vector = int.from_bytes(np.packbits(cells).tobytes()) << len(vectors) | 1 << place
            while (top := vector.bit_length()) in pivots:
                vector ^= pivots[top]
            if top > len(vectors):
                pivots[top] = vector
        return [] if top > len(vectors) else [[p for p in range(len(bits)) if vector >> (p + 1) & 1]]


def _bits(column: Column, sketch: Sketch) -> Flags:
    """Whether a row has the commonest category, or a number above the one expected."""
    return column.levels == int(column.counts.argmax()) if column.numbers is None else sketch.terms[0] > 0


@kernel
def _strongest_sets(
    words: NDArray[np.uint64], weights: Floats, size: int, firsts: Rows
) -> tuple[Floats, Rows]:
    """For each of `firsts`, the statistic and members of its best set with later columns."""
    n_columns, n_words = words.shape
    statistics, sets = np.zeros(len(firsts)), np.zeros((len(firsts), size), np.intp)
    members, parities = np.zeros(size, np.intp), np.zeros((size, n_words), np.uint64)
    total = 0.0
    for weight in weights:
        total += _WORD * weight
    for place, first in enumerate(firsts):
        members[0], depth = first, 0
        while members[0] == first:  # row d of `parities` holds the XOR of the first d members
            for word in range(n_words):
                parities[depth + 1, word] = parities[depth, word] ^ words[members[depth], word]
            if depth < size - 2:
                depth += 1
                members[depth] = members[depth - 1] + 1
                continue
            for last in range(members[depth] + 1, n_columns):
                odd = 0.0
                for word in range(n_words):
                    odd += weights[word] * _ones(parities[size - 1, word] ^ words[last, word])
                if (total - 2 * odd) ** 2 > statistics[place]:
                    statistics[place], members[size - 1] = (total - 2 * odd) ** 2, last
                    for member in range(size):
                        sets[place, member] = members[member]
            while depth and members[depth] == n_columns - size + depth:
                depth -= 1
            members[depth] += 1
    return statistics, sets


@subroutine
def _ones(word: np.uint64) -> np.int64:
    """The compiler knows this idiom, and emits the processor's one instruction for it."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))
