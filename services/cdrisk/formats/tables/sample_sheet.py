"""A sample sheet says which patient each sample is from, and when it was collected."""

import re
from contextlib import suppress

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.site import Site
from cdrisk.formats.source import Source
from cdrisk.formats.tables.columns import Roles
from cdrisk.formats.tables.context_columns import PLACE_ROLES, filled, read_sex, roles_beside, visit_of
from cdrisk.formats.tables.grid import read_grid
from cdrisk.formats.tables.identity import Fields, RowFields, placed

# A sheet's "Unit" may be that of a concentration of DNA.
_PER_VOLUME = re.compile(r"/ ?[dmuµμ]?l$", re.IGNORECASE)


def read_sample_sheet(source: Source, site: Site) -> dict[str, Fields]:
    """Maps each sample's name to fields of a LabEvent. Raises Refused."""
    try:
        return _read(source, site)
    except Refused as refused:
        refusal = refused.refusal
        where = f"the sample sheet, {refusal.where}" if refusal.where else "the sample sheet"
        raise Refused(refusal.reason, refusal.message, where=where, found=refusal.found) from None


def _read(source: Source, site: Site) -> dict[str, Fields]:
    grid = read_grid(source)
    grid.check_size()
    fields_of = RowFields(grid, site)
    roles = fields_of.roles
    # mothur calls a sample a group, and QIIME 2's metadata may say just "id".
    files, others = grid.find("spectrum_file", "file_name", "file"), grid.find("id", "group")
    column = next((n for n in (roles.get("sample"), files, roles.get("specimen_id"), others) if n is not None), None)
    needed = {
        "sample_id": column,
        "patient_id": roles.get("patient_id"),
        "collected_at": roles.get("collected_at", roles.get("collected_time")),
    }
    if column is None or None in needed.values():
        lacking = " and ".join(name for name, found in needed.items() if found is None)
        raise Refused(Reason.MALFORMED, f"there is no column {lacking}", found=", ".join(grid.header[:20]))
    samples: dict[str, Fields] = {}
    beside = roles_beside(grid.header, has_values="value" in roles)
    for number in range(len(grid)):
        try:
            row = grid.row(number)
            fields = fields_of(row)
            # A blank or a control has no patient. It is refused later, if a file brings it.
            if not row[column] or "patient_id" not in fields:
                continue
            if "collected_at" not in fields:
                raise Refused(Reason.BAD_TIME, "a sample has no collection time", found=row[column])
            fields.pop("sample", None)
            fields.pop("event_id", None)
            fields |= _context(row, beside)
            if samples.setdefault(row[column], fields) != fields:
                raise Refused(Reason.AMBIGUOUS, "a sample has two rows that differ: remove one", found=row[column])
        except Refused as refused:
            refused.refusal = placed(refused, grid.where(number))
            raise
    return samples


def _context(row: list[str], roles: Roles) -> Fields:
    place = filled(row, roles, PLACE_ROLES)
    if _PER_VOLUME.search(place.get("unit", "")):
        del place["unit"]
    fields: Fields = {"visit": visit_of(**place)} if place else {}
    # A study may code the sex in its own way, and that must not cost its samples.
    with suppress(Refused):
        if "sex" in roles and (sex := read_sex(row[roles["sex"]])):
            fields["sex"] = sex
    return fields
