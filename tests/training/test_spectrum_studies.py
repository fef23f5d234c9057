from dataclasses import asdict

import numpy as np
import pytest

from cdrisk.cli.demo.spectra import made_up_spectrum
from cdrisk.contracts.errors import Abstention, CdriskError
from cdrisk.contracts.events import Spectrum
from cdrisk.inputs.spectrum import spectrum_features
from cdrisk.inputs.spectrum.charting import charted_spectrum
from cdrisk.inputs.spectrum.drawn import drawn
from cdrisk.training.fitting.trained import declare
from cdrisk.training.recipes.loading import load_cohort
from cdrisk.training.recipes.recipe import load_recipe
from cdrisk.training.study import run_study
from tests.formats.spectra.made_up import bruker, columns, written
from tests.formats.spectra.public import raws
from tests.support import event, json_lines, run_cdrisk, write_events

pytestmark = pytest.mark.slow

LABELS = {"RT027": "027", "RT181": "RT181", "other": "RT106"}


def text_of(spectrum):
    return columns(spectrum.mz, spectrum.intensity)


def lab(folder, isolates):
    """It writes a folder of two made-up replicates for each isolate."""
    kinds = list(LABELS) * (isolates // 3)
    table = "isolate_id,ribotype,spectra\n" + "".join(f"I{n},{LABELS[kind]},I{n}\n" for n, kind in enumerate(kinds))
    files = {
        f"I{n}/{m}.txt": text_of(made_up_spectrum(kind, 2 * n + m)) for n, kind in enumerate(kinds) for m in (0, 1)
    }
    return written(folder, files | {"isolates.csv": table.encode()})


@pytest.fixture(scope="module")
def studies(cohorts):
    def study(name, **changed):
        return run_study(load_recipe(name).model_copy(update={"compare": [], **changed}), cohorts)

    return study


def balanced_accuracy(study):
    """A spectrum that got no call counts as wrong."""
    pooled, y = study.internal[0].own.pooled, study.cohort.y
    right = pooled.rows[pooled.calls == y[pooled.rows]]
    return np.mean(np.bincount(y[right], minlength=y.max() + 1) / np.bincount(y))


def test_a_lab_trains_on_its_isolates_and_the_model_types_new_ones_but_no_other_organism(tmp_path):
    (lab(tmp_path, 18) / "ours.toml").write_text('extends = "ribotype"\ncompare = []\n[learner]\nname = "dblr-fs"\n')
    registry = ("--registry", tmp_path / "models")
    run_cdrisk("models", "init", tmp_path / "models")
    assert "grouped by isolate_id" in run_cdrisk("train", tmp_path / "ours.toml", *registry, "--promote").stdout
    assert "The best discovered markers" in (tmp_path / "models/ribotype/1/card.html").read_text()
    mz, signal = drawn(np.arange(2600, 11000, 290), np.full(29, 30), 2000, 12000)
    spectra = {kind: made_up_spectrum(kind, 1000) for kind in LABELS}
    spectra["stranger"] = Spectrum(mz.tolist(), ((signal + 20) ** 2).tolist())
    events = write_events(tmp_path / "new", [event(name, spectrum=asdict(one)) for name, one in spectra.items()])
    *typed, stranger = json_lines(run_cdrisk("score", events, "--json", *registry).stdout)
    assert [(risk["label"], risk["alert"]) for risk in typed] == [("RT027", True), ("RT181", True), ("other", False)]
    assert {(risk["model"]["name"], risk["model"]["evidence"]) for risk in typed} == {("ribotype", "internal")}
    assert stranger["status"] == "abstained"
    assert "does not look like C. difficile" in stranger["reason"]
    assert "peak, S/N" in run_cdrisk("plot", events, "--model", "ribotype", *registry).stdout


def test_training_has_the_features_of_serving_and_keeps_an_isolates_spectra_together(tmp_path):
    cohort = load_cohort(load_recipe("ribotype"), lab(tmp_path, 6))
    assert cohort.groups.tolist() == np.repeat(range(6), 2).tolist()
    specs = declare(cohort, cohort.labelled)["spectrum"]
    served = spectrum_features(specs[0], charted_spectrum(made_up_spectrum("RT181", 3)))
    assert np.array_equal(cohort.inputs["spectrum"].matrix(specs)[3], served)
    shifted = made_up_spectrum("RT181", 3)
    moved = spectrum_features(
        specs[0], charted_spectrum(Spectrum([mz * 1.0008 for mz in shifted.mz], list(shifted.intensity)))
    )
    assert np.corrcoef(served, moved)[0, 1] > 0.999


def test_a_flat_line_is_left_out_and_a_damaged_file_stops_training_by_name(tmp_path):
    written(lab(tmp_path, 6), {"I0/2.txt": columns(2000.5 + np.arange(9000), np.zeros(9000))})
    assert load_cohort(load_recipe("ribotype"), tmp_path).left_out() == {"the spectrum is a flat line": 1}
    written(tmp_path, bruker("I1/0_A1/1/1SLin", [1, 2]))
    with pytest.raises(CdriskError, match="I1, 0_A1/1/1SLin/fid: the fid is truncated"):
        load_cohort(load_recipe("ribotype"), tmp_path)


def test_the_outbreak_strain_is_told_apart_and_both_published_markers_are_discovered(studies):
    study = studies("ecoli-outbreak")
    assert balanced_accuracy(study) >= 0.99
    found = np.array(study.trained.specs["spectrum"][0].markers)
    assert all(np.abs(found / published - 1).min() < 500e-6 for published in (6711, 10883))


def test_species_are_told_apart_and_c_difficile_is_none_of_them(studies, cohorts):
    study = studies("species-spectra")
    assert balanced_accuracy(study) == 1
    for raw in raws(cohorts / "cdiff-spectra"):
        with pytest.raises(Abstention, match="does not look like"):
            spectrum_features(
                study.trained.specs["spectrum"][0], charted_spectrum(Spectrum(raw.mz.tolist(), raw.intensity.tolist()))
            )


def test_twenty_strains_are_told_apart_even_counting_no_calls_as_wrong(studies):
    assert balanced_accuracy(studies("strain-spectra")) >= 0.94
