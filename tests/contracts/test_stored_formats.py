"""What users have stored must open in every release. Never edit a `version-N` folder: add the next."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from cdrisk.contracts.observations import ChartUpdate, Identity, LedgerEntry
from cdrisk.models.registry import Registry
from cdrisk.stream.bus import partition_of, patient_key
from cdrisk.stream.stored import stored
from tests.feeds import fold, serving
from tests.support import DAY_0, as_json

FOLDER = Path(__file__).parent / "version-1"


def lines(name):
    return (FOLDER / name).read_text().splitlines()


def opened(kind, line):
    return stored(kind, SimpleNamespace(topic="topic", partition=0, offset=0, value=line.encode()))


@pytest.mark.parametrize(("kind", "name"), [(ChartUpdate, "observations.jsonl"), (LedgerEntry, "ledger.jsonl")])
def test_records_of_version_1_open_whole_and_are_written_alike(kind, name):
    for line in lines(name):
        assert as_json(opened(kind, line)) == json.loads(line)


def test_a_registry_and_observations_of_version_1_still_give_their_answer():
    registry = Registry(FOLDER / "registry")
    assert (registry.versions("toy"), registry.active("toy")) == (["1", "2"], "1")
    log = [(opened(ChartUpdate, line), DAY_0.timestamp()) for line in lines("observations.jsonl")]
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
