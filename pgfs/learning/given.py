"""Learning the tables of a graph that the user gives, which may be an expert's whole network."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Codes, Floats
from pgfs._utils.names import Names, closest, listing
from pgfs._utils.options import whole_number
from pgfs.errors import Hint, InputError, InputWarning, TooLargeError
from pgfs.graphs import Network
from pgfs.io import limits
from pgfs.learning.coded_frame import code_frame
from pgfs.learning.em import ExpectedCounts, Tables, maximise, softened
from pgfs.learning.parameters import as_table, choose_prior
from pgfs.learning.structures import given_parents
from pgfs.tables.binning import BinsOption
from pgfs.tables.coders import MISSING, Bins, Categories, Coder, Hidden, factorise
from pgfs.tables.coding import count
from pgfs.tables.frames import refuse_empty
from pgfs.tables.targets import code_labels

Coded = dict[str, tuple[Coder, Codes]]
_RANDOM_STARTS = 6
_NO_WEIGHT = 1e-12
"""With `prior_rows=0`, this keeps the expert's rows where no case says otherwise."""


def learn_given(
    frame: pd.DataFrame,
    targets: list[str],
    graph: Any,
    *,
    bins: BinsOption,
    smoothing: float | None,
    prior_rows: float | None,
    hidden: Mapping[str, int] | None,
    rng: np.random.Generator,
) -> Network:
    """The network with the arcs of `graph`. If that is a `Network`, all else that it holds is kept too."""
    refuse_empty(frame.shape)
    expert = graph if isinstance(graph, Network) else None
    if expert is None:
        coded = _coded_anew(frame, {name: _coded_target(frame[name], name) for name in targets}, bins)
        coded |= _hidden_variables(frame, graph, coded, hidden)
    else:
        coded = _coded_as_by(expert, frame, targets, bins, must_fit=prior_rows is not None)
    coders = {name: coder for name, (coder, _) in coded.items()}
    # A variable with one state is in that state, recorded or not.
    codes = np.array([own * (len(coder.states) > 1) for coder, own in coded.values()], np.int32).T
    parents = given_parents(graph, Names(coders, "column"))
    names, states = list(coders), [coder.states for coder in coders.values()]
    families = [[*parents.get(child, ()), child] for child in range(len(names))]
    cells = [math.prod(len(states[member]) for member in family) for family in families]
    largest = names[cells.index(max(cells))]
    limits.check(
        sum(cells), limits.CELLS, f"probabilities in the tables, the largest being that of {largest!r}"
    )
    priors = [_expert_table(expert, [names[member] for member in family], coders) for family in families]
    tables = _fit(codes, [*map(len, states)], families, priors, smoothing, prior_rows, rng)
    nodes = {
        name: (own, [names[parent] for parent in family[:-1]], table)
        for name, own, family, table in zip(names, states, families, tables, strict=True)
        if expert is None or name != expert.decision
    }
    if expert is None:
        return Network(nodes, coders)
    kept = {name for name in expert.variables if coders[name] is expert.coder(name)}
    return expert.with_tables(nodes, {name: coder for name, coder in coders.items() if name not in kept})


def _fit(
    codes: Codes,
    sizes: list[int],
    families: list[list[int]],
    priors: Sequence[Floats | None],
    smoothing: float | None,
    prior_rows: float | None,
    rng: np.random.Generator,
) -> Tables:
    """The tables, by EM from the expert's `priors` where there are some, and otherwise from counts."""
    never_seen = set(np.flatnonzero(codes.max(axis=0) < 0))
    has_hidden = [not never_seen.isdisjoint(family) for family in families]
    counts = [count(codes[:, family], [sizes[member] for member in family]) for family in families]

    def pseudo_counts(own: Floats, prior: Floats | None, is_unseen: bool) -> Floats:
        if prior is None or (prior_rows is None and not is_unseen):
            return choose_prior(own) if smoothing is None else np.array(smoothing)
        # Only the expert's tables say what the states of an unrecorded variable mean, so they always count.
        return (smoothing or 0.0) + max(1.0 if prior_rows is None else prior_rows, _NO_WEIGHT) * prior

    added = [*map(pseudo_counts, counts, priors, has_hidden)]

    def estimate(own: Tables) -> Tables:
        return [as_table(table + more) for table, more in zip(own, added, strict=True)]

    counted = estimate(counts)
    if (codes >= 0).all():
        return counted
    try:
        expected = ExpectedCounts(codes, sizes, families)
    except TooLargeError as error:
        if any(has_hidden):
            raise
        message = f"Each table is counted on the rows that have all its variables. {error}"
        warnings.warn(message, InputWarning, stacklevel=4)
        return counted

    def start(table: Floats, prior: Floats | None, is_unseen: bool) -> Floats:
        if is_unseen and says_nothing(prior):  # equal rows would never tell a hidden variable's states apart
            return rng.dirichlet(np.full(table.shape[-1], 2.0), table.shape[:-1])
        return softened(table) if prior is None else prior

    def says_nothing(prior: Floats | None) -> bool:
        return prior is None or (prior.ndim > 1 and np.ptp(prior) == 0)

    is_random = any(unseen and says_nothing(prior) for unseen, prior in zip(has_hidden, priors, strict=True))
    starts = [[*map(start, counted, priors, has_hidden)] for _ in range(_RANDOM_STARTS if is_random else 1)]
    return maximise(expected, starts, estimate)


def _expert_table(expert: Network | None, family: list[str], coders: Mapping[str, Coder]) -> Floats | None:
    """The expert's table for a family, unless some of its states were replaced."""
    if expert is None or family[-1] not in expert.names.exact:
        return None
    is_kept = all(coders[name].states == expert.states(name) for name in family)
    return expert.table(family[-1]) if is_kept else None


def _coded_target(column: pd.Series, name: str) -> tuple[Coder, Codes]:
    """A target's classes, where rows may be unlabelled."""
    is_labelled = column.notna().to_numpy()
    codes = np.full(len(column), MISSING, np.int32)
    if not is_labelled.any():
        raise InputError(f"The target {name!r} is empty in every row, so its classes are unknown.")
    coder, codes[is_labelled] = code_labels(column[is_labelled].infer_objects(), name)
    return coder, codes


def _coded_anew(frame: pd.DataFrame, targets: Coded, bins: BinsOption) -> Coded:
    """The targets, and the other columns with coders learned from them. Unlabelled rows count as a class."""
    features = frame.drop(columns=list(targets), errors="ignore")
    if not features.shape[1]:
        return targets
    classes = pd.DataFrame({name: pd.Categorical(codes) for name, (_, codes) in targets.items()}, frame.index)
    table = code_frame(features, classes, bins)
    columns = zip(table.coders.items(), table.codes.T, strict=True)
    return {name: (coder, codes) for (name, coder), codes in columns} | targets


def _hidden_variables(frame: pd.DataFrame, graph: Any, coded: Coded, hidden: Any) -> Coded:
    """Those that are asked for, pgmpy's latents, and empty columns through which the graph passes."""
    if not isinstance(hidden, Mapping | None):
        raise InputError(f"hidden maps variables to their numbers of states, not {hidden!r}.")
    columns, sizes = Names(coded, "column"), {}
    latents = {
        name: 2 for name in sorted(getattr(graph, "latents", ()), key=str) if not columns.matches(name)
    }
    for name, size in (latents | dict(hidden or {})).items():
        name = columns.name(name) if columns.matches(name) else str(name)
        if name in coded and frame[name].notna().any():
            raise InputError(f"{name!r} has values in the table, so it is not hidden.")
        sizes[name] = whole_number(size, f"The number of states of {name!r}", 2, limits.STATES)
    names = Names(dict.fromkeys([*coded, *sizes]), "column")
    parents = given_parents(graph, names)
    inner = {names.names[parent] for own in parents.values() for parent in own}
    if empty := [name for name in coded if name in inner and name not in sizes and frame[name].isna().all()]:
        hint = Hint("To choose the number, set {hidden}.", hidden={empty[0]: 3})
        message = f"{listing(empty)} is empty in every row, so it is learned as hidden, with two states."
        warnings.warn(InputWarning(message, hint), stacklevel=4)
        sizes |= dict.fromkeys(empty, 2)
    return {
        name: (Hidden(name, range(size)), np.full(len(frame), MISSING, np.int32))
        for name, size in sizes.items()
    }


def _coded_as_by(
    expert: Network, frame: pd.DataFrame, targets: list[str], bins: BinsOption, must_fit: bool
) -> Coded:
    """The expert's variables in the expert's states, and then any other columns."""
    others = Names((column for column in frame.columns if column not in expert.names.exact), "column")
    found = {name: others.name(name) for name in expert.variables if others.matches(name)}
    found |= {name: name for name in expert.variables if name in frame.columns}
    if not found:
        raise InputError(f"No column of the table is a variable of the network: {listing(expert.variables)}.")
    frame = frame.rename(columns={column: name for name, column in found.items()})
    targets = [expert.variable(name) if expert.names.matches(name) else name for name in targets]
    extras = [column for column in frame.columns if column not in found]
    coded: Coded = {}
    for name in expert.variables:
        if name not in found:
            if close := closest(name, extras):
                message = f"No column records {name!r}, so it is learned as hidden. Is {close!r} meant?"
                warnings.warn(message, InputWarning, stacklevel=4)
            coded[name] = expert.coder(name), np.full(len(frame), MISSING, np.int32)
        elif own := _in_states_of(expert.coder(name), frame[name], bins, must_fit):
            coded[name] = (_with_own_labels(own[0], frame[name]), own[1]) if name in targets else own
    labels = {name: coded.get(name) or _coded_target(frame[name], name) for name in targets}
    coded |= _coded_anew(frame.drop(columns=[*coded], errors="ignore"), labels, bins)
    return {name: coded[name] for name in [*expert.variables, *extras]}


def _in_states_of(
    coder: Coder, column: pd.Series, bins: BinsOption, must_fit: bool
) -> tuple[Coder, Codes] | None:
    """The column in the expert's states, or None if it is to get states of its own."""
    if bins is not None and isinstance(coder, Bins) and not must_fit:
        return None
    try:
        return coder, coder.code_column(column)
    except InputError:
        some_fit = any(map(Names(coder.states).matches, factorise(column.astype(str))[1]))
        if must_fit or some_fit or type(coder) is not Categories:
            raise
    message = f"No value of {column.name!r} is among {listing(coder.states)}, so it gets new states."
    warnings.warn(message, InputWarning, stacklevel=5)
    return None


def _with_own_labels(coder: Coder, column: pd.Series) -> Coder:
    """A target whose decisions are the column's own values, such as True for the state "True"."""
    if type(coder) is not Categories:
        return coder
    own = {str(value): value for value in factorise(column)[1]}
    return Categories(
        coder.variable, [own.get(state, state) for state in coder.states], learned=coder.learned
    )
