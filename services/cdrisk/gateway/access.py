"""Where the gateway listens, and who may send to it."""

import socket
import ssl
from ipaddress import ip_address

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.gateway import GatewaySettings


def listen(settings: GatewaySettings) -> socket.socket:
    host, port = settings.mllp_host, settings.mllp_port
    try:
        family, *_, address = socket.getaddrinfo(host, port, socket.AF_INET6 if ":" in host else socket.AF_INET)[0]
        if not (ip_address(address[0]).is_loopback or settings.mllp_ca_file or settings.mllp_allowed_senders):
            raise CdriskError(
                f"Anyone who can reach {host} could send results. Set mllp_allowed_senders to the senders' addresses, "
                "or mllp_cert_file, mllp_key_file and mllp_ca_file for mutual TLS. See docs/mllp.md."
            )
        listener = socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        raise CdriskError(f"Cannot listen on {host}:{port}: {error.strerror}. Check --host and --port.") from None
    listener.setblocking(False)
    return listener


def is_allowed(address: str, settings: GatewaySettings) -> bool:
    networks = settings.mllp_allowed_senders
    return not networks or any(ip_address(address) in network for network in networks)


def tls_context(settings: GatewaySettings) -> ssl.SSLContext | None:
    if not settings.mllp_cert_file:
        if settings.mllp_key_file or settings.mllp_ca_file:
            raise CdriskError("TLS needs the gateway's own certificate: set mllp_cert_file.")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.mllp_cert_file, settings.mllp_key_file, password="")
        if settings.mllp_ca_file:
            context.load_verify_locations(settings.mllp_ca_file)
            context.verify_mode = ssl.CERT_REQUIRED
    except OSError as error:
        files = "mllp_cert_file, mllp_key_file and mllp_ca_file"
        raise CdriskError(f"Check that {files} are unencrypted PEM files: {error}") from None
    return context
