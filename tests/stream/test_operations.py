import shutil
import signal
from contextlib import closing

import httpx
import pytest

from cdrisk.models.registry import Registry
from cdrisk.stream.session import Listener
from tests.feeds import yesterday
from tests.services import Pipeline, Process
from tests.stream.support import stops_saying
from tests.support import event, json_lines, wait_for
from tests.toy_models import WBC, publish_toy


@pytest.fixture
def used(pipeline):
    """A pipeline that has scored one patient, and whose worker has left."""
    pipeline.send([event(cdiff_naat="positive", wbc=20)], partition=0)
    worker = pipeline.worker()
    pipeline.drain()
    worker.stop()
    return pipeline


def test_forgotten_offsets_stop_the_worker_until_an_operator_says_where_to_resume(used):
    before = used.read("risks")
    with used.bus.admin() as admin:
        admin.delete_groups([used.settings.kafka_group])
    stops_saying(used.worker(), "cdrisk topics resume")
    used.run("topics", "resume", "--topic", used.settings.input_topics, "--from", "earliest")
    used.run("topics", "resume", "--topic", used.settings.observations_topic, "--from", "2099-01-01T00:00Z")
    used.worker()
    assert used.drain() == before


def test_records_deleted_before_they_were_read_stop_the_worker(used):
    used.send([event(wbc=9), event(wbc=9)], partition=0)
    with used.bus.admin() as admin:
        admin.delete_records(used.bus.ends(used.settings.input_topics))
    stops_saying(used.worker(), "deleted before they were read")


def test_a_changed_partition_count_stops_both_stages_now_and_at_every_start(used):
    running = [used.worker("--stage", stage, kafka_timeout_seconds=4).ready() for stage in ("intake", "score")]
    with used.bus.admin() as admin:
        admin.create_partitions({used.settings.observations_topic: 8, used.settings.ledger_topic: 8})
    for worker in running:
        stops_saying(worker, "has 8 partitions and had 6")
    stops_saying(used.worker(), "has 8 partitions and had 6")


def test_a_rejoin_that_a_poll_interrupts_still_ends(pipeline):
    with closing(
        pipeline.bus.consumer(group_id="rejoin", auto_offset_reset="earliest", metadata_max_age_ms=500)
    ) as consumer:
        listener = Listener(consumer)
        consumer.subscribe([pipeline.settings.input_topics], listener=listener)

        def holds(count):
            consumer.poll(1 if listener.membership else 2000)
            return listener.membership and len(listener.membership.partitions) == count

        wait_for(lambda: holds(6))
        with pipeline.bus.admin() as admin:
            admin.create_partitions({pipeline.settings.input_topics: 7})
        wait_for(lambda: holds(7))


def test_partitions_added_to_a_lab_topic_are_read_without_a_restart(pipeline):
    workers = [pipeline.worker() for _ in range(2)]
    wait_for(lambda: all(worker.is_ready() and worker.logged("replayed") for worker in workers), 120)
    with pipeline.bus.admin() as admin:
        admin.create_partitions({pipeline.settings.input_topics: 7})
    wait_for(lambda: len(pipeline.bus.ends(pipeline.settings.input_topics)) == 7)
    pipeline.send([event(cdiff_naat="positive", wbc=20)], partition=6)
    assert "severe" in [risk["label"] for risk in pipeline.drain(60)]


@pytest.mark.parametrize("config", [{"retention.ms": "604800000"}, {"message.timestamp.type": "CreateTime"}])
def test_an_observations_topic_that_cannot_hold_the_state_is_refused(pipeline, config):
    pipeline.configure("observations", config)
    stops_saying(pipeline.worker(), next(iter(config)))


def test_missing_topics_are_named(pipeline):
    stops_saying(pipeline.worker(risks_topic="absent"), "absent. Run `cdrisk topics create`")


def test_state_from_a_newer_release_stops_the_worker_and_foreign_records_do_not(pipeline):
    worker = pipeline.worker().ready()
    pipeline.send([b"junk"], pipeline.settings.observations_topic)
    pipeline.drain()
    assert [letter["topic"] for letter in pipeline.read("dead_letters")] == [pipeline.settings.observations_topic]
    pipeline.send([{"format_version": 3}], pipeline.settings.observations_topic)
    stops_saying(worker, "newer release")


def test_readiness_follows_the_broker_and_sigterm_works_without_it(new_broker, tmp_path):
    with new_broker() as broker, closing(Pipeline(broker.bootstrap, tmp_path)) as pipeline:
        pipeline.send([event(cdiff_naat="positive", wbc=20)])
        broker.stop()
        worker = pipeline.worker(grace_seconds=5)
        wait_for(lambda: worker.logged("waiting for Kafka"))
        assert (worker.is_ready(), httpx.get(f"{worker.url}/healthz").status_code) == (False, 200)
        broker.start()
        worker.ready()
        assert pipeline.drain()
        broker.process.send_signal(signal.SIGSTOP)  # Worse than gone: connections stay open and nothing answers.
        wait_for(lambda: not worker.is_ready())
        assert worker.stop() == 0


def test_a_worker_is_not_ready_while_its_replay_waits(used):
    with closing(used.bus.producer(transactional_id="straggler", transaction_timeout_ms=120_000)) as straggler:
        straggler.init_transactions()
        straggler.begin_transaction()
        # The new worker reads the ledger, joins, and is given the partitions only once this one has lost them.
        paused = used.worker().ready()
        paused.process.send_signal(signal.SIGSTOP)
        worker = used.worker()
        wait_for(lambda: worker.logged("connected"))
        straggler.send(used.settings.ledger_topic, None, b"nobody").get()
        wait_for(lambda: worker.logged("replaying"))
        assert not worker.is_ready()
        straggler.abort_transaction()
        worker.ready()


def test_models_change_without_a_restart_and_a_broken_one_leaves_the_old_serving(pipeline, tmp_path):
    registry = Registry(tmp_path / "registry")
    for weight in (0.01, 0.05, 0.02):
        publish_toy(registry, "toy", [WBC], [weight], promote=weight == 0.01)
    worker = pipeline.worker(registry=registry.root).ready()
    wbc = iter(range(20, 30))

    def next_answer(version):
        wait_for(lambda: worker.metric("cdrisk_model_active", version=version))
        pipeline.send(
            [event(day=day, cdiff_naat="positive", wbc=next(wbc), specimen_id=str(len(pipeline.read("risks"))))]
        )
        risk = pipeline.drain()[-1]
        return risk["model"]["version"], risk["notify"]

    day = yesterday()
    assert next_answer("1") == ("1", False)
    registry.promote("toy", "2")
    # The new model would have alerted on the old chart too, but nobody has been told yet.
    assert next_answer("2") == ("2", True)
    shutil.copy(registry.root / "toy/1/model.onnx", registry.root / "toy/3/model.onnx")
    (registry.root / "toy/active.json").write_text('{"promoted": ["1", "2", "3"]}')
    wait_for(lambda: worker.metric("cdrisk_model_refused", model="toy"))
    assert next_answer("2") == ("2", False)
    registry.rollback("toy")
    registry.rollback("toy")
    assert next_answer("1") == ("1", False)
    assert (worker.metric("cdrisk_model_refused"), len(pipeline.read("risks"))) == (0, 4)
    with Process(tmp_path, "stream", shadow_model="toy@3", registry=registry.root) as other:
        stops_saying(other, "Model toy version 3 is refused")


def test_a_shadow_model_answers_on_its_own_topic_and_a_model_that_throws_abstains(pipeline, tmp_path):
    registry = Registry(tmp_path / "registry")
    publish_toy(registry, "toy", [WBC], [0.02], throws_from=90)
    publish_toy(registry, "toy", [WBC], [0.04], promote=False)
    audit = tmp_path / "audit.jsonl"
    worker = pipeline.worker("--shadow", "toy@2", registry=registry.root, audit_file=audit)
    pipeline.send([event(f"P{wbc}", yesterday(), cdiff_naat="positive", wbc=wbc) for wbc in (5, 20, 30, 95)])
    live, shadow = pipeline.drain(), pipeline.read("shadow")
    assert sorted(risk["label"] or risk["reason"] for risk in live) == [
        "high",
        "low",
        "low",
        "the model failed on this input",
    ]
    assert [(risk["model"]["version"], risk["notify"]) for risk in shadow] == [("2", False)] * 4
    assert [worker.metric("cdrisk_shadow_total", outcome=o) for o in ("agree", "disagree", "unpaired")] == [2, 1, 1]
    assert (worker.metric("cdrisk_model_errors_total"), worker.metric("cdrisk_alerts_total")) == (1, 1)
    assert {line["risk_id"] for line in json_lines(audit.read_text())} == {risk["risk_id"] for risk in live}
