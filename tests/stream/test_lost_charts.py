import time
from contextlib import suppress

import pytest
from kafka.errors import TopicAlreadyExistsError

from cdrisk.stream import losses
from cdrisk.stream.ledger import Ledger
from cdrisk.stream.topics import create_topics
from tests.feeds import yesterday
from tests.stream.support import cut, paged, scored, standing, stops_saying
from tests.support import event, wait_for

DAY = yesterday()
MILD = event("MILD", DAY, cdiff_naat="positive", wbc=8, creatinine=1)
SEVERE = event("SEVERE", DAY, cdiff_naat="positive", wbc=20)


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
    "ledger": lambda pipeline: make_anew(pipeline, pipeline.settings.ledger_topic),
    "topic and ledger": lambda pipeline: make_anew(
        pipeline, pipeline.settings.observations_topic, pipeline.settings.ledger_topic
    ),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_lost_observations_stop_the_worker_until_they_are_rebuilt(pipeline, loss):
    scored(pipeline, [MILD, SEVERE, event("OLD", DAY, merged_into={"patient_id": "MILD"})])
    LOSSES[loss](pipeline)
    pipeline.send([event("OLD", DAY + 1, wbc=30)])
    stops_saying(pipeline.worker(), "cdrisk topics rebuild")
    resume = ("topics", "resume", "--topic", pipeline.settings.observations_topic, "--from", "earliest")
    assert "cdrisk topics rebuild" in pipeline.run(*resume, check=False).stderr

    assert "Rebuilt 2 charts" in pipeline.run("topics", "rebuild").stderr
    risks = scored(pipeline)
    assert standing(risks) == [("TEST|MILD", "severe"), ("TEST|SEVERE", "severe")]
    assert paged(risks) == ["MILD", "SEVERE"]
    assert scored(pipeline) == risks


def test_where_the_lab_records_are_gone_too_alerts_stand_and_reassurance_does_not(pipeline):
    scored(pipeline, [MILD, SEVERE, event("UNTESTED", DAY, wbc=30)])
    cut(pipeline, pipeline.settings.observations_topic)
    cut(pipeline, pipeline.settings.input_topics)
    assert "2 of them may lack results" in pipeline.run("topics", "rebuild").stderr
    assert standing(scored(pipeline)) == [("TEST|MILD", None), ("TEST|SEVERE", "severe")]
    tested = event("UNTESTED", DAY + 0.2, cdiff_naat="positive", wbc=8, creatinine=1)
    risks = scored(pipeline, [event("MILD", DAY + 1, wbc=30), tested])
    assert standing(risks) == [("TEST|MILD", "severe"), ("TEST|SEVERE", "severe"), ("TEST|UNTESTED", None)]
    assert paged(risks) == ["MILD", "SEVERE"]
    assert scored(pipeline, [event("UNTESTED", DAY + 2.5, creatinine=1.2)]) != risks
    assert ("TEST|UNTESTED", None) in standing(pipeline.read("risks"))


def test_a_rebuild_withdraws_the_risks_of_episodes_and_ids_that_have_moved_meanwhile(pipeline):
    scored(pipeline, [MILD, SEVERE, event("TWIN", DAY, cdiff_naat="positive", wbc=8, creatinine=1)])
    cut(pipeline, pipeline.settings.observations_topic)
    meanwhile = [
        event("MILD", DAY - 0.5, cdiff_naat="positive", wbc=30),
        event("TWIN", DAY, merged_into={"patient_id": "SEVERE"}),
        event("SEVERE", DAY - 0.5, cdiff_naat="positive"),
    ]
    pipeline.send(meanwhile)
    pipeline.send(
        [event("LATE", DAY, cdiff_naat="positive", wbc=20)], timestamp_ms=int((time.time() - 40 * 86_400) * 1000)
    )
    pipeline.run("topics", "rebuild")
    risks = scored(pipeline)
    assert standing(risks) == [("TEST|LATE", "severe"), ("TEST|MILD", "severe"), ("TEST|SEVERE", "severe")]
    assert paged(risks) == ["LATE", "MILD", "SEVERE"]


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


def test_charts_aliases_and_alerts_move_to_a_larger_count_of_partitions(pipeline):
    settings, numbers = pipeline.settings, range(4)
    first = [event(f"A{n}", DAY, cdiff_naat="positive", wbc=8, creatinine=1) for n in numbers]
    first += [event(f"B{n}", DAY, merged_into={"patient_id": f"A{n}"}) for n in numbers]
    first += [event(f"S{n}", DAY, cdiff_naat="positive", wbc=20) for n in numbers]
    scored(pipeline, first)
    cut(pipeline, settings.input_topics)
    with pipeline.bus.admin() as admin:
        admin.create_partitions({settings.observations_topic: 7, settings.ledger_topic: 7})
    wait_for(lambda: len(pipeline.bus.ends(settings.ledger_topic)) == 7)
    resume = pipeline.run("topics", "resume", "--topic", settings.input_topics, "--from", "earliest", check=False)
    assert "cdrisk topics rebuild" in resume.stderr
    assert "may lack" not in pipeline.run("topics", "rebuild").stderr
    risks = scored(pipeline, [event(f"B{n}", DAY + 1, wbc=30) for n in numbers])
    assert paged(risks) == [f"{letter}{n}" for letter in "AS" for n in numbers]
    assert standing(risks) == [(f"TEST|{patient}", "severe") for patient in paged(risks)]


def test_one_cut_partition_is_noticed_where_no_marks_were_kept_as_in_release_0_2_0(pipeline):
    scored(pipeline, [event(f"P{n}", DAY, cdiff_naat="positive") for n in range(30)])
    unmarked = {number: Ledger([], None) for number in range(6)}
    assert losses.lost_partitions(pipeline.bus, unmarked) == set()
    cut(pipeline, pipeline.settings.observations_topic, partition=2)
    assert losses.lost_partitions(pipeline.bus, unmarked) == {2}
