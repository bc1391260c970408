"""From a table of raw values to a network."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pgfs._utils.names import Names, listing
from pgfs._utils.options import Seed, as_generator
from pgfs.errors import InputError, TooLargeError
from pgfs.graphs import Network
from pgfs.learning.coded_frame import CodedFrame, code_frame
from pgfs.learning.discovery import SEARCHES, discover, given_parents, with_pgmpy
from pgfs.learning.edits import with_members
from pgfs.learning.latent import fit_latent_classes
from pgfs.learning.parameters import check_smoothing, estimate_network
from pgfs.learning.sampling import fill_gaps
from pgfs.learning.screening import screen
from pgfs.tables.binning import BinsOption
from pgfs.tables.coders import Combinations
from pgfs.tables.frames import as_frame, is_dask

STRUCTURES = Names(["auto", "naive", "tree-augmented", "latent-class", *SEARCHES], "structure")
_ALIASES = {"tan": "tree-augmented", "latent": "latent-class", "learned": "hill-climb"}
_MOST_LATENT_FEATURES = 60
_MOST_COMBINATIONS = 256


def learn_network(
    frame: Any,
    target: str | Iterable[str],
    structure: Any = "auto",
    *,
    label_graph: Any = None,
    bins: BinsOption = None,
    smoothing: float | None = None,
    random_state: Seed = 0,
) -> Network:
    """Learn a network from a table. It takes raw values, and its decisions are the target's own values.

    Parameters
    ----------
    frame : pandas, polars or Dask DataFrame
        Numbers, text, categories and booleans. Only a target's cells may not be empty. A Dask frame is
        counted where it lies for "naive" with one target, and otherwise gathered.
    target : str or list of str
        The column or columns to decide.
    structure : str, graph or pgmpy estimator
        "naive", "tree-augmented", "latent-class", "hill-climb" (pgmpy), "pc" or "ges" (causal-learn), or an
        estimator of `pgmpy.causal_discovery`. A graph is (parent, child) pairs, {child: parents}, a
        `Network`, or a DAG of networkx or pgmpy. "auto" is "latent-class" for one target, and
        "tree-augmented" for several or with `smoothing`.
    label_graph : graph
        The arcs among several targets, which are otherwise learned.
    bins : int, dict or function, optional
        A number of quantiles for each numeric column, {column: cut points}, or a function from a column's
        values and classes to its cut points. By default they follow the data.
    smoothing : number
        Added to every count. By default, thin counts lean on those with one parent fewer.

    Examples
    --------
    >>> rows = {"fever": [36.6, 39.5, None, 38.9, 36.9, 37.0], "flu": [0, 1, 0, 1, 0, 0]}
    >>> network = learn_network(rows, "flu", structure="naive", bins=2)
    >>> network.parents("fever"), network.states("fever")
    (('flu',), ('<36.95', '>=36.95'))
    """
    frame = frame if is_dask(frame) else as_frame(frame)
    columns = Names(as_frame(frame._meta).columns if is_dask(frame) else frame.columns, "column")
    is_list = isinstance(target, Iterable) and not isinstance(target, str)
    targets = [columns.name(name) for name in (target if is_list else [target])]
    if not targets or len(set(targets)) < len(targets):
        raise InputError(f"target must name one or more different columns, not [{listing(targets)}].")
    structure = _checked(structure, len(targets), label_graph, smoothing)
    is_naive = isinstance(structure, str) and structure == "naive"
    if is_dask(frame) and is_naive and len(targets) == 1 and label_graph is None:
        from pgfs.learning.naive_bayes import learn_from_partitions  # it loads scikit-learn

        named_frame = frame.rename(columns=dict(zip(frame.columns, columns.names, strict=True)))
        return learn_from_partitions(named_frame, targets[0], bins, smoothing)
    frame = as_frame(frame)
    table = code_frame(frame.drop(columns=targets), frame[targets], bins)
    rng, names = as_generator(random_state), Names(table.coders, "column")
    named = structure if isinstance(structure, str) else None
    if named == "latent-class":
        return _latent_classes(table, rng)
    if named in ("naive", "tree-augmented"):
        among_labels = None if label_graph is None else given_parents(label_graph, Names(targets, "target"))
        return table.network(structure, among_labels, smoothing)
    if named or hasattr(structure, "get_params"):
        search = SEARCHES[named] if named else with_pgmpy(structure)
        parents = discover(search, fill_gaps(table.codes, table.labels[:, 0], rng), names)
    else:
        parents = given_parents(structure, names)
    return estimate_network(table.codes, table.coders, parents, smoothing)


def _checked(structure: Any, n_targets: int, label_graph: Any, smoothing: float | None) -> Any:
    """The structure under its exact name, if it can honour the other settings."""
    check_smoothing(smoothing)
    name = None
    if isinstance(structure, str):
        name = STRUCTURES.name(_ALIASES.get(structure.casefold(), structure))
    if name == "auto":
        name = "latent-class" if n_targets == 1 and smoothing is None else "tree-augmented"
    if name == "latent-class" and smoothing is not None:
        raise InputError("A latent-class network chooses its own smoothing, so leave that out.")
    if label_graph is not None and name not in ("naive", "tree-augmented"):
        raise InputError(
            "label_graph goes with structure='naive' or 'tree-augmented'. Others settle those arcs."
        )
    return name or structure


def _latent_classes(frame: CodedFrame, rng: np.random.Generator) -> Network:
    table = frame.of(0) if frame.n_targets == 1 else frame.combined()
    if frame.n_targets > 1 and table.n_classes > _MOST_COMBINATIONS:
        raise TooLargeError(
            f"These targets occur in {table.n_classes:,} combinations, and a latent-class network takes at "
            f"most {_MOST_COMBINATIONS}. Use structure='tree-augmented'."
        )
    if len(table.names) > _MOST_LATENT_FEATURES:
        table = table.columns(screen(table, np.ones(len(table.names)), _MOST_LATENT_FEATURES, rng))
    network = fit_latent_classes(
        table, rng, unused=[name for name in frame.features if name not in table.names]
    )
    return with_members(network, table.target) if isinstance(table.target, Combinations) else network
