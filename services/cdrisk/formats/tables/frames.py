"""A pandas or Polars data frame is read as the same table in a file would be."""

import sys
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from cdrisk.formats.source import Source

if TYPE_CHECKING:
    import polars as pl


def is_frame(value: object) -> bool:
    """Nobody can hold a frame of a library that was never imported, so this imports none."""
    libraries = filter(None, map(sys.modules.get, ("pandas", "polars")))
    return any(isinstance(value, library.DataFrame) for library in libraries)


def frame_source(frame: Any, name: str) -> Source:
    import polars as pl

    from cdrisk.formats.tables.typed import as_csv

    if isinstance(frame, pl.DataFrame):
        return _source(as_csv(frame, frame.columns), name)
    levels = map(frame.index.get_level_values, range(frame.index.nlevels))
    # An index without a name either numbers the rows or names the samples.
    columns = [(level.name, level) for level in levels if level.name is not None or level.dtype.kind not in "iu"]
    columns += frame.items()
    cells = pl.DataFrame([_from_pandas(column).alias(str(n)) for n, (_, column) in enumerate(columns)])
    return _source(as_csv(cells, ["" if label is None else str(label) for label, _ in columns]), name)


def _source(text: bytes, name: str) -> Source:
    return Source(text, name, is_local=True, is_utf8=True)


def _from_pandas(column: Any) -> "pl.Series":
    """Polars' own conversion would need pyarrow."""
    import numpy as np
    import polars as pl

    if getattr(column.dtype, "tz", None):
        return _from_pandas(column.array.tz_convert(None)).dt.replace_time_zone("UTC")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufb":
        return pl.Series(column.to_numpy())
    # NumPy would drop the zone of an Arrow column, so those are written as text.
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    if column.dtype.kind == "f":
        return pl.Series(column.to_numpy(na_value=np.nan))
    gaps = column.isna().tolist()
    return pl.Series(
        [None if gap else _text(value) for value, gap in zip(column.tolist(), gaps, strict=True)], dtype=pl.String
    )


def _text(value: object) -> str:
    """A column of Python objects may mix text, numbers and dates."""
    if isinstance(value, float):
        return str(value).removesuffix(".0") if abs(value) < 2**53 else str(value)
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.isoformat() if isinstance(value, date) else str(value)
