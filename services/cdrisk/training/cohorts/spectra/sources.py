"""A cohort's spectra come from a table of peaks, or from instrument files through serving's readers."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Abstention, CdriskError, Refusal
from cdrisk.formats.source import Source
from cdrisk.formats.spectra.files import spectra_in
from cdrisk.formats.spectra.raw import Raw
from cdrisk.inputs.spectrum.charting import check_arrays
from cdrisk.inputs.spectrum.drawn import drawn
from cdrisk.inputs.spectrum.trace import Trace, trace_of
from cdrisk.training.cohorts.samples import Samples
from cdrisk.training.cohorts.table_file import in_file, reading

TraceOrReason = Trace | str
"""The text says why a sample has no spectrum to learn from."""


def raw_spectra_in(samples: Samples, file: str) -> Iterator[Raw]:
    """It yields each spectrum in a file, folder or zip. A blank name has none."""
    with reading(file):
        for item in spectra_in(_source(samples.path(file))) if file else ():
            if isinstance(item, Refusal):
                raise in_file(file, item)
            if isinstance(item, Raw):
                check_arrays(item.mz, item.intensity)
                yield item


def traces_in(samples: Samples, file: str) -> list[TraceOrReason]:
    return [_trace(raw.mz, raw.intensity) for raw in raw_spectra_in(samples, file)] or ["no spectrum"]


def traces_of_peaks(samples: Samples, file: str) -> list[TraceOrReason]:
    """The table has a row for each sample and a column for each mass. Each row is drawn as a spectrum."""
    table = samples.read_table(file)
    rows = samples.join(file, table.rows_by(samples.id_column))
    names = [name for name in table.header if name != samples.id_column]
    try:
        masses = np.array([table.amount(0, name) for name in names])
        heights = np.nan_to_num([table.numbers(name) for name in names]).T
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


def _trace(mz: Floats, intensity: Floats) -> TraceOrReason:
    try:
        return trace_of(mz, intensity)
    except Abstention as abstention:
        return cause(abstention)


def cause(abstention: Abstention) -> str:
    """It drops the figures from a reason, so that like reasons can be counted together."""
    return str(abstention).partition(":")[0]
