"""POST /v1/report: what /v1/score answers, and what a person needs beside it."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from cdrisk.api import score
from cdrisk.api.service import Service, service_of
from cdrisk.api.uploads import Upload, upload_of
from cdrisk.contracts.events import Patient
from cdrisk.contracts.spectrum_input import SpectrumInput
from cdrisk.engine.answers import Answer
from cdrisk.inputs.spectrum.plot import spectrum_svg

# A full 96-spot target in duplicate. A plot is about 40 kB.
PLOTS = 192

router = APIRouter()


class PassedOverCount(BaseModel):
    code: str
    title: str
    unit: str
    raises_doubt: bool = Field(description="It may be a C. difficile test, a WBC or a creatinine.")
    count: int


class Report(score.ScoreResponse):
    unanswered: list[Patient] = Field(description="Patients with results to whom no question applies.")
    passed_over: list[PassedOverCount] = Field(description="What was read and is of no use, such as other tests.")
    plots: dict[str, list[str]] = Field(description=f"By `risk_id`, an SVG of each spectrum, up to {PLOTS} in all.")


@router.post("/v1/report", openapi_extra={"requestBody": score.OPERATION["requestBody"]})
async def report(request: Request, model: str | None = None) -> Report:
    """Takes what `/v1/score` takes. Input of which nothing can be used gives a report of its refusals."""
    return await run_in_threadpool(_report, service_of(request), await upload_of(request), request.user, model)


def _report(service: Service, upload: Upload, caller: str, model: str | None) -> Report:
    answers, decoded = service.score(upload.items(service.context), caller, model)
    risks = [found.risk for found in answers]
    charted = {update.patient for update in decoded.updates}
    retired = {update.merge.retired for update in decoded.updates if update.merge}
    unanswered = charted - retired - {query.patient for _, _, query in answers}
    return Report(
        risks=risks,
        refused=decoded.refusals,
        unanswered=[Patient(one.patient_id, one.authority) for one in sorted(unanswered)],
        passed_over=[PassedOverCount(**what._asdict(), count=n) for what, n in decoded.passed_over_counts()],
        plots=_plots(answers),
    )


def _plots(answers: list[Answer]) -> dict[str, list[str]]:
    """Of the very spectra that each risk was given, alerts first."""
    plots, room = {}, PLOTS
    for risk, model, query in sorted(answers, key=lambda answer: not answer.risk.alert):
        spec = next((one for one in model.manifest.inputs if isinstance(one, SpectrumInput)), None)
        spectra = [one.spectrum for pick in query.case.picks for one in pick.observations if one.spectrum][:room]
        if spec and spectra:
            plots[risk.risk_id] = [spectrum_svg(one, spec, f"Spectrum {n}") for n, one in enumerate(spectra, 1)]
            room -= len(spectra)
    return plots
