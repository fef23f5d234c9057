import json
import re

import pytest
from playwright.sync_api import expect

from cdrisk.cli.demo.spectra import made_up_spectrum
from cdrisk.contracts.manifest import Manifest
from cdrisk.models.registry import GRAPH, MANIFEST, Registry
from tests.api.console.steps import MARKUP, NARROW, assert_accessible, choose, file, opened, recent, risk, score
from tests.formats.spectra.made_up import bruker, columns, written, zipped
from tests.services import Process
from tests.support import json_lines, run_cdrisk, timeless

pytestmark = pytest.mark.slow


@pytest.fixture
def page(visit, server):
    return visit(server.url, "files")


def drop(page, *paths):
    """Drop as a file manager does, because a DataTransfer made by a script cannot hold a folder."""
    box, devtools = page.get_by_text("Drop files").bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": box["x"], "y": box["y"], "data": data})
    expect(page.get_by_role("button", name="Remove")).to_have_count(len(paths))


def test_files_are_scored_together_alerts_first_and_each_refusal_names_its_file(page):
    stool = [recent(patient, cdiff_naat="positive") for patient in ("A-MILD", "B-SEVERE")]
    blood = [recent("A-MILD", wbc=8, creatinine=1), recent("B-SEVERE", wbc=19, creatinine=1)]
    blood.append(recent("C", results=[{"analyte": "wbc", "value": 9, "unit": "furlongs"}, {"analyte": MARKUP}]))
    choose(page, [file("stool.jsonl", stool), file("<b>blood.jsonl", blood)])
    results = score(page)
    expect(results.get_by_role("heading", level=2)).to_have_text(["B-SEVERE TEST", "A-MILD TEST"])
    expect(results).to_contain_text("<b>blood.jsonl, line 3: wbc has an unknown unit")
    expect(results.locator("details", has_text="Passed over")).to_contain_text(MARKUP)
    expect(results.locator("img, b")).to_have_count(0)
    page.get_by_role("button", name="Remove <b>blood.jsonl").click()
    expect(page.get_by_role("article")).to_have_count(0)
    expect(score(page)).not_to_contain_text("Alert")


def test_a_file_of_no_use_and_no_file_at_all_are_explained(page):
    expect(score(page)).to_contain_text("Choose or drop a file first")
    choose(page, [file("notes.json", "{oops")])
    expect(score(page)).to_contain_text(re.compile("No risk could be given.*notes.json: this is not JSON"))


def test_a_long_report_comes_a_page_at_a_time(page):
    choose(page, [file("ward.jsonl", [recent(f"P{n}", cdiff_naat="positive") for n in range(60)])])
    expect(score(page)).to_contain_text("No risk could be given")
    page.get_by_role("button", name="Show more (10 patients left)").click()
    expect(page.get_by_role("article")).to_have_count(60)


def test_a_table_is_read_with_its_sample_sheet_and_taxonomy(page):
    choose(page, [file("stool.shared", "label\tGroup\tnumOtus\tOtu1\tOtu2\n0.03\tS1\t2\t4000\t1000\n")])
    taxonomy = "Feature ID\tTaxon\nOtu1\tg__Enterococcus\nOtu2\tg__Bacteroides\n"
    page.get_by_label("Taxonomy").set_input_files(file("taxonomy.tsv", taxonomy))
    sheet = "sample_id,patient_id,collected_at\nS1,SHEET-7,2026-03-01T08:00:00Z\n"
    page.get_by_label("Sample sheet").set_input_files(file("sheet.csv", sheet))
    stool = recent("SHEET-7", cdiff_naat="positive", authority=None, collected_at="2026-03-01T08:00:00Z")
    choose(page, [file("stool.jsonl", [stool])])
    page.get_by_role("combobox", name="Model").select_option("cdi-severity")
    score(page)
    expect(page.get_by_role("article")).to_have_count(1)
    expect(opened(risk(page, "Risk of ICU", "SHEET-7")).get_by_role("row", name="Enterococcus")).to_contain_text("80%")


def test_a_spectrum_is_drawn_with_its_markers(visit, server):
    page = visit(server.url, "files", viewport=NARROW)
    spectrum = made_up_spectrum("RT027", 1)
    choose(page, [file("isolate-4.txt", columns(spectrum.mz, spectrum.intensity).decode())])
    expect(score(page)).to_contain_text(re.compile("isolate-4 sample, matched to no patient.*Alert: RT027"))
    plot = page.get_by_role("img", name="Spectrum 1 of 1")
    assert plot.evaluate("image => image.decode().then(() => image.naturalWidth)")
    assert "m/z 3353" in plot.evaluate("image => decodeURIComponent(image.src)")
    assert_accessible(page)


@pytest.mark.parametrize("way", ["dropped", "chosen", "zipped"])
def test_a_bruker_folder_gives_what_the_command_line_gives(page, tmp_path, way):
    # A browser lists fewer entries of a folder at once.
    files = {name: data for n in range(105) for name, data in bruker(f"cepa-ñ{n}/0_A1/1/1SLin").items()}
    folder = written(tmp_path / "plate", files)
    (tmp_path / "plate.zip").write_bytes(zipped(files))
    if way == "chosen":
        choose(page, folder, "Choose a folder")
    else:
        drop(page, folder if way == "dropped" else tmp_path / "plate.zip")
    with page.expect_response("**/v1/report") as answered:
        expect(score(page)).to_contain_text("cepa-ñ0")
    risks = answered.value.json()["risks"]
    assert len(risks) == 105
    assert timeless(risks) == timeless(json_lines(run_cdrisk("score", folder, "--json").stdout))


def test_markup_in_a_taxon_name_stays_text_and_too_large_a_file_is_explained(visit, tmp_path):
    taxon, shipped, registry = "<img/src=x/onerror=alert(1)>", Registry(), Registry(tmp_path)
    files = shipped.files(*shipped.resolve("cdi-severity"))
    renamed = files[MANIFEST].decode().replace('"Enterococcus"', json.dumps(taxon))
    registry.promote("cdi-severity", registry.publish(Manifest.model_validate_json(renamed), files[GRAPH]).version)
    profile = {"method": "16s", "abundances": {taxon: 4000, "Bacteroides": 1000}}
    with Process(tmp_path, "serve", registry=tmp_path, max_body_bytes=100_000) as server:
        page = visit(server.url, "files")
        choose(page, [file("stool.jsonl", [recent("P1", cdiff_naat="positive", profile=profile)])])
        results = score(page)
        expect(results.get_by_role("row", name=taxon)).to_contain_text("80%")
        expect(results.locator("img")).to_have_count(0)
        choose(page, [file("large.txt", "x" * 5_000_000)])
        expect(score(page)).to_contain_text("The body is over 100,000 bytes")
