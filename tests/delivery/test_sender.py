"""One attempt, against receivers on loopback."""

import ssl
from contextlib import closing

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st
from msgspec import json

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.settings import Settings
from cdrisk.delivery.address import Address
from cdrisk.delivery.messages import Finals, read_message
from cdrisk.delivery.mllp import read_ack
from cdrisk.delivery.sender import Sender
from tests.delivery.support import alert
from tests.receivers import MllpReceiver, WebhookReceiver, ack

both_kinds = pytest.mark.parametrize("kind", [MllpReceiver, WebhookReceiver])


def message(**fields):
    return read_message(json.encode(alert(**fields)), is_risk=False)


def sender_to(receiver, **settings):
    return closing(Sender(Settings(**receiver.settings | settings)))


def reply_of(receiver, **settings):
    with sender_to(receiver, **settings) as sender:
        return sender.send(message(), False)


@pytest.mark.parametrize(
    ("kind", "verdict", "answers"),
    [
        (MllpReceiver, "accepted", ["AA", "CA"]),
        (MllpReceiver, "rejected", ["AE", "CR"]),
        (MllpReceiver, "deferred", ["AR", "CE"]),
        (MllpReceiver, "outage", ["XX", ack("AA", "other"), ack("AE", ""), b"hello\x1c\r", b"\x0b" + b"x" * 200_000]),
        (WebhookReceiver, "accepted", [200, 202, b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\nand no more"]),
        (WebhookReceiver, "rejected", [400, 409, 413, 422]),
        (WebhookReceiver, "outage", [301, 307, 401, 403, 404, 405, 408, 410, 415, 429, 500, 503, b"hello\r\n\r\n"]),
    ],
)
def test_what_each_answer_means(kind, verdict, answers):
    with kind() as receiver, sender_to(receiver) as sender:
        for answer in answers:
            receiver.answer = lambda _, answer=answer: answer
            assert sender.send(message(), False).verdict == verdict, answer
        assert len(receiver.attempts) == len(answers)
        receiver.answer = lambda _: kind.ACCEPT
        assert sender.send(message(), False).verdict == "accepted"


@both_kinds
def test_silence_and_a_closed_port_are_outages_but_a_dropped_idle_connection_is_not(kind):
    with kind() as receiver, sender_to(receiver) as sender:
        assert sender.send(message(), False).verdict == "accepted"
        receiver.stop()
        receiver.start()
        assert sender.send(message(), False).verdict == "accepted"
        receiver.answer = lambda _: None
        assert reply_of(receiver, deliver_timeout_seconds=0.2)[:2] == ("outage", "no answer in 0.2 seconds")
        receiver.stop()
        assert sender.send(message(), False)[:2] == ("outage", "ConnectionRefusedError")


def test_only_the_start_of_an_endless_answer_is_read():
    with WebhookReceiver(lambda _: b"HTTP/1.1 400 No\r\n\r\n" + b"x" * 5_000_000) as receiver:
        assert reply_of(receiver) == ("rejected", "HTTP 400", "x" * 1_000)


def test_a_webhook_is_signed_with_the_secret_in_the_file_and_takes_no_proxy(tmp_path, monkeypatch):
    with WebhookReceiver() as receiver, WebhookReceiver() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        (tmp_path / "secret").write_text(receiver.settings["deliver_secret"] + "\n")
        assert reply_of(receiver, deliver_secret="A" * 32).reason == "HTTP 401"
        assert reply_of(receiver, deliver_secret=None, deliver_secret_file=tmp_path / "secret").verdict == "accepted"
        assert (len(receiver.accepted), proxy.attempts) == (1, [])


@both_kinds
def test_both_ends_of_tls_are_verified(kind, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    ours = authority.issue_cert("cdrisk.test")
    pems = {"ca": authority.cert_pem, "cert": ours.cert_chain_pems[0], "key": ours.private_key_pem}
    for name, pem in pems.items():
        pem.write_to_path(tmp_path / name)
    files = {f"deliver_{name}_file": tmp_path / name for name in pems}
    with kind(tls=context) as receiver:
        misnamed = receiver.url.replace("127.0.0.1", "localhost")
        assert reply_of(receiver).reason == "TLS: CERTIFICATE_VERIFY_FAILED"
        assert reply_of(receiver, deliver_to=misnamed, **files).reason == "TLS: CERTIFICATE_VERIFY_FAILED"
        assert reply_of(receiver, deliver_ca_file=tmp_path / "ca").verdict == "outage"
        assert receiver.attempts == []
        assert reply_of(receiver, **files).verdict == "accepted"


# These settings are only checked. Nothing is sent.
@pytest.mark.parametrize(
    ("to", "settings", "advice"),
    [
        (None, {}, "--to"),
        ("hidden.test:2575", {}, "must be mllp://"),
        ("mllps://hidden.test", {}, "must be mllp://"),
        ("mllps://hidden.test:99999", {}, "must be mllp://"),
        ("https://hidden.test:port", {}, "not a URL"),
        ("mllp://hidden.test:2575", {}, "clear text"),
        ("http://hidden.test/hook", {}, "clear text"),
        ("mllp://127.0.0.1:2575", {"deliver_ca_file": "ca.pem"}, "Use mllps://"),
        ("mllps://hidden.test:2575", {"deliver_ca_file": "absent.pem"}, "No such file"),
        ("https://hidden.test/hook", {}, "needs deliver_secret"),
        ("https://hidden.test/hook", {"deliver_secret": "whsec_hidden=="}, "24 or more"),
    ],
)
def test_bad_settings_are_refused_without_being_quoted(to, settings, advice):
    with pytest.raises(CdriskError, match=advice) as refusal:
        Sender(Settings(deliver_to=to, **settings))
    assert "hidden" not in str(refusal.value)


def test_clear_text_can_be_allowed():
    assert Address(Settings(deliver_to="mllp://ehr.test:2575", deliver_clear_text=True)).tls is None


@given(st.integers(0, 90), st.integers(0, 5), st.binary(max_size=6))
def test_a_damaged_acknowledgement_accepts_only_what_it_names(at, cut, added):
    whole = ack("AA", "4711")[1:-2]
    damaged = whole[:at] + added + whole[at + cut :]
    assert read_ack(damaged, "4711").verdict != "accepted" or b"4711" in damaged
    assert read_ack(damaged, "815").verdict == "outage"


def test_a_correction_follows_only_what_the_receiver_may_have_had():
    finals = Finals()
    course = [("raised", False), ("escalated", True), ("retracted", True), ("raised", True)]
    assert [finals.corrects(message(change=change), is_sent) for change, is_sent in course][1:] == [False, True, True]
    assert finals.corrects(message(alert_id="from before a merge", change="updated"), True)
