"""Gzip and zip, opened within a limit: a few kilobytes can unpack to gigabytes."""

import gzip
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.budget import Allowance, Stopped, allowance_for
from cdrisk.formats.source import Source

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
_ZIP_ENTRY = b"PK\x01\x02"


@contextmanager
def opening(kind: str) -> Iterator[None]:
    """Libraries raise errors of many classes on a damaged file, and quote the file in them."""
    try:
        yield
    except (Refused, Stopped):
        raise
    except Exception:
        raise Refused(Reason.MALFORMED, f"this {kind} is damaged or encrypted: export it again") from None


def gunzipped(source: Source) -> Source:
    if not source.data.startswith(GZIP):
        return source
    allowance = allowance_for(source)
    with opening("gzip file"), gzip.open(io.BytesIO(source.data)) as packed:
        data = packed.read(allowance.unpacked + 1)
    allowance.check("unpacked", len(data))
    return Source(data, source.name, source.path, encoding=source.encoding)


def open_zip(data: bytes, allowance: Allowance) -> zipfile.ZipFile:
    # They are counted in the raw bytes, as listing millions of files would itself exhaust memory.
    allowance.check("files", data.count(_ZIP_ENTRY))
    with opening("zip file"):
        archive = zipfile.ZipFile(io.BytesIO(data))
    members = archive.infolist()
    # Only for these two methods does zipfile stop at the size that a member declares.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise Refused(Reason.MALFORMED, "this zip file is not packed with deflate: export it again")
    allowance.check("unpacked", max((member.file_size for member in members), default=0))
    allowance.check("archived", sum(member.file_size for member in members))
    return archive
