import json
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest

from cdrisk.contracts.errors import CdriskError
from cdrisk.models.active import ActiveModels
from cdrisk.models.registry import Registry
from tests.support import event, json_lines, run_cdrisk, write_events
from tests.toy_models import WBC, publish_toy


@pytest.fixture
def registry(tmp_path):
    made = Registry(tmp_path / "registry")
    publish_toy(made, "toy", [WBC], [0.01])
    publish_toy(made, "toy", [WBC], [0.02], promote=False)
    return made


def test_publishing_never_changes_a_version_or_what_serves(registry):
    first = registry.files("toy", "1")
    with ThreadPoolExecutor(4) as pool:
        published = list(pool.map(lambda _: publish_toy(registry, "toy", [WBC], [0.03], promote=False), range(4)))
    assert sorted(manifest.version for manifest in published) == ["3", "4", "5", "6"]
    assert (registry.files("toy", "1"), registry.active("toy")) == (first, "1")


@pytest.mark.slow
def test_promotion_and_rollback_change_the_answer(registry, tmp_path):
    events = write_events(tmp_path / "events.jsonl", [event(cdiff_naat="positive", wbc=10)])

    def scores_after(*command):
        run_cdrisk("models", *command, "--registry", registry.root)
        return [
            r["score"] for r in json_lines(run_cdrisk("score", events, "--json", "--registry", registry.root).stdout)
        ]

    assert scores_after("promote", "toy") == [0.2]
    assert scores_after("rollback", "toy") == [0.1]
    assert scores_after("rollback", "toy") == []


DAMAGE = {
    "a changed graph": ("model.onnx", lambda path: path.write_bytes(path.read_bytes()[:-1])),
    "a changed threshold": ("manifest.json", lambda path: path.write_text(path.read_text().replace("0.5", "0.9"))),
    "no graph": ("model.onnx", lambda path: path.unlink()),
    "no digests": ("SHA256SUMS", lambda path: path.write_text("")),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_model_is_refused_by_name(registry, damage):
    file, spoil = DAMAGE[damage]
    spoil(registry.root / "toy" / "2" / file)
    with pytest.raises(CdriskError, match="Model toy version 2 is refused"):
        registry.promote("toy", "2")
    assert registry.active("toy") == "1"


@pytest.mark.slow
def test_verify_names_the_damaged_version_and_fails(registry):
    (registry.root / "toy" / "2" / "model.onnx").write_bytes(b"")
    done = run_cdrisk("models", "verify", "--registry", registry.root, check=False)
    assert (done.returncode, done.stdout) == (1, "toy@1 is sound\n")
    assert "toy version 2" in done.stderr


def test_a_model_is_published_in_the_present_format_and_a_later_format_is_refused(registry):
    assert publish_toy(registry, "toy", [WBC], [0.01], format_version=1).format_version == 2
    folder = registry.root / "toy" / "3"
    old = (folder / "manifest.json").read_bytes()
    new = old.replace(b'"format_version": 2', b'"format_version": 3')
    (folder / "manifest.json").write_bytes(new)
    digests = (folder / "SHA256SUMS").read_text()
    (folder / "SHA256SUMS").write_text(digests.replace(sha256(old).hexdigest(), sha256(new).hexdigest()))
    with pytest.raises(CdriskError, match="a newer release"):
        registry.load("toy", "3")


def test_a_model_that_misses_its_golden_rows_is_refused(registry):
    with pytest.raises(CdriskError, match="golden"):
        publish_toy(registry, "toy", [WBC], [0.01], golden=[{"features": [1], "scores": [0.0101]}])


@pytest.mark.slow
def test_a_synthetic_model_cannot_be_promoted_nor_served_through_a_forged_pointer(registry, tmp_path):
    publish_toy(registry, "made-up", [WBC], [0.01], evidence="synthetic", promote=False)
    with pytest.raises(CdriskError, match="synthetic"):
        registry.promote("made-up", "1")
    (registry.root / "made-up" / "active.json").write_text(json.dumps({"promoted": ["1"]}))
    events = write_events(tmp_path / "events.jsonl", [event(cdiff_naat="positive", wbc=10)])
    assert "synthetic" in run_cdrisk("score", events, "--registry", registry.root, check=False).stderr


def test_a_model_that_would_break_its_question_cannot_be_promoted(registry):
    with pytest.raises(CdriskError, match="disagree on when toy applies"):
        publish_toy(registry, "other", [WBC], [0.01], applies="markers")


@pytest.mark.parametrize("reference", ["../registry/toy", "toy@../toy/1", "toy@3", ""])
def test_a_reference_cannot_leave_the_registry(registry, reference):
    with pytest.raises(CdriskError, match="no such"):
        registry.resolve(reference)


def test_a_serving_model_outlives_a_broken_candidate_and_a_vanished_registry(registry):
    active = ActiveModels(registry)
    active.refresh()
    registry.promote("toy", "2")
    (registry.root / "toy" / "2" / "model.onnx").write_bytes(b"")
    active.refresh()
    assert (active.models["toy"].ref.version, list(active.failures)) == ("1", ["toy"])
    registry.root.rename(registry.root.with_name("unmounted"))
    active.refresh()
    assert (active.models["toy"].ref.version, list(active.failures)) == ("1", ["registry"])
