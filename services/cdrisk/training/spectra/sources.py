"""A cohort's spectra: instrument files, by the readers that serving uses, or a table of peaks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Abstention, CdriskError, Refusal, Refused
from cdrisk.formats.source import Source
from cdrisk.formats.spectra.files import spectra_in
from cdrisk.formats.spectra.raw import Raw
from cdrisk.inputs.spectrum.charting import check_arrays
from cdrisk.inputs.spectrum.drawn import drawn
from cdrisk.inputs.spectrum.trace import Trace, trace_of
from cdrisk.training.samples import Samples
from cdrisk.training.sheets import in_file

Read = Trace | str
"""A spectrum, or why there is none to learn from."""


def raws_in(samples: Samples, file: str) -> Iterator[Raw]:
    """Each spectrum in a file, folder or zip. A blank name has none."""
    try:
        for item in spectra_in(_source(samples.path(file))) if file else ():
            if isinstance(item, Refusal):
                raise in_file(file, item)
            if isinstance(item, Raw):
                check_arrays(item.mz, item.intensity)
                yield item
    except Refused as refused:
        raise in_file(file, refused.refusal) from None


def traces_in(samples: Samples, file: str) -> list[Read]:
    return [_trace(raw.mz, raw.intensity) for raw in raws_in(samples, file)] or ["no spectrum"]


def traces_of_peaks(samples: Samples, file: str) -> list[Read]:
    """A row for each sample and a column for each mass. Its peaks are drawn, then treated as any spectrum."""
    sheet = samples.sheet(file)
    rows = samples.join(file, sheet.rows_by(samples.id_column))
    names = [name for name in sheet.header if name != samples.id_column]
    try:
        masses = np.array(names, np.float64)
        heights = np.array([[cell or 0 for cell in sheet.column(name)] for name in names], np.float64).T
        if not (len(masses) and masses.min() > 0 and masses.max() < 1e6 and 0 <= heights.min() <= heights.max() < 1e15):
            raise ValueError
        ends = masses.min() * 0.99, masses.max() * 1.01
        spectra = (None if row is None else drawn(masses, heights[row], *ends) for row in rows)
        return [_trace(one[0], one[1] ** 2) if one else "no spectrum" for one in spectra]
    except ValueError:
        message = f"{file} must have {samples.id_column}, then a column of heights named for each m/z, as 6711.5."
        raise CdriskError(message) from None


def _source(path: Path) -> Source:
    return Source(b"" if path.is_dir() else path.read_bytes(), path.name, path)


def _trace(mz: Floats, intensity: Floats) -> Read:
    try:
        return trace_of(mz, intensity)
    except Abstention as unfit:
        return cause(unfit)


def cause(unfit: Abstention) -> str:
    return str(unfit).partition(":")[0]
