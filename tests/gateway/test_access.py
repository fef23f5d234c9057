import socket
import ssl

import pytest
import trustme

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.settings import load_settings
from cdrisk.gateway.server import Gateway
from cdrisk.stream.bus import Bus
from tests.gateway.support import message, stored
from tests.mllp import Sender
from tests.support import wait_for

REFUSED = "cdrisk_mllp_refused_connections_total"


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"mllp_host": "0.0.0.0"}, "Set mllp_allowed_senders"),
        ({"mllp_host": "0.0.0.0", "mllp_ca_file": "ca.pem"}, "set mllp_cert_file"),
        ({"mllp_cert_file": "absent.pem"}, "unencrypted PEM files"),
        ({"mllp_allowed_senders": ["engine"]}, "mllp_allowed_senders.0"),
    ],
)
def test_unsafe_or_broken_settings_say_what_to_set(settings, advice):
    with pytest.raises(CdriskError, match=advice):
        Gateway(Bus(load_settings(mllp_port=0, **settings)))


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(CdriskError, match="Cannot listen on"):
        Gateway(Bus(load_settings(mllp_port=taken.getsockname()[1])))


def test_only_listed_senders_get_in(pipeline):
    gateway = pipeline.gateway(mllp_allowed_senders='["127.0.0.2", "127.0.1.0/24", "::1"]')
    for source in ("127.0.0.2", "127.0.1.9"):
        with Sender(gateway.port, source=source) as sender:
            assert sender.send(message(source)).code == "AA"
    with Sender(gateway.port) as sender, pytest.raises(ConnectionError):
        sender.send(message())
    assert stored(pipeline) == [message("127.0.0.2"), message("127.0.1.9")]
    assert gateway.metric(REFUSED, reason="not_allowed") == 1


def test_mutual_tls_lets_in_only_certified_senders(pipeline, tmp_path):
    ca, files = trustme.CA(), {"mllp_cert_file": tmp_path / "own.pem", "mllp_ca_file": tmp_path / "ca.pem"}
    ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(files["mllp_cert_file"])
    ca.cert_pem.write_to_path(files["mllp_ca_file"])
    with pytest.raises(CdriskError, match="mutual TLS"):
        Gateway(Bus(load_settings(mllp_host="0.0.0.0", mllp_port=0, mllp_cert_file=files["mllp_cert_file"])))

    def signed_by(signer):
        context = ssl.create_default_context(cafile=files["mllp_ca_file"])
        if signer:
            signer.issue_cert("engine.test").configure_cert(context)
        return context

    gateway = pipeline.gateway(**files, mllp_timeout_seconds=2)
    with Sender(gateway.port, signed_by(ca)) as certified, Sender(gateway.port) as silent:
        for tls in (signed_by(trustme.CA()), signed_by(None), None):
            with pytest.raises(OSError), Sender(gateway.port, tls) as sender:
                sender.send(message("REFUSED"))
        with pytest.raises(ConnectionError):
            silent.read()
        assert certified.send(message()).code == "AA"
    assert stored(pipeline) == [message()]
    wait_for(lambda: gateway.metric(REFUSED, reason="tls") == 4)
