import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2 as httpx
import pytest
from fastapi.testclient import TestClient

import pgfs
from pgfs.server import service


@pytest.fixture(scope="module")
def client(acquirer):
    return TestClient(pgfs.create_app(acquirer, max_bytes=2000))


def follow(client, case, **fields):
    answers = {}
    while (reply := client.post("/api/next", json={"answers": answers, **fields}).json())["next"]:
        answers[reply["next"]] = case[reply["next"]]
    return reply


def test_steps_and_batches_decide_as_python_does(model_and_cases):
    model, cases = model_and_cases
    client = TestClient(pgfs.create_app(model))
    sparse = [{name: value for name, value in case.items() if value is not None} for case in cases]
    batch = client.post("/api/batch", json={"cases": sparse}).json()["results"]
    for case, in_batch in zip(cases, batch, strict=True):
        result = model.acquire(case)
        for reply in follow(client, case), in_batch:
            assert (reply["decision"], reply["features"]) == (result.decision, result.features)
            assert reply["cost"] == pytest.approx(result.cost)
            assert reply["posterior"] == pytest.approx(result.posterior.to_dict(), abs=1e-5)


def test_prices_known_values_and_stakes(client, acquirer):
    reply = client.post(
        "/api/next", json={"answers": {"Fever": "yes", "marsh visit": "yes", "rash": "no"}}
    ).json()
    assert (reply["next"], reply["price"], reply["cost"], reply["stop_reason"]) == (
        "antigen test",
        50,
        15,
        None,
    )
    case, known = acquirer.network.sample(1, 0).astype(str).iloc[0].to_dict(), {"fever": "yes"}
    bills = [follow(client, case, known=known, stake=stake)["cost"] for stake in (0.01, 30)]
    assert bills == [acquirer.acquire(case, known, stake=stake).cost for stake in (0.01, 30)]
    assert bills[0] < bills[1]
    body = {"cases": [case | known] * 2, "known": ["fever"], "stakes": [0.01, 30]}
    assert [one["cost"] for one in client.post("/api/batch", json=body).json()["results"]] == bills


def test_the_cases_of_a_batch_may_spell_a_name_differently(client):
    cases = [{"fever": "yes", "id": 1}, {" Fever": "YES "}, {}]
    first, second, third = client.post("/api/batch", json={"cases": cases}).json()["results"]
    assert first == second
    assert (first["features"], third["features"]) == (["fever"], [])


def test_several_targets(acquirer):
    both, case = pgfs.Acquirer(acquirer.network, ["illness", "rash"]), {"fever": "yes", "cough": "plain"}
    client, expected = TestClient(pgfs.create_app(both)), both.acquire(case).to_dict()
    (reply,) = client.post("/api/batch", json={"cases": [case]}).json()["results"]
    assert reply["decision"] == expected["decision"]
    assert reply["posterior"]["rash"] == pytest.approx(expected["posterior"]["rash"])


@pytest.mark.parametrize(
    ("route", "body", "status", "field"),
    [
        ("next", '{"answers": {"fever": "maybe"}}', 422, ["answers", "fever"]),
        ("next", '{"answers": {"fevre": "yes"}}', 422, ["answers", "fevre"]),
        ("next", '{"answers": {"fever": ["yes"]}}', 422, ["answers", "fever"]),
        ("next", '{"answers": {"fever": {"yes": true}}}', 422, ["answers", "fever"]),
        ("next", '{"answers": {"fever": {"yes": 0}}}', 422, ["answers", "fever"]),
        ("next", '{"answers": {"fever": NaN}}', 422, ["answers", "fever"]),
        ("next", '{"answers": {"fever": ""}}', 422, ["answers", "fever"]),
        ("next", '{"answers": {"\\ud800": 1}}', 422, []),
        ("next", '{"answers": {"fever": "no", "FEVER": "no"}}', 409, ["answers", "FEVER"]),
        ("next", '{"known": {"illness": "chill"}}', 422, ["known", "illness"]),
        ("next", '{"answers": []}', 422, ["answers"]),
        ("next", '{"anwsers": {}}', 422, ["anwsers"]),
        ("next", '{"stake": NaN}', 422, ["stake"]),
        ("next", '{"answers": ', 422, []),
        ("batch", '{"cases": [{"fever": "no"}, {"fever": "maybe"}]}', 422, ["cases", 1, "fever"]),
        ("batch", '{"cases": [{"fever": {"yes": 1}}]}', 422, ["cases", 0, "fever"]),
        ("batch", '{"cases": [{"fever": "no"}], "known": ["fevre"]}', 422, ["known"]),
        ("batch", '{"cases": [{"fevre": "no", "cough": "plain"}]}', 409, ["cases"]),
        ("batch", '{"cases": [{"fever": "no"}], "stakes": [1, 2]}', 409, ["stakes"]),
    ],
)
def test_bad_input_names_its_field(client, route, body, status, field):
    reply = client.post(f"/api/{route}", content=body, headers={"Content-Type": "application/json"})
    assert (reply.status_code, reply.json()["detail"][0]["loc"][1 : len(field) + 1]) == (status, field)


@pytest.mark.parametrize("value", ["old", "nan", "inf", True, 10**400], ids=lambda value: str(value)[:9])
def test_a_number_must_be_one(classifier, value):
    reply = TestClient(pgfs.create_app(classifier)).post("/api/next", json={"answers": {"age": value}})
    assert (reply.status_code, reply.json()["detail"][0]["loc"]) == (422, ["body", "answers", "age"])


def test_a_large_request_is_refused(client):
    body = b'{"answers": {}' + b" " * 2000 + b"}"
    for content in body, iter([body[:1500], body[1500:]]):
        reply = client.post("/api/next", content=content, headers={"Content-Type": "application/json"})
        assert reply.status_code == 413


def test_loopback_answers_only_to_its_own_names(serve, acquirer):
    def statuses(**options):
        address = serve(pgfs.create_app(acquirer, **options))
        names = ["localhost:80", "[::1]:80", "desk.test", "localhost.desk.test"]
        with httpx.Client(base_url=address, trust_env=False) as client:
            return [client.get("/api/health", headers={"Host": name}).status_code for name in names]

    assert statuses() == [200, 200, 400, 400]
    assert statuses(allowed_hosts="desk.test") == [200, 200, 200, 400]


@pytest.mark.parametrize("quick_seconds", [0, 1], ids=["in threads", "on the event loop"])
def test_32_clients_at_once_get_their_own_answers(serve, classifier, table, monkeypatch, quick_seconds):
    monkeypatch.setattr(service, "_QUICK_SECONDS", quick_seconds)
    cases = table[0].head(64).to_dict("records")
    with (
        httpx.Client(base_url=serve(pgfs.create_app(classifier)), trust_env=False, timeout=60) as client,
        ThreadPoolExecutor(32) as pool,
    ):
        replies = list(pool.map(lambda case: follow(client, case), cases))
    expected = [{"next": None, "price": None} | classifier.acquire(case).to_dict() for case in cases]
    assert replies == expected


def test_the_api_keeps_to_its_description(model_and_cases):
    import schemathesis
    from hypothesis import HealthCheck, Phase, given, settings
    from schemathesis import GenerationMode, checks

    app = pgfs.create_app(model_and_cases[0], max_bytes=2**30)  # too many cases must not be too many bytes
    schema = schemathesis.openapi.from_asgi("/openapi.json", app)
    checks.load_all_checks()
    for operation in (found.ok() for found in schema.get_all_operations()):
        for mode in GenerationMode if operation.method == "post" else [GenerationMode.POSITIVE]:

            @settings(max_examples=12, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
            @given(operation.as_strategy(generation_mode=mode))
            def check(case):
                case.call_and_validate()

            check()


@pytest.mark.skipif(sys.platform == "win32", reason="It sends an interrupt.")
def test_the_command_serves_a_file_with_its_wording_and_logs_no_answer(tmp_path, classifier):
    classifier.save(tmp_path / "m.pgfs")
    (tmp_path / "words.csv").write_text("feature,question,unit\nage,How old?,years\n")
    command = [sys.executable, "-m", "pgfs", "serve", tmp_path / "m.pgfs", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--wording", tmp_path / "words.csv"], **pipes) as server:
        try:
            address = server.stdout.readline().split()[2]
            assert address.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                assert client.get("/api/model").json()["features"]["age"]["question"] == "How old?"
                replies = [
                    client.post("/api/next", json={"answers": {"age": age}}) for age in (-999, "secret")
                ]
            assert [reply.status_code for reply in replies] == [200, 422]
        finally:
            server.send_signal(signal.SIGINT)
        assert (*server.communicate(), server.returncode) == ("", "", 0)
