"""This child process turns BIOM 2 into BIOM 1."""

import io
import sys
from typing import Any

import h5py
import numpy as np
import orjson

from cdrisk.formats.tables.child import TOO_LARGE, serve

_BYTES_PER_ENTRY = 32
_MEMORY_PER_BYTE = 6


def _as_biom_1(data: bytes, most: int) -> dict[str, Any]:
    file = h5py.File(io.BytesIO(data))

    def read(path: str) -> Any:
        node = file
        for name in path.split("/"):
            # Links and external storage would read other files on this machine.
            if not isinstance(node.get(name, getlink=True), h5py.HardLink):
                return None
            node = node[name]
        if node.external or node.is_virtual:
            return None
        if max(node.nbytes, node.size * _BYTES_PER_ENTRY) > most:
            sys.exit(TOO_LARGE)
        return node.asstr("utf-8")[()].tolist() if h5py.check_string_dtype(node.dtype) else node[()]

    samples, features = read("sample/ids"), read("observation/ids")
    lineages = read("observation/metadata/taxonomy") or read("observation/metadata/Taxon")
    amounts, rows, starts = (read(f"sample/matrix/{name}") for name in ("data", "indices", "indptr"))
    if len(starts) != len(samples) + 1 or starts[0] != 0 or starts[-1] != len(amounts):
        raise ValueError("the matrix does not match its samples")
    columns = np.repeat(np.arange(len(samples)), np.diff(starts))
    return {
        "matrix_type": "sparse",
        "columns": [{"id": sample} for sample in samples],
        "rows": [
            {"id": feature, "metadata": {"taxonomy": lineage}}
            for feature, lineage in zip(features, lineages or [None] * len(features), strict=True)
        ],
        "data": np.column_stack([rows, columns, amounts]).astype(float),
    }


def convert(data: bytes, most: int) -> None:
    text = orjson.dumps(_as_biom_1(data, most), option=orjson.OPT_SERIALIZE_NUMPY)
    if len(text) > most:
        sys.exit(TOO_LARGE)
    sys.stdout.buffer.write(text)


if __name__ == "__main__":
    serve(convert, lambda most: _MEMORY_PER_BYTE * most)
