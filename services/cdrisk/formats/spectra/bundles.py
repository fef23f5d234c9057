"""A bundle is a folder or a zip, whose files are listed and read in the same way. Nothing is ever unpacked to disk."""

import os
from pathlib import Path
from typing import Protocol
from zipfile import ZipInfo

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.budget import allowance_for, checkpoint
from cdrisk.formats.source import Source
from cdrisk.formats.spectra.raw import stem
from cdrisk.formats.tables.packing import open_zip, opening

Parts = tuple[str, ...]


class Bundle(Protocol):
    root: Parts
    """Every path starts with this, so messages leave it out."""

    def files(self) -> list[Parts]: ...
    def read(self, path: Parts, size: int = -1) -> bytes | None:
        """Return None if there is no such file. It may raise Refused."""


def _is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name != "..")


class Folder:
    def __init__(self, path: Path) -> None:
        # This does not resolve links, as a link often gives a sample its name.
        self._path = os.path.abspath(path)  # noqa: PTH100
        self.root = Path(self._path).parts

    def files(self) -> list[Parts]:
        found: list[Parts] = []
        seen = set()
        for folder, below, names in os.walk(self._path, onerror=_raise, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                below.clear()
                continue
            seen.add(real)
            below[:] = sorted(name for name in below if not _is_hidden(name))
            parts = Path(folder).parts
            found += [(*parts, name) for name in sorted(names) if not _is_hidden(name)]
        return found

    def read(self, path: Parts, size: int = -1) -> bytes | None:
        name = os.path.join(*path)  # noqa: PTH118  pathlib would cost as much as reading a fid.
        if not os.path.isfile(name):  # noqa: PTH113
            return None
        try:
            with open(name, "rb", buffering=0) as file:  # noqa: PTH123
                if size < 0 and os.fstat(file.fileno()).st_size > limits.FILE_BYTES:
                    raise Refused(Reason.TOO_LARGE, f"the file is over {limits.FILE_BYTES:,} bytes: split it")
                return file.read(size)
        except OSError as error:
            raise Refused(Reason.MALFORMED, f"the file cannot be read: {error.strerror}") from None


def _raise(error: OSError) -> None:
    raise error


class Zip:
    def __init__(self, source: Source) -> None:
        allowance = allowance_for(source)
        self._zip = open_zip(source.data, allowance)
        allowance.check("cells", sum(name.count("/") + name.count("\\") for name in self._zip.namelist()))
        self.root: Parts = (stem(source.name),) if stem(source.name) else ()
        self._members: dict[Parts, ZipInfo] = {}
        for member in self._zip.infolist():
            parts = tuple(part for part in member.filename.replace("\\", "/").split("/") if part not in ("", "."))
            if parts and not member.filename.endswith(("/", "\\")) and not any(map(_is_hidden, parts)):
                if self.root + parts in self._members:
                    raise Refused(Reason.AMBIGUOUS, "the zip has two files of one name: zip the folder again")
                self._members[self.root + parts] = member

    def files(self) -> list[Parts]:
        return sorted(self._members)

    def read(self, path: Parts, size: int = -1) -> bytes | None:
        checkpoint()
        if (member := self._members.get(path)) is None:
            return None
        with opening("zip file"), self._zip.open(member) as file:
            return file.read(member.file_size + 1 if size < 0 else size)
