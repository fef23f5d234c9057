"""This child process turns Parquet into CSV. It packs the CSV with LZ4, so that the parent holds less."""

import io
import sys

import lz4.frame
import polars as pl

from cdrisk.contracts.limits import MIB
from cdrisk.formats.tables.child import TOO_LARGE, serve
from cdrisk.formats.tables.typed import as_csv

_PANDAS_INDEX = "__index_level_0__"
_CELLS_AT_ONCE = 4_000_000
_THREAD_BYTES, _MEMORY_PER_BYTE = 256 * MIB, 6


def convert(data: bytes, most: int) -> None:
    table = pl.scan_parquet(io.BytesIO(data))
    schema, rows = table.collect_schema(), table.select(pl.len()).collect().item()
    # Every cell takes at least the byte of its separator.
    if rows * len(schema) > most:
        sys.exit(TOO_LARGE)
    if _PANDAS_INDEX in schema:
        # An index without a name either numbers the rows or names the samples.
        index = [] if schema[_PANDAS_INDEX].is_integer() else [pl.col(_PANDAS_INDEX).alias("")]
        table = table.select(*index, pl.exclude(_PANDAS_INDEX))
    step = _CELLS_AT_ONCE // len(schema) + 1
    with lz4.frame.open(sys.stdout.buffer, "wb") as output:
        for start in range(0, rows or 1, step):
            part = table.slice(start, step).collect()
            # Many cells may share one long string, so the strings are measured before they are written out.
            strings = (column for column in part if column.dtype == pl.String)
            if sum(column.str.len_bytes().cast(pl.Int64).sum() for column in strings) > most:
                sys.exit(TOO_LARGE)
            if (most := most - output.write(as_csv(part, [] if start else part.columns))) < 0:
                sys.exit(TOO_LARGE)


if __name__ == "__main__":
    serve(convert, lambda most: _THREAD_BYTES + _MEMORY_PER_BYTE * most)
