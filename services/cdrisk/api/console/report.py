"""POST /v1/report answers as /v1/score does, and adds what a person needs beside the risks."""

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

# This is a full 96-spot target in duplicate. A plot is about 40 kB.
PLOTS = 192

router = APIRouter()


class PassedOverCount(BaseModel):
    code: str
    title: str
    unit: str
    raises_doubt: bool = Field(description="It may be a C. difficile test, a WBC or a creatinine.")
    count: int


class Report(score.ScoreResponse):
    unanswered: list[Patient] = Field(description="These patients have results, but no question applies to them.")
    passed_over: list[PassedOverCount] = Field(description="This counts what was read and is of no use.")
    plots: dict[str, list[str]] = Field(
        description=f"This maps a `risk_id` to SVGs of its spectra, up to {PLOTS} in all."
    )


@router.post("/v1/report", openapi_extra={"requestBody": score.OPERATION["requestBody"]})
async def report(request: Request, model: str | None = None) -> Report:
    """This takes what `/v1/score` takes. Input of which nothing can be used gives a report of its refusals."""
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
    """Plot the spectra that each risk rests on. Those of alerts come first."""
    plots, left = {}, PLOTS
    for risk, model, query in sorted(answers, key=lambda answer: not answer.risk.alert):
        spec = next((one for one in model.manifest.inputs if isinstance(one, SpectrumInput)), None)
        spectra = [one.spectrum for pick in query.case.picks for one in pick.observations if one.spectrum][:left]
        if spec and spectra:
            plots[risk.risk_id] = [spectrum_svg(one, spec, f"Spectrum {n}") for n, one in enumerate(spectra, 1)]
            left -= len(spectra)
    return plots
