"""Where a receiver is, and how the way there is protected."""

import ssl
from hashlib import blake2b

import httpx

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.hosts import is_loopback
from cdrisk.contracts.settings import Settings

FORMS = "mllp://HOST:PORT, mllps://HOST:PORT or https://HOST/PATH"


class Address:
    """A URL may hold a secret, so no error quotes it."""

    def __init__(self, settings: Settings) -> None:
        if settings.deliver_to is None:
            raise CdriskError(f"Name the receiver with --to or deliver_to: {FORMS}.")
        try:
            self.url = url = httpx.URL(settings.deliver_to.get_secret_value())
            host = url.host
        except (httpx.InvalidURL, ValueError):
            raise CdriskError(f"The receiver's address is not a URL. Give {FORMS}.") from None
        self.is_mllp = url.scheme in ("mllp", "mllps")
        is_whole = url.port and url.raw_path == b"/" if self.is_mllp else url.scheme in ("http", "https")
        if not (host and is_whole and 0 <= (url.port or 0) <= 65535):
            raise CdriskError(f"The receiver's address must be {FORMS}.")
        self.tls = _tls(settings) if url.scheme in ("mllps", "https") else None
        if not self.tls and (settings.deliver_ca_file or settings.deliver_cert_file):
            raise CdriskError(f"Certificates are set, but {url.scheme}:// would not use them. Use {url.scheme}s://.")
        if not (self.tls or settings.deliver_clear_text or is_loopback(host)):
            raise CdriskError(
                f"{url.scheme}:// would send patient data over the network in clear text. "
                f"Use {url.scheme}s://, or set deliver_clear_text if the way is protected otherwise."
            )

    @property
    def digest(self) -> str:
        return blake2b(repr((self.url.scheme, self.url.netloc, self.url.raw_path)).encode(), digest_size=16).hexdigest()


def _tls(settings: Settings) -> ssl.SSLContext:
    if settings.deliver_key_file and not settings.deliver_cert_file:
        raise CdriskError("deliver_key_file needs deliver_cert_file.")
    try:
        context = ssl.create_default_context(cafile=settings.deliver_ca_file)
        if settings.deliver_cert_file:
            context.load_cert_chain(settings.deliver_cert_file, settings.deliver_key_file, password="")
    except OSError as error:
        names = "deliver_ca_file, deliver_cert_file and deliver_key_file"
        raise CdriskError(f"{names} must be PEM files, and the key must have no password: {error.strerror}") from None
    return context
