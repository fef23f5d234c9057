"""The native lab event. Every other input format is read into it."""

from collections.abc import Callable
from dataclasses import field
from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StringConstraints
from pydantic.dataclasses import dataclass

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Doubt

Status = Literal["final", "corrected", "preliminary", "cancelled"]
Sex = Literal["female", "male", "other"]
Movement = Literal["admission", "transfer", "discharge", "update"]
PatientClass = Literal["inpatient", "emergency", "outpatient"]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=limits.ID_CHARACTERS)]
Identifier = Annotated[Name, StringConstraints(min_length=1), Field(coerce_numbers_to_str=True)]

# A misspelt field, such as "staus", must not pass for an absent one.
CLOSED = ConfigDict(extra="forbid")


@dataclass(frozen=True, slots=True, config=CLOSED)
class Result:
    """One lab value: a number, a bound such as `<5`, or `positive` or `negative`.

    `code` tells apart two tests of one analyte on one specimen, such as toxin A and toxin B. An unmapped test has
    an empty `analyte`, its `code`, and the lab's `name` for it. With `doubt`, the value is not used.
    """

    analyte: Name
    value: StrictFloat | str | None = None
    unit: Name | None = None
    code: Name | None = None
    name: Name | None = None
    doubt: Doubt | None = None
    as_sent: Annotated[Name | None, Field(description="The lab's own words, where `value` is a reading of them.")] = (
        None
    )


@dataclass(frozen=True, slots=True, config=CLOSED)
class Profile:
    """A stool microbiome: counts, fractions or percent, keyed by a lineage or a bare name.

    `method` is `16s`, `shotgun`, or a profiler such as `metaphlan2`. With `reference`, the digest of an
    OTU reference, the keys are that reference's OTU labels.
    """

    method: Identifier
    abundances: Annotated[dict[str, StrictFloat], Field(max_length=limits.TAXA_PER_PROFILE)] = field(
        default_factory=dict
    )
    reference: Name | None = None


@dataclass(frozen=True, slots=True, config=CLOSED)
class Spectrum:
    """A raw MALDI-TOF spectrum. Spectra that share a specimen are replicates of one isolate."""

    mz: Annotated[list[StrictFloat], Field(max_length=limits.POINTS_PER_SPECTRUM)] = field(default_factory=list)
    intensity: Annotated[list[StrictFloat], Field(max_length=limits.POINTS_PER_SPECTRUM)] = field(default_factory=list)


@dataclass(frozen=True, slots=True, config=CLOSED)
class Patient:
    patient_id: Identifier
    authority: Name = ""


@dataclass(frozen=True, slots=True, config=CLOSED)
class Visit:
    """Where the patient was at `collected_at`. `attending` is an id, and never a name.

    `movement` is what the hospital's register says happened then. Without one, this is only where a lab placed them.
    """

    movement: Movement | None = None
    unit: Identifier | None = None
    room: Identifier | None = None
    bed: Identifier | None = None
    facility: Identifier | None = None
    visit_id: Identifier | None = None
    patient_class: PatientClass | None = None
    attending: Identifier | None = None


class LabEvent(BaseModel):
    """What a lab reports about one specimen (`results`, `profile`, `spectrum`), or a hospital about its patient.

    A cancelled event with none of the three cancels its visit's movement, or else its whole order or specimen.
    """

    model_config = CLOSED

    event_id: Identifier
    patient_id: Identifier
    authority: Name | None = Field(default=None, description="Who assigned `patient_id`.")
    patient_url: Name | None = Field(default=None, description="The absolute reference to the FHIR Patient.")
    specimen_id: Identifier | None = None
    order_id: Identifier | None = None
    other_order_id: Identifier | None = Field(default=None, description="Its second number, such as the placer's.")
    order_code: Name | None = Field(default=None, description="What was ordered, as orders may share a number.")
    collected_at: datetime | None = Field(
        default=None, description="Results and visits need it. Without an offset, it is in the site's time zone."
    )
    reported_at: datetime | None = None
    status: Status = "final"
    birth_date: date | None = None
    sex: Sex | None = None
    visit: Visit | None = None
    died: bool | None = Field(default=None, description="False takes back a death that was reported earlier.")
    died_at: datetime | None = Field(default=None, description="It implies `died`.")
    dialysis: bool | None = None
    backfill: bool = Field(default=False, description="It is history, and pages nobody.")
    results: Annotated[tuple[Result, ...], Field(max_length=limits.RESULTS_PER_EVENT)] = ()
    profile: Profile | None = None
    spectrum: Spectrum | None = None
    merged_into: Patient | None = Field(
        default=None, description="Retires `patient_id`, as of `collected_at`, and moves its chart here."
    )


# This is `LabEvent.model_validate` without a wrapper that each event would pay for.
validate_event: Callable[[object], LabEvent] = LabEvent.__pydantic_validator__.validate_python
