"""Many chart updates share a record, and each still ends by itself."""

import base64
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Refused
from cdrisk.contracts.observations import ChartUpdate, Identity
from cdrisk.stream.bus import partition_of, patient_key
from cdrisk.stream.packing import MOST_UPDATES, OVERHEAD_BYTES, Packer
from cdrisk.stream.stored import chart_updates
from cdrisk.stream.topics import Layout
from tests.feeds import by_patient, reported_feed
from tests.services import Pipeline
from tests.stream.support import scored, standing
from tests.support import event, json_lines, run_cdrisk, write_events


@pytest.mark.parametrize("record_bytes", [OVERHEAD_BYTES + 1000, 12 * limits.MIB])
def test_each_update_reaches_its_partition_once_in_order_and_within_the_limits(record_bytes):
    updates = [ChartUpdate(f"e{n}", Identity(f"P{n % 40}", "TEST")) for n in range(2000)]
    packer, found = Packer("topic", Layout(3, 3, record_bytes)), {0: [], 1: [], 2: []}
    for update in updates:
        packer.add(update)
    for message in packer.messages():
        found[message.partition] += (own := chart_updates(SimpleNamespace(value=message.value)))
        assert 0 < len(own) <= MOST_UPDATES
        assert len(message.value) + 1000 < record_bytes
    assert found == {n: [one for one in updates if partition_of(patient_key(one.patient), 3) == n] for n in range(3)}


def test_an_update_that_fits_no_record_is_refused():
    with pytest.raises(Refused, match="does not fit"):
        Packer("topic", Layout(1, 1, OVERHEAD_BYTES + 100)).add(ChartUpdate("e" * 100, Identity("P", "")))


def test_a_refused_update_has_its_own_letter_and_its_neighbours_are_used(broker, tmp_path):
    pipeline = Pipeline(broker.bootstrap, tmp_path, partitions=1)
    merges = [event("OLD", merged_into={"patient_id": survivor}) for survivor in ("A", "B", "C")]
    around = [event(patient, cdiff_naat="positive", wbc=30) for patient in "XY"]
    try:
        assert standing(scored(pipeline, [around[0], *merges, around[1]])) == [
            ("TEST|X", "severe"),
            ("TEST|Y", "severe"),
        ]
        assert [len(record["updates"]) for record in pipeline.read("observations")] == [5, 1]
        letters = pipeline.read("dead_letters")
        assert [(one["offset"], one["update"], one["reason"]) for one in letters] == [
            (0, 2, "ambiguous"),
            (0, 3, "ambiguous"),
        ]
        payloads = [json.loads(base64.urlsafe_b64decode(one["payload"]))["updates"] for one in letters]
        assert [[one["merge"]["survivor"]["patient_id"] for one in own] for own in payloads] == [["B"], ["C"]]

        source = f"{pipeline.settings.observations_topic}:0:0#2"
        assert "Sent 1 records" in pipeline.run("dead-letters", "resend", source).stderr
        assert [len(record["updates"]) for record in pipeline.read("observations")] == [5, 1, 1]
        [left] = json_lines(pipeline.run("dead-letters", "list", "--details", "--json").stdout)
        assert (left["update"], left["patients"]) == (3, ["OLD"])
    finally:
        pipeline.close()


def test_a_replay_equals_what_the_stream_emits_for_the_same_order(broker, tmp_path):
    """Merges are left out, as a chart that moves through Kafka may be overtaken there by a later result."""
    events = [one for one in reported_feed(1500, 3) if "merged_into" not in one]
    events.sort(key=lambda one: one["reported_at"])
    replayed = run_cdrisk("replay", write_events(tmp_path / "feed.jsonl", events), "--json", check=False).stdout
    pipeline = Pipeline(broker.bootstrap, tmp_path)
    try:
        pipeline.send(events, partition=0)
        streamed = scored(pipeline)
    finally:
        pipeline.close()

    def without_clocks(risks):
        """A window that has closed by the stream's clock was still open by the replay's.

        Only the first page is compared, as an escalation depends on the hours since the last.
        """
        first_pages = {}
        for risk in risks:
            first_pages.setdefault(risk["notify"] and (risk["patient_id"], risk["episode_id"]), risk["risk_id"])
            risk["notify"] &= risk["risk_id"] == first_pages.get((risk["patient_id"], risk["episode_id"]))
            del risk["issued_at"]
            if risk["reason"]:
                risk["reason"], risk["risk_id"] = risk["reason"].replace(", and that window has closed", ""), None
        return by_patient(risks)

    assert without_clocks(json_lines(replayed)) == without_clocks(streamed)
    assert len(streamed) > 500
    assert sum(risk["notify"] for risk in streamed) > 100


def test_charts_and_merges_of_version_1_carry_on_beside_new_records(broker, tmp_path):
    released = Path(__file__).parents[1] / "contracts" / "version-1"
    pipeline = Pipeline(broker.bootstrap, tmp_path, partitions=1, registry=released / "registry")
    try:
        scored(pipeline)
        # The last record is the one that the merge makes, which the worker writes anew.
        pipeline.send(
            (released / "observations.jsonl").read_bytes().splitlines()[:-1], pipeline.settings.observations_topic
        )
        assert scored(pipeline)[-1]["score"] == pytest.approx(0.55)
        last = scored(pipeline, [event("B", specimen_id="S2", wbc=30)])[-1]
        assert [record["format_version"] for record in pipeline.read("observations")] == [1] * 6 + [2] * 3
    finally:
        pipeline.close()
    assert (last["patient_id"], last["score"] > 0.55) == ("A", True)
    assert {one["analyte"] for one in last["basis"]} == {"cdiff_naat", "wbc", "creatinine", "profile"}
