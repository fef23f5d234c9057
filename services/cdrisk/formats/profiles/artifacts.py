"""A QIIME 2 artifact is a zip with one folder, whose `data` holds the file that matters."""

import re
import zipfile

from cdrisk.formats.budget import allowance_for
from cdrisk.formats.source import Source
from cdrisk.formats.tables.packing import ZIP, gunzipped, open_zip, opening

_PAYLOAD = re.compile(r"[^/]+/data/(?:feature-table\.biom|taxonomy\.tsv)")


def payload_name(archive: zipfile.ZipFile) -> str | None:
    return next(filter(_PAYLOAD.fullmatch, archive.namelist()), None)


def unwrapped(source: Source) -> Source:
    """Unpacks an artifact's table or taxonomy, or a gzipped BIOM table. Anything else comes back as it is."""
    if source.name.lower().endswith(".biom.gz"):
        return gunzipped(source)
    if source.data.startswith(ZIP):
        archive = open_zip(source.data, allowance_for(source))
        if name := payload_name(archive):
            with opening("QIIME 2 artifact"), archive.open(name) as member:
                return Source(member.read(archive.getinfo(name).file_size), source.name, source.path)
    return source
