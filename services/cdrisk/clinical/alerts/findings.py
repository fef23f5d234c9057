"""What the policy is given: a patient's new risks, and the occasion on which they came."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from msgspec import Struct

from cdrisk.clinical.charts.visits import NOWHERE, Place
from cdrisk.contracts.alerts import Quiet
from cdrisk.contracts.observations import Identity
from cdrisk.contracts.paging import Paging
from cdrisk.contracts.risks import Risk


class Finding(Struct, gc=False):
    """A new risk, with what the policy must know of its case."""

    risk: Risk
    kind: str
    anchor: datetime | None = None
    span: timedelta | None = None
    """A late result can move the subject's time. Within this span of its old one, it is the same subject."""
    kidneys: Quiet | None = None
    """It would not alert with a normal creatinine, and this explains the creatinine."""
    may_be_colonised: bool = False
    is_changed: bool = True
    """It is not only given again, as after a rebuild."""
    has_new_doubt: bool = False
    doubt: str | None = None
    """This is its first doubt, in words."""
    levels: Mapping[str, float] = {}
    drawn_at: Mapping[str, datetime] = {}
    """These are the episode's peaks of WBC and creatinine, and the times of their collection."""
    earlier_levels: Mapping[str, float] | None = None
    """These peaks met a limit before this update."""


class Occasion(Struct, gc=False):
    patient: Identity
    now: datetime
    paging: Paging
    has_died: bool = False
    place: Place = NOWHERE
    is_revision: bool = False
    """Something that stood was corrected or cancelled."""
    is_backfill: bool = False
    questions: Collection[str] = ()
    """These are asked. An alert stands on no other."""
