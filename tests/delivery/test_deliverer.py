"""`cdrisk deliver` on Apache Kafka."""

import json
import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

from cdrisk.delivery.backlog import MOST_MESSAGES
from tests.delivery.support import alert, is_in_order, write
from tests.receivers import MllpReceiver, WebhookReceiver, segments
from tests.services import Pipeline
from tests.support import event, json_lines, program, wait_for
from tools.kafka.broker import free_port, jars

HAPI = Path(__file__).parents[2] / "tools/hapi"


def rounds(count, patients=12):
    return [alert(f"patient-{n}") for _ in range(count) for n in range(patients)]


def operate(pipeline, receiver, *arguments, **options):
    return pipeline.run("deliver", *arguments, settings=receiver.settings, **options)


def settle(deliverer, delivered):
    wait_for(lambda: deliverer.metric("cdrisk_delivered_total") >= delivered)
    wait_for(
        lambda: not deliverer.metric("cdrisk_delivery_lag") and not deliverer.metric("cdrisk_delivery_oldest_seconds")
    )


def statuses(receiver):
    return [segments(one.body, "OBR")[0][25] for one in receiver.accepted]


def test_each_receiver_gets_what_is_committed_and_recent_and_its_deliverers_share_the_work(pipeline):
    write(pipeline, [alert()], timestamp_ms=int(time.time() - 3_600) * 1000)
    just_before = write(pipeline, [alert()])
    with MllpReceiver() as ehr, WebhookReceiver() as pager:
        pair = [pipeline.deliverer(ehr), pipeline.deliverer(ehr)]
        pages = pipeline.deliverer(pager, "--name", "pager", "--pages-only", "--to", f"{pager.url}/hook?token=hidden")
        shares = lambda: [(one.logged("delivering") or [{"partitions": []}])[-1]["partitions"] for one in pair]  # noqa: E731
        wait_for(lambda: list(map(len, shares())) == [3, 3])
        write(pipeline, rounds(1), is_aborted=True)
        paging, quiet = write(pipeline, rounds(5)), write(pipeline, [alert(change="updated", page=False)])
        ehr.wait_for(paging + quiet)
        pager.wait_for(paging)
        settle(pages, 61)
        assert (sorted(ehr.ids), sorted(pager.ids)) == (just_before + paging + quiet, just_before + paging)
        assert is_in_order(ehr) and is_in_order(pager)
        assert all(one.metric("cdrisk_delivered_total") >= 5 for one in pair)
        assert json.loads(pager.accepted[-1].body)["message_id"] == pager.accepted[-1].id
        assert pages.metric("cdrisk_delivery_seconds_count") == 61
        assert [one.value for one in pages.samples() if one.name == "cdrisk_delivery_retries_total"] == [0, 0]
        assert "hidden" not in pages.text + str(pages.samples())
        assert pages.stop() == 0


def test_nothing_is_lost_when_the_receiver_the_deliverer_and_kafka_fail(new_broker, tmp_path):
    with new_broker() as broker, closing(Pipeline(broker.bootstrap, tmp_path)) as pipeline, MllpReceiver() as ehr:
        first = pipeline.deliverer(ehr, kafka_timeout_seconds=6).ready()
        ehr.wait_for(ids := write(pipeline, rounds(1)))
        ehr.stop()
        ids += write(pipeline, rounds(2))
        wait_for(lambda: first.metric("cdrisk_delivery_retries_total", cause="outage") > 2)
        wait_for(lambda: first.metric("cdrisk_delivery_lag") >= 24 and not first.is_ready())
        assert first.metric("cdrisk_delivery_oldest_seconds") > 0
        first.process.kill()
        ehr.answer = lambda _: "AR"
        ehr.start()
        second = pipeline.deliverer(ehr, deliver_patience_seconds=0)
        wait_for(lambda: second.metric("cdrisk_delivery_retries_total", cause="deferred") > 36)
        broker.stop(signal.SIGKILL)
        ehr.answer = lambda _: "AA"
        wait_for(lambda: not second.is_ready())
        broker.start()
        ids += write(pipeline, rounds(1))
        ehr.wait_for(ids, 120)
        settle(second.ready(), 36)
        assert is_in_order(ehr)
        assert second.metric("cdrisk_delivery_set_aside_total") == 0
        # The second deliverer knows which alerts the first has sent.
        assert [status == "F" for status in statuses(ehr)] == [one.id in ids[:12] for one in ehr.accepted]
        assert "patient-" not in first.text + second.text


def test_a_backlog_larger_than_memory_holds_arrives_whole(pipeline):
    with MllpReceiver(lambda _: "AR") as ehr:
        deliverer = pipeline.deliverer(ehr)
        ids = write(pipeline, rounds(MOST_MESSAGES // 10))
        wait_for(lambda: deliverer.metric("cdrisk_delivery_retries_total") > 30)
        ehr.answer = lambda _: "AA"
        ehr.wait_for(ids, 120)
        assert len(ehr.accepted) == len(ids) and is_in_order(ehr)


def test_refused_messages_are_set_aside_block_no_other_and_can_be_sent_again(pipeline):
    rejected, deferred, superseded = alert("patient-A"), alert("patient-B"), alert("patient-C")
    answers = {rejected.message_id: "AE", deferred.message_id: "AR", superseded.message_id: "CR"}
    with MllpReceiver(lambda one: answers.get(one.id, "AA")) as ehr:
        deliverer = pipeline.deliverer(ehr, deliver_patience_seconds=0)
        pipeline.send([b"not an alert"], pipeline.settings.alerts_topic)
        write(pipeline, [rejected, deferred, superseded])
        later = write(pipeline, [alert("patient-B", alert_id="other"), alert("patient-C", change="retracted")])
        wait_for(lambda: write(pipeline, [alert()]) and deliverer.metric("cdrisk_delivery_set_aside_total") == 4)
        ehr.wait_for(later)
        assert "own words" not in deliverer.text + operate(pipeline, ehr, "list").stdout
        details = operate(pipeline, ehr, "list", "--details").stdout
        assert "own words" in details and "patient-A" in details
        aside = {one["reason"]: one["source"] for one in json_lines(operate(pipeline, ehr, "list", "--json").stdout)}
        assert set(aside) == {"unreadable", "AE", "AR", "CR"}

        assert "refused again (AE)" in operate(pipeline, ehr, "resend", aside["AE"], check=False).stderr
        answers.clear()
        assert "Dismissed 1 " in operate(pipeline, ehr, "dismiss", aside["unreadable"]).stderr
        said = operate(pipeline, ehr, "resend", check=False).stderr
        assert "Sent 2 " in said and f"{aside['CR']} stays aside, as a later message" in said
        assert superseded.message_id not in ehr.ids
        operate(pipeline, ehr, "resend", "--superseded")
        assert set(ehr.ids[-3:]) == {one.message_id for one in (rejected, deferred, superseded)}
        assert operate(pipeline, ehr, "list", "--json").stdout == ""


def test_a_new_address_or_lost_offsets_wait_for_the_operator(pipeline):
    with WebhookReceiver() as old, WebhookReceiver() as new:
        with pipeline.deliverer(old) as deliverer:
            old.wait_for(first := write(pipeline, [alert()]))
        waiting = write(pipeline, [alert()])
        assert "cdrisk deliver moved" in operate(pipeline, new, check=False, timeout=60).stderr
        operate(pipeline, new, "moved")
        with pipeline.deliverer(new):
            new.wait_for(waiting)
        assert new.ids == waiting

        [connected] = deliverer.logged("connected")
        pipeline.bus.ask_coordinator(lambda admin: admin.delete_groups([connected["group"]]))
        assert "cdrisk deliver resume" in operate(pipeline, new, check=False, timeout=60).stderr
        operate(pipeline, new, "resume", "--from", "earliest")
        pipeline.deliverer(new)
        new.wait_for(first)


def test_a_workers_risks_arrive_as_a_final_result_and_then_as_corrections(pipeline):
    pipeline.worker("--format", "fhir")
    with MllpReceiver() as ehr:
        pipeline.deliverer(ehr, "--risks")
        for one in (event(cdiff_naat="positive"), event(wbc=20), event(wbc=30)):
            pipeline.send([one])
            pipeline.drain()
        risks = json_lines(pipeline.run("tail", "--no-follow", "--json").stdout)
        ehr.wait_for(risk["risk_id"][:20] for risk in risks)
        of_idsa = [
            status for status, risk in zip(statuses(ehr), risks, strict=True) if risk["question"] == "idsa-severity"
        ]
        assert of_idsa == ["X", "F", "C"]


def test_hapis_server_receives_our_messages(pipeline):
    java, _, port = program("java"), program("mvn"), free_port()
    options = "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-cp", jars(HAPI / "pom.xml") / "*"
    alerts = [alert("Ñ|1"), alert("Ñ|1", change="retracted")]
    command = [java, *options, HAPI / "Receive.java", str(port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as hapi:
        write(pipeline, alerts)
        address = SimpleNamespace(settings={"deliver_to": f"mllp://127.0.0.1:{port}"})
        settle(pipeline.deliverer(address, receiving_facility="GENHOSP"), 2)
        lines = hapi.communicate()[0].splitlines()
    assert [line.split("\t") for line in lines] == [
        [one.message_id, "GENHOSP", "Ñ|1", "4W", status, one.summary] for one, status in zip(alerts, "FC", strict=True)
    ]
