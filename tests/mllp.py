"""A blocking MLLP sender, which shares no code with the gateway."""

import socket
from typing import NamedTuple


def framed(message):
    return b"\x0b" + message + b"\x1c\r"


class Ack(NamedTuple):
    code: str
    control_id: str
    reason: str
    data: bytes

    @property
    def is_accepted(self):
        return self.code in ("AA", "CA")


class Sender:
    """Raises OSError once the gateway has closed the connection, or has been silent for `timeout` seconds."""

    def __init__(self, port, tls=None, source="127.0.0.1", timeout=30):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout, (source, 0))
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="127.0.0.1")
        self._unread = b""

    def write(self, *messages):
        self.socket.sendall(b"".join(map(framed, messages)))

    def read(self):
        while b"\x1c\r" not in self._unread:
            if not (more := self.socket.recv(65536)):
                raise ConnectionError("the gateway closed the connection")
            self._unread += more
        frame, _, self._unread = self._unread.partition(b"\x1c\r")
        assert frame.startswith(b"\x0bMSH")
        fields = frame.split(b"\r")[1].decode("latin-1").split(chr(frame[4]))
        return Ack(*[*fields, ""][1:4], frame[1:])

    def send(self, message):
        self.write(message)
        return self.read()

    def close(self):
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
