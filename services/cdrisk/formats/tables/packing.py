"""Packed files are opened within a limit, because a few kilobytes can unpack to gigabytes."""

import gzip
import io
import os
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.budget import Allowance, Stopped, allowance_for
from cdrisk.formats.source import Source
from cdrisk.formats.tables.child import TOO_LARGE

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
_CHILD_SECONDS = 10
# A child process needs this much room, however small its table is.
_CHILD_BYTES = 32 * limits.MIB
_PARQUET = re.compile(rb"PAR[1E].{0,64}[\x00-\x08\x0e-\x1f]", re.DOTALL)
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


def is_parquet(data: bytes) -> bool:
    """A text table may start with PAR1 too, but no control character follows that. PARE marks encryption."""
    return _PARQUET.match(data) is not None


def gunzipped(source: Source) -> Source:
    if not source.data.startswith(GZIP):
        return source
    allowance = allowance_for(source)
    with opening("gzip file"), gzip.open(io.BytesIO(source.data)) as packed:
        data = packed.read(allowance.unpacked + 1)
    allowance.check("unpacked", len(data))
    return Source(data, source.name, source.path, encoding=source.encoding)


def open_zip(data: bytes, allowance: Allowance) -> zipfile.ZipFile:
    # The files are counted in the raw bytes, because listing millions of them would itself exhaust memory.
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


def convert_in_child(module: str, data: bytes, allowance: Allowance, kind: str, more_seconds: float = 0) -> bytes:
    """Runs a module of `formats` on the data, and gives what it writes. Raises Refused."""
    allowance.check("unpacked", _CHILD_BYTES)
    # -P keeps the current folder off the module path. Each thread would take some of the child's capped memory.
    command = [sys.executable, "-P", "-m", f"cdrisk.formats.{module}", str(allowance.unpacked)]
    variables, seconds = (
        os.environ | {"POLARS_MAX_THREADS": "2"},
        _CHILD_SECONDS + more_seconds + len(data) / limits.MIB,
    )
    with opening(kind):
        done = subprocess.run(command, input=data, capture_output=True, env=variables, timeout=seconds)
        # Polars aborts with these words when it reaches the cap on memory.
        if done.returncode == TOO_LARGE or b"memory allocation of" in done.stderr:
            allowance.check("unpacked", allowance.unpacked + 1)
        done.check_returncode()
    return done.stdout
