"""`pgfs.audit`: which candidates can join a model, from a table, a causal graph, or both."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.names import OneOrMore, as_list
from pgfs._utils.options import Seed, as_seed
from pgfs._utils.threads import in_parallel
from pgfs.errors import InputError, TooLargeError
from pgfs.fairness.attribute import Attribute
from pgfs.fairness.by_graph import GraphVerdicts, as_dag, graph_verdicts, is_graph, roles_in
from pgfs.fairness.columns import Column, read_sensitive, read_target
from pgfs.fairness.conditioning import Conditioning
from pgfs.fairness.evaluation import Models
from pgfs.fairness.gap import interventional_gap
from pgfs.fairness.phases import with_phases
from pgfs.fairness.report import AuditReport, find_cautions
from pgfs.fairness.roles import AuditOptions, Roles
from pgfs.fairness.screening import Screening
from pgfs.graphs import Network
from pgfs.graphs.causal import CausalDAG
from pgfs.tables.frames import as_frame

MOST_CANDIDATES = 10_000
_GAP_MEMORY = 5e8


def audit(
    frame: Any = None,
    target: str | int | None = None,
    *,
    sensitive: OneOrMore,
    admissible: OneOrMore = (),
    candidates: OneOrMore = None,
    graph: Any = None,
    tolerance: float = 0.002,
    confidence: float = 0.95,
    min_group_share: float = 0.001,
    admit: OneOrMore = (),
    details: bool = True,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> AuditReport:
    """Say of each candidate whether it is clear, a leak or undecided, and select the clear ones.

    A candidate is clear if what it tells of the `sensitive` columns beyond the `admissible` ones is shown to
    be under `tolerance` nats, and it also passes in pairs and together with the other clear ones. Too few
    rows leave it undecided. The candidates are all columns without a role, unless they are named.
    A table's columns may also be numbered from 0.

    - `graph` is a `CausalDAG` or a `Network`, and may stand alone. With a table, the worse verdict holds.
    - `min_group_share`: a group with this share of the rows gets a tolerance scaled to its size. A smaller
      one is held to the tolerance for all groups, and any difference that is seen counts against a feature.
    - `admit` also selects those that pass only given a `"subset"` of the admissible columns, or only in
      `"phase 2"`. Either can let in a proxy.
    - `details=False` skips what uses `target` or weaker passes: predictive values and held-out models.

    >>> random = np.random.default_rng(0)
    >>> sex, noise = random.choice(["f", "m"], 6000), random.normal(size=(3, 6000))
    >>> frame = pd.DataFrame({"sex": sex, "height": noise[0] + (sex == "m"), "score": noise[1]})
    >>> report = audit(frame.assign(hired=noise[1] > noise[2]), target="hired", sensitive="sex")
    >>> report.table["verdict"].to_dict(), report.selected
    ({'height': 'leak', 'score': 'clear'}, ['score'])
    """
    options = AuditOptions(
        tolerance,
        confidence,
        min_group_share,
        tuple(as_list(admit)),
        details,
        as_seed(random_state),
        n_jobs,
        progress,
    )
    if is_graph(frame):
        if graph is not None:
            raise InputError("An audit takes one graph, but there is another in place of the table.")
        frame, graph = None, frame
    if frame is None and graph is None:
        raise InputError("An audit needs a table, a causal graph, or both.")
    if frame is None:
        dag = as_dag(graph)
        roles = roles_in(dag, target, sensitive, admissible, candidates)
        by_graph, paths = graph_verdicts(dag, roles)
        report = AuditReport(roles, options, by_graph, graph=dag, paths=paths)
    else:
        frame = as_frame(frame)
        roles = Roles.in_table(frame, target, sensitive, admissible, candidates)
        report = _audit_table(frame, roles, options, None if graph is None else as_dag(graph))
    return replace(report, gaps=_gaps(report, graph)) if isinstance(graph, Network) and details else report


def _audit_table(
    frame: pd.DataFrame, roles: Roles, options: AuditOptions, dag: CausalDAG | None
) -> AuditReport:
    if len(roles.candidates) > MOST_CANDIDATES:
        raise TooLargeError(
            f"An audit checks every pair, so it takes at most {MOST_CANDIDATES:,} candidates, not "
            f"{len(roles.candidates):,}. Select the useful ones first."
        )
    by_graph = None if dag is None else GraphVerdicts(dag, roles)
    sensitive = read_sensitive(frame[list(roles.sensitive)])
    target = read_target(roles.target, frame[roles.target]) if roles.target and options.details else None
    cells = [(name, frame[name]) for name in roles.admissible + roles.candidates]
    read = in_parallel(lambda named: Column.read(*named), cells, options.n_jobs)
    columns = {column.name: column for column in read}
    given = Conditioning([columns[name] for name in roles.admissible], len(frame))
    attribute = Attribute(
        sensitive, given, options.tolerance, min_group_share=options.min_group_share, seed=options.seed
    )
    outcome = None if target is None else Attribute([target], given, options.tolerance)
    screening = Screening([columns[name] for name in roles.candidates], attribute, outcome, options)
    models = (
        None if target is None else Models(columns, target, attribute, options)
    )  # starts on other workers
    screening.check_by_boosting()
    missing = frame.isna().sum()[[*roles.sensitive, *columns]].rename("missing").rename_axis("column")
    report = AuditReport(
        roles,
        options,
        screening.table(),
        groups=attribute.table(),
        missing=missing,
        joint=screening.joint,
        pairs=screening.pairs,
        warnings=tuple(find_cautions(attribute, options)),
    )
    if by_graph is not None:
        table, disagreements = by_graph.on(report.table)
        report = replace(report, table=table, graph=dag, paths=by_graph.paths, disagreements=disagreements)
    if options.details:
        report = with_phases(report, columns, target, attribute, screening.clear_alone)
    if models is not None:
        overall, by_group = models.compare(report.feature_sets)
        report = replace(report, models=overall, outcomes=by_group)
    return report


def _gaps(report: AuditReport, network: Network) -> pd.Series | None:
    """The exact gap of each set of features that the network holds, where there is memory for it."""
    roles, gaps = report.roles, {}
    if roles.target is None or network.names.find(roles.target) is None:
        return None
    admissible = [name for name in roles.admissible if network.names.find(name) is not None]
    for model, features in report.feature_sets.items():
        gaps[model] = np.nan
        if all(network.names.find(name) is not None for name in features):
            with suppress(TooLargeError):
                gaps[model] = interventional_gap(
                    network,
                    sensitive=roles.sensitive,
                    admissible=admissible,
                    features=features,
                    target=roles.target,
                    memory_limit=_GAP_MEMORY,
                )
    return pd.Series(gaps, name="gap").rename_axis("model")
