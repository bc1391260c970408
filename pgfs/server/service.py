"""What the routes do, apart from HTTP. Each request is replayed on the model, and nothing of it is kept."""

import time
import warnings
from collections.abc import Iterable
from typing import Any

import pandas as pd

from pgfs._utils.names import as_list
from pgfs.acquisition.results import plain_value
from pgfs.acquisition.session import Session
from pgfs.errors import InputError, OutOfRangeWarning
from pgfs.explain.questions import NOTHING_FOUND, Screens, Wording, acquirer_of, draw_cases, questions
from pgfs.explain.study import purchase_paths
from pgfs.render.page import questionnaire_page
from pgfs.server import schemas
from pgfs.server.values import Fields
from pgfs.tables.coders import UNAVAILABLE, Hidden

UNDESCRIBED, CONFLICT = 422, 409
"""A request breaks the API's description; or its parts keep to it, but do not go together."""

_WARMING_CASES = 8
_QUICK_SECONDS = 0.005
"""A step this quick is taken on the event loop, since handing it to a thread would cost more than it does."""
_NOTE = "The server keeps no answers."


class Refused(Exception):
    """A request that gets a 4xx. Its `problem` has the form of pydantic's."""

    def __init__(self, status: int, field: Iterable[str | int], message: object) -> None:
        kind = "conflict" if status == CONFLICT else "value_error"
        self.status = status
        self.problem = {"loc": ["body", *field], "msg": str(message), "type": kind}


class Service:
    def __init__(self, model: Any, wording: Wording, title: str | None) -> None:
        self.model, self.acquirer = model, acquirer_of(model)
        self.screens = Screens(model, wording, title)
        self._asked = self.screens.questions
        self._answers = Fields(self._asked, "feature that can be bought", uncertain=True)
        self._cells = Fields(self._asked, "feature that can be bought", uncertain=False)
        self._known = Fields(questions(model, wording, self._knowable()), "variable", uncertain=True)
        self._blank = model.start()
        self._blank.next()  # every case's first choice is the same, and may take a search
        # Its text holds the value, which would reach the log. The reply's steps flag such a value.
        warnings.filterwarnings("ignore", category=OutOfRangeWarning)
        self.is_quick = self._warm_up() < _QUICK_SECONDS

    def next(self, request: schemas.NextRequest) -> dict[str, Any]:
        session = self._replay(request.answers.items(), request.known, request.stake)
        feature, reply = session.next(), session.result().to_dict()
        if feature is None:
            return {"next": None, "price": None, **reply}
        return {"next": feature, "price": session.price(), **reply, "stop_reason": None}

    def screen(self, request: schemas.ScreenRequest) -> dict[str, Any]:
        if request.model != self.acquirer.fingerprint:
            message = "The server now has another model. Reload, and start the case again."
            raise Refused(CONFLICT, ["model"], message)
        return self.screens.of(self._replay(request.answers, {}, 1.0))

    def batch(self, request: schemas.BatchRequest) -> dict[str, Any]:
        try:
            known = [*dict.fromkeys(map(self._known.name, request.known))]
        except InputError as error:
            raise Refused(UNDESCRIBED, ["known"], error) from None
        frame = self._frame(request.cases, known)
        if request.stakes is not None and len(request.stakes) != len(frame):
            raise Refused(CONFLICT, ["stakes"], f"Give one stake for each of the {len(frame)} cases.")
        if not len(frame):
            return {"results": []}
        try:
            if keys := dict.fromkeys(key for case in request.cases for key in case):
                self.acquirer.match_keys(keys)  # a misspelt name would pass for an unavailable value
            batch = self.model.acquire_many(frame, known or None, stake=request.stakes or 1.0)
        except InputError as error:
            raise Refused(CONFLICT, ["cases"], error) from None
        return {"results": _case_replies(batch)}

    def description(self) -> dict[str, Any]:
        features = {
            name: {
                "question": question.text,
                "unit": question.unit,
                "states": [*question.choices] or None,
                "takes_numbers": question.takes_numbers,
                "usual_range": question.usual,
            }
            for name, question in self._asked.items()
        }
        return {
            "target": self.acquirer.target,
            "features": features,
            "fingerprint": self.acquirer.fingerprint,
        }

    def describe_requests(self, document: dict[str, Any]) -> None:
        """Put this model's names and values into an OpenAPI document."""
        step, batch = (
            document["components"]["schemas"][name]["properties"] for name in ("NextRequest", "BatchRequest")
        )
        step["answers"] |= self._answers.object_schema() | {"additionalProperties": False}
        step["known"] |= self._known.object_schema() | {"additionalProperties": False}
        batch["cases"]["items"] |= self._cells.object_schema()
        batch["known"]["items"] = self._known.names_schema()

    def page(self) -> str:
        content = {
            "model": self.acquirer.fingerprint,
            "questions": self.screens.describe_questions(),
            "screens": [self.screens.of(self.model.start())],
        }
        return questionnaire_page(self.screens.title, content, _NOTE)

    def _knowable(self) -> list[str]:
        network, targets = self.acquirer.network, as_list(self.acquirer.target)
        return [
            name
            for name in network.variables
            if name in self._asked or not (name in targets or isinstance(network.coder(name), Hidden))
        ]

    def _frame(self, cases: list[dict[str, Any]], known: list[str]) -> pd.DataFrame:
        """The cases, under the model's own names. Keys that name nothing that it uses are left out."""
        columns: dict[str, list[Any]] = {name: [UNAVAILABLE] * len(cases) for name in [*self._asked, *known]}
        variables = self._known.names
        for key in dict.fromkeys(key for case in cases for key in case):
            if (
                len(found := variables.matches(key)) != 1
                or (name := variables.names[found[0]]) not in columns
            ):
                continue
            column = columns[name]
            fields = self._cells if name in self._asked else self._known
            for row, case in enumerate(cases):
                if key in case:
                    try:
                        column[row] = fields.value(name, case[key])
                    except InputError as error:
                        status = UNDESCRIBED if name in self._asked else CONFLICT
                        raise Refused(status, ["cases", row, key], error) from None
        for name, column in columns.items():  # plain gaps let a column be coded all at once
            if name in self._asked and not self._asked[name].can_be_empty:
                column[:] = [None if cell is UNAVAILABLE else cell for cell in column]
        return pd.DataFrame(columns, range(len(cases)), dtype=object)

    def _replay(self, answers: Iterable[tuple[str, Any]], known: dict[str, Any], stake: float) -> Session:
        evidence = {key: value for key, _, value in _read(self._known, "known", known.items())}
        steps = _read(self._answers, "answers", answers)
        try:
            session = (
                self.model.start(evidence, stake=stake) if evidence or stake != 1 else self._blank.copy()
            )
        except InputError as error:
            raise Refused(CONFLICT, ["known"], error) from None
        for key, name, value in steps:
            try:
                if self.acquirer.costs.panels:  # then the policy chooses how a feature is bought, too
                    session.next()
                session.observe(name, value)
            except InputError as error:
                raise Refused(CONFLICT, ["answers", key], error) from None
        return session

    def _warm_up(self) -> float:
        """Decide some made-up cases by every route, and time the slowest."""
        drawn = draw_cases(self.model, _WARMING_CASES, 0)[[*self._asked]].astype(object)
        slowest = 0.0
        cases: Any = drawn.where(drawn.notna(), NOTHING_FOUND).to_dict("records")
        self.batch(schemas.BatchRequest(cases=cases))
        for case in cases:
            session, answers = self._blank, {}
            while (feature := session.next()) is not None:
                answers[feature] = case[feature]
                (session := session.copy()).observe(feature, self._answers.value(feature, case[feature]))
            self.screens.of(self._replay(answers.items(), {}, 1.0))
            start = time.thread_time()
            self.next(schemas.NextRequest(answers=answers))
            slowest = max(slowest, time.thread_time() - start)
        return slowest


def _read(fields: Fields, part: str, pairs: Iterable[tuple[str, Any]]) -> list[tuple[str, str, Any]]:
    """Each key, with the model's own name and value for it."""
    read = []
    for key, value in pairs:
        try:
            read.append((key, name := fields.name(key), fields.value(name, value)))
        except InputError as error:
            raise Refused(UNDESCRIBED, [part, key], error) from None
    return read


def _case_replies(batch: Any) -> list[dict[str, Any]]:
    def by_state(chances: pd.DataFrame) -> list[Any]:
        return chances.rename(columns=str).to_dict("records")

    decisions, posteriors = batch.decisions, batch.posteriors
    if isinstance(posteriors.columns, pd.MultiIndex):
        posteriors = pd.DataFrame({name: by_state(posteriors[name]) for name in posteriors.columns.unique(0)})
    paths, taken = purchase_paths(batch)
    columns = {
        "decision": decisions.map(plain_value).to_dict("records")
        if decisions.ndim > 1
        else [*map(plain_value, decisions)],
        "posterior": by_state(posteriors),
        "note": batch.notes.tolist(),
        "cost": batch.costs.tolist(),
        "features": [paths[path] for path in taken.tolist()],
        "stop_reason": batch.stop_reasons.tolist(),
    }
    if hasattr(batch, "spreads"):
        columns |= {"spread": batch.spreads.tolist(), "interval": batch.intervals(0.9).to_numpy().tolist()}
    if hasattr(batch, "deferred"):
        columns |= {"decided_by": batch.decided_by.tolist(), "deferred": batch.deferred.tolist()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
