"""A multilayer perceptron on masked rows. A column that is not seen adds nothing to its first layer.

It predicts what an additive model misses, the spread of a numeric target, and the value of a purchase.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Floats, Points
from pgfs.estimators.predictors.base import (
    LossFamily,
    Masked,
    Observed,
    TrainingRows,
    add_interpolated,
    predict,
    stop_early,
)
from pgfs.estimators.predictors.scales import Scales
from pgfs.tables.coders import EMPTY

_WIDTH = 64
_BATCH = 128
_STEPS_A_CHECK = 100
_RATE, _DECAY = 4e-3, 0.1
_FEW_CATEGORIES = 12
_MOST_COLUMNS = 64


@by_reference
class Perceptron(NamedTuple):
    embeddings: Points
    """By knot: what it adds to the first layer."""
    first_biases: Points
    weights: Points
    """By unit of the first layer and of the second."""
    second_biases: Points
    readout: Points
    """By output, and by unit of both layers."""

    @classmethod
    def none(cls) -> Self:
        matrix, vector = np.empty((0, 0), np.float32), np.empty(0, np.float32)
        return cls(matrix, vector, matrix, vector, matrix)

    @classmethod
    def zero(cls, scales: Scales, n_outputs: int) -> Self:
        """One that adds nothing."""
        shapes = (len(scales.values), 1), 1, (1, 1), 1, (n_outputs, 2)
        return cls(*(np.zeros(shape, np.float32) for shape in shapes))

    def state(self, scales: Scales) -> "PerceptronState":
        return PerceptronState(self, np.empty((0, 0), np.float32), np.empty(0, np.float32))


def input_functions(sample: TrainingRows, terms: Points, alone: Points) -> sparse.csr_array:
    """By knot and input: for each of the strongest columns a flag, its score or categories, and its terms."""
    scales, inputs = sample.scales, []
    strength = sample.variances(np.hstack([terms, alone]))
    strongest = np.argsort(-strength, kind="stable")[:_MOST_COLUMNS]
    for column, size in enumerate(sample.n_categories):
        knots = slice(*scales.bounds[column : column + 2])
        is_empty = scales.values[knots] == EMPTY
        own = [np.full(len(is_empty), 0.3), *(alone[knots].T if alone.shape[1] == 1 else ())]
        if 0 < size <= _FEW_CATEGORIES:
            own += [*np.eye(size) / 2]
        elif not size or alone.shape[1] > 1:
            own.append(scales.scores[knots].clip(-4, 4) * ~is_empty / 2)
        own += [is_empty / 2] if is_empty.any() else []
        inputs.append(np.column_stack(own)[:, : None if column in strongest else 0])
    return sparse.csr_array(sparse.block_diag(inputs), dtype=np.float32)


def fit_perceptrons(
    copies: Sequence[Masked],
    inputs: Sequence[sparse.csr_array],
    family: LossFamily,
    most_checks: int,
    n_jobs: int | None,
) -> list[Perceptron] | None:
    """Models that add to the copies' offsets. A target that is NaN is left out of the loss."""
    learners = [_Adam(*pair, family) for pair in zip(copies, inputs, strict=True)]
    return stop_early(learners, range(1, most_checks), 2, n_jobs)


class _Adam:
    """AdamW, with the weights averaged over the later steps."""

    def __init__(self, copies: Masked, functions: sparse.csr_array, family: LossFamily) -> None:
        self.copies, self.functions, self.family, self.rng = copies, functions, family, copies.sample.rng
        n_inputs, n_outputs = functions.shape[1], copies.targets.shape[1]
        self.shapes = [(n_inputs, _WIDTH), (_WIDTH,), (_WIDTH, _WIDTH), (_WIDTH,), (2 * _WIDTH, n_outputs)]
        self.ends = np.cumsum([np.prod(shape) for shape in self.shapes])
        self.weights, self.momentum, self.squares = np.zeros((3, self.ends[-1]), np.float32)
        first, _, second, _, _ = self._layers(self.weights)
        first[:] = self.rng.standard_normal(first.shape) / np.sqrt(n_inputs) / 2
        second[:] = self.rng.standard_normal(second.shape) / np.sqrt(_WIDTH)
        self.average, self.steps = self.weights.copy(), 0
        by_input = functions.tocsc()
        first_knots = by_input.indices[by_input.indptr[:-1].clip(max=by_input.nnz - 1)]
        self.owners = copies.sample.scales.owners[first_knots]
        self.inputs = (copies.sample.interpolation @ functions).toarray()
        self.seen = np.ascontiguousarray(copies.seen[:, self.owners])
        if (held_out := copies.held_out) is not None:
            whole = (held_out.sample.interpolation @ functions).toarray()
            self.held_out_inputs = whole[held_out.rows] * held_out.seen[:, self.owners]

    def advance(self) -> None:
        copies, slopes = self.copies, np.empty_like(self.weights)
        layers = self._layers(self.weights)
        (first, first_biases, second, second_biases, readout) = self._layers(slopes)
        for batch in self.rng.integers(len(copies.rows), size=(_STEPS_A_CHECK, _BATCH)):
            inputs = self.inputs[copies.rows[batch]] * self.seen[batch]
            hidden, margins = _forward(layers, inputs)
            errors = self.family.gradient(margins + copies.offsets[batch], copies.targets[batch])
            errors[np.isnan(errors)] = 0
            np.dot(hidden.T, errors, readout)
            back, is_active = np.dot(errors, layers[4].T), hidden > 0
            late = back[:, _WIDTH:] * is_active[:, _WIDTH:]
            early = (back[:, :_WIDTH] + late @ layers[2].T) * is_active[:, :_WIDTH]
            np.matmul(hidden[:, :_WIDTH].T, late, second)
            np.dot(inputs.T, early, first)
            late.sum(axis=0, out=second_biases)
            early.sum(axis=0, out=first_biases)

            self.steps += 1
            self.momentum += 0.1 * (slopes - self.momentum)
            self.squares += max(0.01, 1 / self.steps) * (slopes * slopes + 1e-12 - self.squares)
            self.weights -= _RATE * (self.momentum / np.sqrt(self.squares) + _DECAY * self.weights)
            self.average += min(1, 4 / self.steps) * (self.weights - self.average)
        self.momentum[np.abs(self.momentum) < 1e-20] = 0  # denormal numbers are slow

    def held_out_loss(self) -> float:
        if (held_out := self.copies.held_out) is None:
            return 0.0
        margins = _forward(self._layers(self.average), self.held_out_inputs)[1] + held_out.offsets
        if (is_given := ~np.isnan(held_out.targets)).all():
            return self.family.loss(margins, held_out.targets)
        return self.family.loss(margins[is_given], held_out.targets[is_given])

    def snapshot(self) -> Perceptron:
        first, first_biases, second, second_biases, readout = self._layers(self.average.copy())
        return Perceptron(self.functions @ first, first_biases, second, second_biases, readout.T.copy())

    def _layers(self, flat: Points) -> list[Points]:
        return [
            part.reshape(shape) for part, shape in zip(np.split(flat, self.ends), self.shapes, strict=False)
        ]


def _forward(layers: Sequence[Points], inputs: Points) -> tuple[Points, Points]:
    """Both hidden layers side by side, and the outputs."""
    first = np.maximum(inputs @ layers[0] + layers[1], 0)
    hidden = np.concatenate([first, np.maximum(first @ layers[2] + layers[3], 0)], axis=1)
    return hidden, np.dot(hidden, layers[4])


@by_reference
class PerceptronState(NamedTuple):
    model: Perceptron
    sums: Points
    """By the number of values seen: the first layer, before it is rectified."""
    hidden: Points

    def fresh(self, n_columns: int) -> Self:
        biases = self.model.first_biases
        sums = np.empty((n_columns + 1, len(biases)), np.float32)
        sums[0] = biases
        return type(self)(self.model, sums, np.empty(2 * len(biases), np.float32))


@predict.register(PerceptronState)
def _predict(
    state: PerceptronState,
    observed: Observed,
    n_seen: int,
    same_columns: int,
    same_values: int,
    margins: Floats,
) -> None:
    model, hidden, width = state.model, state.hidden, state.sums.shape[1]
    for place in range(same_values, n_seen):
        before, after = state.sums[place], state.sums[place + 1]
        for unit in range(width):
            after[unit] = before[unit]
        add_interpolated(observed, place, model.embeddings, after)
    first, second = span(hidden, 0, width), span(hidden, width, 2 * width)
    for unit in range(width):
        first[unit], second[unit] = max(state.sums[n_seen, unit], np.float32(0)), model.second_biases[unit]
    for source in range(width):
        activity, weights = first[source], model.weights[source]
        for unit in range(width):
            second[unit] += activity * weights[unit]
    for unit in range(width):
        second[unit] = max(second[unit], np.float32(0))
    for output in range(len(margins)):
        total, weights = np.float32(0), model.readout[output]
        for unit in range(len(hidden)):
            total += weights[unit] * hidden[unit]
        margins[output] = total
