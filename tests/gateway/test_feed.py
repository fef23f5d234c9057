import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from cdrisk.contracts import limits
from cdrisk.gateway.frames import LARGE_FRAMES, SMALL_BYTES
from tests.gateway.support import message, stored
from tests.mllp import Sender, framed
from tests.support import program, wait_for
from tools.kafka.broker import jars

HAPI = Path(__file__).parents[2] / "tools/hapi"


def test_a_pipelined_feed_is_stored_unchanged_and_answered_in_order(pipeline):
    gateway = pipeline.gateway()
    messages = [message(f"ID{n}", f"SECRET{n % 7}", charset="8859/1", note="é\n") for n in range(200)]
    with Sender(gateway.port) as sender:
        sender.socket.sendall(b"\r\n".join(map(framed, messages)))
        assert [sender.read()[:2] for _ in messages] == [("AA", f"ID{n}") for n in range(200)]
    records = pipeline.labs()
    for patient in (b"SECRET%d" % n for n in range(7)):
        assert [one.value for one in records if one.key == patient] == [one for one in messages if patient in one]
    assert len({record.partition for record in records}) > 1
    counts = {s.labels["code"]: s.value for s in gateway.samples() if s.name == "cdrisk_mllp_messages_total"}
    assert counts == {"AA": 200} | dict.fromkeys(("AE", "AR", "CA", "CE", "CR", "none"), 0)
    assert gateway.metric("cdrisk_mllp_ack_seconds_count") == 200


def test_what_is_no_single_message_is_rejected_or_counted_without_patient_data(pipeline):
    gateway = pipeline.gateway()
    rejected = [
        (b"SECRET7 has a WBC of 18", "AE", "", "no HL7"),
        (b"", "AE", "", "no HL7"),
        (b"BHS|^~\\&\r" + message("B") + b"BTS|1\r", "AE", "B", "batch"),
        (message("CUT", accept="AL")[:-30] + b"\x0b" + message(), "CR", "CUT", "batch"),
        (message("C", charset="EBCDIC"), "AE", "C", "MSH-18"),
    ]
    quiet, last = [message(accept="NE"), message(accept="ER")], message("LAST", accept="SU")
    with Sender(gateway.port) as sender:
        for frame, code, control_id, reason in rejected:
            ack = sender.send(frame)
            assert (ack.code, ack.control_id, reason in ack.reason) == (code, control_id, True)
            assert b"SECRET" not in ack.data
        an_ack = message().replace(b"ORU^R01^ORU_R01", b"ACK")
        sender.write(*quiet, an_ack, ack.data, unheard := message(accept="NE", charset="EBCDIC"), last)
        assert sender.read()[:2] == ("CA", "LAST")
    with Sender(gateway.port) as sender:
        sender.socket.sendall(message() + framed(message()))
        assert "0B" in sender.read().reason
        with pytest.raises(ConnectionError):
            sender.read()
    assert sorted(stored(pipeline)) == sorted([*quiet, unheard, last])
    assert gateway.metric("cdrisk_mllp_dropped_total") == 2
    assert [word for word in ("SECRET", "LAST", "CUT") if word in gateway.text] == []


def test_size_is_limited_by_the_gateway_and_by_the_topic(pipeline):
    gateway = pipeline.gateway()
    room = limits.RECORD_BYTES - len(message())
    large = [message(note="x" * room), *[message(note="x" * 2 * SMALL_BYTES)] * 2 * LARGE_FRAMES]
    with Sender(gateway.port) as sender:
        for excess in (1, limits.RECORD_BYTES):
            assert sender.send(message(note="x" * (room + excess)))[:3] == (
                "AE",
                "1",
                "the message is over 8,388,608 bytes",
            )
        assert {sender.send(one).code for one in large} == {"AA"}
        assert stored(pipeline) == large
        pipeline.configure("labs", {"max.message.bytes": "10000"})
        assert "max.message.bytes" in wait_for(lambda: sender.send(large[-1]).reason)
        wait_for(lambda: sender.send(message()).is_accepted)


def test_a_stalled_frame_is_cut_off_but_an_idle_connection_is_kept(pipeline):
    gateway = pipeline.gateway(mllp_timeout_seconds=0.5, mllp_max_connections=2)
    with Sender(gateway.port) as idle, Sender(gateway.port) as stalled, Sender(gateway.port) as third:
        with pytest.raises(ConnectionError):
            third.read()
        assert gateway.metric("cdrisk_mllp_refused_connections_total", reason="too_many") == 1
        assert gateway.metric("cdrisk_mllp_connections") == 2
        idle.socket.sendall(b"\n")
        stalled.socket.sendall(framed(message())[:-2])
        with pytest.raises(ConnectionError):
            stalled.read()
        assert idle.send(message()).code == "AA"
    assert stored(pipeline) == [message()]
    assert gateway.metric("cdrisk_mllp_dropped_total") == 1


def test_a_shutdown_finishes_what_has_begun(pipeline):
    gateway = pipeline.gateway().ready()
    unanswered = [message(n, accept="NE") for n in range(300)]
    with ExitStack() as opened:
        idle, begun, streaming = (opened.enter_context(Sender(gateway.port)) for _ in range(3))
        begun.socket.sendall(framed(message("BEGUN"))[:50])
        assert idle.send(message()).code == "AA"
        streaming.write(message(), *unanswered)
        assert streaming.read().code == "AA"
        gateway.process.terminate()
        with pytest.raises(ConnectionError):
            idle.read()
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", gateway.port))
        begun.socket.sendall(framed(message("BEGUN"))[50:])
        assert begun.read()[:2] == ("AA", "BEGUN")
        assert gateway.process.wait(30) == 0
    assert gateway.logged("stopped")
    assert sorted(stored(pipeline)) == sorted([message(), message(), message("BEGUN"), *unanswered])


def test_a_missing_topic_stops_it_at_the_start(pipeline):
    done = pipeline.run("mllp", "--port", 0, settings={"input_topics": "absent", "metrics_port": 0}, check=False)
    assert (done.returncode, "There is no topic absent" in done.stderr) == (1, True)


def test_hapis_client_understands_the_acks(pipeline, tmp_path):
    pipeline.configure("labs", {"max.message.bytes": "1000"})
    gateway = pipeline.gateway()
    messages = {
        "plain": message("plain"),
        "enhanced": message("enhanced", accept="AL", charset="8859/1", facility="HÔPITAL"),
        "large": message("large", note="x" * 2_000),
    }
    for name, data in messages.items():
        (tmp_path / name).write_bytes(data.decode("latin-1").encode())
    java = [program("java"), "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-cp", jars(HAPI / "pom.xml") / "*"]
    command = [*java, HAPI / "Send.java", str(gateway.port), *messages]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=120)
    assert [line.split("\t") for line in done.stdout.splitlines()] == [
        ["ACK", "AA", "plain", "GENHOSP", "null"],
        ["ACK", "CA", "enhanced", "HÔPITAL", "null"],
        ["ACK", "AE", "large", "GENHOSP", "the message is over the lab topic's max.message.bytes"],
    ], done.stderr
    assert [value.split(b"|")[9] for value in stored(pipeline)] == [b"plain", b"enhanced"]
