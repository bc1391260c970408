"""A policy on one page: first what it saves and what it orders, then the views of how it works."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.options import Seed
from pgfs.explain.explainer import Explainer
from pgfs.explain.held_out import Fold, make_splits, priced_columns
from pgfs.explain.questions import Wording, draw_cases, questions, subject_of
from pgfs.explain.savings import EVERYTHING, FIXED, POLICY, Savings, savings
from pgfs.explain.study import Measure, Study
from pgfs.io.files import FilePath
from pgfs.render.page import Block, Facts, Notes, Page, Table
from pgfs.render.trail import money

_DEPENDENCES = 3
_EXAMPLES = 2
_ROWS_A_FOLD = 10
_SHOWN_ROWS = 60


def report(
    model: Any,
    X: Any = None,
    y: Any = None,
    path: FilePath | None = None,
    *,
    groups: Any = None,
    wording: Wording = None,
    cv: Any = 5,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Page:
    """Write a policy's report, as one offline HTML page.

    It opens with the held-out bill and accuracy, beside those of buying everything and of the best fixed set,
    and with how often each test is ordered. The views of `Explainer` follow. It holds no row of `X`: its
    example cases are drawn from the model's network.

    Parameters
    ----------
    model : Acquirer or fitted estimator
        The policy to report on.
    X : table, optional
        The cases. By default, 5,000 are drawn from the model's network.
    y : array-like, optional
        The true labels. By default, the target's column of `X`.
    path : str or Path, optional
        A file to write the page to.
    groups : array-like, optional
        Each row's patient or customer, as in `Explainer`.
    wording : str, Path or mapping, optional
        The tests' own names, as in `questionnaire`.
    cv : int, splitter, list of (training, held-out) positions or None, default 5
        The folds, for each of which an estimator is refitted. With None it is scored as it stands, which is
        right for rows that it was not trained on, and the stabilities and the frontier are left out.
    random_state : int, default 0
        Seeds the drawn cases and the folds.
    n_jobs : int, optional
        The workers for the refits.
    progress : bool, default True
        Whether they show a bar.

    Returns
    -------
    Page
        It has `to_html` and `to_text`, and a notebook shows it.

    Raises
    ------
    InputError
        If the model is not fitted, or the cases do not fit it.

    Examples
    --------
    >>> import pgfs
    >>> acquirer = pgfs.Acquirer(pgfs.example_network(), "illness", pgfs.example_costs())
    >>> "buying everything" in report(acquirer, cv=None).to_text()
    True
    """
    explainer = Explainer(
        model, X, y, groups=groups, cv=cv, n_jobs=n_jobs, progress=progress, random_state=random_state
    )
    study = explainer.study
    least_rows = _ROWS_A_FOLD * (cv if isinstance(cv, int) else 1)
    has_real_rows = not (study.is_learned and study.is_sampled)
    holds_out = cv is not None and study.is_scored and has_real_rows and len(study.frame) >= least_rows
    saved = savings(study, explainer._folds if holds_out and study.is_learned else _halves(study))
    sections: dict[str, list[Block]] = {
        "The tests": _tests(study, saved, wording),
        "Who is recognised": _recalls(study, saved),
        "The policy as a flowchart": [explainer.flowchart().picture()],
    }
    if holds_out:
        frontier = explainer.frontier()
        sections[frontier.title] = [frontier.picture()]
        sections["Stability"] = [
            explainer.accuracy_stability().picture(),
            explainer.sparsity_stability().picture(),
        ]
    elif cv is not None:
        sections["Stability"] = [f"This needs at least {least_rows} real, labelled cases."]
    sections |= _technical_views(explainer) | _examples(explainer)
    sections["The model"] = [Facts(_settings(study)), explainer.network().picture()]
    opening = [*_headline(saved, study.measure), _source(study, len(saved.rows), holds_out)]
    page = Page(f"How the policy decides {subject_of(model)}", opening, sections)
    if path is not None:
        page.to_html(path)
    return page


def _halves(study: Study) -> list[Fold]:
    """For a model that is not refitted. Each half's fixed set is chosen on the other half."""
    rows = np.arange(len(study.frame))
    splits = make_splits(study, 2) if study.is_scored and len(rows) > 1 else [(rows, rows)]
    return [Fold(study.model, *split) for split in splits]


def _headline(saved: Savings, measure: Measure) -> list[Block]:
    bills, bill = pd.Series(saved.bills), saved.bills[POLICY]
    scores = {way: measure.total(marks.mean()) for way, marks in saved.marks.items()}
    table = pd.DataFrame({"bill per case": bills.map(_sum)})
    tiles = {"bill per case": _sum(bill)}
    caption = ""
    if scores:
        table[measure.words] = [*map(measure.format.format, scores.values())]
        tiles[measure.words] = measure.format.format(scores[POLICY])
        marks = saved.marks[POLICY]
        margin = measure.total(marks.mean() + 1.96 * marks.std() / len(marks) ** 0.5) - scores[POLICY]
        caption = (
            "The best fixed set is the cheapest choice of tests found that, ordered for every case, does "
            "about as well as the policy, or else comes closest. It is chosen on other cases than it is "
            f"scored on. With this many cases, the {measure.words} is uncertain by about "
            f"{measure.format.format(margin)} either way."
        )
    tiles["saved on buying everything"] = f"{1 - bill / bills[EVERYTHING] if bills[EVERYTHING] else 0:.0%}"
    table["this policy saves"] = [""] + [_saving(bill, other) for other in bills.iloc[1:]]
    sentences = []
    for way in [EVERYTHING, FIXED] if scores else [EVERYTHING]:
        other = bills[way]
        quality = f" and {measure.compare(scores[POLICY], scores[way])}" if scores else ""
        spends = f"saves {_sum(other - bill)}" if bill <= other else f"costs an extra {_sum(bill - other)}"
        share = f" ({abs(other - bill) / other:.0%})" if other else ""
        sentences.append(f"Beside {'the ' * (way == FIXED)}{way}, it {spends} a case{share}{quality}.")
    return [Facts(tiles, tiles=True), " ".join(sentences), Table(table, caption, numbers=[*table.columns])]


def _saving(bill: float, other: float) -> str:
    return f"{_sum(other - bill)} ({1 - bill / other:.0%})" if other else _sum(other - bill)


def _sum(amount: float) -> str:
    """Money, to the cent or to three digits."""
    return f"{amount:,.2f}" if abs(amount) >= 0.1 or not amount else f"{amount:.3g}"


def _source(study: Study, count: int, is_held_out: bool) -> Block:
    cases = f"these {count:,} cases"
    if study.is_sampled:
        return Notes([f"The model itself made up {cases}, so the figures hold only as far as it does."])
    if not study.is_learned:
        return f"The figures are for the {count:,} cases that were given."
    if is_held_out:
        return f"The figures are held out: each of {cases} was decided by a model fitted without it."
    return Notes([f"If the model was trained on {cases}, the figures flatter it."])


def _tests(study: Study, saved: Savings, wording: Wording) -> list[Block]:
    costs, asked = priced_columns(study)[1], questions(study.model, wording)
    titles = {name: f"{own.text} ({name})" for name, own in asked.items() if own.text != name}
    ordered = saved.ordered.sort_values(ascending=False, kind="stable")
    shown = ordered.head(_SHOWN_ROWS)
    table = pd.DataFrame(
        {"price": [_sum(costs.total([name])) for name in shown.index], "ordered": shown.to_numpy()},
        pd.Index([titles.get(name, name) for name in shown.index], name="test"),
    )
    if saved.marks:
        table["in the fixed set"] = np.where(shown.index.isin(saved.fixed), "yes", "")
    caption = "Ordered: the share of cases for which the policy buys the test."
    if costs.fees or costs.panels or costs.requires:
        caption += (
            " Each price is for that test by itself. Tests that share a fee or a panel cost less together."
        )
    if len(ordered) > len(shown):
        caption += f" The other {len(ordered) - len(shown):,} tests are ordered less often still."
    sentence = f"A case gets {ordered.sum():.1f} of the {len(ordered):,} tests on average."
    return [sentence, Table(table, caption, {"ordered": "{:.0%}"}, bars=["ordered"], numbers=["price"])]


def _recalls(study: Study, saved: Savings) -> list[Block]:
    if not (saved.marks and study.has_classes):
        return []
    by_class = pd.DataFrame(saved.marks).groupby(study.truths[saved.rows])
    table = pd.concat([by_class.size().rename("cases"), by_class.mean()], axis=1).rename_axis("truth")
    commonest = table.sort_values("cases", ascending=False, kind="stable").head(_SHOWN_ROWS)
    return [
        "Accuracy can hide a rare class. This is the share of each kind of case that is decided rightly.",
        Table(commonest, formats=dict.fromkeys(saved.marks, "{:.1%}")),
    ]


def _technical_views(explainer: Explainer) -> dict[str, list[Block]]:
    study, importance = explainer.study, explainer.importance()
    most_bought = importance.frame.index[importance.frame.any(axis=1)][:_DEPENDENCES]
    bought: list[Block] = [explainer.sparsity().picture(), importance.picture()]
    if study.is_learned and not study.is_sampled:
        bought.insert(0, "From here on, the views show the final model on all the cases that were given.")
    if study.is_labelled and study.has_classes:
        bought.append(explainer.gini_reduction().picture())
    sections: dict[str, list[Block]] = {
        "What is bought": bought,
        "What each answer changes": [explainer.partial_dependence(name).picture() for name in most_bought],
    }
    if getattr(study.model, "classifiers", None):
        sections["Who decided"] = [explainer.deciders().picture()]
    return sections


def _settings(study: Study) -> dict[str, str]:
    names = {
        "policy": "policy",
        "error_cost": "cost of an error",
        "budget": "most for one case",
        "mean_budget": "most on average",
        "confidence": "confidence sought",
    }
    names |= {"min_recall": "recall sought", "precision": "spread sought"}
    values = {
        label: getattr(study.acquirer, name, getattr(study.model, name, None))
        for name, label in names.items()
    }
    return {
        label: "as its table says" if hasattr(value, "iloc") else money(value)
        for label, value in values.items()
        if value is not None
    }


def _examples(explainer: Explainer) -> dict[str, list[Block]]:
    """A made-up case of middling cost for each of the commonest decisions."""
    study, sections = explainer.study, dict[str, list[Block]]()
    cases = draw_cases(study.model, 200, study.seed)
    batch = study.model.acquire_many(cases)
    groups = sorted(batch.costs.groupby(study.endings_of(batch)), key=lambda group: -len(group[1]))
    for ending, bills in groups[:_EXAMPLES]:
        result = study.model.acquire(cases.loc[bills.sort_values(kind="stable").index[len(bills) // 2]])
        path = explainer.path(result).picture()
        sections[f"A made-up case: {ending}"] = [
            replace(path, caption=f"{path.caption} The bill is {money(result.cost)}."),
            explainer.factors(result).picture(),
            explainer.passed_over(result).picture(),
            explainer.counterfactuals(result).picture(),
        ]
    return sections
