"""This module has a spectrum as a file holds it, and names its sample from the file's path."""

import re
from collections.abc import Sequence
from datetime import datetime
from hashlib import blake2b
from typing import NamedTuple

from cdrisk.contracts import limits
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Reason, Refused

_SPOT = re.compile(r"\d+_[A-Z]{1,2}\d{1,2}")
_DAY = re.compile(r"(d|day|dia|día)[ _-]?\d{1,2}", re.IGNORECASE)
_EXTENSION = re.compile(r"(\.(mzml|mzxml|xml|txt|csv|tsv|tab|dat|xy|asc|zip))?(\.gz)?$", re.IGNORECASE)
_SPOT_SUFFIX = re.compile(r"[-_]0_[A-P]\d{1,2}(_\d+(_1SLin)?)?$")


class Raw(NamedTuple):
    mz: Floats
    intensity: Floats
    names: tuple[str, ...] = ()
    """The first is the sample's name. A sample sheet may also use any of the others."""
    at: datetime | None = None
    where: str = ""
    is_named_by_file: bool = False
    archive: str = ""
    """This is the path of the zip that holds the spectrum, as the user gave it."""

    def event_id(self) -> str:
        return f"spectrum-{blake2b(self.mz.tobytes() + self.intensity.tobytes(), digest_size=12).hexdigest()}"


def check_points(count: int) -> None:
    if count > limits.POINTS_PER_SPECTRUM:
        message = f"the spectrum has over {limits.POINTS_PER_SPECTRUM:,} points: export a narrower range of m/z"
        raise Refused(Reason.TOO_LARGE, message)


def instant(text: str) -> datetime | None:
    """A time without a zone is dropped and not refused, as no answer depends on it."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time if time.tzinfo else None


def stem(file_name: str) -> str:
    return _EXTENSION.sub("", file_name)


def names_of_file(file_name: str) -> tuple[str, ...]:
    """Bruker's exporter adds the spot to the sample's name, as in `S1_0_A1_1_1SLin.mzML`."""
    whole = stem(file_name)
    return tuple(filter(None, (_SPOT_SUFFIX.sub("", whole), whole, file_name)))


def above_spot(folders: Sequence[str]) -> Sequence[str]:
    """Bruker writes `SAMPLE/0_A1/1/1SLin/fid`. These are the folders down to SAMPLE."""
    for below in (3, 2, 1):
        if len(folders) >= below and _SPOT.fullmatch(folders[-below]):
            return folders[:-below]
    return folders[:-2] if folders and folders[-1].startswith("1S") and folders[-1][2:].isalpha() else folders


def names_of_folder(folders: Sequence[str]) -> tuple[str, ...]:
    """`D2` may be a sample or a day of the sample above it, so alone it could mix up two isolates."""
    if len(folders) > 1 and _DAY.fullmatch(folders[-1]):
        return "/".join(folders[-2:]), folders[-2], folders[-1]
    return tuple(folders[-1:])
