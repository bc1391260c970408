"""Random cases of a network, drawn a variable at a time with parents first."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Floats
from pgfs._utils.options import Seed, as_generator, whole_number
from pgfs.io.networks.nodes import Nodes

Cases = dict[str, NDArray[np.signedinteger[Any]]]


def draw_codes(nodes: Nodes, order: Iterable[str], n: int, random_state: Seed) -> Cases:
    """For each variable, the positions of its states in `n` cases, in the narrowest type that holds them."""
    whole_number(n, "The number of cases", 0)
    generator = as_generator(random_state)
    codes: Cases = {}
    for variable in order:
        states, parents, table = nodes[variable]
        rows = np.zeros(n, np.intp)
        for parent, size in zip(parents, table.shape, strict=False):
            rows *= size
            rows += codes[parent]
        drawn = _draw(table.reshape(-1, len(states)), rows, generator.random(n))
        codes[variable] = drawn.astype(np.min_scalar_type(-len(states)))
    return {variable: codes[variable] for variable in nodes}


def state_frame(codes: Cases, states: Mapping[str, tuple[str, ...]]) -> pd.DataFrame:
    """A categorical column for each variable."""
    dtypes = {own: pd.CategoricalDtype(list(own)) for own in set(states.values())}
    columns = {
        variable: pd.Categorical.from_codes(own, dtype=dtypes[states[variable]], validate=False)
        for variable, own in codes.items()
    }
    return pd.DataFrame(columns, copy=False)


def _draw(table: Floats, rows: NDArray[np.intp], draws: Floats) -> NDArray[np.intp]:
    """Where each draw falls among the running sums of its row, by a binary search of all cases at once."""
    depth = (table.shape[1] - 1).bit_length()
    sums = table.cumsum(axis=1)
    bounds = np.ones((len(table), 1 << depth))
    bounds[:, : table.shape[1]] = sums / sums[:, -1:]  # ends at exactly 1: no impossible state is drawn
    found = rows << depth
    for bit in reversed(range(depth)):
        is_past = draws >= bounds.ravel()[(1 << bit) - 1 :].take(found)
        found += is_past << bit if bit else is_past
    return found & ((1 << depth) - 1)
