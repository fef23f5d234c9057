"""GET /v1/analytes lists the analytes that the console's form offers."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from cdrisk.api.service import service_of
from cdrisk.clinical.wording.phrases import analyte_title

router = APIRouter()


class AnalyteSummary(BaseModel):
    name: str
    title: str
    short_title: str = Field(description="Reasons and caveats use this name.")
    codes: list[str] = Field(description="LOINC's codes come before the site's own.")
    units: list[str] = Field(description="The canonical unit is first. A test that is positive or negative has none.")


class AnalyteList(BaseModel):
    analytes: list[AnalyteSummary]


@router.get("/v1/analytes")
def list_analytes(request: Request) -> AnalyteList:
    """This lists the catalogue, with the site's additions."""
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
