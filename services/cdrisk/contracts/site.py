"""What a site says about itself: its time zone, its names for things, and when it wants to be paged."""

from fractions import Fraction
from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from cdrisk.contracts.events import Name
from cdrisk.contracts.paging import Paging

# The site map gives this for a code that is known to be of no use.
IGNORE = "ignore"


class Analyte(BaseModel):
    """A number in `unit` or, without a unit, a test that is positive or negative."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    title: str = ""
    short_title: str = Field(default="", description="What answers call it. Default: the title.")
    unit: str | None = None
    factors: dict[str, Fraction] = Field(default={}, description="What turns each other unit into `unit`.")
    offsets: dict[str, Fraction] = Field(default={}, description="What is added to a value before its unit's factor.")
    low: float = Field(default=0, description="Values outside `low` to `high` are impossible.")
    high: float = 1e9
    converted_low: float = Field(
        default=0, description="A value below this is believed only in a unit equal to `unit`."
    )
    loinc: tuple[str, ...] = ()
    is_vital_sign: bool = Field(default=False, description="It is measured on the patient, and has no specimen.")

    @model_validator(mode="after")
    def _offsets_have_factors(self) -> Self:
        if not self.offsets.keys() <= self.factors.keys():
            raise ValueError("each unit in offsets needs a factor too, even if that is 1")
        return self


class Site(Paging):
    timezone: ZoneInfo | None = Field(default=None, description="The zone of times that carry none.")
    date_order: Literal["dmy", "mdy"] | None = Field(default=None, description="How tables mean 01/02/2026.")
    encoding: str = Field(default="utf-8", description="Of text tables, and of HL7 v2 without MSH-18.")
    default_authority: Name = Field(default="", description="The authority of patient ids that name none.")
    use_preliminary: bool = Field(default=False, description="Score preliminary results.")
    accept_test_traffic: bool = Field(default=False, description="Score messages marked as test or debug.")
    analytes: dict[str, Analyte] = Field(default={}, description="Additions to the catalogue.")
    codes: dict[str, str] = Field(default={}, description="Local code, or `system|code`, to analyte or `ignore`.")
    units: dict[str, str] = Field(default={}, description="Local spelling to a unit of the catalogue.")
    answers: dict[str, Literal["positive", "negative"]] = Field(
        default={}, description="Local code or text to the result of a qualitative test."
    )
    not_performed: list[str] = Field(default=[], description="More words that say a test was not performed.")
    authorities: dict[str, Name] = Field(default={}, description="Other names to an authority's one name.")
    preferred_authorities: list[str] = Field(
        default=[], description="Whose id to use, in order, when a message gives several."
    )

    @field_validator("encoding")
    @classmethod
    def _extends_ascii(cls, name: str) -> str:
        """Formats are told by their bytes, before any text is decoded."""
        try:
            if b"MSH|^~\\&+,\r\n".decode(name, "replace") == "MSH|^~\\&+,\r\n":
                return name
        except (LookupError, ValueError):
            pass
        raise ValueError("name an encoding that extends ASCII, such as utf-8, cp1252 or latin-1")
