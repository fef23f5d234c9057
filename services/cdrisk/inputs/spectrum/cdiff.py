"""What is known of the spectrum of C. difficile."""

from cdrisk.contracts.spectrum_input import SpectrumInput

# These are from Blázquez-Sánchez et al., BMC Bioinformatics 2025;26:181. 6651 and 6710 are forms of protein L28.
MARKERS = (2463, 3353, 4933, 4993, 6187, 6651, 6710)

# These peaks are strong in all seven public spectra. Their scale is that of the one nearest to the markers.
LANDMARKS = (
    *(3182, 3537, 3925, 3961, 4279, 4829, 4869, 4982, 5438, 5963),
    *(6371, 6597, 6728, 6894, 7080, 7267, 7854, 7926, 9658, 9739),
)

RIBOTYPE_INPUT = SpectrumInput(
    masses=MARKERS,
    markers=MARKERS,
    measure="peak",
    window_ppm=800,
    mz_range=(2400, 9800),
    organism="C. difficile",
    landmarks=(LANDMARKS,),
)
