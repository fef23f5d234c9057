import socket
import threading
from contextlib import ExitStack

import httpx
import pytest

from cdrisk.contracts.settings import Settings
from cdrisk.stream import probes


class Starting:
    is_alive, is_ready = True, False

    def collect(self):
        return []


@pytest.mark.slow
def test_silent_connections_are_closed_take_no_threads_and_keep_out_no_probe():
    port = probes.serve_probes(Starting(), Settings(metrics_port=0))
    threads = threading.active_count()
    with ExitStack() as stack:
        silent = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port), 60))
            for _ in range(probes.CONNECTIONS + 20)
        ]
        silent[-1].sendall(b"GET /hea")
        paths = ("healthz", "readyz", "metrics", "other")
        answers = [httpx.get(f"http://127.0.0.1:{port}/{path}", timeout=60) for path in paths]
        assert [answer.status_code for answer in answers] == [200, 503, 200, 404]
        assert threading.active_count() <= threads
        assert {connection.recv(1) for connection in silent} == {b""}
