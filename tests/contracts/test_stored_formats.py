"""What users have stored must open in every release. Never edit a `version-N` folder: add the next."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from cdrisk.contracts.errors import CdriskError, Refused
from cdrisk.contracts.observations import Identity
from cdrisk.models.registry import Registry
from cdrisk.stream.bus import partition_of, patient_key
from cdrisk.stream.packing import record_of
from cdrisk.stream.stored import chart_updates, ledger_entry
from tests.feeds import fold, serving
from tests.support import DAY_0, as_json

FOLDER = Path(__file__).parent / "version-1"


def records(name, folder=FOLDER):
    lines = (folder / name).read_bytes().splitlines()
    return [SimpleNamespace(topic="topic", partition=0, offset=0, timestamp=5_000, value=line) for line in lines]


def updates(folder=FOLDER):
    return [update for record in records("observations.jsonl", folder) for update in chart_updates(record)]


def test_ledger_entries_of_version_1_open_whole_and_their_alerts_count_as_paged():
    for record in records("ledger.jsonl"):
        entry, written = ledger_entry(record), json.loads(record.value)
        assert as_json([entry.patient, entry.alias, entry.reversed]) == [
            written[k] for k in ("patient", "alias", "reversed")
        ]
        assert [[one.question, state.episode_id] for state in entry.alerts for one in state.grounds] == written[
            "alerts"
        ]
        assert all((state.status, state.has_paged, state.noticed_at) == ("open", True, 5) for state in entry.alerts)


def test_ledger_entries_and_context_of_version_2_are_written_as_they_open():
    folder = FOLDER.with_name("version-2")
    for record in records("ledger.jsonl", folder):
        assert as_json(ledger_entry(record)) == json.loads(record.value)
    [record] = records("context.jsonl", folder)
    assert record_of(chart_updates(record)) == record.value


def test_observations_of_version_1_open_whole():
    kinds = set()
    for record, update in zip(records("observations.jsonl"), updates(), strict=True):
        opened = as_json(update) | {"format_version": 1}
        opened = {"observations": [], "via": []} | opened
        for one, written in zip(update.observations, opened["observations"], strict=True):
            if one.profile:
                written["profile"] = {k: v for k, v in as_json(one.profile.as_sent()).items() if v is not None}
            if one.spectrum:
                written["spectrum"] = as_json(one.spectrum.as_sent())
            written.setdefault("status", "final")
            kinds.add(one.analyte)
        assert opened == json.loads(record.value)
    assert {"profile", "spectrum", "wbc"} <= kinds


def test_observations_of_version_2_hold_the_same_updates_and_are_written_alike():
    [record] = records("observations.jsonl", FOLDER.with_name("version-2"))
    assert chart_updates(record) == updates()
    assert record_of(updates()) == record.value


def test_a_record_of_a_later_version_stops_the_worker_and_one_of_none_is_refused():
    [record] = records("observations.jsonl", FOLDER.with_name("version-2"))
    record.value = record.value.replace(b'"format_version":2', b'"format_version":3')
    with pytest.raises(CdriskError, match="newer release"):
        chart_updates(record)
    record.value = b'{"updates":[]}'
    with pytest.raises(Refused, match="only cdrisk may write"):
        chart_updates(record)


def test_a_registry_and_observations_of_version_1_still_give_their_answer():
    registry = Registry(FOLDER / "registry")
    assert (registry.versions("toy"), registry.active("toy")) == (["1", "2"], "1")
    log = [(update, DAY_0.timestamp()) for update in updates()]
    last = fold(log, serving(registry))[-1]
    assert (last["patient_id"], last["episode_id"], last["score"]) == ("A", "2026-03-01T08:00:00Z", pytest.approx(0.55))


def test_a_manifest_of_version_1_opens_as_it_was_written_and_promises_no_range():
    written = json.loads((FOLDER / "registry/toy/1/manifest.json").read_text())
    manifest = Registry(FOLDER / "registry").load("toy", "1").manifest
    assert manifest.model_dump(mode="json", exclude_unset=True) == written
    assert manifest.inputs[0].held_within is None


def test_a_registry_of_version_2_opens_with_its_ranges_and_gives_its_answer():
    [model] = Registry(FOLDER.with_name("version-2") / "registry").serving()
    assert (model.manifest.format_version, model.manifest.inputs[0].held_within) == (2, (8, 40))
    assert model.run(np.array([[2.0], [20], [90]]))[0][:, 0] == pytest.approx([0.16, 0.4, 0.8])


def test_a_patient_stays_under_one_key_and_in_one_partition():
    keys = [patient_key(Identity(*who)) for who in (("A123", "GENHOSP"), ("b|c", "a"), ("c", "a|b"))]
    assert keys == [b"GENHOSP|A123", b"a|b|c", b"a\\|b|c"]
    assert [partition_of(key, 1000) for key in keys] == [771, 2, 532]
