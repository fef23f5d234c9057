"""What a reader is given, and what it yields."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from cdrisk.clinical.labs.catalogue import Catalogue
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.events import LabEvent, validate_event
from cdrisk.contracts.observations import ChartedProfile, ChartedSpectrum
from cdrisk.contracts.site import Site

# A sample that no sheet maps has this authority, so that it never joins a real patient's chart.
UNMAPPED = "unmapped-sample"


@dataclass(frozen=True, eq=False)
class Context:
    """A context has all that reading needs to know besides the bytes."""

    site: Site
    samples: Mapping[str, Mapping[str, Any]] | None = None
    """A sample sheet maps each sample's name to LabEvent fields, such as `patient_id` and `collected_at`."""
    taxonomy: Mapping[str, str] | None = None
    """A taxonomy maps each OTU or sequence variant to its lineage, for tables that hold only their ids."""
    method: str | None = None
    """This is the profiling method, for a file that does not show it."""
    is_stream: bool = False
    """The results go on to the stream's charts, so what is read here is never all that there is."""
    is_resent: bool = False
    """A dead letter is read again. What is of no use now may have left a doubt on a chart before."""
    catalogue: Catalogue = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "catalogue", Catalogue(self.site))

    def sample_event(self, sample: str, event_id: str, at: datetime | None, **content: Any) -> LabEvent:
        """Makes the event of a file that names a sample but no patient. `at` is the file's own time, if any."""
        if self.samples is None:
            today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
            who: Mapping[str, Any] = {
                "patient_id": sample,
                "authority": UNMAPPED,
                "collected_at": at or today,
            }
        elif sample in self.samples:
            who = self.samples[sample]
        else:
            raise Refused(Reason.NO_PATIENT, "a sample is not in the sample sheet", found=sample)
        return validate_event({"event_id": event_id, "specimen_id": sample, **who, **content})


@dataclass
class Source:
    """A source is a Kafka record, a request body, a file or a folder."""

    data: bytes
    name: str = ""
    path: Path | None = None
    """Only local files and folders have a path, and a reader may then open their neighbours."""
    given: frozenset[Path] = frozenset()
    """These local files were given together with this one."""
    encoding: str = "utf-8"
    is_local: bool = False
    """The caller made these bytes in this process, so they have the limits of a local file."""

    is_utf8: bool = False
    """cdrisk wrote this text itself, so the site's encoding does not apply."""

    def use_encoding(self, site: Site) -> None:
        self.encoding = "utf-8" if self.is_utf8 else site.encoding

    @cached_property
    def text(self) -> str:
        try:
            return self.data.decode(self.encoding).removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            raise not_text(error.start, self.encoding) from None


def not_text(byte: int, encoding: str) -> Refused:
    return Refused(
        Reason.NOT_UTF8, f"byte {byte} is not {encoding.upper()}: save it so, or change the setting encoding"
    )


class Found(NamedTuple):
    event: LabEvent
    where: str = ""
    lacks_patient: bool = False
    """It names its patient by a FHIR reference alone, which the site has not made its id."""
    payload: ChartedProfile | ChartedSpectrum | None = None
    """A reader of arrays gives a profile or a spectrum as it is charted, and leaves the event's own without numbers."""
    sent_at: datetime | None = None
    """The message that brought the event was sent at this time, if it says so."""
    is_aside: bool = False
    """It is context from a message with another purpose. If it cannot be used, that is no reason for a refusal."""

    def whole_event(self) -> LabEvent:
        if self.payload is None:
            return self.event
        return self.event.model_copy(update={"profile" if self.event.profile else "spectrum": self.payload.as_sent()})


class SamePatient(NamedTuple):
    """A FHIR Patient shows whom a reference means."""

    reference: tuple[str, str | None]
    fields: Mapping[str, Any]
    """These are the fields of a LabEvent that name the patient."""
    where: str = ""


class Page(NamedTuple):
    """The input is one part of an answer that may have others."""

    own: str
    next: str
    is_first: bool = True
    size: int = 0
    total: int = 0
    where: str = ""


class PassedOver(NamedTuple):
    """Something was read and is of no use, such as a code outside the catalogue."""

    code: str
    title: str = ""
    unit: str = ""
    raises_doubt: bool = False
    """It may be a C. difficile test, a WBC or a creatinine, and is refused too."""


class Notes(NamedTuple):
    """Much was passed over at once, such as most of a message's results, or many rows for one reason."""

    notes: Sequence[PassedOver]
    times: int = 1


Item = Found | Refusal | PassedOver | Notes | SamePatient | Page
Items = Iterator[Item]
