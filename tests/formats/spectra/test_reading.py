import gzip
import json
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_BZIP2

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.source import Source
from cdrisk.formats.spectra import files
from cdrisk.formats.spectra.columns import read_columns
from cdrisk.formats.spectra.reader import recognises
from tests.formats.spectra.made_up import (
    COUNTS,
    MZ,
    bruker,
    columns,
    decoded,
    mzml,
    mzml_spectrum,
    mzxml,
    observations,
    samples_of,
    written,
    zipped,
)

FID = "S1/0_A1/1/1SLin/fid"
UUID = "11111111-2222-3333-4444-555555555555"
WHEN = {"collected_at": "2026-03-01T08:00:00Z"}

SAME_SPECTRUM = {
    "spaces": columns(),
    "tabs under a comment": b"# m/z\tintensity\n" + columns(line="{}\t{:g}\r\n"),
    "commas, a title and a mark": b"\xef\xbb\xbfPlate 7\n\nmass,intensity\n" + columns(line="{},{:g}\n") + b",\n",
    "semicolons and decimal commas": columns(line="{};{:g}\n").replace(b".", b","),
    "tabs and decimal commas": columns(line="{}\t{:g}\n").replace(b".", b","),
    "quoted decimal commas": columns(line='"{}",{:g}\n').replace(b".", b","),
    "falling masses": columns(MZ[::-1], COUNTS[::-1]),
    "intensity first": b"Intensity,m/z\n" + columns(line="{1:g},{0}\n"),
    "gzip": gzip.compress(columns(), mtime=0),
    "mzML": mzml(),
    "plain mzML": mzml(mzml_spectrum(packing=1000576)),
    "mzML with a group of terms": mzml(
        mzml_spectrum().replace('<cvParam accession="MS:1000523"/>', '<referenceableParamGroupRef ref="g"/>'),
        head='<referenceableParamGroup id="g"><cvParam accession="MS:1000523"/></referenceableParamGroup>',
    ),
    "mzML with wrapped lines": mzml().replace(b"<binary>eJ", b"<binary>\n  eJ\n  "),
    "mzXML": mzxml(),
    "packed 64-bit mzXML": mzxml(64, packed=True),
    "zipped text": zipped({"S1.txt": columns(), "__MACOSX/._S1.txt": b"\0\5"}),
}


@pytest.mark.parametrize("form", SAME_SPECTRUM)
def test_every_form_of_a_spectrum_gives_the_same_numbers_and_event_id(form):
    found = decoded(SAME_SPECTRUM[form])
    [one] = observations(found)
    assert not found.refusals
    assert (one.spectrum.mz.tolist(), one.spectrum.intensity.tolist()) == (MZ.tolist(), COUNTS.tolist())
    assert one.event_id == observations(decoded(columns()))[0].event_id


@pytest.mark.parametrize("changed", [{}, {"BYTORDA": 1}, {"DW": "2,0"}])
def test_a_fid_is_calibrated_by_its_acqu(changed):
    [one] = observations(decoded(zipped(bruker(counts=COUNTS - 100, **changed))))
    assert one.spectrum.mz == pytest.approx(((20000 + 2 * np.arange(40)) / 500) ** 2)
    assert one.spectrum.intensity.tolist() == np.maximum(COUNTS - 100, 0).tolist()
    assert one.collected_at.isoformat() == "2026-03-01T08:30:00+00:00"


def test_a_folder_its_zip_and_its_lone_fid_give_one_event(tmp_path):
    export = bruker(counts=[ord("{"), *COUNTS[1:]])
    written(tmp_path, {f"run/{name}": data for name, data in export.items()} | {"zips/a.zip": zipped(export)})
    given = [tmp_path / "run", tmp_path / "run/S1/0_A1", tmp_path / "run" / FID, tmp_path / "zips", zipped(export)]
    first, *others = (decoded(one).updates for one in given)
    assert [update.patient.patient_id for update in first] == ["S1"]
    assert others == [first] * 4


@pytest.mark.parametrize(
    ("folders", "samples"),
    [
        (["A/0_A1/1/1SLin", "A/0_A2/1/1SLin", "B/0_A3/2/1SLin"], ["A", "A", "B"]),
        (["D2/A/0_A1/1/1SLin", "D3/A/0_A1/1/1SLin"], ["A", "A"]),
        (["A/D2/0_A1/1/1SLin", "B/D2/0_A1/1/1SLin"], ["A/D2", "B/D2"]),
        (["0_A1/1/1SLin"], ["upload"]),
        (["bare"], ["bare"]),
    ],
)
def test_samples_are_named_by_their_folders_and_never_mixed_up(folders, samples):
    export = {name: data for n, folder in enumerate(folders) for name, data in bruker(folder, COUNTS + n).items()}
    assert samples_of(decoded(zipped(export), "upload.zip")) == samples


def test_files_of_one_name_in_two_folders_are_two_samples():
    export = zipped({"A/1.txt": columns(), "B/1.txt": columns(counts=COUNTS + 1)})
    assert samples_of(decoded(export)) == ["A/1", "B/1"]
    assert samples_of(decoded(export, sheet={name: {"patient_id": name, **WHEN} for name in "AB"})) == ["A", "B"]


def test_a_biotyper_run_is_named_from_its_run_info(tmp_path):
    listing = json.dumps({"Analytes": [{"AnalyteUid": UUID, "AnalyteId": "CD-17"}]}).encode()
    export = bruker(f"run/{UUID}/0_A1/1/1SLin") | {"run/runInfo.json": listing}
    for one in (zipped(export), written(tmp_path, export) / "run" / UUID):
        assert samples_of(decoded(one)) == ["CD-17"]


def test_exports_of_one_sample_are_replicates_and_a_plate_in_one_mzml_is_not():
    assert samples_of(decoded(mzml(), "S7_0_G10_1_1SLin.mzML")) == ["S7"]
    head = "".join(f'<sourceFile id="{n}" name="fid" location="file://C:\\run\\{n}\\0_A1\\1\\1SLin"/>' for n in "AB")
    plate = mzml(*(mzml_spectrum(attributes=f'sourceFileRef="{n}"') for n in "AB"), head=head)
    assert samples_of(decoded(plate, "plate.mzML")) == ["A", "B"]


def test_a_sample_sheet_maps_samples_and_names_the_one_it_lacks():
    export = bruker("A/D2/0_A1/1/1SLin") | bruker("A/D3/0_A1/1/1SLin", COUNTS + 1) | bruker("B/0_A2/1/1SLin")
    found = decoded(zipped(export), sheet={"A": {"patient_id": "P1", **WHEN}})
    assert [update.patient.patient_id for update in found.updates] == ["P1", "P1"]
    assert samples_of(found) == ["A", "A"]
    assert [(one.reason, one.found) for one in found.refusals] == [(Reason.NO_PATIENT, "B")]


ENTITIES = b'<?xml version="1.0"?><!DOCTYPE mzML [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><mzML>&b;</mzML>'
REFUSED = {
    "the fid is truncated: it has 39 of 40": zipped(bruker(counts=COUNTS[:-1])),
    "longer than its acqu": zipped(bruker(TD=30)),
    "high-precision (HPC) calibration": zipped(bruker(HPClUse="yes", HPClBHi=3000)),
    "cubic (CTOF2) calibration": zipped(bruker(NTBCal="<V1.0CTOF2CalibrationConstants 1 2>")),
    "LIFT": zipped(bruker(SPType=2)),
    "no number for ML1": zipped(bruker(ML1=None)),
    "gives no masses": zipped(bruker(ML1=0)),
    "over 250,000 points": zipped(bruker(TD=10**9)),
    "copy the whole folder": zipped({FID: b"1234"}),
    "this zip file is damaged": zipped(bruker())[:-30],
    "this unpacks to over": zipped(bruker() | {"padding": bytes(70_000_000)}),
    "not packed with deflate": zipped(bruker(), ZIP_BZIP2),
    "within a zip": zipped({"inner.zip": zipped(bruker())}),
    "unpacks to over 33,554,432 bytes": gzip.compress(columns() + b" " * 70_000_000),
    "DOCTYPE or entities": ENTITIES,
    "nests deeper": b"<mzML>" + b"<a>" * 100,
    "damaged or cut short": mzml()[:200],
    "holds no spectrum": b"<mzML></mzML>",
    "list of peaks": mzml(mzml_spectrum(terms=[1000127])),
    "encoding is not supported": mzml(mzml_spectrum(packing=1002312)),
    "not of the stated length": mzml(mzml_spectrum(np.zeros(10**6), np.zeros(10**6), length=40)),
    "an array cannot be decoded": mzml().replace(b"<binary>eJ", b"<binary>AA"),
    "two numbers on each line": columns() + b"2100.5 n/a\n",
    "thousands separator": columns(counts=COUNTS.astype(int), line="{}\t{:,}\n"),
    "not finite": mzml(mzml_spectrum(counts=COUNTS * np.nan)),
    "must be positive and rise": columns() * 2,
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_file_that_cannot_be_trusted_is_refused_by_name(words):
    found = decoded(REFUSED[words])
    assert not found.is_usable
    assert [words in refusal.message for refusal in found.refusals] == [True], found.refusals


def test_a_bad_spectrum_is_named_and_does_not_cost_the_others():
    export = bruker(counts=COUNTS[:9]) | {"S2.mzML": mzml(mzml_spectrum(length=7), mzml_spectrum())}
    found = decoded(zipped(export))
    assert samples_of(found) == ["S2"]
    assert [refusal.where for refusal in found.refusals] == [FID, "S2.mzML, spectrum 1"]


def test_an_uploaded_fid_asks_for_its_folder():
    assert "send a zip" in decoded(bruker()[FID], "fid").refusals[0].message


def test_a_small_file_cannot_unpack_into_endless_points(monkeypatch):
    monkeypatch.setattr(files, "ALWAYS_READ_POINTS", 100_000)
    empty = mzml_spectrum(np.zeros(60_000), np.zeros(60_000))
    assert "unpacks to over 100,000 points" in decoded(mzml(empty, empty)).refusals[0].message


def test_a_folder_that_links_to_itself_is_read_once(tmp_path):
    (written(tmp_path, bruker()) / "S1/loop").symlink_to(tmp_path)
    assert samples_of(decoded(tmp_path)) == ["S1"]


@pytest.mark.parametrize(
    "data",
    [
        b"patient_id,wbc\n" + b"".join(b"%d,%.1f\n" % (1000 + n, 5.5 + n) for n in range(30)),
        b"#OTU ID\tS1\n" + b"".join(b"%d\t%d\n" % (n, n * 7) for n in range(30)),
        b"clade\tS1\nBacteroides\t0.5\nBlautia\t0.5\n",
        zipped({"[Content_Types].xml": b"<Types/>", "xl/notes.txt": columns()}),
        zipped({f"{UUID}/metadata.yaml": b"type: FeatureTable", f"{UUID}/data/table.tsv": columns()}),
    ],
    ids=["results", "otus", "taxa", "xlsx", "qza"],
)
def test_other_readers_files_are_left_to_them(data):
    assert not recognises(Source(data, "file"))


@pytest.mark.slow
@settings(max_examples=400)
@given(
    st.sampled_from([*SAME_SPECTRUM.values(), zipped(bruker(), 0)]),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), st.binary(max_size=4)), min_size=1, max_size=3),
)
def test_a_damaged_file_is_read_or_refused_and_nothing_else(was_read, data, edits):
    for place, cut, added in edits:
        at = int(place * len(data))
        data = data[:at] + added + data[at + cut :]
    spectra = []
    with suppress(Refused):
        spectra += (item for item in files.spectra_in(Source(data, "file")) if isinstance(item, files.Raw))
    was_read.append(bool(spectra))
    assert all(len(one.mz) == len(one.intensity) for one in spectra)


@pytest.mark.slow
@settings(max_examples=200)
@given(st.sampled_from(["TD", "DELAY", "DW", "ML1", "ML2", "ML3"]), st.floats() | st.text("-+.,e0123456789"))
def test_any_calibration_gives_rising_masses_or_a_refusal(was_read, key, value):
    found = decoded(zipped(bruker(**{key: value})))
    was_read.append(not found.refusals)
    assert found.refusals or np.diff(observations(found)[0].spectrum.mz).min() >= 0


@pytest.mark.parametrize("row", ["{} n/a", "{}", "{} 31O", "{} 310 7"])
def test_a_damaged_first_row_is_not_taken_for_a_header(row):
    found = decoded(f"m/z intensity\n{row.format(MZ[0])}\n".encode() + columns(MZ[1:], COUNTS[1:]))
    assert (found.is_usable, [refusal.where for refusal in found.refusals]) == (False, ["line 2"])


@pytest.mark.parametrize("title", ["40", "17 isolates", f"{MZ[0]:.0f}-03-01", f"# {MZ[0]} to {MZ[-1]}"])
def test_a_title_may_start_with_a_number(title):
    assert decoded(f"{title}\n".encode() + columns()).updates == decoded(columns()).updates


def test_files_of_one_name_that_are_given_side_by_side_are_two_samples(tmp_path):
    names = ["A/1.txt", "B/1.txt", "B/2.txt"]
    written(tmp_path, dict.fromkeys(names, columns()))
    paths = [tmp_path / name for name in names]
    samples = [sample for path in paths for sample in samples_of(decoded(path, together=frozenset(paths)))]
    assert [sample.removeprefix(f"{tmp_path}/") for sample in samples] == ["A/1", "B/1", "2"]


@pytest.mark.parametrize("content", [{"1.txt": columns()}, bruker("0_A1/1/1SLin")], ids=["text", "bruker"])
def test_zips_of_one_name_in_two_folders_hold_two_samples(tmp_path, content):
    written(tmp_path, dict.fromkeys(["A/1.zip", "B/1.zip"], zipped(content)))
    paths = frozenset(tmp_path.glob("*/1.zip"))
    samples = [sample for path in sorted(paths) for sample in samples_of(decoded(path, together=paths))]
    assert [sample.removeprefix(f"{tmp_path}/") for sample in samples] == ["A/1", "B/1"]
    assert samples_of(decoded(tmp_path)) == ["A/1", "B/1"]


def test_two_copies_of_a_zip_hold_one_sample(tmp_path):
    written(tmp_path, dict.fromkeys(["A/run.zip", "B/run.zip"], zipped(bruker())))
    assert samples_of(decoded(tmp_path)) == ["S1", "S1"]


@pytest.mark.parametrize("given", [["A", "B"], ["A/1.txt", "B"]])
def test_files_of_one_name_stay_apart_when_their_folders_are_given(tmp_path, monkeypatch, given):
    monkeypatch.chdir(written(tmp_path, dict.fromkeys(["A/1.txt", "B/1.txt", "B/2.txt"], columns())))
    files._folder_counts_of_given.cache_clear()
    paths = list(map(Path, given))
    sources = [Source(b"" if path.is_dir() else path.read_bytes(), path.name, path, frozenset(paths)) for path in paths]
    assert [raw.names[0] for source in sources for raw in files.spectra_in(source)] == ["A/1", "B/1", "2"]


@pytest.mark.slow
@settings(max_examples=300)
@given(st.lists(st.from_regex(r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE][-+]?[0-9]{1,2})?", fullmatch=True)))
def test_text_gives_the_nearest_float_to_each_number(counts):
    counts = ["5000", *counts]
    raw = read_columns("".join(f"{2000 + n}.5 {count}\n" for n, count in enumerate(counts)))
    assert raw.intensity.tolist() == list(map(float, counts))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_long_text_loses_no_point_and_hides_no_bad_row(end):
    mz, counts = 2000.25 + np.arange(9000), np.arange(9000) % 1500
    rows = [f"{at} {count}" for at, count in zip(mz, counts, strict=True)]
    raw = read_columns(end.join(rows))
    assert (raw.mz.tolist(), raw.intensity.tolist()) == (mz.tolist(), counts.tolist())
    rows[8000:8002] = ["10000.25", "500 10001.25 501"]
    assert decoded(end.join(rows).encode()).refusals[0].where == "line 8001"


@pytest.mark.parametrize("title", ["plate", "boîte"])
def test_xml_is_read_in_its_declared_encoding_and_past_its_first_chunk(title):
    head = f"<!-- {title * 300_000} -->"
    data = ('<?xml version="1.0" encoding="ISO-8859-1"?>' + mzml(head=head).decode()).encode("latin-1")
    assert decoded(data).updates == decoded(mzml()).updates
