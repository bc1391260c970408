"""Arithmetic on a few neighbouring numbers at once, for loops too short for the compiler to vectorise."""

from typing import Any

import numpy as np
from numba import config, types
from numba.extending import lower_builtin, type_callable

from pgfs._compile.kernels import subroutine
from pgfs._compile.linking import USES_INTERNALS

LANES = 4


def add_scaled_lanes(sums: np.ndarray, at: int, weight: float, terms: np.ndarray, start: int) -> None:
    """Add `weight` times the `LANES` doubles from `start` on to those from `at` on."""
    for lane in range(LANES):
        sums[at + lane] += weight * terms[start + lane]


def multiply_lanes(products: np.ndarray, at: int, factors: np.ndarray, start: int) -> None:
    """Multiply the `LANES` doubles from `at` on by those from `start` on."""
    for lane in range(LANES):
        products[at + lane] *= factors[start + lane]


def _define_instructions() -> None:
    from llvmlite import ir

    doubles, vector = types.float64[::1], ir.VectorType(ir.DoubleType(), LANES)

    def address(context: Any, builder: Any, array: Any, index: Any) -> Any:
        data = context.data_model_manager[doubles].get(builder, array, "data")
        return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())

    def update(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """It adds if it is given a weight, and otherwise multiplies."""
        own = address(context, builder, *arguments[:2])
        other = address(context, builder, *arguments[-2:])
        old, operand = builder.load(own, align=8), builder.load(other, align=8)
        if len(arguments) == 4:
            new = builder.fmul(old, operand)
        else:
            weights = vector(ir.Undefined)
            for lane in range(LANES):
                weights = builder.insert_element(weights, arguments[2], ir.IntType(32)(lane))
            new = builder.fadd(old, builder.fmul(weights, operand, flags=["contract"]), flags=["contract"])
        builder.store(new, own, align=8)
        return context.get_dummy_value()

    adding = types.none(doubles, types.intp, types.float64, doubles, types.intp)
    multiplying = types.none(doubles, types.intp, doubles, types.intp)
    type_callable(add_scaled_lanes)(lambda context: lambda sums, at, weight, terms, start: adding)
    type_callable(multiply_lanes)(lambda context: lambda products, at, factors, start: multiplying)
    lower_builtin(add_scaled_lanes, *adding.args)(update)
    lower_builtin(multiply_lanes, *multiplying.args)(update)


if USES_INTERNALS and not config.BOUNDSCHECK:
    _define_instructions()
else:
    subroutine(add_scaled_lanes)
    subroutine(multiply_lanes)
