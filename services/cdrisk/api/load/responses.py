"""This module sends responses, and bounds the memory that slow readers hold together."""

import asyncio

from starlette.types import Message, Send

from cdrisk.api.errors import busy
from cdrisk.contracts.limits import MIB

HELD_BYTES = 128 * MIB
PIECE_BYTES = 128 * 1024
SAFE_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]


class BufferedResponse:
    """This takes a route's whole response, so that the next request can start before the client has read it."""

    def __init__(self) -> None:
        self.status, self.body = 0, b""
        self.headers: list[tuple[bytes, bytes]] = []

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status, self.headers = message["status"], [*message["headers"], *SAFE_HEADERS]
        else:
            self.body += message.get("body", b"")


class ResponseSender:
    def __init__(self) -> None:
        self._held = 0

    def check_memory(self, response: BufferedResponse) -> None:
        """Raise HttpError if the response does not fit. One that is alone, or is a single piece, always fits."""
        if self._held and len(response.body) > PIECE_BYTES and self._held + len(response.body) > HELD_BYTES:
            raise busy("Answers that have not been read hold the server's memory.")

    async def send(self, response: BufferedResponse, send: Send) -> None:
        """Send it in pieces, so that the connection holds no second copy and `send` waits for the client."""
        body, sent = response.body, 0
        self._held += len(body)
        try:
            await send({"type": "http.response.start", "status": response.status, "headers": response.headers})
            while len(body) - sent > PIECE_BYTES:
                await send({"type": "http.response.body", "body": body[sent : sent + PIECE_BYTES], "more_body": True})
                sent += PIECE_BYTES
                await asyncio.sleep(0)  # The piece is written at the end of the turn.
            await send({"type": "http.response.body", "body": body[sent:]})
        finally:
            self._held -= len(body)
