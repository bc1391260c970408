"""The types of the arrays that many modules pass, and two helpers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Points = NDArray[np.float32]
"""Numbers in single precision, such as standardised values."""
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.int32]
"""Positions among a variable's states. A negative one carries no evidence."""
Rows = NDArray[np.intp]
Columns = NDArray[np.intp]


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    """A frame's cells are read-only and an array's are not, for which a kernel would compile twice."""
    view = values.view()
    view.flags.writeable = False
    return view


def ratio(top: Floats, bottom: Floats | float) -> Floats:
    """The quotient, and 0 where the divisor is not positive."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)
