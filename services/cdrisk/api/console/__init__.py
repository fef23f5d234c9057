"""This package serves the console's pages, and the routes that only the console needs."""

from fastapi import APIRouter

from cdrisk.api.console import analytes, board, pages, questions, report

router = APIRouter()
for part in (pages, analytes, questions, board, report):
    router.include_router(part.router)
