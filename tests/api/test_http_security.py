import json
import ssl
import time

import httpx
import jwt
import pytest
import trustme
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from cdrisk.api.auth import Authenticator
from cdrisk.contracts.settings import Settings
from tests.services import Process
from tests.support import event, json_lines, run_cdrisk

pytestmark = pytest.mark.slow

KEY = "made-up-key-0123456789"
SIGNER = ec.generate_private_key(ec.SECP256R1())
BODY = {"events": [event(cdiff_naat="positive", wbc=20)]}
CLAIMS = {"jwt_issuer": "ehr", "jwt_audience": "cdrisk"}


def bearer(signer=SIGNER, algorithm="ES256", **changes):
    claims = {"iss": "ehr", "aud": "cdrisk", "sub": "dr-who", "exp": time.time() + 3600} | changes
    token = jwt.encode({name: value for name, value in claims.items() if value}, signer, algorithm)
    return {"authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, toys):
    folder, authority = tmp_path_factory.mktemp("guarded"), trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls")
    (folder / "keys").write_text(f"lab:{KEY}\nward:another-made-up-key\nprometheus:made-up-scraper-key")
    (folder / "jwt").write_bytes(SIGNER.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    files = {"tls_cert_file": "tls", "api_keys_file": "keys", "jwt_key_file": "jwt", "audit_file": "audit"}
    trust = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
    settings = {name: folder / file for name, file in files.items()} | CLAIMS
    with (
        Process(folder, "serve", registry=toys.root, **settings) as server,
        httpx.Client(base_url=server.url, verify=trust, timeout=60) as client,
    ):
        assert server.url.startswith("https://")
        yield client, folder / "audit"
    assert KEY not in server.text


@pytest.mark.parametrize(
    ("credentials", "caller"),
    [
        ({"headers": {"x-api-key": KEY}}, "key:lab"),
        ({"headers": {"authorization": f"Bearer {KEY}"}}, "key:lab"),
        ({"auth": ("anyone", "another-made-up-key")}, "key:ward"),
        ({"headers": bearer()}, "jwt:dr-who"),
    ],
)
def test_the_audit_trail_says_who_scored_what_with_which_model(guarded, credentials, caller):
    client, audit = guarded
    risk = client.post("/v1/score?model=idsa-severity", json=BODY, **credentials).json()["risks"][0]
    line = json_lines(audit.read_text())[-1]
    assert (line["caller"], line["risk_id"], line["patient_id"], line["model"]) == (
        caller,
        risk["risk_id"],
        "P1",
        "idsa-severity@1",
    )
    assert audit.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"x-api-key": KEY[:-1]},
        {"authorization": "Bearer"},
        {"authorization": "Basic !"},
        bearer(exp=time.time() - 120),
        bearer(exp=None),
        bearer(aud="other"),
        bearer(iss="other"),
        bearer(ec.generate_private_key(ec.SECP256R1())),
        bearer(None, "none"),
        bearer("s" * 32, "HS256"),
    ],
    ids=range(11),
)
def test_nobody_else_is_let_in_but_probes_are(guarded, headers):
    client, _ = guarded
    assert client.post("/v1/score", json=BODY, headers=headers).status_code == 401
    for path in ("/", "/v1/models", "/metrics", "/openapi.json", "/cds-services", "/v1/board"):
        assert client.get(path, headers=headers).status_code == 401
    assert client.get("/readyz", headers=headers).status_code == 200


def test_the_key_named_prometheus_reads_only_metrics(guarded):
    key = {"x-api-key": "made-up-scraper-key"}
    assert [guarded[0].get(path, headers=key).status_code for path in ("/metrics", "/v1/board")] == [200, 403]


def test_a_jwk_set_may_hold_several_kinds_of_key(tmp_path):
    other = rsa.generate_private_key(65537, 2048)
    keys = [
        jwt.algorithms.RSAAlgorithm.to_jwk(other.public_key(), True),
        jwt.algorithms.ECAlgorithm.to_jwk(SIGNER.public_key(), True),
    ]
    (tmp_path / "jwks").write_text(json.dumps({"keys": keys}))
    authenticator = Authenticator(Settings(jwt_key_file=tmp_path / "jwks", **CLAIMS))
    for headers in (bearer(), bearer(other, "RS384")):
        assert authenticator.caller({b"authorization": headers["authorization"].encode()}, "/") == "jwt:dr-who"


BASE = "https://ehr.example/cdrisk"
DISCOVERY, SERVICE, SCORE = "/cds-services", "/cds-services/cdrisk-patient-view", "/v1/score"


def opened_by(headers, tmp_path, setting, signer=SIGNER):
    (tmp_path / "key").write_bytes(signer.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    authenticator = Authenticator(Settings(jwt_key_file=tmp_path / "key", jwt_issuer="ehr", jwt_audience=setting))
    sent = {b"authorization": headers["authorization"].encode(), b"host": b"other.example"}
    return [path for path in (DISCOVERY, SERVICE, SCORE) if authenticator.caller(sent, path)]


@pytest.mark.parametrize("setting", [BASE, BASE + "/", BASE + DISCOVERY, BASE + DISCOVERY + "/", BASE + SERVICE])
@pytest.mark.parametrize("path", [DISCOVERY, SERVICE, SCORE])
def test_a_token_for_an_endpoint_opens_that_one_alone(tmp_path, setting, path):
    assert opened_by(bearer(aud=BASE + path), tmp_path, setting) == [path]
    assert opened_by(bearer(aud="https://other.example" + path), tmp_path, setting) == []


@pytest.mark.parametrize(
    ("audience", "setting", "count"), [("cdrisk", "cdrisk", 3), (BASE, BASE, 3), (BASE, BASE + SERVICE, 0)]
)
def test_only_a_setting_that_names_no_endpoint_opens_them_all(tmp_path, audience, setting, count):
    assert len(opened_by(bearer(aud=audience), tmp_path, setting)) == count


def test_the_server_checks_a_token_against_the_path_called(tmp_path):
    (tmp_path / "key").write_bytes(SIGNER.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    settings = {"jwt_key_file": tmp_path / "key", "jwt_issuer": "ehr", "jwt_audience": BASE + SERVICE}
    with Process(tmp_path, "serve", **settings) as server:
        tokens = [bearer(aud=url) for url in (BASE + DISCOVERY, BASE + SERVICE, server.url + DISCOVERY)]
        assert [httpx.get(server.url + DISCOVERY, headers=token).status_code for token in tokens] == [200, 401, 401]


@pytest.mark.parametrize(("curve", "algorithm"), [(ec.SECP384R1, "ES384"), (ec.SECP521R1, "ES512")])
def test_each_curve_that_loads_verifies_its_own_tokens(tmp_path, curve, algorithm):
    signer = ec.generate_private_key(curve())
    assert opened_by(bearer(signer, algorithm), tmp_path, "cdrisk", signer)
    assert not opened_by(bearer(signer, algorithm), tmp_path, "cdrisk")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "rebound.example:8000"}, 403),
        ({"host": "127.0.0.1.example"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"host": "localhost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
    ],
)
def test_on_loopback_foreign_hosts_and_pages_are_refused(guarded, headers, status):
    assert guarded[0].post("/v1/score", json=BODY, headers=headers | {"x-api-key": KEY}).status_code == status


@pytest.mark.parametrize(
    ("arguments", "env", "words"),
    [
        (["--host", "0.0.0.0"], {}, "without authentication"),
        ([], {"CDRISK_API_KEYS": "lab:tiny-secret"}, "16 characters"),
        ([], {"CDRISK_JWT_KEY_FILE": __file__}, "jwt_issuer"),
    ],
)
def test_an_unsafe_server_does_not_start(arguments, env, words):
    done = run_cdrisk("serve", "--port", 0, *arguments, env=env, check=False, timeout=60)
    assert (done.returncode, words in done.stderr, "tiny-secret" in done.stderr) == (1, True, False)
