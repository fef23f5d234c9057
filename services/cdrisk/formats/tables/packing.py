"""Gzip and zip, opened within a limit: a few kilobytes can unpack to gigabytes."""

import gzip
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.source import Source

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
BYTES_PER_CELL, BYTES_PER_COLUMN = 8, 1024


def room_for(source: Source) -> int:
    """The bytes that a source may unpack to. A record or an upload gets less than a local file."""
    return limits.UNPACKED_BYTES if source.path else max(8 * limits.RECORD_BYTES, 8 * len(source.data))


def check_size(size: int, room: int) -> None:
    if size > room:
        raise Refused(Reason.TOO_LARGE, f"this unpacks to over {room:,} bytes: split it")


def check_cells(cells: int, room: int) -> None:
    if cells * BYTES_PER_CELL > room:
        raise Refused(Reason.TOO_LARGE, f"the table has over {room // BYTES_PER_CELL:,} cells: split it")


def check_columns(columns: int, room: int) -> None:
    if columns * BYTES_PER_COLUMN > room:
        raise Refused(Reason.TOO_LARGE, f"a row has over {room // BYTES_PER_COLUMN:,} cells: collapse the table")


@contextmanager
def opening(kind: str) -> Iterator[None]:
    """Libraries raise errors of many classes on a damaged file, and quote the file in them."""
    try:
        yield
    except Refused:
        raise
    except Exception:
        raise Refused(Reason.MALFORMED, f"this {kind} is damaged or encrypted: export it again") from None


def gunzipped(source: Source) -> Source:
    if not source.data.startswith(GZIP):
        return source
    room = room_for(source)
    with opening("gzip file"), gzip.open(io.BytesIO(source.data)) as packed:
        data = packed.read(room + 1)
    check_size(len(data), room)
    return Source(data, source.name, source.path, encoding=source.encoding)


def open_zip(data: bytes, room: int) -> zipfile.ZipFile:
    with opening("zip file"):
        archive = zipfile.ZipFile(io.BytesIO(data))
    members = archive.infolist()
    # Only for these two methods does zipfile stop at the size that a member declares.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise Refused(Reason.MALFORMED, "this zip file is not packed with deflate: export it again")
    check_size(sum(member.file_size for member in members), room)
    return archive
