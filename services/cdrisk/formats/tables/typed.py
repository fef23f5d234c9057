"""Writes typed columns as the CSV that means the same, so that Parquet and data frames are read by a file's rules."""

import io
from collections.abc import Sequence

import polars as pl

# Above these, a float cannot hold every whole number. Such an id keeps its decimal point, and so is refused.
_EXACT_UP_TO: dict[type, int] = {pl.Float32: 2**24, pl.Float64: 2**53}


def as_csv(frame: pl.DataFrame, header: Sequence[str]) -> bytes:
    """The header is given apart, because it may be empty, and its names may repeat."""
    text = io.BytesIO()
    if header:
        pl.DataFrame([list(header)], orient="row").write_csv(text, include_header=False)
    has_commas = any(column.str.contains(r"\d,\d").any() for column in frame if column.dtype == pl.String)
    cells = frame.select(_as_cells(pl.nth(n), kind, has_commas).alias(str(n)) for n, kind in enumerate(frame.dtypes))
    cells.write_csv(text, include_header=False)
    return text.getvalue()


def _as_cells(column: pl.Expr, kind: pl.DataType, has_commas: bool) -> pl.Expr:
    if has_commas and (kind.is_float() or kind.is_decimal()):
        # Beside a text such as 0,5, the number 1.125 would be taken for 1125. A fourth decimal prevents that.
        return _as_cells(column, kind, False).str.replace(r"\.\d{3}$", "${0}0")
    if kind.is_float():
        text = column.fill_nan(None).cast(pl.String)
        is_exact = column.abs() < _EXACT_UP_TO.get(kind.base_type(), 0)
        return pl.when(is_exact).then(text.str.strip_suffix(".0")).otherwise(text)
    if kind.is_decimal():
        return column.cast(pl.String).str.replace(r"\.0+$|(\.\d*[1-9])0+$", "$1")
    if isinstance(kind, pl.Datetime):
        return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if kind.time_zone else ""))
    if kind == pl.Time:
        return column.dt.to_string("%H:%M:%S%.f")
    if kind == pl.Duration:
        return column.dt.to_string("iso")
    if kind.is_nested() or kind in (pl.Binary, pl.Object):
        # A column that nobody uses does no harm. A patient, time or value that is needed is then refused as absent.
        return pl.repeat(None, pl.len(), dtype=pl.String)
    return column
