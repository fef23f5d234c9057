from dataclasses import asdict
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdrisk.cli.demo.spectra import made_up_spectrum
from cdrisk.contracts.errors import Abstention, Refused
from cdrisk.contracts.events import Spectrum
from cdrisk.inputs.spectrum import spectrum_features
from cdrisk.inputs.spectrum.align import match, strongest
from cdrisk.inputs.spectrum.cdiff import LANDMARKS, RIBOTYPE_INPUT
from cdrisk.inputs.spectrum.charting import charted_spectrum, check_arrays
from cdrisk.inputs.spectrum.drawn import drawn
from cdrisk.inputs.spectrum.plot import spectrum_svg
from cdrisk.inputs.spectrum.preprocess import running
from cdrisk.inputs.spectrum.trace import trace_of
from cdrisk.models.registry import Registry
from cdrisk.training.rules.ribotype_peaks import ribotype_graph, ribotype_manifest
from tests.formats.spectra.made_up import columns, written
from tests.formats.spectra.public import raws
from tests.support import event, json_lines, run_cdrisk, write_events

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def call():
    model = Registry().load(*Registry().resolve("ribotype-peaks"))

    def label_or_reason(mz, intensity):
        try:
            row = spectrum_features(
                model.manifest.inputs[0], charted_spectrum(Spectrum(mz.tolist(), intensity.tolist()))
            )
        except Abstention as unfit:
            return str(unfit)
        return model.manifest.labels[model.run(row[None])[0].argmax()]

    return label_or_reason


def with_peaks(*masses):
    mz, signal = drawn(masses, np.full(len(masses), 30), 2000, 12000)
    return mz, np.random.default_rng(1).poisson((signal + 20) ** 2).astype(float)


def test_the_shipped_model_is_active_and_is_what_its_code_builds():
    registry = Registry()
    version = registry.active("ribotype-peaks")
    assert registry.files("ribotype-peaks", version)["model.onnx"] == ribotype_graph()
    shipped = registry.load("ribotype-peaks", version).manifest
    stamps = {"format_version", "version", "sha256"}
    assert shipped.model_dump(exclude=stamps) == ribotype_manifest().model_dump(exclude=stamps)
    assert (shipped.evidence, list(shipped.metrics)) == ("literature", ["summary"])


@pytest.mark.slow
@pytest.mark.parametrize("ppm", [-1500, -500, 0, 500, 1500])
@pytest.mark.parametrize("scale", [1e-6, 1, 1000])
def test_typed_isolates_are_called_right_however_shifted_or_scaled(ppm, scale, call, cohorts):
    spectra = [raw for name in ("rt027", "rt106") for raw in raws(cohorts / "cdiff-spectra/spectra" / name)]
    assert [call(raw.mz * (1 + ppm / 1e6), raw.intensity * scale) for raw in spectra] == ["RT027", "RT027", "other"]


@pytest.mark.slow
@pytest.mark.parametrize("points", [15_000, 40_000, 100_000, 250_000])
def test_the_call_survives_another_digitiser(points, call, cohorts):
    mz = np.linspace(2000**0.5, 20000**0.5, points) ** 2
    for name, label in (("rt027", "RT027"), ("rt106", "other")):
        raw = raws(cohorts / "cdiff-spectra/spectra" / name)[0]
        assert call(mz, np.interp(mz, raw.mz, raw.intensity)) == label


@pytest.mark.slow
def test_no_other_organism_gets_a_ribotype(call, cohorts, samples):
    others = raws(cohorts / "species-spectra")
    others += [raw for folder in ("bruker", "mzml", "mzxml", "text") for raw in raws(samples / "spectra" / folder)]
    assert len(others) == 96 + 15
    others += raws(cohorts / "strain-spectra")
    assert all(call(raw.mz, raw.intensity).startswith("the spectrum ") for raw in others)
    # Some were turned away for their range alone.
    traces = [trace_of(raw.mz, raw.intensity) for raw in others if np.ptp(raw.intensity)]
    assert max(match(strongest(trace, (2500, 9800), 1), LANDMARKS, 600, 2000).share for trace in traces) <= 0.25


@pytest.mark.parametrize(
    ("masses", "outcome"),
    [
        ((*LANDMARKS, 4933, 6710), "RT027"),
        ((*LANDMARKS, 4993, 6710), "RT181"),
        ((*LANDMARKS, 4933, 6651), "other"),
        ((*LANDMARKS, 6710), "RT027-or-RT181"),
        ((*LANDMARKS, 2463, 4993, 6710), "RT027-or-RT181"),
        ((*LANDMARKS, 4933, 6651, 6710), "unclear"),
        ((*LANDMARKS, 3353, 6651), "unclear"),
        (LANDMARKS, "unclear"),
        ((*range(2600, 9700, 290), 4933, 6710), "the spectrum does not look like C. difficile"),
        ((4279, 4933, 6710), "the spectrum has too few peaks"),
    ],
)
def test_a_call_needs_the_organism_its_markers_and_no_rival(masses, outcome, call):
    assert call(*with_peaks(*masses)).partition(":")[0] == outcome


def test_a_failed_or_partial_acquisition_says_what_is_wrong(call):
    mz, counts = with_peaks(*LANDMARKS, 4933, 6710)
    uncut = np.abs(mz - 6651) > 20
    assert "flat line" in call(mz, counts * 0)
    assert "flat line" in call(mz, counts * 0 + 255)
    assert "too few peaks" in call(mz, np.random.default_rng(0).poisson(400, len(mz)).astype(float))
    assert "does not cover m/z 2400 to 9800" in call(mz[mz < 8000], counts[mz < 8000])
    assert "gaps" in call(mz[uncut], counts[uncut])
    assert "not a list of peaks" in call(mz[::100], counts[::100])
    assert "does not look like" in call(mz * 1.005, counts)


@pytest.mark.slow
def test_replicates_are_combined_and_their_disagreement_is_a_no_call(tmp_path):
    flat = Spectrum(*(values.tolist() for values in drawn([], [], 2000, 12000)))
    isolates = {"agree": ["RT181", "RT181"], "disagree": ["RT027", "other"], "one-fails": ["RT027", None]}
    events = [
        event(name, specimen_id="S", spectrum=asdict(made_up_spectrum(kind, seed) if kind else flat))
        for name, kinds in isolates.items()
        for seed, kind in enumerate(kinds)
    ]
    agree, disagree, one_fails = json_lines(run_cdrisk("score", write_events(tmp_path / "e", events), "--json").stdout)
    assert (agree["label"], agree["alert"], agree["probability"]) == ("RT181", True, None)
    assert [item["analyte"] for item in agree["basis"]] == [*["spectrum"] * 2, "m/z 3353", "m/z 4993", "m/z 6710"]
    assert agree["caveats"][-1].startswith("presumptive")
    assert (disagree["status"], disagree["reason"]) == ("abstained", "the replicates disagree: RT027, other")
    assert one_fails["label"] == "RT027"
    assert "1 of 2 replicates left out: the spectrum is a flat line" in one_fails["caveats"][0]


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=60), st.integers(1, 40))
def test_a_running_minimum_is_that_of_each_window(values, half):
    expected = [min(values[max(n - half, 0) : n + half + 1]) for n in range(len(values))]
    assert running(np.minimum, np.array(values), half).tolist() == expected


@pytest.mark.filterwarnings("error")
@given(st.floats(0, 3000), st.floats(0, 1e5), st.floats(), st.sampled_from([1, 2, 499, 500, 3000]), st.integers(1, 99))
def test_any_spectrum_that_is_charted_can_be_judged_and_drawn(start, span, height, points, period):
    spectrum = Spectrum(
        np.linspace(start, start + span, points).tolist(), [height if n % period else 0.0 for n in range(points)]
    )
    try:
        spectrum = charted_spectrum(spectrum)
        check_arrays(spectrum.mz, spectrum.intensity)
    except Refused:
        return
    svg = spectrum_svg(spectrum, RIBOTYPE_INPUT)
    assert ElementTree.fromstring(svg).tag == f"{SVG}svg"
    assert "nan" not in svg


def test_the_plot_shows_which_markers_were_found_and_keeps_a_title_as_text():
    title = '<script>alert("x")</script> & co'
    root = ElementTree.fromstring(spectrum_svg(charted_spectrum(made_up_spectrum("other", 1)), RIBOTYPE_INPUT, title))
    words = [text.text for text in root.iter(f"{SVG}text")]
    assert words[0] == title
    found = [words[n - 1] for n, word in enumerate(words) if word.startswith("peak, S/N")]
    assert (found, words.count("no peak")) == (["m/z 4993", "m/z 6651"], 5)


@pytest.mark.slow
def test_the_plot_command_draws_each_spectrum_and_says_why_one_is_not_called(tmp_path):
    good = made_up_spectrum("RT027", 1)
    written(tmp_path, {"in/good.txt": columns(good.mz, good.intensity), "in/flat.txt": columns(good.mz, [0] * 9999)})
    run_cdrisk("plot", tmp_path / "in", "-o", tmp_path / "plot.svg")
    words = [text.text for text in ElementTree.parse(tmp_path / "plot.svg").iter(f"{SVG}text")]
    assert {"good", "flat", "m/z 6710", "No call: the spectrum is a flat line: acquire it again."} < set(words)
    assert "takes no spectrum" in run_cdrisk("plot", tmp_path / "in", "--model", "idsa-severity", check=False).stderr
