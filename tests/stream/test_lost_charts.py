from contextlib import closing, suppress

import pytest
from kafka.errors import TopicAlreadyExistsError

from cdrisk.stream.topics import create_topics
from tests.feeds import yesterday
from tests.services import Pipeline
from tests.stream.support import idsa, scored, standing, stops_saying
from tests.support import event, wait_for

DAY = yesterday()
MILD = event("MILD", DAY, cdiff_naat="positive", wbc=8, creatinine=1)
SEVERE = event("SEVERE", DAY, cdiff_naat="positive", wbc=20)


def cut(pipeline, topic):
    with pipeline.bus.admin() as admin:
        admin.delete_records(pipeline.bus.ends(topic))


def make_anew(pipeline, *topics):
    with pipeline.bus.admin() as admin:
        admin.delete_topics(list(topics))

    def made():
        with suppress(TopicAlreadyExistsError):
            return create_topics(pipeline.bus, 6, 1)[topics[0]]

    wait_for(made)


LOSSES = {
    "retention": lambda pipeline: cut(pipeline, pipeline.settings.observations_topic),
    "topic": lambda pipeline: make_anew(pipeline, pipeline.settings.observations_topic),
    "topic and ledger": lambda pipeline: make_anew(
        pipeline, pipeline.settings.observations_topic, pipeline.settings.ledger_topic
    ),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_lost_observations_stop_the_worker_until_they_are_rebuilt(pipeline, loss):
    scored(pipeline, [MILD, SEVERE])
    LOSSES[loss](pipeline)
    pipeline.send([event("MILD", DAY + 1, wbc=30)])
    stops_saying(pipeline.worker(), "cdrisk topics rebuild")
    resume = ("topics", "resume", "--topic", pipeline.settings.observations_topic, "--from", "earliest")
    assert "cdrisk topics rebuild" in pipeline.run(*resume, check=False).stderr

    assert "Rebuilt 2 charts" in pipeline.run("topics", "rebuild").stderr
    risks = scored(pipeline)
    assert standing(risks) == [("TEST|MILD", "severe"), ("TEST|SEVERE", "severe")]
    paged = [patient for patient, _, notify in idsa(risks) if notify]
    assert sorted(paged) == (["MILD", "SEVERE", "SEVERE"] if "ledger" in loss else ["MILD", "SEVERE"])
    assert scored(pipeline) == risks


def test_where_the_lab_records_are_gone_too_alerts_stand_and_reassurance_does_not(pipeline):
    scored(pipeline, [MILD, SEVERE])
    cut(pipeline, pipeline.settings.observations_topic)
    cut(pipeline, pipeline.settings.input_topics)
    assert "2 of them lack results" in pipeline.run("topics", "rebuild").stderr
    assert standing(scored(pipeline)) == [("TEST|MILD", None), ("TEST|SEVERE", "severe")]
    risks = scored(pipeline, [event("MILD", DAY + 1, wbc=30)])
    assert ("MILD", "severe", True) in idsa(risks)


def test_a_rebuild_keeps_corrections_merges_and_what_only_the_observations_hold(pipeline):
    scored(pipeline, [SEVERE])
    cut(pipeline, pipeline.settings.input_topics)
    before = scored(
        pipeline,
        [
            event("A", DAY, cdiff_naat="positive", wbc=20),
            event("A", DAY, wbc=9, status="corrected"),
            event("B", DAY, creatinine=1),
            event("B", DAY, merged_into={"patient_id": "A"}),
            b"{nope",
        ],
    )
    pipeline.run("topics", "rebuild")
    after = scored(pipeline)
    assert standing(after) == standing(before) == [("TEST|A", "non-severe"), ("TEST|SEVERE", "severe")]
    assert [risk for risk in after if risk["notify"]] == [risk for risk in before if risk["notify"]]
    assert len(pipeline.read("dead_letters")) == 1


def test_a_rebuild_is_refused_while_a_worker_runs(pipeline):
    pipeline.worker().ready()
    assert "Stop all workers" in pipeline.run("topics", "rebuild", check=False).stderr


def test_a_running_worker_stops_when_its_observations_are_made_anew(pipeline):
    pipeline.send([MILD])
    worker = pipeline.worker()
    pipeline.drain()
    make_anew(pipeline, pipeline.settings.observations_topic)
    assert worker.process.wait(90) == 1
    stops_saying(pipeline.worker(), "cdrisk topics rebuild")


def test_charts_move_to_topics_with_another_partition_count(pipeline):
    scored(pipeline, [MILD, SEVERE])
    cut(pipeline, pipeline.settings.input_topics)
    names = {name: f"{pipeline.variables[name]}-2" for name in ("observations_topic", "ledger_topic", "kafka_group")}
    shared = {name: pipeline.variables[name] for name in ("input_topics", "risks_topic", "dead_letters_topic")}
    with closing(Pipeline(pipeline.settings.kafka_bootstrap, pipeline.folder, 8, **names, **shared)) as moved:
        moved.run("topics", "rebuild")
        risks = scored(moved, [event("MILD", DAY + 1, wbc=30)])
    assert standing(risks) == [("TEST|MILD", "severe"), ("TEST|SEVERE", "severe")]
