"""Random cases of a network, drawn a variable at a time with parents first."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Floats
from pgfs._utils.options import Seed, as_generator, whole_number
from pgfs.io.networks.nodes import Nodes
from pgfs.io.networks.noisy import NoisyMax

Cases = dict[str, NDArray[np.signedinteger[Any]]]


def draw_codes(nodes: Nodes, order: Iterable[str], n: int, random_state: Seed) -> Cases:
    """For each variable, the positions of its states in `n` cases, in the narrowest type that holds them."""
    whole_number(n, "The number of cases", 0)
    generator = as_generator(random_state)
    codes: Cases = {}
    for variable in order:
        states, parents, table = nodes[variable]
        draw = _draw_noisy if isinstance(table, NoisyMax) else _draw
        drawn = draw(table, [codes[parent] for parent in parents], generator.random(n))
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


def _draw_noisy(noisy: NoisyMax, parents: list[Any], draws: Floats) -> NDArray[np.intp]:
    """The chance of a state or a weaker one is the product of those chances for each cause."""
    at_most = noisy.parameters[:, :: -1 if noisy.descending else 1].cumsum(axis=1)
    at_most = at_most[:, :-1] / at_most[:, -1:]
    bounds, start = np.tile(at_most[-1], (len(draws), 1)), 0
    for codes, size in zip(parents, noisy.shape, strict=False):
        bounds *= at_most[start : start + size].take(codes, axis=0)
        start += size
    return (draws[:, None] >= (1 - bounds if noisy.descending else bounds)).sum(axis=1)


def _draw(table: Floats, parents: list[Any], draws: Floats) -> NDArray[np.intp]:
    """Where each draw falls among the running sums of its row, by a binary search of all cases at once."""
    rows = np.zeros(len(draws), np.intp)
    for codes, size in zip(parents, table.shape, strict=False):
        rows *= size
        rows += codes
    table = table.reshape(-1, table.shape[-1])
    depth = (table.shape[1] - 1).bit_length()
    sums = table.cumsum(axis=1)
    bounds = np.ones((len(table), 1 << depth))
    bounds[:, : table.shape[1]] = sums / sums[:, -1:]  # ends at exactly 1: no impossible state is drawn
    found = rows << depth
    for bit in reversed(range(depth)):
        is_past = draws >= bounds.ravel()[(1 << bit) - 1 :].take(found)
        found += is_past << bit if bit else is_past
    return found & ((1 << depth) - 1)
