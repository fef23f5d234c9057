"""Which patient, order and specimens each result of a message belongs to."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cdrisk.clinical.labs.suspects import OWN_SYSTEM
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.coded import SPECIMENS_PER_ORDER, Coding, Test
from cdrisk.formats.hl7v2.syntax import ABSENT, Message, Segment, Syntax

CODE_CHARACTERS = 1_000

# Of HL7 table 0119. An order that is discontinued keeps the results that it has.
_CANCELS = {"CA", "CR", "OC"}
# Of HL7 table 0369: controls, calibrators and proficiency tests.
_NOT_A_PATIENTS = {"Q", "E", "C", "V", "F", "O"}


class Reported(NamedTuple):
    """An OBX, with its place in the message."""

    number: int
    test: Test
    obx: Segment


@dataclass(slots=True)
class Order:
    """An OBR with what belongs to it. `number` is its place in the message, as each result has its own."""

    syntax: Syntax
    patient: Segment
    number: int = 0
    control: Segment = ABSENT
    request: Segment = ABSENT
    container: Segment = ABSENT
    specimens: list[Segment] = field(default_factory=list)
    results: list[Reported] = field(default_factory=list)

    @property
    def is_cancelled(self) -> bool:
        return is_cancellation(self.request, self.syntax) or is_cancellation(self.control, self.syntax)

    @property
    def is_control(self) -> bool:
        roles = [self.syntax.components(spm[11][:CODE_CHARACTERS].upper(), 3) for spm in self.specimens]
        return bool(roles) and all(role[0] in _NOT_A_PATIENTS and role[2] in ("", "HL70369") for role in roles)

    @property
    def panel(self) -> list[Coding]:
        return self.syntax.codings(self.request[4][:CODE_CHARACTERS])

    def kinds(self) -> list[list[Coding]]:
        """The type of each specimen. Without an SPM there is one, of which the order or its container may tell."""
        syntax = self.syntax
        source = (self.request[15] or self.container[6])[:CODE_CHARACTERS].partition(syntax.component)[0]
        source = source.replace(syntax.subcomponent, syntax.component)
        return [syntax.codings(spm[4][:CODE_CHARACTERS] or source) for spm in self.specimens or [ABSENT]]


def is_cancellation(segment: Segment, syntax: Syntax) -> bool:
    """Of an OBR or an ORC."""
    if segment[0] == "OBR":
        # Our own abstentions have this status too, and a feed may bring them back.
        return syntax.first(segment[25]).upper() == "X" and not segment[4].endswith(OWN_SYSTEM)
    return syntax.first(segment[1]).upper() in _CANCELS or syntax.first(segment[5]).upper() == "CA"


def read_orders(message: Message, tests: dict[int, Test]) -> list[Order]:
    """Those that have a result that is used, or are cancelled. Raises Refused.

    ORU, OUL^R21      {[SAC] ORC OBR {OBX} {SPM}}
    OUL^R22, OUL^R23  {SPM {OBR ORC {OBX}}}
    OUL^R24           {OBR ORC {SPM} {OBX}}
    """
    syntax, layout = message.syntax, "ORU" if message.kind == "ORU" else f"{message.kind}^{message.trigger}"
    specimen_leads = layout in ("OUL^R22", "OUL^R23")
    control_follows = specimen_leads or layout == "OUL^R24"
    if not (control_follows or layout in ("ORU", "OUL^R21")):
        raise Refused(
            Reason.UNKNOWN_FORMAT, "results are not read from this type of message: send ORU or OUL^R21 to R24"
        )
    order, container = Order(syntax, ABSENT), ABSENT
    orders = [order]
    waiting: Order | None = None  # An ORC whose OBR is still to come, if it has one.
    for number, line in enumerate(message.lines, 1):
        if line.startswith("OBX") and number - 1 not in tests:
            continue
        segment = syntax.segment(line)
        match segment[0]:
            case "PID":
                orders.append(order := Order(syntax, segment))
                waiting, container = None, ABSENT
            case "SAC" if layout == "OUL^R21":
                container = segment
            case "ORC" if control_follows and order.request is not ABSENT and order.control is ABSENT:
                order.control = segment
            case "ORC":
                orders.append(waiting := Order(syntax, order.patient, number, segment))
            case "OBR":
                if specimen_leads and not order.specimens:
                    raise Refused(Reason.MALFORMED, f"an OBR comes before its SPM, which {layout} puts first")
                specimens = order.specimens if specimen_leads else []
                if waiting is None:
                    orders.append(waiting := Order(syntax, order.patient))
                order, waiting = waiting, None
                order.number, order.request, order.container, order.specimens = number, segment, container, specimens
            case "SPM":
                if specimen_leads and (order.request is not ABSENT or order.results):
                    orders.append(order := Order(syntax, order.patient))
                if len(order.specimens) == SPECIMENS_PER_ORDER:
                    raise Refused(Reason.TOO_LARGE, f"an order has over {SPECIMENS_PER_ORDER} specimens")
                order.specimens.append(segment)
            case "OBX":
                order.results.append(Reported(number, tests[number - 1], segment))
    return [order for order in orders if order.results or order.is_cancelled]
