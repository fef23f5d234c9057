"""Makes one attempt at a time, each within a deadline, whatever the kind of receiver."""

import asyncio
import ssl

from cdrisk.contracts.settings import Settings
from cdrisk.delivery.address import Address
from cdrisk.delivery.messages import Message
from cdrisk.delivery.mllp import MllpClient
from cdrisk.delivery.replies import Reply
from cdrisk.delivery.webhook import WebhookClient


class Sender:
    def __init__(self, settings: Settings) -> None:
        self.address = Address(settings)
        self._client = (MllpClient if self.address.is_mllp else WebhookClient)(self.address, settings)
        self._seconds = settings.deliver_timeout_seconds
        self._runner = asyncio.Runner()

    def send(self, message: Message | None, corrects: bool) -> Reply:
        """None stands for a record that could not be read."""
        return self._runner.run(self._send(message, corrects)) if message else Reply("rejected", "unreadable")

    def close(self) -> None:
        self._runner.run(self._client.disconnect())
        self._runner.close()

    async def _send(self, message: Message, corrects: bool) -> Reply:
        try:
            async with asyncio.timeout(self._seconds):
                reply = await self._client.send(message, corrects)
        except TimeoutError:
            reply = Reply("outage", f"no answer in {self._seconds:g} seconds")
        except OSError as error:
            reply = Reply("outage", _cause(error))
        # A late answer must not be taken for that of the next message.
        if reply.verdict == "outage":
            await self._client.disconnect()
        return reply


def _cause(error: BaseException) -> str:
    """An error's own text may quote the address."""
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None):
        return f"TLS: {error.reason}"
    inner = error.__cause__ or error.__context__
    return _cause(inner) if inner else type(error).__name__
