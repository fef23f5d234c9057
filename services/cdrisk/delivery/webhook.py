"""Posts JSON that is signed by the Standard Webhooks scheme."""

import asyncio
import hmac
import time
from base64 import b64decode, b64encode
from contextlib import suppress

import httpx

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.settings import Settings, read_secret
from cdrisk.delivery.address import Address
from cdrisk.delivery.messages import Message
from cdrisk.delivery.replies import DETAIL_BYTES, Reply, Verdict, detail_of

LEAST_KEY_BYTES = 24
BODY_SECONDS = 0.5
# These are about one message. Any other failure would meet every message alike.
_REJECTIONS = {400, 409, 413, 422}


class WebhookClient:
    def __init__(self, address: Address, settings: Settings) -> None:
        self._url, self._key = address.url, _key(settings)
        # The caller sets one deadline for the whole exchange.
        self._client = httpx.AsyncClient(verify=address.tls or True, trust_env=False, timeout=None)

    async def send(self, message: Message, corrects: bool) -> Reply:
        if not (message.id.isascii() and message.id.isprintable() and message.id.strip() == message.id):
            return Reply("rejected", "its id cannot be sent in a header")
        now = str(int(time.time()))
        signature = hmac.digest(self._key, f"{message.id}.{now}.".encode() + message.body, "sha256")
        headers = {
            "content-type": "application/json",
            "accept-encoding": "identity",
            "user-agent": "cdrisk",
            "webhook-id": message.id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{b64encode(signature).decode()}",
        }
        try:
            async with self._client.stream("POST", self._url, content=message.body, headers=headers) as response:
                status = response.status_code
                verdict: Verdict = (
                    "accepted" if response.is_success else "rejected" if status in _REJECTIONS else "outage"
                )
                return Reply(verdict, f"HTTP {status}", await _start_of(response))
        except httpx.HTTPError as error:
            raise ConnectionError from error

    async def disconnect(self) -> None:
        """httpx drops a connection that failed by itself."""


async def _start_of(response: httpx.Response) -> str:
    """The status has decided, so a body that is slow, endless or broken changes nothing."""
    body = b""
    with suppress(TimeoutError, httpx.HTTPError):
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > DETAIL_BYTES:
                    break
    return detail_of(body)


def _key(settings: Settings) -> bytes:
    secret = read_secret(settings.deliver_secret, settings.deliver_secret_file) or ""
    with suppress(ValueError):
        if len(key := b64decode(secret.removeprefix("whsec_"), validate=True)) >= LEAST_KEY_BYTES:
            return key
    raise CdriskError(
        f"A webhook needs deliver_secret or deliver_secret_file: {LEAST_KEY_BYTES} or more random bytes in base64. "
        'Make one with: echo "whsec_$(openssl rand -base64 32)"'
    )
