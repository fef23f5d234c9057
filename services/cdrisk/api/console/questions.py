"""GET /v1/questions gives the console the titles that HL7 v2, FHIR and CDS Hooks use."""

from fastapi import APIRouter
from pydantic import BaseModel

from cdrisk.clinical.wording.explanation import QUESTION_TITLES

router = APIRouter()


class QuestionSummary(BaseModel):
    name: str
    title: str


class QuestionList(BaseModel):
    questions: list[QuestionSummary]


@router.get("/v1/questions")
def list_questions() -> QuestionList:
    """These are the built-in questions, in the order in which the console shows them. Any other has no title."""
    return QuestionList(questions=[QuestionSummary(name=name, title=title) for name, title in QUESTION_TITLES.items()])
