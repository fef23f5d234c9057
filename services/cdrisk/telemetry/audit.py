"""Who scored what with which model. It names patients, so it is a file of its own, apart from the logs."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path

import orjson

from cdrisk.contracts.risks import Risk


class AuditTrail:
    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._append(b"")

    def record(self, caller: str, risks: Iterable[Risk]) -> None:
        if self._file:
            now = datetime.now(UTC)
            self._append(b"".join(_line(now, caller, risk) for risk in risks))

    def _append(self, lines: bytes) -> None:
        """The file is opened each time, as it may have been rotated."""
        if self._file:
            with FileIO(self._file, "a+", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                if sys.platform != "win32":
                    import fcntl

                    # Taking back a failed write must not cut off what another process has added since.
                    fcntl.flock(file, fcntl.LOCK_EX)
                _write_all_or_none(file, lines)


def _write_all_or_none(file: FileIO, lines: bytes) -> None:
    size = os.fstat(file.fileno()).st_size
    if size and lines:
        file.seek(size - 1)
        # A crash may have torn the last line. It stays as evidence, on a line of its own.
        lines = lines if file.read(1) == b"\n" else b"\n" + lines
    rest = memoryview(lines)
    try:
        while rest:
            rest = rest[os.write(file.fileno(), rest) :]
    except OSError:
        with suppress(OSError):  # An append-only file cannot be cut, so the next write ends its line.
            file.truncate(size)
        raise


def _line(now: datetime, caller: str, risk: Risk) -> bytes:
    entry = {
        "at": now,
        "caller": caller,
        "risk_id": risk.risk_id,
        "patient_id": risk.patient_id,
        "authority": risk.authority,
        "question": risk.question,
        "status": risk.status,
        "label": risk.label,
        "score": risk.score,
        "model": f"{risk.model.name}@{risk.model.version}",
        "sha256": risk.model.sha256,
        "events": sorted({item.event_id for item in risk.basis}),
    }
    return orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE)
