"""Each shipped model scores made-up patients through `cdrisk score`."""

import numpy as np
import pytest
from click.testing import CliRunner

from cdrisk.cli.main import cdrisk
from cdrisk.clinical.wording.phrases import analyte_title
from cdrisk.models.registry import CARD, GRAPH, Registry
from tests.support import event, json_lines, write_events
from tools.shipped_models import ACTIVE, INACTIVE

REGISTRY = Registry()
LAB_MODELS = ["cdi-severity-formula", "cdi-severity-fused"]

DIVERSE = {
    "Bacteroides": 3500, "Faecalibacterium": 1200, "Blautia": 1200, "Roseburia": 700, "Alistipes": 600,
    "Ruminococcus": 500, "Bifidobacterium": 400, "Dorea": 200, "Anaerobutyricum": 300, "Coprococcus": 200,
    "Parabacteroides": 300, "Anaerostipes": 200, "Fusicatenibacter": 150, "Flavonifractor": 30,
}  # fmt: skip
DISTURBED = {
    "Enterococcus": 4500, "Escherichia": 2500, "Lactobacillus": 900, "Clostridioides": 400, "Veillonella": 600,
    "Bacteroides": 300, "Staphylococcus": 100, "Eggerthella": 50,
}  # fmt: skip
COMMENSALS = {
    "Faecalibacterium_prausnitzii": 20, "Eubacterium_rectale": 18, "Bacteroides_uniformis": 16,
    "Alistipes_putredinis": 12, "Bifidobacterium_adolescentis": 12, "Ruminococcus_bromii": 10, "Prevotella_copri": 8,
    "Alistipes_senegalensis": 1, "Bifidobacterium_catenulatum": 2, "Sutterella_wadsworthensis": 1,
}  # fmt: skip
ORAL = {
    "Bacteroides_fragilis": 40, "Ruminococcus_gnavus": 20, "Clostridium_symbiosum": 6, "Clostridium_hathewayi": 6,
    "Clostridium_bolteae": 6, "Fusobacterium_nucleatum": 5, "Streptococcus_anginosus": 5, "Veillonella_atypica": 4,
    "Solobacterium_moorei": 2, "Peptostreptococcus_stomatis": 2, "Gemella_morbillorum": 2, "Eggerthella_lenta": 2,
}  # fmt: skip


def stool(abundances, method="16s"):
    return {"profile": {"method": method, "abundances": abundances}}


MILD = {"wbc": 6.5, "creatinine": 0.8, **stool(DIVERSE)}
SEVERE = {"wbc": 34, "creatinine": 3.2, **stool(DISTURBED)}
CALM = {"gcsf": 20, "il6": 4, "iga_toxin_a": 15, **stool(DIVERSE)}
INFLAMED = {"gcsf": 180, "il6": 25, "iga_toxin_a": 60, **stool(DISTURBED)}
VIRAL = {
    "crp": 8,
    "procalcitonin": 0.06,
    "ngal": 80,
    "ferritin": 200,
    "tnf_alpha": 8,
    "trail": 250,
    "mxa": 50,
    "ip10": 600,
}
BACTERIAL = VIRAL | {"crp": 150, "procalcitonin": 4, "ngal": 300, "tnf_alpha": 30, "trail": 35, "mxa": 9, "ip10": 110}

SEVERITY = (MILD, "not-elevated", SEVERE, "elevated")
DIAGNOSIS = (stool(DIVERSE), "not-cdi-like", stool(DISTURBED), "cdi-like")
HEALTH = (stool(COMMENSALS, "metaphlan2"), "healthy-like", stool(ORAL, "metaphlan2"), "not-healthy-like")
PATIENTS = {
    "idsa-severity": (MILD, "non-severe", SEVERE, "severe"),
    "escmid-severity": (MILD | {"temperature": 37}, "non-severe", SEVERE | {"temperature": 39}, "severe"),
    "cdi-severity": SEVERITY,
    "cdi-severity-formula": SEVERITY,
    "cdi-severity-fused": SEVERITY,
    "cdi-diagnosis": DIAGNOSIS,
    "cdi-diagnosis-formula": DIAGNOSIS,
    "cdi-diagnosis-immune": (CALM, "not-cdi-like", INFLAMED, "cdi-like"),
    "gut-health": HEALTH,
    "gut-health-linear": HEALTH,
    "host-response": (VIRAL, "viral", BACTERIAL, "bacterial"),
    "bacterial-vs-dengue": (VIRAL, "dengue", BACTERIAL, "bacterial"),
}


def manifest_of(name):
    return REGISTRY.load(*REGISTRY.resolve(name)).manifest


def taking(kind):
    return [name for name in PATIENTS if any(spec.kind == kind for spec in manifest_of(name).inputs)]


@pytest.fixture
def score(tmp_path):
    def run(name, *patients):
        """A marker that a patient does not name is 20, and one that is None is missing."""
        labs, events = [spec for spec in manifest_of(name).inputs if spec.kind == "lab"], []
        for n, patient in enumerate(patients):
            one = event(
                f"P{n}", cdiff_toxin="positive", **({"profile": patient["profile"]} if "profile" in patient else {})
            )
            values = ((spec, patient.get(spec.analyte, 20)) for spec in labs)
            one["results"] += [
                {"analyte": spec.analyte, "value": value, "unit": spec.unit} for spec, value in values if value
            ]
            events.append(one)
            if any(spec.ratio_to_baseline for spec in labs):
                events.append(event(f"P{n}", day=-5, creatinine=0.8))
        path = write_events(tmp_path / "events.jsonl", events)
        done = CliRunner().invoke(cdrisk, ["score", str(path), "--model", name, "--json"], catch_exceptions=False)
        assert done.exit_code == 0, done.stderr
        return sorted(json_lines(done.stdout), key=lambda risk: risk["patient_id"])

    return run


def test_the_registry_holds_the_shipped_models_small_and_with_their_cards():
    assert REGISTRY.names() == sorted(ACTIVE + INACTIVE) == sorted([*PATIENTS, "ribotype-peaks"])
    assert set(REGISTRY.active_versions()) == set(ACTIVE)
    for name in REGISTRY.names():
        files = REGISTRY.files(*REGISTRY.resolve(name))
        assert len(files[GRAPH]) < 3_000_000
        assert b"Intended use" in files[CARD]
        assert "quick" not in manifest_of(name).metrics["summary"]


@pytest.mark.parametrize("name", PATIENTS)
def test_a_model_tells_a_plain_case_from_a_plain_non_case_and_says_why(score, name):
    well, good, ill, bad = PATIENTS[name]
    low, high = score(name, well, ill)
    assert (low["label"], high["label"]) == (good, bad)
    assert low["score"] < high["score"]
    assert high["contributions"][0]["effect"] > 0
    assert high["alert"] == ("severity" in name)
    assert (high["probability"] is not None) == name.startswith("cdi-severity")


@pytest.mark.parametrize("name", LAB_MODELS)
def test_a_severity_score_is_finite_never_falls_as_a_lab_rises_and_is_flat_beyond_its_range(name):
    model = REGISTRY.load(*REGISTRY.resolve(name))
    values = np.r_[0, np.geomspace(0.01, 1000, 40), 1e12]
    assert model.manifest.monotone
    assert model.features[:2] == ["wbc", "creatinine"]
    for golden in model.manifest.golden:
        rows = np.array([[wbc, creatinine, *golden.features[2:]] for wbc in values for creatinine in values])
        grid = model.run(rows)[0].reshape(len(values), len(values))
        assert np.isfinite(grid).all()
        for spec, scores in zip(model.manifest.inputs, (grid, grid.T), strict=False):
            low, high = spec.held_within
            assert np.diff(scores, axis=0).min() > -1e-12
            assert (scores[-1] > scores[0]).all()
            assert np.ptp(scores[values <= low], axis=0).max() < 1e-12
            assert np.ptp(scores[values >= high], axis=0).max() < 1e-12


@pytest.mark.parametrize("name", LAB_MODELS)
def test_a_low_wbc_scores_as_a_normal_one_does(score, name):
    *low, normal, high = (risk["score"] for risk in score(name, *(SEVERE | {"wbc": n} for n in (0.4, 2, 7, 8, 12))))
    assert low == pytest.approx([normal] * 3, abs=1e-12)
    assert normal < high


@pytest.mark.parametrize("name", taking("profile"))
def test_ten_times_the_reads_change_no_score(score, name):
    patient = PATIENTS[name][2]
    method, abundances = patient["profile"].values()
    deeper = patient | stool({taxon: 10 * reads for taxon, reads in abundances.items()}, method)
    one, other = score(name, patient, deeper)
    assert other["score"] == pytest.approx(one["score"], rel=1e-9)


@pytest.mark.parametrize("name", taking("profile"))
def test_a_model_abstains_on_a_profile_that_is_empty_foreign_or_shallow(score, name):
    patient = PATIENTS[name][2]
    method, abundances = patient["profile"].values()
    unfit = {
        "empty": dict.fromkeys(abundances, 0),
        "too little": abundances | {"Madeupia_aliena": 1e6},
        "too few reads": dict.fromkeys(abundances, 3),
    }
    risks = score(name, *(patient | stool(one, method) for one in unfit.values()))
    for why, risk in zip(unfit, risks, strict=True):
        assert (risk["status"], risk["score"]) == ("abstained", None)
        assert why in risk["reason"]


@pytest.mark.parametrize(
    "name", ["cdi-severity", "cdi-severity-fused", "cdi-diagnosis-immune", "gut-health", "gut-health-linear"]
)
def test_a_model_abstains_on_another_profiler(score, name):
    patient = PATIENTS[name][2]
    [risk] = score(name, patient | stool(patient["profile"]["abundances"], "metaphlan4"))
    assert risk["status"] == "abstained"
    assert patient["profile"]["method"] in risk["reason"].lower()


@pytest.mark.parametrize("name", taking("lab"))
def test_a_model_abstains_without_any_one_of_its_markers(score, name):
    for analyte in (spec.analyte for spec in manifest_of(name).inputs if spec.kind == "lab"):
        [risk] = score(name, PATIENTS[name][0] | {analyte: None})
        assert risk["status"] == "abstained"
        assert analyte_title(analyte) in risk["reason"]


@pytest.mark.parametrize("name", ["cdi-diagnosis", "cdi-diagnosis-formula"])
def test_the_same_stool_under_16s_and_shotgun_names_gets_the_same_diagnosis_score(score, name):
    amplicon = {"Clostridium_XI": 300, "Escherichia/Shigella": 2700, "Bacteroides": 6000, "Lactobacillus": 1000}
    shotgun = {
        "g__Clostridioides|s__Clostridioides_difficile": 3.0,
        "g__Klebsiella|s__Klebsiella_pneumoniae": 27.0,
        "g__Phocaeicola|s__Phocaeicola_vulgatus": 60.0,
        "g__Lacticaseibacillus|s__Lacticaseibacillus_rhamnosus": 10.0,
    }
    one, other = score(name, stool(amplicon), stool(shotgun, "metaphlan4"))
    assert one["status"] == "scored"
    assert other["score"] == pytest.approx(one["score"])
