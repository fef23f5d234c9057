"""This module turns the selected results of an ORU or OUL message into events."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from cdrisk.clinical.labs.catalogue import Catalogue
from cdrisk.contracts import limits
from cdrisk.contracts.errors import Doubt, Reason, Refusal, Refused
from cdrisk.contracts.events import Result, Status
from cdrisk.formats import coded
from cdrisk.formats.coded import DoubtCause, Test
from cdrisk.formats.hl7v2.comments import without_comments
from cdrisk.formats.hl7v2.orders import Order, read_orders
from cdrisk.formats.hl7v2.patients import patient_fields
from cdrisk.formats.hl7v2.selection import Selection
from cdrisk.formats.hl7v2.syntax import ABSENT, CODE_CHARACTERS, WRONG_ENCODING, Message, Segment, Syntax
from cdrisk.formats.source import Context, Item, Items, PassedOver
from cdrisk.formats.tables.numbers import Numbers

# These statuses are from HL7 table 0085.
_STATUSES: dict[str, Status] = {
    **dict.fromkeys("FUV", "final"),
    **dict.fromkeys("ABC", "corrected"),
    **dict.fromkeys("DWX", "cancelled"),
    **dict.fromkeys("PRS", "preliminary"),
}
_NO_RESULT = {"I", "N", "O"}
# These need not repeat the value that they verify, make final or add to.
_KEEP_THE_VALUE = {"B", "U", "V"}
# OBR-25 uses table 0123, in which A means "partial" and M means "corrected, not final".
_ORDER_STATUSES = {"A": "P", "M": "C"}
_CODED_TYPES = {"CE", "CWE", "CNE", "CF"}
_UNKNOWN_TIME = "0000"
_CONTROL = PassedOver("control", "results of a control or calibrator, not of a patient")
_NOT_SENT = DoubtCause(
    Doubt.NOT_SENT, Reason.BAD_VALUE, "is made final without its value: send it, or set use_preliminary"
)
_GARBLED = DoubtCause(Doubt.UNREADABLE, Reason.NOT_UTF8, f"has a value or unit that {WRONG_ENCODING}")


def read_results(message: Message, selection: Selection, event_id: str, where: str, context: Context) -> Items:
    orders = read_orders(message, selection)
    if max(len(selection.tests), len(orders)) > limits.RESULTS_PER_EVENT:
        raise Refused(Reason.TOO_LARGE, f"a message has over {limits.RESULTS_PER_EVENT:,} results: split it")
    values = (message.syntax.segment(line)[5] for line in message.lines if line.startswith("OBX"))
    numbers = Numbers(values)
    pid: Segment | None = None
    patient: dict[str, Any] = {}
    for order in orders:
        if order.is_control:
            yield _CONTROL
            continue
        try:
            if order.pid is not pid:
                pid, patient = order.pid, {}
                patient = patient_fields(pid, message.syntax, context)
            if patient:
                yield from _read_order(order, message, patient | {"event_id": event_id}, numbers, where, context)
        except Refused as refused:
            yield refused.refusal.model_copy(update={"where": where})


def _read_order(
    order: Order, message: Message, fields: dict[str, Any], numbers: Numbers, where: str, context: Context
) -> Items:
    syntax, obr, orc = message.syntax, order.obr, order.orc
    first = syntax.first
    fields |= {
        "order_id": first(obr[3]) or first(orc[3]) or None,
        "other_order_id": first(obr[2]) or first(orc[2]) or None,
        "order_code": first(obr[4])[: limits.ID_CHARACTERS] or None,
        "reported_at": message.time(first(obr[22])),
    }
    specimen_types, panel = order.specimen_types(), obr[4][:CODE_CHARACTERS]
    order_status = _ORDER_STATUSES.get(letter := first(obr[25]).upper(), letter)
    has_values = False
    for number, test, obx in without_comments(order.results, syntax, context.catalogue):
        status, place = first(obx[11]).upper() or order_status, f"{where}, segment {number}"
        is_short = len(specimen_types) == 1 and len(obx[3]) <= CODE_CHARACTERS
        specimen_of = _cached_specimen_of if is_short else _specimen_of
        fitting, is_mixed = specimen_of(test.analyte, obx[3], specimen_types, panel, syntax)
        if fitting is None:
            yield coded.wrong_specimen(test.analyte)
            continue
        result = _result(test, obx, syntax, numbers, context.catalogue)
        drawn = _draw(order.specimens[fitting] if order.specimens else ABSENT, obx, obr, message)
        is_repeat = status in _KEEP_THE_VALUE and not result.value
        if status in _NO_RESULT or (is_repeat and (status == "B" or context.site.use_preliminary)):
            yield coded.NO_RESULT_YET
            continue
        cause = _GARBLED if "\N{REPLACEMENT CHARACTER}" in f"{result.value}{result.unit}" else None
        if is_mixed:
            # Under the blood's id, a result that may be of the urine would be a version of the blood's own.
            cause, drawn["specimen_id"] = coded.MIXED_SPECIMENS, None
        elif _STATUSES.get(status) == "cancelled":
            cause = None
        elif is_repeat:
            result, cause = replace(result, doubt=Doubt.NOT_SENT), _NOT_SENT if status == "U" else None
        if order.is_cancelled and _STATUSES.get(status) != "cancelled":
            has_values |= result.value not in context.catalogue.not_performed
        yield from coded.version_of(result, _STATUSES.get(status), cause, place, message.sent_at, fields | drawn)
    # A request to cancel may come too late, and be answered with the order's results.
    if order.is_cancelled and not has_values:
        yield _cancellation(order, message, fields, f"{where}, segment {order.number}")


def _specimen_of(
    analyte: str, code: str, specimen_types: tuple[str, ...], panel: str, syntax: Syntax
) -> tuple[int | None, bool]:
    specimens = [syntax.codings(kind) for kind in specimen_types]
    return coded.specimen_of(analyte, syntax.codings(code), specimens, syntax.codings(panel))


# A lab sends few combinations of test, specimen and panel. Only short ones are cached, to bound the memory.
_cached_specimen_of = lru_cache(maxsize=1024)(_specimen_of)


def _cancellation(order: Order, message: Message, fields: dict[str, Any], where: str) -> Item:
    if not (fields["order_id"] or fields["other_order_id"]):
        if order.results:
            return PassedOver("cancelled", "orders without a number, whose results are cancelled one by one")
        text = "a cancelled order has no number by which to find its results: send OBR-3 or OBR-2"
        return Refusal(reason=Reason.AMBIGUOUS, message=text, where=where)
    spm = order.specimens[0] if len(order.specimens) == 1 else ABSENT
    obx = order.results[0].obx if order.results else ABSENT
    drawn = _draw(spm, obx, order.obr, message)
    return coded.found(where, message.sent_at, fields | drawn | {"status": "cancelled"})


def _draw(spm: Segment, obx: Segment, obr: Segment, message: Message) -> dict[str, Any]:
    first = message.syntax.first
    placer, _, filler = spm[2].partition(message.syntax.component)
    collected_at = None
    for time in map(first, (spm[17], obx[14], obr[7])):
        if time not in ("", _UNKNOWN_TIME):
            collected_at = message.time(time)
            break
    return {"specimen_id": first(filler) or first(placer) or None, "collected_at": collected_at}


def _result(test: Test, obx: Segment, syntax: Syntax, numbers: Numbers, catalogue: Catalogue) -> Result:
    is_coded = syntax.first(obx[2]) in _CODED_TYPES
    # With spaces between its parts, a structured number such as ^1^:^256 cannot run together into another.
    text = " ".join([part for raw in obx[5].split(syntax.repetition) for part in syntax.components(raw) if part])
    if catalogue.analytes[test.analyte].unit is None:
        texts = syntax.coded_texts(obx[5]) if is_coded or syntax.component in obx[5] else [text]
        return coded.answered(test, texts, catalogue)
    if is_coded and syntax.component in obx[5]:
        text = " / ".join(syntax.coded_texts(obx[5]))
    elif "," in text:
        digits = text.lstrip("<>=≤≥ ")
        with suppress(Refused):  # An ambiguous number stays as it is, and is refused later.
            text = text.removesuffix(digits) + (numbers.plain(digits) or digits)
    if obx[8] and text[:1].isdigit():
        flags = map(syntax.first, obx[8].split(syntax.repetition))
        text = next((flag for flag in flags if flag in ("<", ">")), "") + text
    return coded.measured(test, text, syntax.units(obx[6]), catalogue)
