"""A real server with the default limits bounds what a request may cost, and what a connection may hold."""

import gzip
import json
import socket
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
import trustme

from cdrisk.api.load import bodies, connections
from cdrisk.contracts.limits import MIB
from cdrisk.formats.budget import allowance_for_size
from tests.formats.tables.swollen import HEADER, ROW, gzipped_rows, one_string_everywhere
from tests.services import Process
from tests.support import event, json_lines, lacking, wait_for

pytestmark = pytest.mark.slow

SEVERE = event(cdiff_naat="positive", wbc=20)
ONE = json.dumps(SEVERE).encode()
MANY = json.dumps([event(f"P{n}", cdiff_naat="positive", wbc=20) for n in range(10_000)]).encode()
# Each of these names takes long to look up, so the table is still being read when a test acts.
SLOW = gzip.compress(HEADER + ROW + b"".join(b"P1,2026-03-01T08:00:00Z,%090d,1,x\n" % n for n in range(250_000)), 1)
ALLOWANCE = allowance_for_size(0)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    with Process(folder, "serve", audit_file=folder / "audit") as running:
        running.audit = folder / "audit"
        yield running.ready()
    assert not running.logged("request failed")


def post(server, body=None, **options):
    return httpx.post(f"{server.url}/v1/score", content=body, timeout=180, **options)


def head(length):
    return b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length


def connect(server, sent=b""):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(45)
    connection.connect(("127.0.0.1", urlsplit(server.url).port))
    with suppress(ConnectionError):
        connection.sendall(sent)
    return connection


def until_closed(connection):
    received = bytearray()
    with connection, suppress(ConnectionError):
        while piece := connection.recv(MIB):
            received += piece
    return bytes(received)


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda n: ONE.ljust(n), 32 * MIB),
        (lambda n: b"[%b]" % b",".join([ONE] + [b"1"] * (n - 1)), 10_000),
        (lambda n: gzip.compress((HEADER + ROW).ljust(n)), ALLOWANCE.unpacked),
        (lambda n: (HEADER + ROW).ljust(len(HEADER + ROW) + n - 2, b"\n"), ALLOWANCE.rows),
    ],
    ids=["body", "events", "unpacked", "rows"],
)
def test_a_request_is_scored_at_a_limit_and_refused_just_past_it(server, make, limit):
    assert [post(server, make(n)).status_code for n in (limit, limit + 1)] == [200, 413]


def test_a_request_that_outgrows_its_size_class_is_audited_and_counted_once(server):
    before = server.metric("cdrisk_inputs_total")
    rows = b"GROWN,2026-03-01T08:00:00Z,cdiff_naat,positive,\n" + b"\n" * 100_000
    risks = post(server, gzipped_rows(rows, 1)).json()["risks"]
    assert len(risks) == server.audit.read_text().count("GROWN") > 0
    assert server.metric("cdrisk_inputs_total") == before + 1


def test_bombs_and_large_requests_together_stay_within_the_memory_of_a_pod(server):
    if sys.platform != "linux":
        lacking("peak memory is read from /proc")
    bombs = [one_string_everywhere(), gzipped_rows(b"a,b\n", 8_000_000)]
    with ThreadPoolExecutor(30) as pool:
        legal = [pool.submit(post, server, body) for body in [MANY] * 3 + [ONE.ljust(32 * MIB)] * 6]
        illegal = [pool.submit(post, server, body) for body in bombs * 8]
        illegal.append(pool.submit(post, server, files=[("files", (f"{n}.xlsx", bombs[0])) for n in range(1000)]))
    for futures, status in ((legal, 200), (illegal, 413)):
        answers = [future.result() for future in futures]
        assert {one.status_code for one in answers} - {429} == {status}
        assert all("retry-after" in one.headers for one in answers if one.status_code == 429)
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert int(status.partition("VmHWM:")[2].split()[0]) < 1024 * 1024


def test_small_requests_pass_a_large_one_which_stops_once_it_is_abandoned(server):
    process, audited = psutil.Process(server.process.pid), len(json_lines(server.audit.read_text()))
    answered, idle = server.metric("cdrisk_inputs_total"), process.cpu_times().user
    with connect(server, head(len(SLOW)) + SLOW), connect(server, head(len(MANY)) + MANY):
        wait_for(lambda: process.cpu_times().user > idle + 0.5)
        risks = [risk for body in (ONE, HEADER + ROW) for risk in post(server, body).json()["risks"]]
        assert server.metric("cdrisk_inputs_total") == answered + 2
    wait_for(lambda: server.metric("cdrisk_http_requests_total", code="499") == 2)
    assert len(json_lines(server.audit.read_text())) == audited + len(risks)


def test_requests_past_the_concurrency_limit_are_refused_while_probes_and_metrics_answer(tmp_path):
    with Process(tmp_path, "serve", max_concurrent_requests=1) as server:

        def status(path):
            return httpx.get(server.url + path, timeout=60).status_code

        with connect(server, head(len(SLOW)) + SLOW):
            wait_for(lambda: status("/v1/board") == 429)
            assert [status(path) for path in ("/readyz", "/metrics")] == [200, 200]
        wait_for(lambda: status("/v1/board") == 200)


def test_stalled_bodies_give_up_their_memory_to_one_that_arrives(server):
    with ExitStack() as stack:
        size = bodies.HELD_BYTES // 4 - MIB
        stalled = [stack.enter_context(connect(server, head(size + 1) + b" " * size)) for _ in range(4)]
        time.sleep(2 * bodies.STALLED_SECONDS)
        assert post(server, ONE.ljust(16 * MIB)).status_code == 200
        assert stalled[0].recv(12) == b"HTTP/1.1 408"


def test_connections_that_are_silent_half_sent_or_not_read_are_closed(server, tmp_path):
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls")
    hello = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, server_hostname="localhost").do_handshake()
    unread = connect(server, head(len(MANY)) + MANY)
    with Process(tmp_path, "serve", tls_cert_file=tmp_path / "tls") as secure:
        silent = [connect(server), connect(server, head(9)[:30]), connect(secure), connect(secure, hello.read(40))]
        stalled = connect(server, head(9) + b"{")
        assert [until_closed(one) for one in silent] == [b""] * 4
    assert stalled.recv(12) == b"HTTP/1.1 408"
    stalled.close()
    process, port = psutil.Process(server.process.pid), unread.getsockname()[1]
    wait_for(lambda: all(one.raddr[1:] != (port,) for one in process.net_connections()), 45)
    answer = until_closed(unread)
    assert (answer[:12], answer.endswith(b'"refused":[]}')) == (b"HTTP/1.1 200", False)


def test_the_longest_silent_connection_gives_way_to_a_probe(server):
    with ExitStack() as stack:
        silent = [stack.enter_context(connect(server)) for _ in range(connections.CONNECTIONS + 20)]
        assert server.is_ready()
        assert len(psutil.Process(server.process.pid).net_connections()) <= connections.CONNECTIONS + 1
        assert until_closed(silent[0]) == b""


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (b"a: b\r\n" * (connections.HEADERS - 1) + b"\r\n", b"200"),
        (b"a: b\r\n" * connections.HEADERS + b"\r\n", b"400"),
        (b"a: " + b"b" * (connections.HEAD_BYTES - 100) + b"\r\n\r\n", b"200"),
        (b"a: " + b"b" * connections.HEAD_BYTES + b"\r\n\r\n", b"400"),
        (b"a: " + b"b" * connections.HEAD_BYTES, b"400"),
    ],
    ids=["100", "101", "long", "too long", "endless"],
)
def test_headers_are_bounded(server, headers, status):
    with connect(server, b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n" + headers) as connection:
        assert connection.recv(12) == b"HTTP/1.1 " + status
