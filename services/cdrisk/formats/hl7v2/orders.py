"""This module finds the patient, the order and the specimens that each result of a message belongs to."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.coded import SPECIMENS_PER_ORDER, Test
from cdrisk.formats.hl7v2.selection import Selection
from cdrisk.formats.hl7v2.syntax import ABSENT, CODE_CHARACTERS, Message, Segment, Syntax

_GROUPING_SEGMENTS = ("PID", "SAC", "ORC", "OBR", "SPM")
# In HL7 table 0369, these mean controls, calibrators and proficiency tests.
_CONTROL_ROLES = {"Q", "E", "C", "V", "F", "O"}


class Reported(NamedTuple):
    """This is an OBX of use, with its number in the message."""

    number: int
    test: Test
    obx: Segment


@dataclass(slots=True)
class Order:
    """An order is an OBR with the segments that belong to it. `number` is its number in the message."""

    syntax: Syntax
    pid: Segment
    number: int = 0
    orc: Segment = ABSENT
    obr: Segment = ABSENT
    sac: Segment = ABSENT
    is_cancelled: bool = False
    specimens: list[Segment] = field(default_factory=list)
    results: list[Reported] = field(default_factory=list)

    @property
    def is_control(self) -> bool:
        for spm in self.specimens:
            role, _, system = self.syntax.components(spm[11][:CODE_CHARACTERS].upper(), 3)[:3]
            if role not in _CONTROL_ROLES or system not in ("", "HL70369"):
                return False
        return bool(self.specimens)

    def specimen_types(self) -> tuple[str, ...]:
        """An order without an SPM has one specimen, whose type may be in OBR-15 or SAC-6."""
        syntax = self.syntax
        source = (self.obr[15] or self.sac[6])[:CODE_CHARACTERS].partition(syntax.component)[0]
        source = source.replace(syntax.subcomponent, syntax.component)
        return tuple(spm[4][:CODE_CHARACTERS] or source for spm in self.specimens or [ABSENT])


def read_orders(message: Message, selection: Selection) -> list[Order]:
    """List the orders that are cancelled or have a result of use. It raises Refused for any layout but these:

    ORU, OUL^R21      {[SAC] ORC OBR {OBX} {SPM}}
    OUL^R22, OUL^R23  {SPM {OBR ORC {OBX}}}
    OUL^R24           {OBR ORC {SPM} {OBX}}
    """
    syntax, layout = message.syntax, "ORU" if message.kind == "ORU" else f"{message.kind}^{message.trigger}"
    specimen_leads = layout in ("OUL^R22", "OUL^R23")
    orc_follows = specimen_leads or layout == "OUL^R24"
    if not (orc_follows or layout in ("ORU", "OUL^R21")):
        raise Refused(
            Reason.UNKNOWN_FORMAT, "results are not read from this type of message: send ORU or OUL^R21 to R24"
        )
    order, sac = Order(syntax, ABSENT), ABSENT
    orders = [order]
    waiting: Order | None = None  # This order has an ORC, and its OBR may still come.
    for number, line in enumerate(message.lines, 1):
        if number not in selection.tests and not line.startswith(_GROUPING_SEGMENTS):
            continue
        segment, cancels = syntax.segment(line), number in selection.cancellations
        match segment[0]:
            case "PID":
                orders.append(order := Order(syntax, segment))
                waiting, sac = None, ABSENT
            case "SAC" if layout == "OUL^R21":
                sac = segment
            case "ORC" if orc_follows and order.obr is not ABSENT and order.orc is ABSENT:
                order.orc = segment
                order.is_cancelled |= cancels
            case "ORC":
                orders.append(waiting := Order(syntax, order.pid, number, segment, is_cancelled=cancels))
            case "OBR":
                if specimen_leads and not order.specimens:
                    raise Refused(Reason.MALFORMED, f"an OBR comes before its SPM, which {layout} puts first")
                specimens = order.specimens if specimen_leads else []
                if waiting is None:
                    orders.append(waiting := Order(syntax, order.pid))
                order, waiting = waiting, None
                order.number, order.obr, order.sac, order.specimens = number, segment, sac, specimens
                order.is_cancelled |= cancels
            case "SPM":
                if specimen_leads and (order.obr is not ABSENT or order.results):
                    orders.append(order := Order(syntax, order.pid))
                if len(order.specimens) == SPECIMENS_PER_ORDER:
                    raise Refused(Reason.TOO_LARGE, f"an order has over {SPECIMENS_PER_ORDER} specimens")
                order.specimens.append(segment)
            case "OBX":
                order.results.append(Reported(number, selection.tests[number], segment))
    return [order for order in orders if order.results or order.is_cancelled]
