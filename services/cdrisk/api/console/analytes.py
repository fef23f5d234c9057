"""GET /v1/analytes."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from cdrisk.api.service import service_of
from cdrisk.clinical.wording.phrases import analyte_title

router = APIRouter()


class AnalyteSummary(BaseModel):
    name: str
    title: str
    short_title: str = Field(description="What reasons and caveats call it.")
    codes: list[str] = Field(description="LOINC's, then the site's own.")
    units: list[str] = Field(description="The canonical one first. None for a test that is positive or negative.")


class AnalyteList(BaseModel):
    analytes: list[AnalyteSummary]


@router.get("/v1/analytes")
def list_analytes(request: Request) -> AnalyteList:
    """The catalogue, with the site's additions."""
    catalogue = service_of(request).context.catalogue
    return AnalyteList(
        analytes=[
            AnalyteSummary(
                name=name,
                title=one.title or name,
                short_title=analyte_title(name, catalogue.analytes),
                codes=catalogue.codes_of(name),
                units=[one.unit, *one.factors] if one.unit else [],
            )
            for name, one in catalogue.analytes.items()
        ]
    )
