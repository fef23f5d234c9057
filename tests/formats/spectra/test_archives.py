import pytest
from click.testing import CliRunner

from cdrisk.cli.main import cdrisk
from cdrisk.contracts.errors import Reason
from cdrisk.contracts.site import Site
from cdrisk.formats.readers import read
from cdrisk.formats.source import Context, Source
from cdrisk.formats.spectra.archives import kept_apart
from tests.formats.spectra.made_up import (
    COUNTS,
    bruker,
    columns,
    decoded,
    mzml,
    mzml_spectrum,
    observations,
    samples_of,
    written,
    zipped,
)
from tests.support import json_lines

WHO = {"patient_id": "P1", "collected_at": "2026-03-01T08:00:00Z"}


def text(shift):
    return {"1.txt": columns(counts=COUNTS + shift)}


def flex(shift):
    return bruker("1/0_A1/1/1SLin", COUNTS + shift)


def decoded_together(paths, sheet=None):
    return [decoded(path, sheet=sheet, together=frozenset(paths)) for path in paths]


@pytest.mark.parametrize("export", [text, flex])
@pytest.mark.parametrize(
    ("zips", "given", "samples"),
    [
        (["a.zip", "b.zip"], ["a.zip", "b.zip"], ["a.zip/1", "b.zip/1"]),
        (["in/a.zip", "in/b.zip"], ["in"], ["a.zip/1", "b.zip/1"]),
        (["in/a.zip", "b.zip"], ["in", "b.zip"], ["a.zip/1", "b.zip/1"]),
    ],
)
def test_one_name_in_two_zips_is_two_isolates(tmp_path, monkeypatch, export, zips, given, samples):
    monkeypatch.chdir(written(tmp_path, {name: zipped(export(n)) for n, name in enumerate(zips)}))
    done = CliRunner().invoke(cdrisk, ["score", *given, "--json"])
    assert sorted(risk["patient_id"] for risk in json_lines(done.stdout)) == samples


def test_zips_of_one_name_are_told_apart_by_their_paths(tmp_path):
    written(tmp_path, {"A/run.zip": zipped(flex(0)), "B/run.zip": zipped(flex(1))})
    assert samples_of(decoded(tmp_path)) == [f"{tmp_path}/{folder}/run.zip/1" for folder in "AB"]


def test_a_zip_that_changes_is_compared_anew(tmp_path):
    written(tmp_path, {"a.zip": zipped(text(0)), "b.zip": zipped({"2.txt": columns(counts=COUNTS + 1)})})
    assert samples_of(decoded(tmp_path)) == ["1", "2"]
    written(tmp_path, {"b.zip": zipped(text(1))})
    assert samples_of(decoded(tmp_path)) == ["a.zip/1", "b.zip/1"]


@pytest.mark.parametrize("export", [text, flex])
@pytest.mark.parametrize("zips", [["a.zip", "b.zip"], ["A/run.zip", "B/run.zip"]])
def test_a_sheet_that_lists_only_the_shared_name_gets_neither(tmp_path, export, zips):
    written(tmp_path, {name: zipped(export(n)) for n, name in enumerate(zips)})
    for found in decoded_together([tmp_path / name for name in zips], {"1": WHO}):
        assert (found.updates, [refusal.reason for refusal in found.refusals]) == ([], [Reason.AMBIGUOUS])


def test_a_sheet_joins_two_zips_by_a_specimen_id(tmp_path):
    written(tmp_path, {"a.zip": zipped(text(0)), "b.zip": zipped(text(1))})
    sheet = dict.fromkeys(["a.zip/1", "b.zip/1"], WHO | {"specimen_id": "CD-7"})
    assert samples_of(decoded(tmp_path, sheet=sheet)) == ["CD-7", "CD-7"]


def test_each_record_has_its_own_isolates_and_a_copy_has_the_same():
    spots = {f"1_0_A{n}.txt": columns(counts=COUNTS + n) for n in (1, 2)}
    records = [zipped(spots), zipped(spots | {"notes.txt": b"packed again"}), zipped(text(3))]
    (one, replicate), again, [other] = (samples_of(decoded(record, name="")) for record in records)
    assert [one, one] == [one, replicate] == again
    assert one != other
    assert {found.patient.patient_id for found in decoded(records[0], name="").updates} == {"1"}


def test_a_record_that_is_cut_short_keeps_the_spectra_before_the_cut():
    found = decoded(mzml(mzml_spectrum(), mzml_spectrum(counts=COUNTS + 1))[:-60], name="")
    assert (len(observations(found)), [one.reason for one in found.refusals]) == (1, [Reason.MALFORMED])


@pytest.mark.parametrize(("sheet", "count"), [(None, 2), ({"1": WHO}, 1)])
def test_two_deliveries_share_a_specimen_only_by_a_sheet(sheet, count):
    deliveries = (read(Source(columns(counts=COUNTS + n), "1.txt"), Context(Site(), sheet)) for n in (0, 1))
    events = [event for items in deliveries for event in kept_apart([item.event for item in items])]
    assert len({event.specimen_id for event in events}) == count
