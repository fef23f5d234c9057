"""BIOM 2 on stdin to BIOM 1 on stdout. It runs apart, as a damaged file can hang or crash the HDF5 library."""

import io
import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import orjson

TOO_LARGE = 3
_BYTES_PER_ENTRY = 32
_MEMORY_PER_BYTE = 6


def convert(data: bytes, allowance: int) -> dict[str, Any]:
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
        if max(node.nbytes, node.size * _BYTES_PER_ENTRY) > allowance:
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


def _cap_memory(more: int) -> None:
    """Strings and compressed chunks state no size that could be checked before they are read."""
    if sys.platform == "linux":
        import resource

        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        if soft == resource.RLIM_INFINITY or used + more < soft:
            resource.setrlimit(resource.RLIMIT_AS, (used + more, hard))


def main(allowance: int) -> None:
    data = sys.stdin.buffer.read()
    _cap_memory(_MEMORY_PER_BYTE * allowance)
    try:
        text = orjson.dumps(convert(data, allowance), option=orjson.OPT_SERIALIZE_NUMPY)
    except MemoryError:
        sys.exit(TOO_LARGE)
    if len(text) > allowance:
        sys.exit(TOO_LARGE)
    sys.stdout.buffer.write(text)


if __name__ == "__main__":
    main(int(sys.argv[1]))
