"""An audit's report as a page: the conclusion first, then the evidence, then what the words mean."""

from collections.abc import Iterable, Iterator

import pandas as pd

from pgfs import __version__
from pgfs.errors import Hint, InputWarning
from pgfs.fairness.attribute import ALL_GROUPS
from pgfs.fairness.evaluation import LEAST_GROUP_ROWS, ONE_CLASS
from pgfs.fairness.report import AuditReport
from pgfs.fairness.roles import PHASE_TWO, SUBSET
from pgfs.fairness.sample import HELD_OUT
from pgfs.fairness.totals import SET_CONFIDENCE
from pgfs.fairness.verdicts import CLEAR, LEAK, NO_CLAIM, UNDECIDED
from pgfs.render.page import Block, Facts, Notes, Page, Plot, Table

_TONES = {CLEAR: "good", LEAK: "bad", UNDECIDED: "unsure"}
_FORMATS = {
    **dict.fromkeys(["cmi", "lower", "upper", "tolerance", "limit", "predictive_value"], "{:.5f}"),
    **dict.fromkeys(["accuracy", "positive_rate", "true_positive_rate", "false_positive_rate"], "{:.1%}"),
    "odds_difference": "{:.1%}",
    "share": "{:.2%}",
    "gap": "{:.3f}",
    "rows_needed": "{:,.0f}",
}
_MOST_NAMED = 30
_MOST_ROWS = 200
_MOST_DRAWN = 150
_MOST_GROUPS_ACROSS = 8
_HEADINGS = {"group": "checked_for", "revealing": "where_it_shows"}
_IDLE = "predicts one class"

_FROM_DATA = (
    "“Clear” means that, among rows alike in the admissible columns, the feature was shown to tell less "
    "than the tolerance about the groups, and that it also passed in pairs and with the other clear "
    "features.",
    "It does not prove independence. The bounds are approximate, and cover the dependence that these checks "
    "can express: a noisy pattern in many features at once can be missed, above all in a wide table, and so "
    "can a faint one in the exact values of two numbers.",
    "It assumes independent people, like those the model will meet, and that no effect is hidden by another "
    "that cancels it exactly.",
    "“Undecided” is not a pass, and those features are not selected. “Leak” shows dependence, which a "
    "common cause can produce as well as a direct effect.",
)
_FROM_GRAPH = (
    "By the graph, “clear” means that the sensitive attribute acts on the feature through the admissible "
    "features or not at all. That is only as true as the graph: one missing edge can hide a proxy.",
)
_ALWAYS = (
    "It does not prove that a model is fair or lawful. Whatever the admissible features carry, and any bias "
    "in the labels, still reaches the decisions. Calling a feature admissible is a judgement, not a finding.",
)


def page_of(report: AuditReport) -> Page:
    has_data, has_graph = report.groups is not None, report.graph is not None
    subject = "the graph" if report.groups is None else f"{report.groups['rows'].sum():,} rows"
    counts = report.counts | ({} if report.repairs is None else {"repaired": len(report.repairs)})
    return Page(
        f"Fairness audit for {_names(report.roles.sensitive)}",
        [
            f"{report.created.isoformat()}, pgfs {__version__}, {subject}, fingerprint {report.fingerprint}",
            Facts(counts, tiles=True),
        ],
        {
            "Conclusion": list(_conclusion(report)),
            "What to do next": [Notes([*map(report._spell, _next_steps(report)), *report.cautions])],
            "Repairs": list(_repairs(report)),
            "Trade-off": list(_tradeoff(report)),
            "Evidence": list(_evidence(report)),
            "Verdicts by group": list(_by_group(report)),
            "Together": list(_together(report)),
            "Causal graph": list(_graph(report)),
            "Terms": [Facts(_terms(report))],
            "What “clear” does and does not prove": [
                Notes(_FROM_DATA * has_data + _FROM_GRAPH * has_graph + _ALWAYS)
            ],
            "Data and settings": list(_settings(report)),
        },
    )


def _conclusion(report: AuditReport) -> Iterator[Block]:
    table, clear = report.table, report.table["verdict"] == CLEAR
    uses = {
        "May be used: admissible": report.roles.admissible,
        "May be used: clear": table.index[clear],
        "May be used if repaired": report._forms,
        "Admitted on request, and may leak": table.index[~clear].intersection(report.selected),
        "Never used: sensitive": report.roles.sensitive,
    }
    if not report.usable and not report._forms:
        yield "No column may be used."
    yield Facts({use: ", ".join(names) for use, names in uses.items() if len(names)})
    if table.empty:
        yield "There were no candidates."
    elif len(barred := table.drop(report.selected)):
        unit = " Leaks are in percentage points between the groups: see Terms." * ("points" in table)
        yield f"These may not be used as they are.{unit}"
        why = [_why(row, name in report._forms) for name, row in barred.iterrows()]
        yield _table(barred[["verdict"]].assign(why=why))


def _why(row: pd.Series, is_repaired: bool) -> str:
    reason = row["reason"]
    if path := row.get("path"):
        reason += f" ({path})"
    elif row["verdict"] == LEAK and row["group"] == ALL_GROUPS:
        reason += f", by about {row['points']:.0f} points"
    elif row["verdict"] == LEAK:
        reason += f" ({row['rows']:,} rows)"
    return "; ".join(filter(None, [reason, row.get("scope"), "its repaired form may be used" * is_repaired]))


def _next_steps(report: AuditReport) -> Iterator[InputWarning]:
    table = report.table.drop(report.selected)
    if report.groups is not None and (report.usable or report._forms):
        yield InputWarning(
            f"Train on the columns that may be used{', with the repairs applied' * bool(report._forms)}.",
            Hint("report.transform(frame) gives them.", command="{transformed} FILE writes them."),
        )
    if report.tradeoff is not None:
        yield from map(InputWarning, _what_is_lost(report, report.tradeoff))
    elif report.groups is not None and report.roles.target is None and len(table):
        yield InputWarning(
            "No model was scored.", Hint("Give {target} to see what holding columns back costs.")
        )
    if "scope" in table and len(partly := table.index[table["scope"] != ""]):
        yield InputWarning(f"Cleared for the larger groups only, and so not selected: {_names(partly)}.")
    if "rows_needed" in table and len(needed := table["rows_needed"].drop(list(report._forms)).dropna()):
        yield InputWarning(
            f"More rows may settle {len(needed):,} undecided candidate{'s' * (len(needed) > 1)}: about "
            f"{needed.min():,.0f} in all for {needed.idxmin()!r}, which needs the fewest."
        )
    if report.counts[LEAK]:
        yield InputWarning(
            "A leak may still be a legitimate ground for the decision, which is for you to judge.",
            Hint("If so, add it to {admissible} and audit again."),
        )


def _what_is_lost(report: AuditReport, tradeoff: pd.DataFrame) -> Iterator[str]:
    usable = tradeoff.loc[tradeoff.index.intersection(["admissible", "selected", "repaired"])].iloc[-1]
    everything = tradeoff.iloc[-1]
    yield (
        f"A model on those that may be used is right on {usable['accuracy']:.1%} of held-out rows. Always "
        f"deciding for the commonest class is right on {report.majority_rate:.1%}."
    )
    if usable["one_class"]:
        yield f"That model {_IDLE} for all or nearly all rows, and looks even only for that reason."
    if everything.name != usable.name:
        yield (
            f"With every candidate it is right on {everything['accuracy']:.1%}, and its decisions leak "
            f"{everything['points']:.1f} points (at most {everything['points_upper']:.1f}; the tolerance is "
            f"{report._tolerated_points:.1f}). The trade-off lists choices between, which are not cleared."
        )


def _repairs(report: AuditReport) -> Iterator[Block]:
    if report.repairs is None or report.repairs.empty:
        return
    repairs = report.repairs.assign(leak_in_points=_intervals(report.repairs, "points", "{:.1f}"))
    yield _table(
        repairs.rename(columns={"rows": "rows_tested"}),
        ["form", "leak_in_points", "rows_tested"],
        "Each form is clear, alone and together with the other usable columns. It is computed from its own "
        "column alone, so the sensitive attribute is not needed when deciding.",
    )


def _tradeoff(report: AuditReport) -> Iterator[Block]:
    if (tradeoff := report.tradeoff) is None or report.outcomes is None or report.classes is None:
        return
    yield Plot(lambda ax: report.plot_tradeoff(ax=ax), "What each set of features buys, and what it leaks.")
    shown = pd.DataFrame(
        {
            "adds": [
                _names(
                    [name + " in full" * (name in report._forms and name not in coarse) for name in added], 4
                )
                for added, coarse in zip(tradeoff["added"], tradeoff["repaired"], strict=True)
            ],
            "accuracy, %": _intervals(tradeoff, "accuracy", "{:.1f}", 100),
            "AUC": _intervals(tradeoff, "auc", "{:.2f}"),
            "leak, points": _intervals(tradeoff, "points", "{:.1f}"),
            "odds difference, points": _intervals(tradeoff, "odds_difference", "{:.1f}", 100),
            "impact ratio": _intervals(tradeoff, "impact_ratio", "{:.2f}"),
        }
    )
    shown.loc[tradeoff["one_class"], shown.columns[3:]] = _IDLE
    n_held = report.outcomes["rows"]["admissible"].sum()
    positive = f" The positive decision is {report.classes[1]}." * (len(report.classes) == 2)
    yield _table(
        shown,
        caption=f"Each set holds those above it. Boosted trees, scored on {n_held:,} held-out rows, with "
        f"{100 * report.options.confidence:g}% intervals. The majority rate is {report.majority_rate:.1%}."
        f"{positive}",
    )
    outcomes = report.outcomes
    assert report.models is not None
    idle = {name: f"{name} ({_IDLE})" for name in report.models.index[report.models["one_class"]]}
    if not report.selected:
        outcomes = outcomes.drop("selected", level=0)
    yield _first_rows(
        outcomes.rename(idle, level=0), "Some of the models by group, with each group's held-out rows."
    )


def _evidence(report: AuditReport) -> Iterator[Block]:
    table = report.table
    if table.empty or "cmi" not in table:
        return
    yield Plot(
        lambda ax: report.plot(ax=ax),
        "What each candidate tells of all the groups, beyond the admissible columns. To be clear, its whole "
        "bar must lie left of the line, and it must also pass for each small group and beside the others.",
    )
    yield _table(
        table.assign(leak_in_points=_intervals(table, "points", "{:.1f}")).rename(columns=_HEADINGS),
        ["verdict", "leak_in_points", "where_it_shows"],
        "The leak over all groups, with one-sided bounds. Where it shows: the values whose rows differ most "
        "in make-up from what the admissible columns predict.",
    )
    yield _table(
        table.rename(columns=_HEADINGS),
        ["checked_for", "rows", "cmi", "lower", "upper", "tolerance", "predictive_value", "rows_needed"],
        "The check that decided each verdict, the rows that it rests on, and its figures in nats.",
    )
    if "phase" in table and len(weaker := table[table["phase"].isin([SUBSET, PHASE_TWO])]):
        yield _table(
            weaker,
            ["verdict", "phase", "given"],
            "Weaker passes, which the published algorithms accept: independent of the groups given only a "
            "subset of the admissible columns, or of no further use for the target (phase 2). Either can "
            "be a proxy.",
        )


def _by_group(report: AuditReport) -> Iterator[Block]:
    if report.by_group is None or report.groups is None or len(report.groups) < 3 or report.table.empty:
        return
    sizes = report.groups["rows"].sort_values(ascending=False, kind="stable")[:_MOST_GROUPS_ACROSS]
    headings = {group: f"{group} ({rows:,} rows)" for group, rows in sizes.items()}
    which = f"The {len(sizes)} largest of {len(report.groups):,} groups. " * (len(sizes) < len(report.groups))
    yield _table(
        report.by_group[sizes.index].rename(columns=headings),
        caption=f"{which}The large groups were also audited among themselves. “No claim” means that a group "
        "has too few rows to say. Clearing for some groups does not select a candidate.",
    )


def _together(report: AuditReport) -> Iterator[Block]:
    if report.joint is None or report.pairs is None:
        return
    if report.counts[CLEAR]:
        yield _table(
            report.joint,
            caption="What the clear candidates tell of the groups together, in nats. Candidates were "
            f"dropped until the estimate was under the tolerance, and its {SET_CONFIDENCE:.1%} upper bound "
            "under the limit.",
        )
    else:
        yield "No candidate is clear, so there is no set to check."
    if report.pairs.empty:
        yield "No revealing pair was found."
    else:
        yield _first_rows(report.pairs.set_index("first"), "Pairs that reveal more together, in nats.")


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


def _terms(report: AuditReport) -> dict[str, str]:
    terms = {
        "Sensitive": "The columns that define the groups. A model must read neither them nor a proxy.",
        "Admissible": "Columns that you accept as grounds for deciding, though the groups differ in them.",
        "Candidate": "Any other column that was audited.",
        "Clear, leak, undecided": "Shown to be safe; shown not to be; neither shown. Only clear is a pass.",
    }
    if report.groups is not None:
        terms |= {
            "Leak in points": "How much a column tells of the groups, among rows alike in the admissible "
            "columns. It is given as the gap in a yes-or-no feature that would tell as much: 10 points is "
            "yes for 45% of one group and 55% of the other.",
            "Tolerance": f"The largest leak that is let pass: {report._tolerated_points:.1f} points.",
            "cmi, nats": "The same leak as conditional mutual information, in its natural unit.",
            "Repair": "A column in fewer values, as bands of a number or merged categories, that is clear.",
            NO_CLAIM.capitalize(): "The group has too few rows for the audit to vouch for it.",
        }
    if report.tradeoff is not None:
        terms |= {
            "Predictive value": "What a column tells of the target beyond the admissible columns, in nats.",
            "Held-out rows": f"The {HELD_OUT:.0%} of rows that the models were not trained on, and on whose "
            "labels nothing was chosen.",
            "Majority rate": "The accuracy of always deciding for the commonest class.",
            _IDLE.capitalize(): f"The model gives at least {ONE_CLASS:.0%} of the rows the same decision.",
            "AUC": "How often the model ranks a positive row above a negative one. Guessing gets 0.5.",
            "Odds difference": "The mean gap in true and false positive rate between a group and everyone "
            f"else, at its worst among groups with {LEAST_GROUP_ROWS} held-out rows or more. 0 is even.",
            "Impact ratio": "Among those groups, the lowest rate of the positive decision over the highest. "
            "1 is even. Unlike a leak, it includes what the admissible columns explain.",
        }
    return terms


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
    yield _first_rows(report.groups, "Groups.")
    if len(gappy := report.missing[report.missing > 0]):
        yield _table(
            gappy.to_frame(), caption="Missing cells. In each column they count as a level of their own."
        )
    else:
        yield "No cell is missing."


def _table(frame: pd.DataFrame, columns: list[str] | None = None, caption: str = "") -> Table:
    shown = frame if columns is None else frame[[name for name in columns if name in frame]]
    return Table(shown, caption, _FORMATS, _TONES)


def _first_rows(frame: pd.DataFrame, caption: str) -> Table:
    """For a table that can be far longer than the list of candidates."""
    cut = f" These are the first {_MOST_ROWS} of {len(frame):,}." * (len(frame) > _MOST_ROWS)
    return _table(frame[:_MOST_ROWS], caption=caption + cut)


def _intervals(frame: pd.DataFrame, measure: str, form: str, scale: float = 1) -> pd.Series:
    """Such as `3.1 (1.0 to 5.2)`, whose bounds are kept on one line."""
    text = f"{form} ({form}\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}{form})"
    values = scale * frame[[measure, f"{measure}_lower", f"{measure}_upper"]]
    return pd.Series([text.format(*row) for row in values.to_numpy()], frame.index).where(
        values[measure].notna()
    )


def _names(names: Iterable[str], most: int = _MOST_NAMED) -> str:
    names = list(names)
    return (", ".join(names[:most]) or "nothing") + f" and {len(names) - most:,} more" * (len(names) > most)
