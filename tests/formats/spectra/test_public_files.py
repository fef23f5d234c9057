import numpy as np
import pytest

from cdrisk.inputs.spectrum.preprocess import preprocess
from tests.formats.spectra.made_up import decoded, observations, samples_of
from tests.formats.spectra.public import raws

REFERENCES = {
    "cdiff_rt027": "cdiff-spectra/spectra/rt027/0_E1/1",
    "cdiff_rt106": "cdiff-spectra/spectra/rt106/0_A8/2",
    "cdiff_unknown-a": "cdiff-spectra/spectra/unknown-a/0_E1/1",
    "species1_F10": "species-spectra/spectra/species1/0_F10/1",
}


@pytest.mark.parametrize("name", REFERENCES)
def test_reading_and_preprocessing_match_maldiquant(name, cohorts, samples):
    [ours] = raws(cohorts / REFERENCES[name])
    read, processed = (
        np.loadtxt(samples / f"spectra/reference/{name}.{stage}.csv.gz", delimiter=",", skiprows=1).T
        for stage in ("raw", "autocdiff")
    )
    assert np.abs(ours.mz - read[0]).max() < 1e-6
    assert np.array_equal(ours.intensity, read[1])
    assert np.abs(preprocess(ours.mz, ours.intensity) - processed[1]).max() < 1e-9 * processed[1].max()


def test_a_fid_agrees_with_brukers_own_export_of_it(samples):
    [fid], [export] = raws(samples / "spectra/bruker/serum_A1"), raws(samples / "spectra/mzxml/A1-0_A1.mzXML")
    assert np.abs(fid.mz - export.mz).max() < 1e-3  # The export is in float32.
    assert np.array_equal(fid.intensity, export.intensity)


def test_every_sample_is_read_but_one_scan_past_the_limit(samples):
    found = decoded(samples / "spectra")
    assert len(observations(found)) == 23
    assert {"KPN290", "KPN297", "KPN300", "KPN309", "922145", "flat_line", "1s", "2s"} < set(samples_of(found))
    assert [(one.where, one.reason) for one in found.refusals] == [("mzml/idbac_sample.mzML, spectrum 2", "too_large")]
