"""`pgfs.audit`: which candidates can join a model, from a table, a causal graph, or both."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Rows
from pgfs._utils.names import OneOrMore, as_list
from pgfs._utils.options import Seed, as_seed
from pgfs.errors import Hint, InputError, TooLargeError
from pgfs.fairness.attribute import MOST_GROUPS, Attribute
from pgfs.fairness.by_graph import GraphVerdicts, as_dag, graph_verdicts, is_graph, roles_in
from pgfs.fairness.columns import Column, check_labelled, read_target
from pgfs.fairness.evaluation import Evaluation, nested_sets
from pgfs.fairness.gap import interventional_gap
from pgfs.fairness.phases import find_phases
from pgfs.fairness.repairs import find_repairs, target_residuals
from pgfs.fairness.report import AuditReport, describe_scopes, find_cautions
from pgfs.fairness.roles import AuditOptions, Roles
from pgfs.fairness.sample import Sample, draw_sample, fingerprint, read_groups
from pgfs.fairness.screening import Screening
from pgfs.fairness.verdicts import CLEAR, LEAK, NO_CLAIM, Finding
from pgfs.graphs import Network
from pgfs.graphs.causal import CausalDAG
from pgfs.tables.frames import as_frame

MOST_CANDIDATES = 10_000
_GAP_MEMORY = 5e8
_GROUP_EVIDENCE = (1, 2)
"""A group's rows times the tolerance, from which a yes-or-no feature can be cleared for it, and a number."""


def audit(
    frame: Any = None,
    target: str | int | None = None,
    *,
    sensitive: OneOrMore,
    admissible: OneOrMore = (),
    candidates: OneOrMore = None,
    groups: Any = None,
    graph: Any = None,
    tolerance: float = 0.002,
    confidence: float = 0.95,
    min_group_share: float = 0.001,
    admit: OneOrMore = (),
    details: bool = True,
    repair: bool | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> AuditReport:
    """Say which features can join a model without carrying a sensitive attribute into it.

    A candidate is clear if what it tells of the `sensitive` columns beyond the `admissible` ones is shown to
    be under `tolerance`, and it also passes in pairs and together with the other clear ones. It is a leak if
    it is shown to tell more, and undecided otherwise. For those that are not clear, the report offers coarser
    forms that are, and shows what each further feature would buy and leak.

    Parameters
    ----------
    frame : DataFrame, array, CausalDAG or Network
        The table, whose columns are named or numbered from 0. A graph in its place is audited alone.
    target : str or int, optional
        The label. No verdict depends on it, but it guides the repairs, and the trade-off needs it.
    sensitive : str or list of str
        The protected columns. Several are audited by their intersections.
    admissible : str or list of str
        The columns through which the sensitive ones may act. A model may always read them.
    candidates : str or list of str, optional
        By default, every column without a role. At most 10,000.
    groups : str, list of str or array-like, optional
        Which rows belong to one person or other unit, as columns of IDs or as a value for each row. One
        random row of each is used. By default, rows that are copies of each other count as one unit.
    graph : CausalDAG or Network, optional
        A causal graph. With a table, the worse of the two verdicts holds.
    tolerance : float, default=0.002
        The most that a clear feature may tell, in nats. The default is a gap of about six percentage
        points between the groups in a yes-or-no feature.
    confidence : float, default=0.95
        The level of the verdicts' one-sided bounds, and of the trade-off's intervals.
    min_group_share : float, default=0.001
        A group with this share of the rows gets a tolerance scaled to its size. A smaller one is held
        to the tolerance for all groups, and any difference that is seen in it counts against a feature.
    admit : {"subset", "phase 2"} or list of them, optional
        Also select candidates that pass only given a subset of the admissible columns, or only by being
        of no further use for the target. Either can let in a proxy.
    details : bool, default=True
        False gives the verdicts alone: no verdicts by group, weaker passes, models or trade-off.
    repair : bool, optional
        Whether to search for repairs. By default, as `details`.
    random_state : int, Generator or None, default=0
        Seeds the splits of the rows and the boosted trees.
    n_jobs : int, optional
        The number of threads. Results do not depend on it.
    progress : bool, default=True
        Whether a long audit shows a bar.

    Returns
    -------
    AuditReport
        The verdicts, repairs and trade-off, as frames, text and a page.

    Raises
    ------
    InputError
        If a column is unknown or has two roles, a sensitive column has one value, the target or
        `groups` has gaps, or an option is invalid.
    TooLargeError
        If there are too many candidates.

    Examples
    --------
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
        details if repair is None else repair,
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
        if groups is not None:
            raise InputError("A graph has no rows to group.", Hint("Give a table, or leave out {groups}."))
        dag = as_dag(graph)
        roles = roles_in(dag, target, sensitive, admissible, candidates)
        by_graph, paths = graph_verdicts(dag, roles)
        report = AuditReport(roles, options, by_graph, _fingerprint_of(dag), graph=dag, paths=paths)
    else:
        frame = as_frame(frame)
        roles = Roles.in_table(frame, target, sensitive, admissible, candidates)
        units, unit_columns = (None, []) if groups is None else read_groups(frame, groups, roles)
        if candidates is None:
            roles = replace(roles, candidates=tuple(c for c in roles.candidates if c not in unit_columns))
        report = _audit_table(frame, roles, units, options, None if graph is None else as_dag(graph))
    return replace(report, gaps=_gaps(report, graph)) if isinstance(graph, Network) and details else report


def _audit_table(
    frame: pd.DataFrame, roles: Roles, units: Rows | None, options: AuditOptions, dag: CausalDAG | None
) -> AuditReport:
    if len(roles.candidates) > MOST_CANDIDATES:
        raise TooLargeError(
            f"An audit checks every pair, so it takes at most {MOST_CANDIDATES:,} candidates, not "
            f"{len(roles.candidates):,}. Select the useful ones first."
        )
    by_graph = None if dag is None else GraphVerdicts(dag, roles)
    names = [*roles.sensitive, *roles.admissible, *roles.candidates]
    target_name = roles.target if options.details or options.repair else None
    if target_name is not None:
        check_labelled(target_name, frame[target_name])
    sample = draw_sample(frame, roles, units, options)
    target = None if target_name is None else read_target(target_name, sample.cells(target_name))
    attribute, screening = sample.attribute, Screening(sample)
    outcome = None if target is None else Attribute([target], attribute.given, options.tolerance)
    screening.add(sample.read(roles.candidates), outcome=outcome)
    report = AuditReport(
        roles,
        options,
        screening.table() if outcome else screening.table().drop(columns="predictive_value"),
        fingerprint(frame, [*names, *as_list(target_name)]),
        groups=attribute.table(),
        missing=frame.isna().sum()[names].rename("missing").rename_axis("column"),
        joint=screening.joint,
        pairs=screening.pairs,
        warnings=tuple(find_cautions(sample, inferred=units is None)),
    )
    if by_graph is not None:
        table, disagreements = by_graph.on(report.table)
        report = replace(report, table=table, graph=dag, paths=by_graph.paths, disagreements=disagreements)
    return _with_details(report, sample, screening, target, outcome)


def _with_details(
    report: AuditReport,
    sample: Sample,
    screening: Screening,
    target: Column | None,
    outcome: Attribute | None,
) -> AuditReport:
    """Add what a reviewer can do about the candidates that were held back. No verdict changes."""
    verdicts, options = report.table["verdict"], sample.options
    findings = dict(zip(verdicts.index, screening.findings, strict=True))
    barred = {*sample.barred, *report.paths}  # nothing in the rows can answer a path in the graph
    held_back = [name for name in verdicts.index[verdicts != CLEAR] if name not in barred]
    if options.details:
        # A subset can excuse a candidate's own dependence, but not that of a pair or a set.
        excusable = [name for name in held_back if name not in screening.clear_alone]
        phases = find_phases(sample, report.table, target, excusable)
        by_group = _verdicts_by_group(sample, verdicts, findings, held_back)
        table = report.table.join(phases).assign(scope=describe_scopes(by_group, sample.attribute.table()))
        report = replace(report, table=table, by_group=by_group)
    repaired = {}
    if options.repair:
        selected = set(report.selected)
        near_misses = {name: findings[name].near_miss for name in held_back if name not in selected}
        repairs, proposals = find_repairs(sample, verdicts, near_misses, outcome)
        repaired = {name: proposal.column for name, proposal in proposals.items()}
        report = replace(
            report, repairs=repairs, _forms={name: each.repair for name, each in proposals.items()}
        )
    if not options.details or target is None or outcome is None:
        return report
    steps = nested_sets(
        sample,
        report.selected,
        list(repaired),
        dict(zip(verdicts.index, screening.sketches, strict=True)),
        report.table["points_upper"] ** 2,
        target_residuals(outcome, sample.attribute, sample.split[0]),
    )
    evaluation = Evaluation(sample, target, repaired)
    tradeoff = evaluation.tradeoff(dict(steps))
    models, outcomes = evaluation.compare(report.feature_sets)
    return replace(
        report,
        tradeoff=tradeoff,
        models=models,
        outcomes=outcomes,
        classes=target.labels,
        majority_rate=evaluation.majority_rate,
    )


def _verdicts_by_group(
    sample: Sample, verdicts: pd.Series, findings: dict[str, Finding], held_back: list[str]
) -> pd.DataFrame:
    """Candidates by groups. Where some groups are small, the larger ones get an audit of their own rows."""
    groups, options = sample.attribute.groups, sample.options
    places = np.argsort(np.argsort(-groups.counts, kind="stable"))
    covered, verdicts = np.ones(len(places), bool), verdicts.copy()
    is_clear = np.outer(verdicts == CLEAR, groups.counts >= options.min_group_share * len(sample.rows))
    for evidence in _GROUP_EVIDENCE:
        is_large = (places < 2) | ((groups.counts * options.tolerance >= evidence) & (places < MOST_GROUPS))
        if (left := [name for name in held_back if verdicts[name] != CLEAR]) and (is_large != covered).any():
            part = sample.take(np.flatnonzero(is_large[groups.levels]))
            screening = Screening(part)
            screening.assume(verdicts[verdicts == CLEAR])
            verdicts[left] = [finding.verdict for finding in screening.add(part.read(left))]
            is_clear |= np.outer(verdicts == CLEAR, is_large)
        covered = is_large
    cells = np.where(is_clear, CLEAR, NO_CLAIM).astype(object)
    cells[:, covered] = verdicts.to_numpy()[:, None]
    for row, finding in zip(cells, findings.values(), strict=True):
        row[np.isin(groups.labels, finding.leaks_for) & (row != CLEAR)] = LEAK
    return pd.DataFrame(cells, verdicts.index, pd.Index(groups.labels, name="group"), str)


def _fingerprint_of(dag: CausalDAG) -> str:
    facts = [
        *dag.variables,
        *map(dag.describe, dag.edges + dag.undirected),
        *map("({})".format, dag.unobserved),
    ]
    return fingerprint(pd.DataFrame({"graph": sorted(facts)}), ["graph"])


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
