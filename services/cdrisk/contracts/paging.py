"""What a site can change about who is paged. docs/alerts.md gives the policy."""

from pydantic import BaseModel, Field


class Paging(BaseModel):
    silent: bool = Field(default=False, description="Give every risk and alert, and page for none.")
    quiet_questions: list[str] = Field(default=[], description="Questions whose alerts never page.")
    page_toxin_negative: bool = Field(default=True, description="Page for NAAT-positive, toxin-negative episodes.")
    escalation_ratio: float = Field(
        default=1.5, gt=1, description="A WBC or creatinine pages again at this multiple of its value at the last page."
    )
    escalation_hours: float = Field(
        default=24, ge=0, description="Another criterion or question pages again this long after the last page."
    )
    stable_ratio: float = Field(
        default=1.5, ge=1, description="A creatinine below this multiple of baseline is stable."
    )
    stable_days: float = Field(
        default=8, ge=0, description="That baseline needs a result from this long before the opening test."
    )
    normal_creatinine: float = Field(
        default=1.0, gt=0, description="In mg/dL. An alert that holds with this value does not rest on the kidneys."
    )
