"""Reads BIOM 1, which is JSON, and BIOM 2, which is HDF5."""

from typing import Any

import numpy as np

from cdrisk.formats.budget import Allowance
from cdrisk.formats.json_text import BOM, parse_json
from cdrisk.formats.profiles.table import ProfileTable
from cdrisk.formats.tables.packing import convert_in_child, opening

_HDF5 = b"\x89HDF\r\n\x1a\n"


def is_biom(data: bytes) -> bool:
    is_json = data[:256].removeprefix(BOM).lstrip().startswith(b"{")
    return data.startswith(_HDF5) or (is_json and b'"matrix_type"' in data)


def read_biom(data: bytes, allowance: Allowance) -> ProfileTable:
    if data.startswith(_HDF5):
        data = convert_in_child("profiles.hdf5", data, allowance, "BIOM 2 table")
    document = parse_json(data.removeprefix(BOM), allowance)
    # A sum that is not finite is refused with its sample.
    with opening("BIOM table"), np.errstate(all="ignore"):
        samples, features = ([str(item["id"]) for item in document[axis]] for axis in ("columns", "rows"))
        allowance.check("rows", max(len(samples), len(features)))
        allowance.check("cells", len(samples) * len(features))
        entries = np.array(document["data"], dtype=float)
        if document["matrix_type"] == "dense":
            amounts = entries.reshape(len(features), len(samples)).T
        else:
            rows, columns, values = entries.reshape(len(entries), 3).T
            if (rows % 1).any() or (columns % 1).any():
                raise ValueError("a position is not a whole number")
            amounts = np.zeros((len(samples), len(features)))
            places = np.ravel_multi_index((columns.astype(int), rows.astype(int)), amounts.shape)
            np.add.at(amounts.reshape(-1), places, values)
        lineages = [_lineage(row.get("metadata") or {}) for row in document["rows"]]
    return ProfileTable(samples, features, amounts, lineages if any(lineages) else None)


def _lineage(metadata: dict[str, Any]) -> str:
    lineage = metadata.get("taxonomy") or metadata.get("Taxon") or ""
    return lineage if isinstance(lineage, str) else ";".join(rank or "" for rank in lineage)
