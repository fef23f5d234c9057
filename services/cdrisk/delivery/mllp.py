"""Sends ORU messages over one MLLP connection, and reads their acknowledgements."""

import time
from contextlib import suppress
from typing import Any

from hl7.mllp import InvalidBlockError, open_hl7_connection

from cdrisk.contracts.alerts import Alert
from cdrisk.contracts.errors import Refused
from cdrisk.contracts.settings import Settings
from cdrisk.delivery.address import Address
from cdrisk.delivery.messages import Message
from cdrisk.delivery.replies import Reply, Verdict, detail_of
from cdrisk.formats.hl7v2 import syntax
from cdrisk.formats.hl7v2.alert_writer import write_alert
from cdrisk.formats.hl7v2.segments import CONTROL_ID_CHARACTERS, Parties
from cdrisk.formats.hl7v2.writer import write_risk

ACK_BYTES = 64 * 1024
# A firewall may drop an idle connection without a word, and a page would then wait for the timeout.
IDLE_SECONDS = 60
_VERDICTS: dict[str, Verdict] = {
    **{"AA": "accepted", "AE": "rejected", "AR": "deferred"},
    **{"CA": "accepted", "CR": "rejected", "CE": "deferred"},
}


class MllpClient:
    def __init__(self, address: Address, settings: Settings) -> None:
        self._address = address
        self._parties = Parties(*(getattr(settings, name) for name in Parties._fields))
        self._streams: Any = None
        self._last_used = 0.0

    async def send(self, message: Message, corrects: bool) -> Reply:
        content = message.content
        if isinstance(content, Alert):
            oru = write_alert(content, corrects, self._parties)
        else:
            oru = write_risk(content, corrects, self._parties)
        try:
            return read_ack(await self._exchange(oru), message.id[:CONTROL_ID_CHARACTERS])
        except EOFError:
            return Reply("outage", "the receiver closed the connection")
        except InvalidBlockError:
            return Reply("outage", "the answer is not an MLLP frame")

    async def disconnect(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
        self._streams = None

    async def _exchange(self, oru: bytes) -> bytes:
        if self._streams and time.monotonic() - self._last_used < IDLE_SECONDS:
            # Many receivers close a connection between messages, which is no outage.
            with suppress(ConnectionError, EOFError):
                return await self._ask(oru)
        await self.disconnect()
        url = self._address.url
        self._streams = await open_hl7_connection(url.host, url.port, limit=ACK_BYTES, ssl=self._address.tls)
        return await self._ask(oru)

    async def _ask(self, oru: bytes) -> bytes:
        reader, writer = self._streams
        self._last_used = time.monotonic()
        writer.writeblock(oru)
        await writer.drain()
        try:
            return bytes(await reader.readblock())
        except ValueError:  # It is over the limit.
            raise InvalidBlockError from None


def read_ack(data: bytes, control_id: str) -> Reply:
    with suppress(Refused):
        ack = syntax.Message(next(syntax.split_messages(data), b""), "utf-8")
        for line in ack.lines:
            name, code, answered = map(ack.syntax.text, ack.syntax.segment(line)[:3])
            if name == "MSA" and code in _VERDICTS:
                if answered != control_id:
                    return Reply("outage", "MSA-2 is not the id of the message sent")
                return Reply(_VERDICTS[code], code, detail_of("\n".join(ack.lines[1:]).strip().encode()))
    return Reply("outage", "the answer is not an acknowledgement")
