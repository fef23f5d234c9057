"""Short ways to read made-up tables."""

import io
from datetime import UTC, datetime

import openpyxl

from cdrisk.contracts.site import Site
from cdrisk.engine.decode import decode
from cdrisk.formats.readers import read
from cdrisk.formats.sidecars import context_with
from cdrisk.formats.source import Source


def source(content, name=""):
    if hasattr(content, "read_bytes"):
        return Source(content.read_bytes(), content.name, content)
    return Source(content.encode() if isinstance(content, str) else content, name)


def decoded(content, name="", sheet=None, taxonomy=None, method=None, **site):
    site = Site(**{"timezone": "UTC", **site})
    context = context_with(site, sheet and source(sheet), taxonomy and source(taxonomy), method)
    return decode(read(source(content, name), context), context, datetime.now(UTC))


def observations(found):
    return [(update.patient.patient_id, one) for update in found.updates for one in update.observations]


def values(content, **options):
    found = decoded(content, **options)
    assert not found.refusals
    return [(who, one.analyte, one.comparator, one.value) for who, one in observations(found)]


def profiles(content, **options):
    found = decoded(content, **options)
    assert not found.refusals
    return {who: one.profile for who, one in observations(found) if one.profile}


def refusal(content, **options):
    return decoded(content, **options).refusals[0]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()
