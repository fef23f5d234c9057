"""This module reads a request, which has either one body in any input format or a form with files."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from cdrisk.api.errors import HttpError
from cdrisk.api.load.memory import Collector
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.formats.budget import checkpoint
from cdrisk.formats.readers import read
from cdrisk.formats.sidecars import context_with
from cdrisk.formats.source import Context, Found, Item, Items, Notes, PassedOver, Source
from cdrisk.formats.spectra.archives import shared_names
from cdrisk.formats.spectra.reader import read as read_spectra
from cdrisk.formats.spectra.reader import recognises as holds_spectra
from cdrisk.formats.tables.packing import ZIP


@dataclass
class Upload:
    files: list[Source]
    samples: Source | None = None
    taxonomy: Source | None = None
    method: str | None = None

    def items(self, context: Context) -> Items:
        if self.samples or self.taxonomy or self.method:
            try:
                context = context_with(context.site, _copy(self.samples), _copy(self.taxonomy), self.method)
            except Refused as refused:
                raise HttpError(422, "The sample sheet or taxonomy cannot be read.", [refused.refusal]) from None
        yield from read(self.files[0], context) if len(self.files) == 1 else _several(self.files, context)


def _several(files: list[Source], context: Context) -> Items:
    """A form drops the folders that told `A/1.txt` from `B/1.txt`, which would pass for replicates."""
    isolates: dict[tuple[str | None, ...], tuple[int, set[str]]] = {}
    shared = shared_names(_one_by_one(files)) if any(source.data.startswith(ZIP) for source in files) else frozenset()
    for number, source in enumerate(_one_by_one(files), 1):
        for item in _read(source, context, shared):
            if isinstance(item, Found) and (event := item.event).spectrum:
                isolate = source.name, event.authority, event.patient_id, event.specimen_id
                first, spectra = isolates.setdefault(isolate, (number, set()))
                if first == number:
                    spectra.add(event.event_id)
                elif event.event_id not in spectra and holds_spectra(source):
                    raise _same_name_error(first, number)
            yield _in_file(item, number)


def _one_by_one(files: list[Source]) -> Iterator[Source]:
    """Yield copies, so that only one file is unpacked at a time."""
    collector = Collector()
    for source in files:
        checkpoint()
        started = time.monotonic()
        yield replace(source)
        collector.after(time.monotonic() - started)


def _copy(source: Source | None) -> Source | None:
    """A source keeps what it unpacks to. A copy lets go of that once it has been read."""
    return source and replace(source)


def _read(source: Source, context: Context, shared: frozenset[str]) -> Items:
    try:
        is_archive = source.data.startswith(ZIP) and holds_spectra(source)
        yield from read_spectra(source, context, shared) if is_archive else read(source, context)
    except Refused as refused:
        yield refused.refusal


def _same_name_error(first: int, second: int) -> HttpError:
    message = (
        "have one name and different spectra, so they may be of two isolates. "
        "Name each after its isolate, and replicates by their spots, as in S1_0_A1 and S1_0_A2"
    )
    refusal = Refusal(reason=Reason.AMBIGUOUS, message=f"two files {message}", where=f"file {second}")
    return HttpError(422, f"Files {first} and {second} {message}.", [refusal])


def _in_file(item: Item, number: int) -> Item:
    """A file is named by its number, as a file's name may be a patient's."""
    if isinstance(item, PassedOver | Notes):
        return item
    where = f"file {number}, {item.where}".removesuffix(", ")
    return item.model_copy(update={"where": where}) if isinstance(item, Refusal) else item._replace(where=where)


async def upload_of(request: Request) -> Upload:
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return Upload([Source(await request.body())])
    try:
        return await _form(request)
    except HTTPException as error:
        raise HttpError(400, "The form is malformed, or has over 1,000 files.") from error


async def _form(request: Request) -> Upload:
    async with request.form() as form:

        async def sources(field: str) -> list[Source]:
            parts = [part for part in form.getlist(field) if isinstance(part, UploadFile)]
            return [Source(await part.read(), part.filename or "") for part in parts]

        files, samples, taxonomy = [await sources(field) for field in ("files", "samples", "taxonomy")]
        method = form.get("method")
    if not files:
        raise HttpError(422, "The form has no file in its field `files`.")
    return Upload(
        files,
        next(iter(samples), None),
        next(iter(taxonomy), None),
        method if isinstance(method, str) else None,
    )
