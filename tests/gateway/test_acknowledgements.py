from contextlib import suppress

import hl7
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdrisk.contracts.errors import Refused
from cdrisk.formats.hl7v2.acknowledgement import Acknowledgement, Outcome
from cdrisk.gateway.messages import key_of, only_message
from tests.gateway.support import message


@pytest.mark.parametrize(
    ("accept", "application", "codes"),
    [
        ("", "", ["AA", "AE", "AR"]),
        ("??", "", ["AA", "AE", "AR"]),
        ("AL", "NE", ["CA", "CR", "CE"]),
        ("AL", "AL", ["CA", "CR", "CE"]),
        ("ER", "", [None, "CR", "CE"]),
        ("SU", "", ["CA", None, None]),
        ("NE", "", [None, None, None]),
        ("NE", "NE", [None, None, None]),
        ("NE", "AL", ["AA", "AE", "AR"]),
        ("NE", "ER", [None, "AE", "AR"]),
    ],
)
def test_the_header_chooses_the_mode_and_when_to_answer(accept, application, codes):
    ack = Acknowledgement(message(accept=accept, application=application))
    assert [ack.code(outcome) for outcome in (Outcome.STORED, Outcome.INVALID, Outcome.UNAVAILABLE)] == codes
    assert ack.is_never_wanted == (codes == [None] * 3)


def test_an_ack_keeps_the_senders_delimiters_version_and_character_set():
    sent = "MSH#:*!@#LIS#HÔPITAL#CDRISK#WARD#2026##ADT:A01#a!F!1#T#2.3######8859/1\rPID#1".encode("latin-1")
    ack = hl7.parse(Acknowledgement(sent).write("AR", "down: try #2").decode("latin-1"))
    header = [str(field) for field in ack.segment("MSH")]
    assert header[1:7] == ["#", ":*!@", "CDRISK", "WARD", "LIS", "HÔPITAL"]
    assert [header[n] for n in (9, 11, 12, 15, 18)] == ["ACK:A01", "T", "2.3", "", "8859/1"]
    assert [ack[f"MSA.{n}"] for n in (1, 2, 3)] == ["AR", "a#1", "down: try #2"]


def test_the_key_is_the_patient_or_else_the_sender():
    assert key_of(only_message(message(patient="A1"), "utf-8")) == b"A1"
    assert key_of(only_message(message(patient=""), "utf-8")) == b"LIS|GENHOSP"


@given(st.integers(0, 130), st.integers(0, 20), st.binary(max_size=8) | st.sampled_from([b"|", b"\x1c", b"\rMSH"]))
def test_any_damaged_message_is_keyed_or_refused_and_can_be_answered(at, cut, inserted):
    frame = message()[:at] + inserted + message()[at + cut :]
    with suppress(Refused):
        assert key_of(only_message(frame, "utf-8"))
    ack = Acknowledgement(frame).write("AE", "why")
    assert [line[:3] for line in ack.split(b"\r")] == [b"MSH", b"MSA", b"ERR", b""]
    assert not set(ack) & set(b"\x0b\x1c\n")
