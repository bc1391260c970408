"""The application that `pgfs serve` runs, and that can be mounted in another."""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from pgfs._utils.names import as_list
from pgfs._utils.options import whole_number
from pgfs.explain.questions import Wording

if TYPE_CHECKING:
    from fastapi import FastAPI

MOST_BYTES = 2**22


def create_app(
    model: Any,
    *,
    wording: Wording = None,
    title: str | None = None,
    allowed_hosts: str | Iterable[str] | None = None,
    max_bytes: int = MOST_BYTES,
) -> "FastAPI":
    """Build a web application that puts a policy to work, as a JSON API and as a questionnaire.

    It keeps no answers, logs none, and has no log-in. It decides some made-up cases before it returns, so
    that the first real one does not wait for kernels to compile.

    Parameters
    ----------
    model : Acquirer or fitted estimator
        What answers every request.
    wording : str, Path or mapping, optional
        A price list with the columns `question` and `unit`; or by feature, a question or (question, unit).
    title : str, optional
        The questionnaire's heading.
    allowed_hosts : str or list of str, optional
        Names that a request's Host header may have, besides those of loopback; `"*"` allows any. Without
        them, only requests that arrive over loopback are checked.
    max_bytes : int, default 4 MiB
        The largest request.

    Returns
    -------
    FastAPI
        An ASGI application, for uvicorn or for another application's `mount`.

    Raises
    ------
    ImportError
        If the `serve` extra is not installed.
    InputError
        If the model is not fitted, or the wording cannot be read.

    Examples
    --------
    >>> import pgfs
    >>> from fastapi.testclient import TestClient
    >>> acquirer = pgfs.Acquirer(pgfs.example_network(), "illness", pgfs.example_costs(), error_cost=1000)
    >>> TestClient(create_app(acquirer)).post("/api/next", json={"answers": {"fever": "no"}}).json()["next"]
    'cough'
    """
    check_installed()
    from pgfs.server.routes import build_app
    from pgfs.server.service import Service

    hosts = [str(host) for host in as_list(allowed_hosts)]
    return build_app(Service(model, wording, title), hosts, whole_number(max_bytes, "max_bytes"))


def check_installed() -> None:
    if absent := [name for name in ("fastapi", "uvicorn", "jsonschema_rs") if not find_spec(name)]:
        raise ImportError(f'Serving needs {" and ".join(absent)}: pip install "pgfs[serve]".')
