"""Stand-ins for a hospital's MLLP receiver and webhook, on loopback. They share no code with cdrisk."""

import base64
import json
import socket
import socketserver
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

from tests.support import wait_for
from tools.kafka.broker import free_port

KEY = b"a made-up key of thirty-two bytes"
SECRET = f"whsec_{base64.b64encode(KEY).decode()}"


class Received(NamedTuple):
    id: str
    patient: str
    is_page: bool
    body: bytes
    at: float
    """As `time.time()`."""


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True


class Receiver:
    """`answer` is given each `Received`. It returns a code, raw bytes to send, or None to stay silent.

    `tls` is a server's SSLContext. What was received is kept through `stop` and `start`.
    """

    def __init__(self, answer=None, tls=None):
        self.answer, self.tls, self.port = answer or (lambda _: self.ACCEPT), tls, free_port()
        self.attempts, self.accepted = [], []
        self._server, self._connections = None, []

    @property
    def url(self):
        return f"{self.SCHEME}{'s' if self.tls else ''}://127.0.0.1:{self.port}"

    @property
    def settings(self):
        return {"deliver_to": self.url, "deliver_secret": SECRET}

    @property
    def ids(self):
        """Those that were accepted, in order of first arrival."""
        return list(dict.fromkeys(one.id for one in self.accepted))

    def wait_for(self, ids, seconds=60):
        wait_for(lambda: set(ids) <= set(self.ids), seconds)

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), self._connected)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def stop(self):
        """It drops its connections too, as a crash would."""
        if server := self._server:
            self._server = None
            server.shutdown()
            server.server_close()
        while self._connections:
            with suppress(OSError):
                self._connections.pop().shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def _connected(self, connection, address, server):
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            with self.tls.wrap_socket(connection, server_side=True) if self.tls else connection as stream:
                self._connections.append(stream)
                self._serve(stream)

    def _receive(self, *fields):
        self.attempts.append(received := Received(*fields, time.time()))
        if (answer := self.answer(received)) == self.ACCEPT:
            self.accepted.append(received)
        return answer


class MllpReceiver(Receiver):
    SCHEME, ACCEPT = "mllp", "AA"

    def _serve(self, stream):
        data = b""
        while chunk := stream.recv(65_536):
            *frames, data = (data + chunk).split(b"\x1c\r")
            for frame in frames:
                assert frame[:4] == b"\x0bMSH"
                body = frame[1:]
                [header], [patient] = segments(body, "MSH"), segments(body, "PID")
                is_page = any(
                    one[3].endswith(("^page^99CDR", "^notify^99CDR")) and one[5] == "Y" for one in segments(body, "OBX")
                )
                answer = self._receive(header[9], patient[3].partition("^")[0], is_page, body)
                stream.sendall(ack(answer, header[9]) if isinstance(answer, str) else answer or b"")


class WebhookReceiver(Receiver):
    """It answers 401 to a wrong signature."""

    SCHEME, ACCEPT = "http", 200

    def _serve(self, stream):
        _Webhook(stream, None, self)


class _Webhook(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body, answer = self.rfile.read(int(self.headers["content-length"])), 401
        if is_signed(self.headers, body):
            sent = json.loads(body)
            is_page = sent.get("page", sent.get("notify"))
            answer = self.server._receive(self.headers["webhook-id"], sent["patient_id"], is_page, body)
        if isinstance(answer, int):
            answer = b"HTTP/1.1 %d Answer\r\ncontent-length: 9\r\nlocation: /moved\r\n\r\nown words" % answer
        self.wfile.write(answer or b"")


def is_signed(headers, body):
    """This follows standardwebhooks.com."""
    version, _, signature = headers["webhook-signature"].partition(",")
    mac = HMAC(KEY, SHA256())
    mac.update(b".".join([headers["webhook-id"].encode(), headers["webhook-timestamp"].encode(), body]))
    with suppress(InvalidSignature):
        mac.verify(base64.b64decode(signature))
        return version == "v1" and abs(time.time() - int(headers["webhook-timestamp"])) < 300
    return False


def ack(code, message_id):
    header = "MSH|^~\\&|EHR||CDRISK||20260301080000||ACK^R01^ACK|1|P|2.5.1"
    return f"\x0b{header}\rMSA|{code}|{message_id}|own words\r\x1c\r".encode()


def segments(message, name):
    return [line.split("|") for line in message.decode().split("\r") if line.startswith(name)]
