import gzip
from random import Random

import pytest
from click.testing import CliRunner

from cdrisk.formats.hl7v2 import reader as hl7_reader
from cdrisk.formats.tables import packing
from tests.formats.spectra.made_up import COUNTS, mzml
from tests.fuzz import engine
from tests.fuzz.__main__ import main
from tests.fuzz.engine import Run, fuzz
from tests.fuzz.mutate import Mutator, zip_of
from tests.fuzz.seeds import READERS, hl7, seeds_of, words_of
from tests.fuzz.target import Input, check

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("reader", READERS)
def test_most_seeds_are_read(reader):
    seeds = seeds_of(reader)
    assert sum(bool(check(Input(seed)).updates) for seed in seeds) > 0.8 * len(seeds)


def test_one_seed_gives_one_run_and_it_reaches_new_code():
    # The first run fills caches, whose code the later ones skip.
    _, one, again, other = (fuzz("fhir", seed, 60, executions=150) for seed in (1, 1, 1, 2))
    assert one.corpus == again.corpus != other.corpus
    assert len(one.arcs) > one.seed_arcs


@pytest.mark.parametrize("reader", READERS)
def test_a_fair_share_of_changed_inputs_is_still_read(reader):
    random, seeds = Random(0), [seed for seed in seeds_of(reader) if len(seed) < 20_000]
    mutator = Mutator(random, words_of(reader), seeds)
    changed = [mutator.mutate(random.choice(seeds)) for _ in range(100)]
    assert sum(bool(check(Input(data)).updates) for data in changed if data not in seeds) > 10


def test_a_planted_crash_is_reported_and_can_be_replayed(monkeypatch, tmp_path):
    sound, seeds = hl7_reader.read, hl7()

    def read(source, context):
        if source.data not in seeds:
            raise ZeroDivisionError
        return sound(source, context)

    monkeypatch.setattr(hl7_reader, "read", read)
    done = CliRunner().invoke(main, ["hl7", "--seconds", "1", "--out", str(tmp_path)])
    assert (done.exit_code, "ZeroDivisionError at" in done.output) == (1, True)
    replay = ["--replay", done.output.rpartition("--replay ")[2].strip()]
    assert isinstance(CliRunner().invoke(main, replay).exception, ZeroDivisionError)
    monkeypatch.undo()
    assert CliRunner().invoke(main, replay).exit_code == 0


def test_a_planted_hang_is_reported_even_where_a_librarys_errors_are_caught(monkeypatch):
    def spin(*_):
        while True:
            pass

    monkeypatch.setattr(packing.zipfile, "ZipFile", spin)
    monkeypatch.setattr(engine, "SLOW_SECONDS", 0.3)
    (run := Run()).execute(Input(packing.ZIP))
    assert [kind.split()[0] for kind in run.findings] == ["TooSlow"]


def test_changes_reach_the_numbers_within_containers():
    mutator = Mutator(Random(0), [b"word"], [mzml()])
    for packed in (zip_of({"S1.mzML": mzml()}), gzip.compress(mzml(), mtime=0)):
        changed = [mutator.mutate(packed) for _ in range(100)]
        updates = [update for data in changed for update in check(Input(data)).updates]
        spectra = [one.spectrum for update in updates for one in update.observations if one.spectrum]
        assert any(spectrum.intensity.tolist() != COUNTS.tolist() for spectrum in spectra)
