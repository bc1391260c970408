"""From a table of raw values to a network."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pgfs._utils.names import Names, listing
from pgfs._utils.options import Seed, as_generator
from pgfs.errors import InputError, TooLargeError
from pgfs.graphs import Network
from pgfs.learning.coded_frame import CodedFrame, code_frame
from pgfs.learning.given import learn_given
from pgfs.learning.latent import fit_latent_classes
from pgfs.learning.parameters import check_smoothing, estimate_network, with_members
from pgfs.learning.sampling import fill_gaps
from pgfs.learning.screening import screen
from pgfs.learning.structures import SEARCHES, discover, given_parents, with_pgmpy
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
    prior_rows: float | None = None,
    hidden: Mapping[str, int] | None = None,
    random_state: Seed = 0,
) -> Network:
    """Learn a network from a table.

    The network takes raw values, and its decisions are the target's own values. For a given graph, gaps,
    unlabelled rows and hidden variables are handled by expectation maximisation (EM).

    Parameters
    ----------
    frame : pandas, polars or Dask DataFrame
        Numbers, text, categories and booleans. A target's cells may be empty only if `structure` is a graph.
        A Dask frame is counted where it lies for "naive" with one target, and otherwise gathered.
    target : str or list of str
        The column or columns to decide.
    structure : str, graph or pgmpy estimator, default "auto"
        "naive", "tree-augmented", "latent-class", "hill-climb" (pgmpy), "pc" or "ges" (causal-learn), or an
        estimator of `pgmpy.causal_discovery`. "auto" is "latent-class" for one target, and "tree-augmented"
        for several or with `smoothing`. A graph is (parent, child) pairs, {child: parents}, a DAG of
        networkx or pgmpy, or an expert's `Network`. That keeps its states, info, decision and utilities, its
        tables start EM, and its variables need not all be columns.
    label_graph : graph, optional
        The arcs among several targets, which are otherwise learned.
    bins : int, dict or function, optional
        A number of quantiles for each numeric column, {column: cut points}, or a function from a column's
        values and classes to its cut points. By default they follow the data.
    smoothing : float, optional
        Added to every count. By default, thin rows of a table lean on related rows, and for a given graph
        the data chooses how much.
    prior_rows : float, optional
        How many cases each row of the expert's tables is worth, when `structure` is a `Network`. By default
        they are worth none, but for the tables that involve a variable that was never recorded: those are
        worth one.
    hidden : mapping, optional
        The number of states of each variable that is in the graph but not in the table.
    random_state : int or Generator, default 0
        The seed for whatever is random, such as the first tables of hidden variables.

    Returns
    -------
    Network
        A variable for each column, and any hidden ones.

    Raises
    ------
    InputError
        If a name or a structure is unknown, options do not go together, or a value is none of the states
        that the expert's network has for it.
    TooLargeError
        If the tables, a search or EM would be past a limit.

    Examples
    --------
    >>> rows = {"fever": [36.6, 39.5, None, 38.9, 36.9, 37.0], "flu": [0, 1, 0, 1, 0, 0]}
    >>> network = learn_network(rows, "flu", structure="naive", bins=2)
    >>> network.parents("fever"), network.states("fever")
    (('flu',), ('<36.95', '>=36.95'))
    """
    frame = frame if is_dask(frame) else as_frame(frame)
    columns = Names(as_frame(frame._meta).columns if is_dask(frame) else frame.columns, "column")
    known = structure.names if isinstance(structure, Network) else Names(())
    targets = [
        known.name(name) if known.matches(name) and not columns.matches(name) else columns.name(name)
        for name in (target if isinstance(target, Iterable) and not isinstance(target, str) else [target])
    ]
    if not targets or len(set(targets)) < len(targets):
        raise InputError(f"target must name one or more different columns, not [{listing(targets)}].")
    structure = _checked(structure, len(targets), label_graph, smoothing)
    is_given = not (isinstance(structure, str) or hasattr(structure, "get_params"))
    _check_priors(structure, is_given, prior_rows, hidden)
    if is_given:
        options: dict[str, Any] = {
            "bins": bins,
            "smoothing": smoothing,
            "prior_rows": prior_rows,
            "hidden": hidden,
        }
        return learn_given(as_frame(frame), targets, structure, rng=as_generator(random_state), **options)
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
    search = SEARCHES[named] if named else with_pgmpy(structure)
    parents = discover(search, fill_gaps(table.codes, table.labels[:, 0], rng), names)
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


def _check_priors(structure: Any, is_given: bool, prior_rows: float | None, hidden: Any) -> None:
    check_smoothing(prior_rows, "prior_rows")
    is_expert = isinstance(structure, Network)
    if prior_rows is not None and not is_expert:
        raise InputError(
            "prior_rows weighs the tables of an expert's network, so structure must be a Network."
        )
    if hidden is not None and (is_expert or not is_given):
        raise InputError("hidden goes with a graph of arcs. A Network already has its variables' states.")


def _latent_classes(frame: CodedFrame, rng: np.random.Generator) -> Network:
    table = frame.of(0) if frame.n_targets == 1 else frame.combined()
    if frame.n_targets > 1 and table.n_classes > _MOST_COMBINATIONS:
        raise TooLargeError(
            f"These targets occur in {table.n_classes:,} combinations, and a latent-class network takes at "
            f"most {_MOST_COMBINATIONS}. Use structure='tree-augmented'."
        )
    if len(table.names) > _MOST_LATENT_FEATURES:
        table = table.columns(screen(table, np.ones(len(table.names)), rng).strongest(_MOST_LATENT_FEATURES))
    network = fit_latent_classes(
        table, rng, unused=[name for name in frame.features if name not in table.names]
    )
    return with_members(network, table.target) if isinstance(table.target, Combinations) else network
