"""One sender's connection. It takes one message at a time, which keeps both the topic and the ACKs in order."""

import asyncio
import socket
import ssl
import threading
import time
from dataclasses import dataclass

from hl7.mllp import InvalidBlockError, MLLPStreamWriter

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.settings import Settings
from cdrisk.formats.hl7v2.acknowledgement import Acknowledgement, Outcome
from cdrisk.gateway import metrics
from cdrisk.gateway.frames import FrameReader
from cdrisk.gateway.lab_topic import RETRY_SECONDS, LabTopic
from cdrisk.gateway.messages import key_of, only_message
from cdrisk.telemetry.logs import log

UNFRAMED = "MLLP frames start with byte 0B and end with bytes 1C 0D"


@dataclass(frozen=True)
class Shared:
    """What all connections have in common."""

    settings: Settings
    topic: LabTopic
    tls: ssl.SSLContext | None
    large_frames: asyncio.Semaphore
    stopping: threading.Event


class Connection:
    def __init__(self, shared: Shared, address: str) -> None:
        self._shared, self._seconds = shared, shared.settings.mllp_timeout_seconds
        self._log = log.bind(sender=address)
        self.reader = FrameReader(self._seconds, shared.large_frames)

    async def serve(self, accepted: socket.socket) -> None:
        try:
            self._writer = await self._open(accepted)
        except OSError as error:
            metrics.REFUSED["tls"].inc()
            self._log.warning("refused a connection", reason="tls", why=str(error))
            return
        try:
            # What has arrived behind an answered message may want no ACK, and would never be sent again.
            while not (await self._take_frame() and self._shared.stopping.is_set() and not self.reader.has_more):
                pass
        except InvalidBlockError:
            # What follows is not read, or a web page could hide a frame in a request to this port.
            self._log.warning("rejected a message", why=UNFRAMED)
            self._answer(Acknowledgement(b""), Outcome.INVALID, UNFRAMED)
            self.reader.release()
        except TimeoutError:
            self._log.warning("closed a connection", why="a frame or an ACK took over mllp_timeout_seconds")
        except OSError as error:
            self._log.warning("lost a connection", why=str(error))
        except asyncio.IncompleteReadError:
            self._log.debug("the sender closed its connection")
        finally:
            if not self.reader.is_idle:
                self._drop("the connection ended first")
            self.reader.release()
            if self._writer.transport.get_write_buffer_size():
                self._writer.transport.abort()
            self._writer.close()

    async def _open(self, accepted: socket.socket) -> MLLPStreamWriter:
        # A feed may be silent for hours. Keepalives find the senders that have vanished.
        accepted.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        loop, tls = asyncio.get_running_loop(), self._shared.tls
        transport, protocol = await loop.connect_accepted_socket(
            lambda: asyncio.StreamReaderProtocol(self.reader),
            accepted,
            ssl=tls,
            ssl_handshake_timeout=self._seconds if tls else None,
        )
        return MLLPStreamWriter(transport, protocol, self.reader, loop)

    async def _take_frame(self) -> bool:
        """Says whether it was answered. If so, the sender knows which messages to send again after a shutdown."""
        frame = await self.reader.readblock()
        arrived, ack = time.monotonic(), Acknowledgement(frame)
        # Rejections wait for nothing, so a run of them would keep the other senders waiting.
        await asyncio.sleep(0)
        try:
            outcome, reason = await self._store(self._key(frame, ack), frame, ack)
        except Refused as refused:
            outcome, reason = Outcome.INVALID, refused.refusal.message
            self._log.warning("rejected a message", why=reason)
        self.reader.release()
        if is_answered := self._answer(ack, outcome, reason):
            metrics.ACK_SECONDS.observe(time.monotonic() - arrived)
            async with asyncio.timeout(self._seconds):
                await self._writer.drain()
        return is_answered

    def _key(self, frame: bytes, ack: Acknowledgement) -> bytes:
        try:
            return key_of(only_message(frame, self._shared.settings.encoding))
        except Refused as refused:
            # This sender would never hear of a rejection, so the workers read what they can and keep a dead letter.
            if ack.is_never_wanted and not ack.is_of_an_ack and refused.refusal.reason != Reason.TOO_LARGE:
                return b""
            raise

    async def _store(self, key: bytes, frame: bytes, ack: Acknowledgement) -> tuple[Outcome, str]:
        while not await self._shared.topic.store(key, frame):
            if not ack.is_never_wanted:
                return Outcome.UNAVAILABLE, "Kafka is not available: send the message again"
            # This sender will never send it again, so it is kept, and TCP holds back the messages behind it.
            await asyncio.sleep(RETRY_SECONDS)
        return Outcome.STORED, ""

    def _answer(self, ack: Acknowledgement, outcome: Outcome, reason: str) -> bool:
        code = ack.code(outcome)
        metrics.MESSAGES[code].inc()
        if code:
            self._writer.writeblock(ack.write(code, reason))
        elif outcome is not Outcome.STORED:
            self._drop(reason)
        return bool(code)

    def _drop(self, why: str) -> None:
        metrics.DROPPED.inc()
        self._log.warning("dropped a frame without an answer", why=why)
