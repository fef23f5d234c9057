"""This module reads HL7 v2 messages, which may come alone, in a batch or in MLLP frames."""

import re
from hashlib import blake2b

from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.formats.coded import TEST_TRAFFIC
from cdrisk.formats.hl7v2.context import read_asides, read_register
from cdrisk.formats.hl7v2.patients import read_merges
from cdrisk.formats.hl7v2.results import read_results
from cdrisk.formats.hl7v2.selection import select_segments
from cdrisk.formats.hl7v2.syntax import Message, is_short_batch, split_messages
from cdrisk.formats.source import Context, Found, Items, Notes, Page, PassedOver, Source

_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:MSH|BHS|FHS)(?:\|\^|[^\w\s,;\"]{5})")
# The last two hold results too, in layouts that are refused.
_RESULTS = {"ORU", "OUL", "OPU", "ORF"}
# These are A40, its forerunners, and the change of an id.
_MERGES = {"A40", "A18", "A30", "A34", "A36", "A39", "A46", "A47"}
# These delete the record of a visit or a person, which is no discharge and no death.
_DELETIONS = {"A23", "A29"}
# In HL7 table 0103, these mean training, debugging, non-production and validation.
_NOT_PRODUCTION = {"T", "D", "N", "V"}


def recognises(source: Source) -> bool:
    return _START.match(source.data) is not None


def read(source: Source, context: Context) -> Items:
    number = 0
    for number, data in enumerate(split_messages(source.data), 1):
        where = f"message {number}"
        try:
            yield from _read_message(Message(data, context.site.encoding), where, context)
        except Refused as refused:
            yield refused.refusal.model_copy(update={"where": where})
    if not number:
        raise Refused(Reason.EMPTY, "there is no message: each starts with MSH|^~\\&")
    if is_short_batch(source.data):
        message = "the input says that it is incomplete, as BTS-1 or FTS-1 counts more than it holds: send it whole"
        yield Refusal(reason=Reason.INCOMPLETE, message=message)


def _read_message(message: Message, where: str, context: Context) -> Items:
    header, syntax = message.header, message.syntax
    kind, trigger, event_id = message.kind, message.trigger, _event_id(message)
    if len(kind) != 3 or not kind.isalnum():
        raise Refused(Reason.MALFORMED, "MSH-9 does not give the type of the message, such as ORU^R01")
    if syntax.first(header[11]).upper() in _NOT_PRODUCTION and not context.site.accept_test_traffic:
        yield TEST_TRAFFIC
    elif kind in _RESULTS:
        selection = select_segments(message, context)
        if selection.passed_over:
            yield Notes(selection.passed_over)
        # A message that is continued in another points to it in DSC-1, and that one points back in MSH-14.
        pointer = syntax.segment(message.lines[-1])[1].strip() if message.lines[-1].startswith("DSC") else ""
        if pointer or header[14]:
            yield Page(header[14].strip(), pointer, where=where)
        items = []
        if selection.tests or selection.cancellations:
            items = list(read_results(message, selection, event_id, where, context))
        elif not selection.passed_over:
            yield PassedOver(kind, "a message with no results")
        results = [item.event for item in items if isinstance(item, Found)]
        yield from read_asides(message, results, event_id, where, context)
        yield from items
    elif kind == "ADT" and trigger in _MERGES:
        yield from read_merges(message, event_id, where, context.site)
        yield from read_asides(message, (), event_id, where, context)
    elif kind == "ADT" and trigger not in _DELETIONS:
        yield from read_register(message, event_id, where, context)
    else:
        yield PassedOver(f"{kind}^{trigger[:3]}", "a type of message that has no results")
        if kind != "ADT":
            yield from read_asides(message, (), event_id, where, context)


def _event_id(message: Message) -> str:
    return message.syntax.text(message.header[10]) or blake2b(message.data, digest_size=10).hexdigest()
