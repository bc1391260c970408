"""All the analyses of a policy on one page."""

from typing import Any

from pgfs._utils.options import Seed
from pgfs.explain.analysis import Analysis
from pgfs.explain.explainer import Explainer
from pgfs.explain.study import Study, endings
from pgfs.io.files import FilePath
from pgfs.render.page import Block, Facts, Page, Table
from pgfs.render.trail import money

_DEPENDENCES = 3
_EXAMPLES = 2
_ROWS_A_FOLD = 10


def report(
    model: Any,
    X: Any = None,
    y: Any = None,
    path: FilePath | None = None,
    *,
    cv: Any = 5,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Page:
    """One offline HTML page with every view of `Explainer`, which explains the arguments.

    It is written to `path`, if there is one, and a notebook shows it. With `cv=None` the stabilities and
    the frontier, which take most of the time, are left out. The page holds no row of `X`: its example cases
    are drawn from the model's network.

    >>> import pgfs
    >>> acquirer = pgfs.Acquirer(pgfs.example_network(), "illness", pgfs.example_costs())
    >>> "The policy as a flowchart" in report(acquirer, cv=None).to_html()
    True
    """
    explainer = Explainer(model, X, y, cv=cv, n_jobs=n_jobs, progress=progress, random_state=random_state)
    study, importance = explainer.study, explainer.importance()
    most_bought = importance.frame.index[importance.frame.any(axis=1)][:_DEPENDENCES]
    sections: dict[str, list[Block]] = {
        "The policy as a flowchart": [explainer.flowchart().picture()],
        "What is bought": [*_both(explainer.sparsity()), importance.picture()],
        "Partial dependence": [explainer.partial_dependence(name).picture() for name in most_bought],
    }
    tiles = _tiles(study)
    least_rows = _ROWS_A_FOLD * (cv if isinstance(cv, int) else 1)
    if cv is not None and _can_hold_out(study, least_rows):
        accuracy = explainer.accuracy_stability()
        sections["Accuracy against spend"] = [explainer.frontier().picture()]
        sections["Stability"] = [accuracy.picture(), explainer.sparsity_stability().picture()]
        if study.is_learned:
            tiles["held-out accuracy"] = f"{accuracy.frame['accuracy'].mean():.1%}"
    elif cv is not None:
        sections["Held-out figures"] = [f"They need at least {least_rows} real, labelled cases."]
    sections["Who decided"] = _both(explainer.deciders())
    if study.is_labelled:
        sections["Gini impurity reduction"] = [explainer.gini_reduction().picture()]
    sections |= _examples(explainer)
    sections["The network"] = [explainer.network().picture()]
    page = Page(
        f"How {', '.join(study.targets)} is decided",
        [Facts(tiles, tiles=True), *_opening(study)],
        sections,
    )
    if path is not None:
        page.to_html(path)
    return page


def _both(analysis: Analysis) -> list[Block]:
    return [analysis.picture(), analysis.table()]


def _tiles(study: Study) -> dict[str, Any]:
    acquirer, summary = study.acquirer, study.summary()
    tiles = {
        "cases": summary["cases"],
        f"features bought, of {len(acquirer.features)}": summary["mean_features"],
        f"mean bill, of {money(acquirer.costs.total(acquirer.features))}": summary["mean_cost"],
    }
    return tiles | {name: f"{summary[name]:.1%}" for name in ("accuracy", "deferred") if name in summary}


def _opening(study: Study) -> list[Block]:
    settings = {
        name.replace("_", " "): "as its table says" if hasattr(value, "iloc") else money(value)
        for name in ("policy", "error_cost", "budget", "mean_budget", "confidence")
        if (value := getattr(study.acquirer, name)) is not None
    }
    blocks: list[Block] = [_source(study), Facts(settings)]
    if study.is_labelled:
        by_class = study.by_group(study.truths, "true class").rename(columns={"accuracy": "recall"})
        blocks.append(Table(by_class, formats={"share": "{:.1%}", "recall": "{:.1%}"}))
    return blocks


def _source(study: Study) -> str:
    if study.is_sampled:
        return "The cases were drawn from the model's own network, so these figures hold as far as it does."
    if study.is_learned and study.is_labelled:
        return "If the model was trained on these cases, trust only the held-out figures."
    return "These figures are for the cases that were given."


def _can_hold_out(study: Study, least_rows: int) -> bool:
    has_real_rows = not (study.is_learned and study.is_sampled)
    return study.is_labelled and has_real_rows and len(study.frame) >= least_rows


def _examples(explainer: Explainer) -> dict[str, list[Block]]:
    """A made-up case of middling cost for each of the commonest decisions."""
    study, sections = explainer.study, {}
    cases = study.acquirer.network.sample(200, study.seed)
    batch = study.model.acquire_many(cases)
    groups = sorted(batch.costs.groupby(endings(batch)), key=lambda group: -len(group[1]))
    for ending, bills in groups[:_EXAMPLES]:
        result = study.model.acquire(cases.loc[bills.sort_values(kind="stable").index[len(bills) // 2]])
        sections[f"A made-up case: {ending}"] = [
            *_both(explainer.path(result)),
            explainer.factors(result).picture(),
            explainer.passed_over(result).picture(),
            explainer.counterfactuals(result).picture(),
        ]
    return sections
