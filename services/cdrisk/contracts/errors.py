"""Errors that a person can act on, and the refusal of one input."""

from enum import StrEnum

from pydantic import BaseModel, Field


class CdriskError(Exception):
    """Its message names the cause and the fix, and holds no patient data."""


class Reason(StrEnum):
    EMPTY = "empty"
    NOT_UTF8 = "not_utf8"
    NOT_JSON = "not_json"
    TOO_DEEP = "too_deep"
    TOO_LARGE = "too_large"
    UNKNOWN_FORMAT = "unknown_format"
    MALFORMED = "malformed"
    AMBIGUOUS = "ambiguous"
    NO_PATIENT = "no_patient"
    BAD_TIME = "bad_time"
    BAD_VALUE = "bad_value"
    UNKNOWN_UNIT = "unknown_unit"
    UNMAPPED_CODE = "unmapped_code"
    INCOMPLETE = "incomplete"
    INTERNAL = "internal"


class Doubt(StrEnum):
    """Says why a result cannot be relied on. Its value counts towards an alert, and never towards reassurance."""

    UNREADABLE = "unreadable"
    UNKNOWN_UNIT = "unknown_unit"
    IMPOSSIBLE = "impossible"
    INCONCLUSIVE = "inconclusive"
    UNDATED = "undated"
    UNKNOWN_STATUS = "unknown_status"
    NOT_SENT = "not_sent"
    MODIFIED = "modified"
    UNKNOWN_SPECIMEN = "unknown_specimen"
    UNKNOWN_PATIENT = "unknown_patient"
    UNMAPPED = "unmapped"
    CHANGED = "changed"
    CONFLICT = "conflict"
    INCOMPLETE = "incomplete"
    CHART_FULL = "chart_full"
    LOST = "lost"


class Refusal(BaseModel):
    """A refusal says why a record, or a part of one, was not used."""

    reason: Reason
    message: str = Field(description="The cause and the fix. Never quotes the input, but for an unmapped code.")
    where: str = Field("", description="A position in the input, such as `line 3`.")
    found: str = Field("", exclude=True, repr=False)
    """This is the offending text. It may be patient data, so only whoever gave the input is shown it."""

    def described(self) -> str:
        """Gives the place, the cause and the offending text, for whoever gave the input."""
        where = f"{self.where}: " if self.where else ""
        return where + self.message + (f" (found {self.found!r})" if self.found else "")


class Refused(CdriskError):
    def __init__(self, reason: Reason, message: str, *, where: str = "", found: str = "") -> None:
        super().__init__(f"{where}: {message}" if where else message)
        self.refusal = Refusal(reason=reason, message=message, where=where, found=found[:80])


class Unusable(Refused):
    """A value is refused. Its result is still charted, with this doubt."""

    def __init__(self, doubt: Doubt, message: str, *, found: str = "", likely_unit: str | None = None) -> None:
        super().__init__(Reason.UNKNOWN_UNIT if doubt == Doubt.UNKNOWN_UNIT else Reason.BAD_VALUE, message, found=found)
        self.doubt, self.likely_unit = doubt, likely_unit


class Abstention(Exception):
    """A model cannot use this input. The message becomes the reason of an abstention."""
