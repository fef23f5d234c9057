import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from cdrisk.models.registry import Registry
from tests.services import Process
from tests.support import event, wait_for
from tests.toy_models import WBC, publish_toy

pytestmark = pytest.mark.slow

SEVERE = event(cdiff_naat="positive", wbc=20)
UNKNOWN_UNIT = event("P2", results=[{"analyte": "wbc", "value": 9, "unit": "ells"}])


@pytest.fixture(scope="module")
def server(tmp_path_factory, toys):
    limits = {"max_body_bytes": 50_000, "max_events": 20, "max_concurrent_requests": 3}
    with Process(tmp_path_factory.mktemp("http"), "serve", registry=toys.root, **limits) as running:
        yield running


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server.url, timeout=60) as made:
        yield made


def test_it_listens_on_loopback_and_lists_its_models(server, client):
    assert server.url.startswith("http://127.0.0.1:")
    assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    assert [model["name"] for model in client.get("/v1/models").json()["models"]] == [
        "fused",
        "idsa-severity",
        "labs",
        "stool",
    ]


def test_the_neighbours_of_a_bad_event_are_scored_and_the_bad_one_is_named(client):
    response = client.post("/v1/score", json={"events": [UNKNOWN_UNIT, SEVERE, 7]})
    assert (response.status_code, response.headers["cdrisk-refused"]) == (200, "2")
    assert [(one["where"], one["reason"]) for one in response.json()["refused"]] == [
        ("events[0]", "unknown_unit"),
        ("events[2]", "malformed"),
    ]
    assert response.json()["risks"][0]["label"] == "severe"


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 422, "nothing to read"),
        (b'{"events": ["\xff"]}', 422, "UTF-8"),
        (b'{"events": [', 422, "not JSON"),
        (b"[" * 9000, 422, "nested"),
        (json.dumps({"events": [UNKNOWN_UNIT]}).encode(), 422, "unknown unit"),
        (json.dumps({"events": [SEVERE] * 21}).encode(), 413, "max_events"),
        (b" " * 50_001, 413, "max_body_bytes"),
        (iter([b" " * 30_000] * 2), 413, "max_body_bytes"),
    ],
    ids=range(8),
)
def test_a_request_with_nothing_usable_or_past_a_limit_is_refused_with_its_cause(client, body, status, words):
    response = client.post("/v1/score", content=body)
    assert (response.status_code, words in response.json()["detail"]) == (status, True)


def test_a_model_can_be_asked_by_name(client):
    [risk] = client.post("/v1/score?model=stool@1", json={"events": [SEVERE]}).json()["risks"]
    assert (risk["model"]["name"], risk["status"]) == ("stool", "abstained")
    assert client.post("/v1/score?model=absent", json={"events": [SEVERE]}).status_code == 404


@pytest.mark.parametrize(
    ("accept", "start"),
    [
        ("*/*", '{"risks"'),
        ("application/fhir+json", '{"resourceType":"Bundle"'),
        ("application/json;q=0.5, x-application/hl7-v2+er7", ("MSH|", "FHS|", "BHS|")),
        ("image/png", '{"detail"'),
    ],
)
def test_accept_chooses_the_format(client, accept, start):
    assert client.post("/v1/score", json={"events": [SEVERE]}, headers={"accept": accept}).text.startswith(start)


def test_files_in_a_form_are_joined_by_patient(client):
    files = [
        ("files", (f"{n}.json", json.dumps(one))) for n, one in enumerate([event(cdiff_naat="positive"), event(wbc=20)])
    ]
    assert client.post("/v1/score", files=files).json()["risks"][0]["label"] == "severe"


def test_stalled_bodies_take_nobodys_place(server, client):
    address = urlsplit(server.url)
    slow = [socket.create_connection((address.hostname, address.port)) for _ in range(3)]
    for connection in slow:
        connection.sendall(b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n")
    assert [client.get(path).status_code for path in ("/readyz", "/metrics", "/v1/models")] == [200, 200, 200]
    assert client.post("/v1/score", json=SEVERE).status_code == 200
    for connection in slow:
        connection.close()


def test_several_processes_report_one_set_of_metrics_and_all_follow_a_promotion(tmp_path):
    registry = Registry(tmp_path / "registry")
    publish_toy(registry, "toy", [WBC], [0.01])
    with Process(tmp_path, "serve", "--workers", 2, registry=registry.root) as server:
        wait_for(lambda: len(server.logged("models serving")) == 3)
        url = f"{server.url}/v1/score"
        with ThreadPoolExecutor(8) as pool:
            assert set(
                pool.map(lambda _: httpx.post(url, json={"events": [SEVERE]}, timeout=60).status_code, range(100))
            ) == {200}
        assert {server.metric("cdrisk_risks_total") for _ in range(10)} == {100}

        children = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children")
        if children.exists():
            subprocess.run(["kill", "-9", children.read_text().split()[-1]], check=True)
            wait_for(lambda: len(server.logged("models serving")) == 4)
        publish_toy(registry, "toy", [WBC], [0.02])
        wait_for(lambda: sum(line["models"] == ["toy@2"] for line in server.logged("models serving")) == 2)
        for _ in range(10):
            series = [(sample.name, str(sample.labels)) for sample in server.samples()]
            assert len(series) == len(set(series))
            assert (server.metric("cdrisk_risks_total"), server.metric("cdrisk_model_active", version="1")) == (100, 0)


def test_schemathesis_finds_no_server_error_and_no_breach_of_the_schema(tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with Process(tmp_path, "serve", timezone="UTC") as server:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
            "--checks",
            checks,
        ]
        command += ["--seed", "1", "--max-examples", "40", "--suppress-health-check", "all", "--request-timeout", "60"]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert not server.logged("request failed")
