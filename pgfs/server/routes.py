"""The routes. Each replays its request on the model and keeps nothing of it."""

import math
import socket
import time
import warnings
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from ipaddress import ip_address
from typing import Any, get_type_hints

import pandas as pd
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

import pgfs
from pgfs._utils.names import Names, as_list
from pgfs.acquisition.results import plain_value
from pgfs.acquisition.session import Session
from pgfs.errors import ImpossibleEvidenceError, InputError, OutOfRangeWarning
from pgfs.explain.questions import (
    NOTHING_FOUND,
    Question,
    Screens,
    Wording,
    acquirer_of,
    draw_cases,
    questions,
)
from pgfs.explain.study import purchase_paths
from pgfs.graphs import Network
from pgfs.inference.evidence import Likelihood, code_value
from pgfs.render.page import questionnaire_page
from pgfs.server import schemas
from pgfs.tables.coders import UNAVAILABLE

_LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"]
_WARMING_CASES = 8
_QUICK_SECONDS = 0.005
"""A step this quick is taken on the event loop, since handing it to a thread would cost more than it does."""
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_NOTE = "The server keeps no answers."
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The Host header is not allowed."},
    409: {"model": schemas.Refusal, "description": "The values do not go together, or pass the budget."},
    413: {"description": "The request is too large."},
    422: {"model": schemas.Refusal, "description": "A name or a value is not one that the model takes."},
}


class _Refused(Exception):
    def __init__(self, status: int, field: Iterable[str | int], message: object) -> None:
        kind = "conflict" if status == 409 else "value_error"
        self.status, self.problem = status, {"loc": ["body", *field], "msg": str(message), "type": kind}


@contextmanager
def _blaming(*field: str | int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _Refused(409 if isinstance(error, ImpossibleEvidenceError) else 422, field, error) from None


class Service:
    """What the routes do, apart from HTTP."""

    def __init__(self, model: Any, wording: Wording, title: str | None) -> None:
        self.model, self.acquirer = model, acquirer_of(model)
        self.screens = Screens(model, wording, title)
        self.asked = self.screens.questions
        self.others = questions(model, wording, self._knowable())
        self._features = Names(self.asked, "feature that can be bought")
        self._variables = Names([*self.asked, *self.others])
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
            raise _Refused(
                409, ["model"], "The server now has another model. Reload, and start the case again."
            )
        return self.screens.of(self._replay(request.answers, {}, 1.0))

    def batch(self, request: schemas.BatchRequest) -> dict[str, Any]:
        if request.stakes is not None and len(request.stakes) != len(request.cases):
            raise _Refused(422, ["stakes"], f"Give one stake for each of the {len(request.cases)} cases.")
        if not request.cases:
            return {"results": []}
        stakes = 1.0 if request.stakes is None else request.stakes
        keys = dict.fromkeys(key for case in request.cases for key in case)
        with _blaming("cases"):
            self.model.acquire(keys)  # it refuses misspelt names, which would pass for unavailable values
            columns = {self._variables.name(key): key for key in keys if self._variables.matches(key)}
        with _blaming("known"):
            known = [*map(self._variables.name, request.known)]
        cells = {
            name: self._column(request.cases, columns.get(name, name), name) for name in [*self.asked, *known]
        }
        with _blaming("cases"):
            batch = self.model.acquire_many(pd.DataFrame(cells, dtype=object), known or None, stake=stakes)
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
            for name, question in self.asked.items()
        }
        return {
            "target": self.acquirer.target,
            "features": features,
            "fingerprint": self.acquirer.fingerprint,
        }

    def page(self) -> str:
        content = {
            "model": self.acquirer.fingerprint,
            "questions": self.screens.describe_questions(),
            "screens": [self.screens.of(self.model.start())],
        }
        return questionnaire_page(self.screens.title, content, _NOTE)

    def _column(self, cases: list[dict[str, Any]], key: str, name: str) -> list[Any]:
        """In a frame, None says that nothing was found where that is evidence, and else is unavailable."""
        values = [case.get(key) for case in cases]
        if name not in self.asked or not self.asked[name].can_be_empty:
            return values
        return [
            UNAVAILABLE if value is None else None if value == NOTHING_FOUND else value for value in values
        ]

    def _knowable(self) -> list[str]:
        """The variables that can be given as known, but not bought."""
        network, targets = self.acquirer.network, as_list(self.acquirer.target)
        others = (name for name in network.variables if name not in self.asked and name not in targets)
        return [*others] if self.model is self.acquirer else []

    def _replay(self, answers: Iterable[tuple[str, Any]], known: dict[str, Any], stake: float) -> Session:
        network, evidence = self.acquirer.network, {}
        for key, value in known.items():
            with _blaming("known", key):
                name = self._variables.name(key)
                evidence[key] = _value(network, self.asked.get(name) or self.others[name], value)
        if evidence or stake != 1:
            with _blaming("known"):
                session = self.model.start(evidence or None, stake=stake)
        else:
            session = self._blank.copy()
        for key, value in answers:
            status = 422
            try:
                question = self.asked.get(key) or self.asked[self._features.name(key)]
                value, status = _value(network, question, value), 409
                if self.acquirer.costs.panels:  # then the policy chooses how a feature is bought, too
                    session.next()
                session.observe(question.feature, value)
            except InputError as error:
                raise _Refused(status, ["answers", key], error) from None
        return session

    def _warm_up(self) -> float:
        """Decide some made-up cases by every route, and time the slowest."""
        cases, slowest = draw_cases(self.model, _WARMING_CASES, 0)[[*self.asked]].to_dict("records"), 0.0
        self.batch(schemas.BatchRequest(cases=cases))  # type: ignore[arg-type]
        for case in cases:
            bought = self.model.acquire(case).features
            answers = {name: NOTHING_FOUND if pd.isna(case[name]) else case[name] for name in bought}
            request = schemas.NextRequest(answers=answers)
            self.screens.of(self._replay(request.answers.items(), {}, 1.0))
            start = time.thread_time()
            self.next(request)
            slowest = max(slowest, time.thread_time() - start)
        return slowest


def _value(network: Network, question: Question, value: Any) -> Any:
    """A value from JSON as the model takes it."""
    if value is None:
        return UNAVAILABLE
    if question.can_be_empty and value == NOTHING_FOUND:
        return None
    if isinstance(value, dict) and not question.is_learned:
        code_value(network, question.feature, reading := Likelihood(value))
        return reading
    is_number = isinstance(value, float) or (question.is_binned and isinstance(value, str | bool))
    if value == NOTHING_FOUND or (is_number and not _is_finite(question, value)):
        raise InputError(f"{value!r} is not a value of {question.feature!r}. Send null if it is unavailable.")
    question.coder.code(value)
    return value


def _is_finite(question: Question, value: Any) -> bool:
    number = value if isinstance(value, float) else question.coder.number(value)  # type: ignore[attr-defined]
    return not isinstance(value, bool) and math.isfinite(number)


def _case_replies(batch: Any) -> list[dict[str, Any]]:
    def by_state(chances: pd.DataFrame) -> list[Any]:
        return chances.rename(columns=str).to_dict("records")

    decisions, posteriors = batch.decisions, batch.posteriors
    if isinstance(posteriors.columns, pd.MultiIndex):
        posteriors = pd.DataFrame({name: by_state(posteriors[name]) for name in posteriors.columns.unique(0)})
    columns = {
        "decision": decisions.map(plain_value).to_dict("records")
        if decisions.ndim > 1
        else [*map(plain_value, decisions)],
        "posterior": by_state(posteriors),
        "note": batch.notes.tolist(),
    }
    paths, taken = purchase_paths(batch)
    columns |= {
        "cost": batch.costs.tolist(),
        "features": [paths[path] for path in taken.tolist()],
        "stop_reason": batch.stop_reasons.tolist(),
    }
    if hasattr(batch, "spreads"):
        columns |= {"spread": batch.spreads.tolist(), "interval": batch.intervals(0.9).to_numpy().tolist()}
    if hasattr(batch, "deferred"):
        columns |= {"decided_by": batch.decided_by.tolist(), "deferred": batch.deferred.tolist()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _reply(content: dict[str, Any], status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null", fallback=str), status, _HEADERS, "application/json")


class _DirectRoute(APIRoute):
    """Hands a route its body straight from pydantic. FastAPI's general way takes as long as a step does."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        if (body := get_type_hints(self.endpoint).get("request")) is None:
            return super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await self.endpoint(body.model_validate_json(await request.body()))
            except _Refused as error:
                return _reply({"detail": [error.problem]}, error.status)
            except ValidationError as error:
                problems = error.errors(include_url=False, include_context=False, include_input=False)
                return _reply(
                    {"detail": [own | {"loc": ["body", *own["loc"]]} for own in problems[:20]]}, 422
                )
            except ClientDisconnect:
                return Response(status_code=400)

        return handle


def build_app(service: Service, allowed_hosts: list[str], max_bytes: int) -> FastAPI:
    app = FastAPI(
        title=service.screens.title,
        version=pgfs.__version__,
        docs_url=None,  # those pages load their scripts from other hosts
        redoc_url=None,
        telemetry={"logs": False},  # it would record refused values
    )
    app.router.route_class = _DirectRoute
    page, description = service.page().encode(errors="replace"), service.description()

    async def step(action: Callable[[Any], dict[str, Any]], request: Any) -> Response:
        return _reply(action(request) if service.is_quick else await run_in_threadpool(action, request))

    @app.post("/api/next", response_model=schemas.NextReply, responses=_REFUSALS, operation_id="next")
    async def next_step(request: schemas.NextRequest) -> Response:
        """Say what to get next for a case, and what the decision is so far."""
        return await step(service.next, request)

    @app.post("/api/batch", response_model=schemas.BatchReply, responses=_REFUSALS, operation_id="batch")
    async def batch(request: schemas.BatchRequest) -> Response:
        """Decide many cases at once."""
        return _reply(await run_in_threadpool(service.batch, request))

    @app.get("/api/model", response_model=schemas.ModelReply, operation_id="model")
    async def model() -> Response:
        """Describe the target, and how to ask for each feature."""
        return _reply(description)

    @app.get("/api/health", response_model=schemas.HealthReply, operation_id="health")
    async def health() -> Response:
        """Say that the server is ready."""
        return _reply({"status": "ready"})

    @app.post("/screen", include_in_schema=False)
    async def screen(request: schemas.ScreenRequest) -> Response:
        return await step(service.screen, request)

    @app.get("/", include_in_schema=False)
    async def questionnaire() -> Response:
        return HTMLResponse(page, headers=_HEADERS)

    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=max_bytes)
    app.add_middleware(_HostCheck, allowed_hosts=allowed_hosts)
    schemas.describe_features(app.openapi(), service.asked, service.others)
    return app


class _HostCheck:
    """Keeps a web page from reaching a server on loopback under a name of its own (DNS rebinding)."""

    def __init__(self, app: ASGIApp, allowed_hosts: list[str]) -> None:
        self._app, self._allowed = app, allowed_hosts
        self._checking = cache(
            lambda own: TrustedHostMiddleware(app, [*allowed_hosts, *_LOOPBACK_NAMES, own], False)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        address = (scope.get("server") or [""])[0]
        is_checked = self._allowed or is_loopback(address)
        await (self._checking(address) if is_checked else self._app)(scope, receive, send)


@cache
def is_loopback(address: str) -> bool:
    try:
        return ip_address(address.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return address == "localhost"


def listen(host: str, port: int) -> socket.socket:
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ack
    return listener


def make_server(app: ASGIApp) -> uvicorn.Server:
    """One that logs no requests."""
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, server_header=False))
