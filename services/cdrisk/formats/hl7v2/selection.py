"""This module selects the segments of use in a message of results. Most messages have none, and are read no further."""

from functools import lru_cache
from typing import NamedTuple

from cdrisk.clinical.labs.catalogue import Catalogue
from cdrisk.clinical.labs.suspects import OWN_SYSTEM
from cdrisk.formats import coded
from cdrisk.formats.coded import Test
from cdrisk.formats.hl7v2.syntax import CODE_CHARACTERS, Message, Segment, Syntax
from cdrisk.formats.source import Context, PassedOver

# These codes are from HL7 table 0119. An order that is discontinued keeps the results that it has.
_CANCELS = {"CA", "CR", "OC"}


class Selection(NamedTuple):
    """Segments are known by their number in the message, counted from 1."""

    tests: dict[int, Test]
    """This holds the test of each OBX that may be of use."""
    cancellations: set[int]
    """This holds each OBR or ORC that cancels its order."""
    passed_over: list[PassedOver]


def select_segments(message: Message, context: Context) -> Selection:
    syntax, catalogue, is_resent = message.syntax, context.catalogue, context.is_resent
    tests, cancellations, passed_over, panel = {}, set(), [], ""
    for number, line in enumerate(message.lines, 1):
        name = line[:3]
        if name == "OBX" and len(fields := line.split(syntax.field, 7)) > 3:
            code = fields[3][:CODE_CHARACTERS]
            unit = fields[6][:CODE_CHARACTERS] if len(fields) > 6 else ""
            test = _test(code, unit, syntax, catalogue, is_resent)
            # Most results are numbers of no use. For any other, the value and the panel may show what the test is.
            if isinstance(test, PassedOver) and fields[2] == "NM" and unit:
                passed_over.append(test)
                continue
            if len(fields) > 5 and (isinstance(test, PassedOver) or test.unmapped_name is not None):
                test = _test(code, unit, syntax, catalogue, is_resent, fields[5][:CODE_CHARACTERS], panel)
            if isinstance(test, Test):
                tests[number] = test
            else:
                passed_over.append(test)
        elif name in ("OBR", "ORC"):
            segment = syntax.segment(line)
            if _cancels_order(segment, syntax):
                cancellations.add(number)
            if segment[0] == "OBR":
                panel = segment[4][:CODE_CHARACTERS]
    return Selection(tests, cancellations, passed_over)


@lru_cache(maxsize=8192)
def _test(
    code: str, unit: str, syntax: Syntax, catalogue: Catalogue, is_resent: bool, value: str = "", panel: str = ""
) -> Test | PassedOver:
    said = " / ".join(syntax.coded_texts(value))
    return coded.test_of(syntax.codings(code), syntax.units(unit)[0], catalogue, is_resent, said, panel)


def _cancels_order(segment: Segment, syntax: Syntax) -> bool:
    """The segment is an OBR or an ORC."""
    if segment[0] == "OBR":
        # The abstentions that cdrisk writes have this status too, and a feed may bring them back.
        return syntax.first(segment[25]).upper() == "X" and not segment[4].endswith(OWN_SYSTEM)
    return syntax.first(segment[1]).upper() in _CANCELS or syntax.first(segment[5]).upper() == "CA"
