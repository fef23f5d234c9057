"""The results of an ORU or OUL message."""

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
from cdrisk.formats.hl7v2.orders import CODE_CHARACTERS, Order, is_cancellation, read_orders
from cdrisk.formats.hl7v2.patients import patient_fields
from cdrisk.formats.hl7v2.syntax import ABSENT, WRONG_ENCODING, Message, Segment, Syntax
from cdrisk.formats.source import Context, Item, Items, PassedOver
from cdrisk.formats.tables.numbers import Numbers

# HL7 table 0085.
_STATUSES: dict[str, Status] = {
    **dict.fromkeys("FUV", "final"),
    **dict.fromkeys("ABC", "corrected"),
    **dict.fromkeys("DWX", "cancelled"),
    **dict.fromkeys("PRS", "preliminary"),
}
_NO_RESULT = {"I", "N", "O"}
# These need not repeat the value that they verify, make final or add to.
_KEEP_THE_VALUE = {"B", "U", "V"}
# Where table 0123, of OBR-25, differs: its A means "partial", and its M "corrected, not final".
_ORDER_STATUSES = {"A": "P", "M": "C"}
_CODED_TYPES = {"CE", "CWE", "CNE", "CF"}
_UNKNOWN_TIME = "0000"
_CONTROL = PassedOver("control", "results of a control or calibrator, not of a patient")
_NOT_SENT = DoubtCause(
    Doubt.NOT_SENT, Reason.BAD_VALUE, "is made final without its value: send it, or set use_preliminary"
)
_GARBLED = DoubtCause(Doubt.UNREADABLE, Reason.NOT_UTF8, f"has a value or unit that {WRONG_ENCODING}")


def sift(message: Message, context: Context) -> tuple[dict[int, Test], list[PassedOver], bool]:
    """The test of each segment that may be of use, the other tests, and whether an order is cancelled.

    Most messages are read no further.
    """
    syntax, catalogue, is_resent = message.syntax, context.catalogue, context.is_resent
    tests, others, cancels, panel = {}, [], False, ""
    for index, line in enumerate(message.lines):
        if line.startswith("OBX"):
            fields = line.split(syntax.field, 7)
            if len(fields) > 3:
                unit = fields[6][:CODE_CHARACTERS] if len(fields) > 6 else ""
                test = _test(fields[3][:CODE_CHARACTERS], unit, syntax, catalogue, is_resent)
                # Only a test that is not mapped needs its value and its panel to be told.
                if len(fields) > 5 and (
                    test.unmapped_name is not None if isinstance(test, Test) else fields[2] != "NM" or not unit
                ):
                    value = fields[5][:CODE_CHARACTERS]
                    test = _test(fields[3][:CODE_CHARACTERS], unit, syntax, catalogue, is_resent, value, panel)
                if isinstance(test, Test):
                    tests[index] = test
                else:
                    others.append(test)
        elif line.startswith(("OBR", "ORC")):
            segment = syntax.segment(line)
            cancels = cancels or is_cancellation(segment, syntax)
            panel = segment[4][:CODE_CHARACTERS] if segment[0] == "OBR" else panel
    return tests, others, cancels


@lru_cache(maxsize=8192)
def _test(
    code: str, unit: str, syntax: Syntax, catalogue: Catalogue, is_resent: bool, value: str = "", panel: str = ""
) -> Test | PassedOver:
    said = " / ".join(filter(None, _coded_texts(value, syntax)))
    return coded.test_of(syntax.codings(code), _units(unit, syntax)[0], catalogue, is_resent, said, panel)


def read_results(message: Message, tests: dict[int, Test], event_id: str, where: str, context: Context) -> Items:
    orders = read_orders(message, tests)
    if max(len(tests), len(orders)) > limits.RESULTS_PER_EVENT:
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
            if order.patient is not pid:
                pid, patient = order.patient, {}
                patient = patient_fields(pid, message.syntax, context.site)
            if patient:
                yield from _read_order(order, message, patient | {"event_id": event_id}, numbers, where, context)
        except Refused as refused:
            yield refused.refusal.model_copy(update={"where": where})


def _read_order(
    order: Order, message: Message, fields: dict[str, Any], numbers: Numbers, where: str, context: Context
) -> Items:
    syntax, obr, orc = message.syntax, order.request, order.control
    first = syntax.first
    fields |= {
        "order_id": first(obr[3]) or first(orc[3]) or None,
        "other_order_id": first(obr[2]) or first(orc[2]) or None,
        "order_code": first(obr[4])[: limits.ID_CHARACTERS] or None,
        "reported_at": message.time(first(obr[22])),
    }
    kinds, panel = order.kinds(), order.panel
    order_status = _ORDER_STATUSES.get(letter := first(obr[25]).upper(), letter)
    has_values = False
    for number, test, obx in without_comments(order.results, syntax, context.catalogue):
        status, place = first(obx[11]).upper() or order_status, f"{where}, segment {number}"
        fitting, is_mixed = coded.specimen_of(test.analyte, syntax.codings(obx[3]), kinds, panel)
        if fitting is None:
            yield coded.wrong_specimen(test.analyte)
            continue
        result = _result(test, obx, syntax, numbers, context.catalogue)
        drawn = _draw(order.specimens[fitting] if order.specimens else ABSENT, obx, obr, message)
        is_repeat = status in _KEEP_THE_VALUE and not result.value
        if status in _NO_RESULT or (is_repeat and (status == "B" or context.site.use_preliminary)):
            yield coded.NO_RESULT_YET
            continue
        fault = _GARBLED if "\N{REPLACEMENT CHARACTER}" in f"{result.value}{result.unit}" else None
        if is_mixed:
            # Under the blood's id, a result that may be of the urine would be a version of the blood's own.
            fault, drawn["specimen_id"] = coded.MIXED_SPECIMENS, None
        elif _STATUSES.get(status) == "cancelled":
            fault = None
        elif is_repeat:
            result, fault = replace(result, doubt=Doubt.NOT_SENT), _NOT_SENT if status == "U" else None
        has_values |= _STATUSES.get(status) != "cancelled" and result.value not in context.catalogue.not_performed
        yield from coded.version_of(result, _STATUSES.get(status), fault, place, **fields, **drawn)
    # A request to cancel may come too late, and be answered with the order's results.
    if order.is_cancelled and not has_values:
        yield _cancellation(order, message, fields, f"{where}, segment {order.number}")


def _cancellation(order: Order, message: Message, fields: dict[str, Any], where: str) -> Item:
    if not (fields["order_id"] or fields["other_order_id"]):
        if order.results:
            return PassedOver("cancelled", "orders without a number, whose results are cancelled one by one")
        text = "a cancelled order has no number by which to find its results: send OBR-3 or OBR-2"
        return Refusal(reason=Reason.AMBIGUOUS, message=text, where=where)
    spm = order.specimens[0] if len(order.specimens) == 1 else ABSENT
    obx = order.results[0].obx if order.results else ABSENT
    return coded.found(where, status="cancelled", **fields, **_draw(spm, obx, order.request, message))


def _draw(spm: Segment, obx: Segment, obr: Segment, message: Message) -> dict[str, Any]:
    first = message.syntax.first
    placer, _, filler = spm[2].partition(message.syntax.component)
    times = (first(spm[17]), first(obx[14]), first(obr[7]))
    return {
        "specimen_id": first(filler) or first(placer) or None,
        "collected_at": message.time(next((time for time in times if time not in ("", _UNKNOWN_TIME)), "")),
    }


def _result(test: Test, obx: Segment, syntax: Syntax, numbers: Numbers, catalogue: Catalogue) -> Result:
    is_coded = syntax.first(obx[2]) in _CODED_TYPES
    # With spaces between its parts, a structured number such as ^1^:^256 cannot run together into another.
    text = " ".join(part for raw in obx[5].split(syntax.repetition) for part in syntax.components(raw) if part)
    if catalogue.analytes[test.analyte].unit is None:
        texts = _coded_texts(obx[5], syntax) if is_coded or syntax.component in obx[5] else [text]
        return coded.answered(test, texts, catalogue)
    if is_coded and syntax.component in obx[5]:
        text = " / ".join(filter(None, _coded_texts(obx[5], syntax)))
    elif "," in text:
        digits = text.lstrip("<>=≤≥ ")
        with suppress(Refused):  # What may have decimals or thousands stays as it is, and is refused as no number.
            text = text.removesuffix(digits) + (numbers.plain(digits) or digits)
    if obx[8] and text[:1].isdigit():
        flags = map(syntax.first, obx[8].split(syntax.repetition))
        text = next((flag for flag in flags if flag in ("<", ">")), "") + text
    return coded.measured(test, text, _units(obx[6], syntax), catalogue)


def _coded_texts(value: str, syntax: Syntax) -> list[str]:
    return [part for raw in value.split(syntax.repetition) for coding in syntax.codings(raw) for part in coding[:2]]


def _units(raw: str, syntax: Syntax) -> list[str]:
    code, text, _, other_code, other_text = syntax.components(raw, 5)[:5]
    if code.endswith("10") and text[:1].isdigit():  # 10^9/L, sent with its caret unescaped.
        return [f"{code}^{text}"]
    return [code or text, text, other_code, other_text]
