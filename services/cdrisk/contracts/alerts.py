"""What a person is told about a patient, and what the stream remembers of it."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Struct
from pydantic import Field

from cdrisk.contracts.events import PatientClass
from cdrisk.contracts.structs import Contract

Change = Literal["raised", "escalated", "updated", "retracted", "closed"]
Quiet = Literal["died", "expired", "question", "toxin-negative", "dialysis", "stable-creatinine", "backfill", "silent"]

# All questions about an episode share one alert of this kind. Any other alert's kind is its question.
SEVERITY = "severity"


class Location(Contract):
    unit: str | None = None
    room: str | None = None
    bed: str | None = None


class Alert(Contract, kw_only=True):
    """Supersedes the last message with its `alert_id`."""

    format_version: Literal[1] = 1
    alert_id: Annotated[str, Field(description="It stays through merges, retractions and a change of `episode_id`.")]
    message_id: Annotated[str, Field(description="Of this message alone. A repeated delivery has the same one.")]
    kind: Annotated[str, Field(description="`severity` for an episode, and otherwise the question, as `ribotype`.")]
    change: Change
    page: Annotated[bool, Field(description="Somebody should be interrupted for this message.")]
    quiet_because: Annotated[Quiet | None, Field(description="Why the alert's last page was held back.")] = None
    issued_at: datetime
    patient_id: str
    authority: str
    episode_id: str
    recurrent: bool = False
    location: Annotated[Location | None, Field(description="Where the patient is now. Null if unknown or gone.")] = None
    facility: str | None = None
    visit_id: Annotated[str | None, Field(description="Of the present visit, or else the last.")] = None
    patient_class: PatientClass | None = None
    attending: Annotated[str | None, Field(description="The doctor's id.")] = None
    summary: str
    questions: Annotated[list[str], Field(description="Those that alert. None does once the alert has ended.")]
    risk_ids: Annotated[list[str], Field(description="The risks of those questions, or those that ended the alert.")]
    replaced_by: Annotated[str | None, Field(description="Two alerts were one patient's, and this one goes on.")] = None
    synthetic: Annotated[bool, Field(description="A model that was trained on made-up data has a part in it.")] = False


class Ground(Struct, frozen=True, omit_defaults=True, gc=False):
    """One question on which an alert stands."""

    question: str
    risk_id: str = ""
    summary: str = ""
    valid_until: datetime | None = None
    quiet: Quiet | None = None
    """It would not page on its own, for this reason."""
    doubt: str | None = None
    """This says what is uncertain about it."""
    is_withheld: bool = False
    """Its risk no longer alerts, but only for that doubt."""
    synthetic: bool = False


class AlertState(Struct, omit_defaults=True, gc=False):
    """An alert as the ledger keeps it. A notice is a `raised` or an `escalated`, whether or not it paged."""

    alert_id: str
    kind: str
    episode_id: str
    anchor: datetime | None
    """This is the time of its subject, where a late result can move that."""
    status: Literal["open", "retracted", "closed"] = "open"
    grounds: tuple[Ground, ...] = ()
    recurrent: bool = False
    has_paged: bool = False
    held_back: Quiet | None = None
    """The last notice did not page, for this reason."""
    noticed_at: float = 0
    levels: dict[str, float] | None = None
    """These were the peaks at the last notice. An alert from release 0.2.0 has none."""
    criteria: tuple[str, ...] = ()
    """Each of these questions and IDSA limits has held since it was raised."""
    messages: int = 0
    digest: str = ""
    """This stands for what its last message said."""
