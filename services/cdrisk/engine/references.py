"""What can be told only from all the input of a record, a request or a command: its patients and its pages."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cdrisk.contracts.errors import Doubt, Reason, Refusal
from cdrisk.formats.source import Context, Found, Items, Page, SamePatient


class References:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._patients: dict[tuple[str, str | None], dict[object, Mapping[str, Any]]] = defaultdict(dict)
        self._pages: list[Page] = []
        self.waiting: list[Found] = []

    def add(self, item: Found | SamePatient | Page) -> None:
        """Keeps what later input may change, or explain."""
        if isinstance(item, SamePatient):
            self._patients[item.reference][item.fields["patient_id"], item.fields["authority"]] = item.fields
        elif isinstance(item, Page):
            self._pages.append(item)
        else:
            self.waiting.append(item._replace(lacks_patient=False))

    def resolved(self) -> Items:
        for found in self.waiting:
            yield from self._with_patient(found)
        if self._pages and not self._context.is_stream:
            yield from self._missing_pages()

    def _with_patient(self, found: Found) -> Items:
        event, where = found.event, found.where
        patients = self._patients.get((event.patient_id, event.authority), {}).values()
        if len(patients) == 1:
            yield from (found._replace(event=event.model_copy(update=fields)) for fields in patients)
        elif patients:
            message = "the subject's reference fits several Patients of the input: send its Patient in the same Bundle"
            yield Refusal(reason=Reason.AMBIGUOUS, message=message, where=where)
            doubted = tuple(replace(one, value=None, doubt=Doubt.UNKNOWN_PATIENT) for one in event.results)
            change = {"results": doubted, "status": "final" if event.status == "final" else "corrected"}
            for fields in patients if doubted else ():
                yield found._replace(event=event.model_copy(update={**fields, **change}))
        elif self._context.is_stream or self._context.site.preferred_authorities:
            server = "fhir" if event.authority == "fhir" else "the reference's base URL"
            message = (
                "the subject has no id of a preferred authority, so this could start a second chart: "
                f"send subject.identifier or the Patient, or add {server} to preferred_authorities"
            )
            yield Refusal(reason=Reason.NO_PATIENT, message=message, where=where)
        else:
            yield found

    def _missing_pages(self) -> Items:
        given, announced = {page.own for page in self._pages}, {page.next for page in self._pages if page.next}
        sizes: Counter[int] = Counter()
        for page in self._pages:
            sizes[page.total] += page.size if page.next or page.own in announced else 0
        for page in self._pages:
            is_linked = bool(page.next) or page.own in announced
            if (
                (page.next and page.next not in given)
                or not (page.is_first or page.own in announced)
                or page.total > (sizes[page.total] if is_linked else page.size)
            ):
                message = "the input says that it is incomplete, as it is one page of several: give all pages together"
                yield Refusal(reason=Reason.INCOMPLETE, message=message, where=page.where)
