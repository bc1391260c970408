"""A policy as an offline page. Python works out every screen in advance; the page only walks their tree."""

import heapq
import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgfs._utils.options import Seed, whole_number
from pgfs._utils.progress import progress_bar
from pgfs.acquisition.session import Known, Session
from pgfs.errors import ImpossibleEvidenceError
from pgfs.explain.questions import Screen, Screens, Wording
from pgfs.explain.study import Study, ignoring_far_values
from pgfs.io.files import FilePath, write_atomically
from pgfs.render.page import embedded_page, questionnaire_page
from pgfs.render.trail import percent
from pgfs.tables.coders import UNAVAILABLE

MOST_NODES = 1_000_000
_IMPOSSIBLE = -1
_SKIP_CHANCE = 0.2
"""How often a value is taken to be unavailable, both in sharing out the nodes and in checking the page."""
_CHECKED_CASES = 1000
_GOOD_AGREEMENT = 0.98
_CLOSE = 0.25
"""Two estimates agree if they differ by at most this share of the spread."""
_LEAST_DOUBT = 0.05
"""Even a sure case gets some weight in sharing out the nodes, since stopping early changes its bill."""
_ENDS_EARLY = "This offline page has no further questions here. The full model would ask more."


@dataclass(frozen=True, eq=False, repr=False)
class Questionnaire:
    """A policy as one offline page, and how faithful that page is.

    Attributes
    ----------
    title : str
        The page's heading.
    coverage : float
        The share of the network's cases, with nothing skipped, whose path does not end early.
    agreement : float
        The share of the checked cases that the page decides as the model does in Python. An estimate
        must lie within a quarter of its spread.
    agreement_with_skips : float
        The same, with one value in five unavailable.
    """

    title: str
    coverage: float
    agreement: float
    agreement_with_skips: float
    _content: dict[str, Any] = field(repr=False)

    def to_html(self, path: FilePath | None = None) -> str:
        """Render the page.

        Parameters
        ----------
        path : str or Path, optional
            A file to write it to.

        Returns
        -------
        str
            The whole document.
        """
        note = f"This page works offline and sends nothing anywhere. {self}"
        html = questionnaire_page(self.title, self._content, note)
        if path is not None:
            write_atomically(path, [html.encode(errors="replace")])
        return html

    def __repr__(self) -> str:
        return f"<Questionnaire: {self}>"

    def _repr_html_(self) -> str:
        return embedded_page(self.to_html())

    def __str__(self) -> str:
        verdict = (
            f"It decides as the full model does in {percent(self.agreement)} of the cases checked, and in "
            f"{percent(self.agreement_with_skips)} when one value in five is skipped."
        )
        if min(self.agreement, self.agreement_with_skips) < _GOOD_AGREEMENT:
            return f"{verdict} For the full model's decision in every case, use `pgfs serve`."
        return verdict


def questionnaire(
    model: Any,
    path: FilePath | None = None,
    *,
    X: Any = None,
    known: Known = None,
    wording: Wording = None,
    max_nodes: int = 30_000,
    title: str | None = None,
    progress: bool = True,
    random_state: Seed = 0,
) -> Questionnaire:
    """Export a policy as one offline page that asks for a value at a time.

    Every path ends in a decision and a bill. Where the page runs out of nodes before the policy stops, that
    is the model's decision on the answers so far. A number counts as a typical value of its range.

    Parameters
    ----------
    model : Acquirer or fitted estimator
        The policy to export.
    path : str or Path, optional
        A file to write the page to.
    X : table, optional
        Cases on which to check the page against the model. By default they are drawn from its network.
        The page holds none of them.
    known : mapping, optional
        Free evidence that holds for every case.
    wording : str, Path or mapping, optional
        A price list with the columns `question` and `unit`; or by feature, a question or (question, unit).
    max_nodes : int, default 30,000
        How many sequences of answers to work out.
    title : str, optional
        The page's heading.
    progress : bool, default True
        Whether a long export shows a bar.
    random_state : int, default 0
        Seeds the check.

    Returns
    -------
    Questionnaire
        The page, with its agreement with the model.

    Raises
    ------
    InputError
        If the model is not fitted, or an argument does not fit it.

    Examples
    --------
    >>> import pgfs
    >>> acquirer = pgfs.Acquirer(pgfs.example_network(), "illness", pgfs.example_costs(), error_cost=1000)
    >>> page = questionnaire(acquirer)
    >>> page.agreement, page.agreement_with_skips
    (1.0, 1.0)
    """
    whole_number(max_nodes, "max_nodes", 1, MOST_NODES)
    screens = Screens(model, wording, title)
    study = Study(model, X, None, random_state)
    tree = _Tree(model, screens, known)
    tree.grow(max_nodes, progress)
    cases = study.frame.sample(min(len(study.frame), _CHECKED_CASES), random_state=study.seed)
    values = pd.DataFrame({name: cases.iloc[:, study.columns.index(name)] for name in screens.questions})
    is_skipped = np.random.default_rng(study.seed).random(values.shape) < _SKIP_CHANCE
    with_skips = pd.DataFrame(
        np.where(is_skipped, np.array(UNAVAILABLE), values.astype(object)), columns=values.columns
    )
    content = {"questions": screens.describe_questions(), "screens": tree.packed()}
    page = Questionnaire(
        screens.title, tree.coverage, tree.agreement(values), tree.agreement(with_skips), content
    )
    if path is not None:
        page.to_html(path)
    return page


class _Open(NamedTuple):
    """A screen with a question whose answers lead nowhere yet. The most pressing sorts first."""

    priority: float
    position: int
    reach: float
    """The chance of getting here."""
    unskipped: float
    """The same, if nothing is ever skipped."""
    answers: tuple[Any, ...]


class _Tree:
    """Screens. One that asks has `next`: a screen's position for each state, nothing found and a skip."""

    def __init__(self, model: Any, screens: Screens, known: Known) -> None:
        self._model, self._screens, self._known = model, screens, known
        self._questions = list(screens.questions.values())
        self._values = [question.typical_values() for question in self._questions]
        self._nodes: list[Screen] = []
        self._estimates: dict[int, float] = {}
        self._add(first := model.start(known), first.result())
        self._open = [_Open(-1.0, 0, 1.0, 1.0, ())] * ("ask" in self._nodes[0])

    @property
    def coverage(self) -> float:
        return max(1.0 - sum(node.unskipped for node in self._open), 0.0)

    def grow(self, max_nodes: int, progress: bool) -> None:
        """Open first the questions that many cases reach while their decision is still in doubt."""
        with progress_bar(None, "Exporting", progress, total=max_nodes, unit=" nodes") as bar:
            while self._open:
                count = len(self._nodes)
                asked = self._nodes[self._open[0].position]["ask"]
                if count + len(self._values[asked]) + 1 + self._questions[asked].can_be_empty > max_nodes:
                    break
                self._expand(heapq.heappop(self._open))
                bar.update(len(self._nodes) - count)
        for node in self._open:
            screen = self._nodes[node.position]
            del screen["ask"], screen["price"]
            screen["reason"] = _ENDS_EARLY

    def packed(self) -> list[Screen]:
        """The screens, the first one first, with equal ones stored once."""
        places = {_IMPOSSIBLE: _IMPOSSIBLE}
        distinct = dict[str, tuple[int, Screen]]()
        for position, screen in reversed([*enumerate(self._nodes)]):
            if "next" in screen:
                screen = screen | {"next": [places[child] for child in screen["next"]]}
            key = json.dumps(screen) if position else "first"
            places[position] = distinct.setdefault(key, (len(distinct) + 1 if position else 0, screen))[0]
        return [screen for _, screen in sorted(distinct.values(), key=lambda pair: pair[0])]

    @ignoring_far_values()
    def agreement(self, cases: pd.DataFrame) -> float:
        same = []
        for case in cases.to_dict("records"):
            try:
                result = self._model.acquire(case, self._known)
            except ImpossibleEvidenceError:  # what is known rules this case out
                continue
            screen = self._nodes[position := self._walk(case)]
            if position in self._estimates:
                same.append(abs(self._estimates[position] - result.decision) <= _CLOSE * result.spread)
            else:
                same.append(screen["decision"] == self._screens.decision(result))
        return float(np.mean(same)) if same else 1.0

    def _walk(self, case: dict[Any, Any]) -> int:
        position = 0
        while "ask" in (screen := self._nodes[position]):
            question = self._questions[screen["ask"]]
            value = case[question.feature]
            if (slot := question.coder.code(value)) < 0:
                slot = -2 if question.can_be_empty and value is not UNAVAILABLE else -1
            position = screen["next"][slot]
        return position

    def _add(self, session: Session, result: Any) -> None:
        if hasattr(result, "spread"):
            self._estimates[len(self._nodes)] = result.decision
        self._nodes.append(self._screens.of(session, result))

    def _expand(self, node: _Open) -> None:
        session, screen = self._model.start(self._known), self._nodes[node.position]
        for answer in node.answers:
            session.observe(session.next(), answer)
        question, values = self._questions[screen["ask"]], self._values[screen["ask"]]
        chances = session.belief.joint(session.next()).sum(axis=0)[: len(values)]

        def follow(value: Any, chance: float, unskipped: float = 0.0) -> int:
            if not chance:
                return _IMPOSSIBLE
            (after := session.copy()).observe(question.feature, value)
            position = len(self._nodes)
            reach = node.reach * chance
            result = after.result()
            self._add(after, result)
            if after.next() is not None:
                priority = -reach * (_LEAST_DOUBT + self._screens.doubt(result))
                waiting = _Open(priority, position, reach, node.unskipped * unskipped, (*node.answers, value))
                heapq.heappush(self._open, waiting)
            return position

        states = zip(values, (chances / chances.sum()).tolist(), strict=True)
        screen["next"] = [
            *(follow(value, (1 - _SKIP_CHANCE) * chance, chance) for value, chance in states),
            follow(None, _SKIP_CHANCE * question.can_be_empty),
            follow(UNAVAILABLE, _SKIP_CHANCE),
        ]
