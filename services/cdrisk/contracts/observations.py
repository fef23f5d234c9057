"""The facts that are made of lab events, which charts hold and the stream keeps as its state.

Only cdrisk writes these, from events that pydantic has validated. They are msgspec structs, which are several times
as quick to build, store and read back. None can be part of a cycle, so the garbage collector does not track them.
"""

from datetime import UTC, date, datetime
from typing import Literal

import numpy as np
from msgspec import Struct, field, json

from cdrisk.contracts.alerts import AlertState
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.events import Movement, PatientClass, Profile, Sex, Spectrum, Status

Comparator = Literal["<", "<=", ">", ">="]

# Profiles and spectra are charted as analytes of these names.
PROFILE = "profile"
SPECTRUM = "spectrum"
# So are the patient's context, the cancellation of a whole order, and a doubt about the whole chart.
CONTEXT = "context"
ORDER = "order"
CHART = "chart"

# A result that gave no collection time has this one. It may belong to any window.
UNDATED = datetime(1970, 1, 1, tzinfo=UTC)

RECORD_VERSION, LEDGER_VERSION = 2, 2


def time_id(time: datetime) -> str:
    """Writes a time in UTC as the id of an episode, or of a specimen that has no other."""
    return json.encode(time)[1:-1].decode()


class Identity(Struct, frozen=True, order=True, gc=False):
    """An identity says whose a chart is. The authority is under the site's one name for it."""

    patient_id: str
    authority: str


# No patient has an empty id.
NOBODY = Identity("", "")


class ChartedProfile(Struct, frozen=True, omit_defaults=True, gc=False):
    """A stool profile with each read counted once, under its short lineage or its label in the OTU `reference`.

    `taxa` are sorted, and none is absent. `amounts` holds a little-endian float64 for each.
    """

    method: str
    taxa: tuple[str, ...] = ()
    amounts: bytes = b""
    reference: str | None = None

    @property
    def abundances(self) -> dict[str, float]:
        return dict(zip(self.taxa, np.frombuffer(self.amounts).tolist(), strict=True))

    def as_sent(self) -> Profile:
        return Profile(self.method, self.abundances, self.reference)


class ChartedSpectrum(Struct, frozen=True, gc=False):
    """A raw spectrum. Each of its two columns holds a little-endian float64 for each point."""

    mz_bytes: bytes = field(name="mz")
    intensity_bytes: bytes = field(name="intensity")

    @property
    def mz(self) -> Floats:
        return np.frombuffer(self.mz_bytes)

    @property
    def intensity(self) -> Floats:
        return np.frombuffer(self.intensity_bytes)

    def as_sent(self) -> Spectrum:
        return Spectrum(self.mz.tolist(), self.intensity.tolist())


class ChartedVisit(Struct, frozen=True, omit_defaults=True, gc=False):
    unit: str | None = None
    room: str | None = None
    bed: str | None = None
    facility: str | None = None
    visit_id: str | None = None
    patient_class: PatientClass | None = None
    attending: str | None = None


class ChartedContext(Struct, frozen=True, omit_defaults=True, gc=False):
    """What one event says about its patient. A field that is None says nothing."""

    movement: Movement | None = None
    visit: ChartedVisit | None = None
    sex: Sex | None = None
    died: bool | None = None
    died_at: datetime | None = None
    dialysis: bool | None = None


class Order(Struct, frozen=True, omit_defaults=True, gc=False):
    """The order that a result was reported under. It has at least one of the two numbers."""

    number: str | None = None
    other_number: str | None = None
    code: str | None = None


class Observation(Struct, omit_defaults=True, gc=False):
    """One version of one result, in its canonical unit, with times in UTC.

    `specimen` is the specimen id, else the order number, else the collection time.
    With a `problem`, the result is in doubt. With neither that nor a value, the test was not performed.
    """

    analyte: str
    specimen: str
    collected_at: datetime
    event_id: str
    value: float | str | None = None
    comparator: Comparator | None = None
    unit: str | None = None
    status: Status = "final"
    reported_at: datetime | None = None
    birth_date: date | None = None
    profile: ChartedProfile | None = None
    spectrum: ChartedSpectrum | None = None
    doubt: str | None = field(default=None, name="problem")
    """This is a `Doubt` or, in records of release 0.2.0, a sentence."""
    resent_at: int | None = None
    """This time, in milliseconds, is set where the event is a dead letter that was sent again."""
    source: str | None = None
    """By this digest of the lab record, one that is sent again finds the doubts that it left."""
    order: Order | None = None
    code: str | None = None
    likely_unit: str | None = None
    refused_value: float | str | None = None
    """This was sent in a record that is in doubt. The same value in a sound record ends the doubt."""
    patient_url: str | None = None
    context: ChartedContext | None = None
    sent_value: float | str | None = None
    sent_unit: str | None = None
    """These two are set where the lab's own differ from the canonical ones."""
    is_dated_by_day: bool = False
    """This is a correction or a cancellation, and `reported_at` gives only its day."""
    is_past: bool = False
    """It has left its chart's window, and serves only as a baseline or to show a recurrence."""


class Merge(Struct, frozen=True, order=True, gc=False):
    """`retired` and `survivor` are one person. Merges sort by age."""

    merged_at: datetime
    event_id: str
    retired: Identity
    survivor: Identity


class Reversal(Struct, frozen=True, gc=False):
    """A merge that a later one undid, at this log time in seconds. A resend cannot bring it back."""

    merge: Merge
    at: float


class ChartUpdate(Struct, omit_defaults=True, gc=False):
    """What one event says about one patient."""

    event_id: str
    patient: Identity
    observations: tuple[Observation, ...] = ()
    merge: Merge | None = None
    via: tuple[Merge, ...] = ()
    """These merges brought the observations here from another id."""
    sent_at: float | None = None
    """The event was sent at this time, in seconds: by its Kafka record's timestamp, or else by its message's own."""
    replaces: bool = False
    """The chart was rebuilt, and these observations take the place of all that it had."""
    standing: tuple[tuple[str, str, datetime], ...] = ()
    """With `replaces`, each of these risks (question, episode, time) is withdrawn unless the new chart gives it."""
    is_backfill: bool = False
    is_partial: bool = False
    """More of a moved chart follows, and nothing is asked until it has come."""
    ends_move: bool = False
    """A moved chart is now whole, and all its questions are asked again."""
    alerts: tuple[AlertState, ...] = ()
    """These alerts follow a merged chart to its new id."""


class ChartUpdates(Struct, tag_field="format_version", tag=RECORD_VERSION, gc=False):
    """A record of the observations topic: updates to the charts of one partition, in order."""

    updates: list[ChartUpdate]


class Naming(Struct, frozen=True, gc=False):
    """The settings that decide whose chart a result joins, and at what time."""

    authorities: dict[str, str]
    default_authority: str
    preferred_authorities: list[str]
    timezone: str | None


class PartitionState(Struct, frozen=True, gc=False):
    """What the charts of one partition of the observations rest on."""

    naming: Naming
    renamed: dict[str, str] = {}
    """The charts of each of these authorities go on under another name."""
    marks: tuple[tuple[int, int], ...] = ()
    """A mark is the offset and the timestamp of a day's first record. It is kept while charts may need it."""
    lost_until: datetime | None = None
    """Results that came before this may be missing from their charts."""


class LedgerEntry(Struct, tag_field="format_version", tag=LEDGER_VERSION, omit_defaults=True, gc=False):
    """A record of the compacted ledger topic: what a replay of observations cannot rebuild."""

    patient: Identity
    alias: Merge | None = None
    reversed: Reversal | None = None
    alerts: tuple[AlertState, ...] = ()
    sent: tuple[tuple[str, str, bool], ...] = ()
    """Each of these series was sent as HL7 v2. It has its question, its episode and whether a result was final."""
    partition: PartitionState | None = None
    """Only the entry of `NOBODY` has this."""
