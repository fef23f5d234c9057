"""GET /v1/board lists the current risks of the stream."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from cdrisk.api.service import service_of
from cdrisk.contracts.observations import Identity
from cdrisk.contracts.risks import Risk

router = APIRouter()


class CurrentRisks(BaseModel):
    state: Literal["live", "catching-up", "not-connected", "not-enabled"] = Field(
        description="Unless it is `live`, risks may be missing or out of date."
    )
    risks: list[Risk] = Field(description="Patients with an alert come first, and then those last answered.")
    total: int = Field(description="This counts the current risks that match, listed or not.")


@router.get("/v1/board")
def current_risks(
    request: Request,
    limit: Annotated[int, Query(ge=1, le=2000, description="It is exceeded only to list a patient whole.")] = 200,
    patient: Annotated[str, Query(description="This is a part of the patient id, in any letter case.")] = "",
) -> CurrentRisks:
    """This lists the latest risk of each patient, question and episode on the risks topic, until it expires."""
    board = service_of(request).board
    if board is None:
        return CurrentRisks(state="not-enabled", risks=[], total=0)
    # The state is read first, so that a board that catches up meanwhile does not call half its risks live.
    state = board.state
    first, total = board.current(limit, patient.strip())
    patients = dict.fromkeys(Identity(risk.patient_id, risk.authority) for risk in first)
    risks = [risk for one in patients for risk in board.of_patient(one)]
    return CurrentRisks(state=state, risks=risks, total=max(total, len(risks)))
