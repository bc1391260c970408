"""An audit's report as the sections of a page."""

from collections.abc import Iterator

import pandas as pd

from pgfs.fairness.evaluation import HELD_OUT, LEAST_GROUP_ROWS
from pgfs.fairness.report import AuditReport
from pgfs.fairness.roles import PHASE_TWO, SUBSET
from pgfs.fairness.totals import SET_CONFIDENCE
from pgfs.fairness.verdicts import CLEAR, LEAK, UNDECIDED
from pgfs.render.page import Block, Facts, Notes, Page, Plot, Table

_TONES = {CLEAR: "good", LEAK: "bad", UNDECIDED: "unsure"}
_FORMATS = {
    **dict.fromkeys(["cmi", "lower", "upper", "tolerance", "limit", "predictive_value"], "{:.5f}"),
    **dict.fromkeys(["accuracy", "odds_difference", "gap", "positive_rate"], "{:.3f}"),
    **dict.fromkeys(["true_positive_rate", "false_positive_rate"], "{:.3f}"),
    "share": "{:.2%}",
    "rows_needed": "{:,.0f}",
}
_MOST_NAMED = 30
_MOST_ROWS = 200
_MOST_DRAWN = 150

FROM_DATA = (
    "“Clear” means that, among rows alike in the admissible columns, the feature was shown to tell less "
    "than the tolerance about the groups, and that it also passed in pairs and with the other clear "
    "features.",
    "It does not prove independence. The bounds are approximate, and cover the dependence that these checks "
    "can express: a noisy pattern in many features at once can be missed, above all in a wide table, and so "
    "can a faint one in the exact values of two numbers.",
    "It assumes independent rows, like those the model will meet, and that no effect is hidden by another "
    "that cancels it exactly.",
    "“Undecided” is not a pass, and those features are not selected. “Leak” shows dependence, which a "
    "common cause can produce as well as a direct effect.",
)
FROM_GRAPH = (
    "By the graph, “clear” means that the sensitive attribute acts on the feature through the admissible "
    "features or not at all. That is only as true as the graph: one missing edge can hide a proxy.",
)
ALWAYS = (
    "It does not prove that a model is fair or lawful. Whatever the admissible features carry, and any bias "
    "in the labels, still reaches the decisions. Calling a feature admissible is a judgement, not a finding.",
)


def page_of(report: AuditReport) -> Page:
    has_data, has_graph = report.groups is not None, report.graph is not None
    selected = f"Selected: {_names(report.selected)}."
    if report.options.admit:
        selected += (
            f" On request this includes the weaker passes ({_names(report.options.admit)}), which may leak."
        )
    meaning = FROM_DATA * has_data + FROM_GRAPH * has_graph + ALWAYS
    return Page(
        f"Fairness audit for {_names(report.roles.sensitive)}",
        [Facts(report.counts, tiles=True), selected, Notes(report.cautions)],
        {
            "What “clear” does and does not prove": [Notes(meaning)],
            "Candidates": list(_candidates(report)),
            "Together": list(_together(report)),
            "Models": list(_models(report)),
            "Causal graph": list(_graph(report)),
            "Data and settings": list(_settings(report)),
        },
    )


def _candidates(report: AuditReport) -> Iterator[Block]:
    table = report.table
    if table.empty:
        yield "There were no candidates."
        return
    if "cmi" not in table:
        yield _table(table, ["verdict", "reason", "path"])
    else:
        yield Plot(
            lambda ax: report.plot(ax=ax),
            "What each candidate tells of the groups beyond the admissible columns. To be clear, its whole "
            "bar must lie left of the line, and it must pass the other checks too.",
        )
        yield _table(
            table,
            ["verdict", "cmi", "lower", "upper", "tolerance", "predictive_value", "rows_needed"],
            "Conditional mutual information (cmi) in nats, with one-sided bounds, from the check that "
            "decided. Predictive value is what a feature tells of the target beyond the admissible "
            "columns.",
        )
        if len(held_back := table[table["verdict"] != CLEAR]):
            yield _table(held_back, ["verdict", "reason", "revealing", "path"], "Why each was held back.")
    if "phase" in table and len(weaker := table[table["phase"].isin([SUBSET, PHASE_TWO])]):
        yield _table(
            weaker,
            ["verdict", "phase", "given"],
            "Weaker passes, which the published algorithms accept: independent of the groups given only a "
            "subset of the admissible columns, or of no further use for the target (phase 2). Either can "
            "be a proxy.",
        )


def _together(report: AuditReport) -> Iterator[Block]:
    if report.joint is None or report.pairs is None:
        return
    if report.counts[CLEAR]:
        yield _table(
            report.joint,
            caption="What the clear candidates tell of the groups together. Candidates were dropped until "
            f"the estimate was under the tolerance, and its {SET_CONFIDENCE:.1%} upper bound under the "
            "limit.",
        )
    else:
        yield "No candidate is clear, so there is no set to check."
    if report.pairs.empty:
        yield "No revealing pair was found."
    else:
        pairs = report.pairs.set_index("first")
        yield _table(pairs[:_MOST_ROWS], caption=f"Pairs that reveal what neither does alone{_cut(pairs)}.")


def _models(report: AuditReport) -> Iterator[Block]:
    if report.models is None or report.outcomes is None:
        return
    yield _table(
        report.models,
        caption=f"Boosted trees, scored on the {HELD_OUT:.0%} of rows that they were not trained on; the "
        "verdicts used all rows. The odds difference is the mean gap in true and false positive rate "
        f"between a group and everyone else, at its worst among groups of {LEAST_GROUP_ROWS} held-out rows "
        "or more. The cmi is what the decision tells of the groups beyond the admissible columns.",
    )
    if report.models["odds_difference"].notna().all():
        yield Plot(
            lambda ax: report.plot_models(ax=ax), "Accuracy against odds difference, on held-out rows."
        )
    yield _table(report.outcomes[:_MOST_ROWS], caption=f"The same models by group{_cut(report.outcomes)}.")


def _graph(report: AuditReport) -> Iterator[Block]:
    if report.graph is None:
        return
    if len(report.graph.variables) <= _MOST_DRAWN:
        yield Plot(
            lambda ax: report.plot_graph(ax=ax),
            "Offending paths are red. Boxes: sensitive purple, admissible blue, clear green, leak red, "
            "undecided amber, unobserved dashed. A dotted edge has no known direction.",
        )
    if report.gaps is not None:
        yield _table(
            report.gaps.to_frame(),
            caption="The exact interventional gap: the most that setting the sensitive attribute, with the "
            "admissible features fixed, can move the network's own prediction. It is blank where the network "
            "lacks a feature, or the set is too large to enumerate.",
        )
    if report.disagreements is not None:
        if report.disagreements.empty:
            yield "Neither of the graph and the data clears what the other calls a leak."
        else:
            yield _table(
                report.disagreements, caption="Where the graph and the data disagree. None is clear."
            )
        if absent := report.table.index[report.table["by_graph"] == ""].tolist():
            yield f"Not in the graph, and so judged by the data alone: {_names(absent)}."


def _settings(report: AuditReport) -> Iterator[Block]:
    roles, options = report.roles, report.options
    facts: dict[str, object] = {
        "Target": roles.target or "none",
        "Sensitive": ", ".join(roles.sensitive),
        "Admissible, and conditioned on": ", ".join(roles.admissible) or "none",
        "Candidates": len(roles.candidates),
    }
    if report.groups is None or report.missing is None:
        yield Facts(facts)
        return
    facts["Rows"] = int(report.groups["rows"].sum())
    facts["Tolerance ε"] = f"{options.tolerance:g} nats, scaled down for a small group"
    facts["Confidence"] = f"{100 * options.confidence:g}%, one-sided"
    facts["Random state"] = str(options.seed)
    yield Facts(facts)
    yield _table(report.groups[:_MOST_ROWS], caption=f"Groups{_cut(report.groups)}.")
    if len(gappy := report.missing[report.missing > 0]):
        yield _table(
            gappy.to_frame(), caption="Missing cells. In each column they count as a level of their own."
        )
    else:
        yield "No cell is missing."


def _table(frame: pd.DataFrame, columns: list[str] | None = None, caption: str = "") -> Table:
    shown = frame if columns is None else frame[[name for name in columns if name in frame]]
    return Table(shown, caption, _FORMATS, _TONES)


def _cut(frame: pd.DataFrame) -> str:
    return f": the first {_MOST_ROWS} of {len(frame):,}" if len(frame) > _MOST_ROWS else ""


def _names(names: list[str] | tuple[str, ...]) -> str:
    rest = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return (", ".join(names[:_MOST_NAMED]) or "nothing") + rest
