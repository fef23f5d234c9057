"""This module serves the console's files as they are."""

from pathlib import Path

from fastapi import APIRouter, Response

from cdrisk.api.errors import HttpError

# On Windows, `mimetypes` can call JavaScript plain text, so the types are listed here.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
FILES = {path.name: path for path in (Path(__file__).parent / "static").iterdir() if path.suffix in MEDIA_TYPES}
# Trusted Types without a policy make the browser refuse any string as markup.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)

router = APIRouter(include_in_schema=False)


@router.get("/")
def index() -> Response:
    return file("index.html")


@router.get("/console/{name}")
def file(name: str) -> Response:
    if (path := FILES.get(name)) is None:
        raise HttpError(404, "The console has no such file.")
    return Response(path.read_bytes(), headers={"Content-Security-Policy": POLICY}, media_type=MEDIA_TYPES[path.suffix])
