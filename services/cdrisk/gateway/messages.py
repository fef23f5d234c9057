"""What a frame must hold to be stored, and under which key."""

from itertools import islice

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.hl7v2.syntax import Message, split_messages
from cdrisk.formats.json_text import BOM


def only_message(frame: bytes, encoding: str) -> Message:
    if len(frame) > limits.RECORD_BYTES:
        raise Refused(Reason.TOO_LARGE, f"the message is over {limits.RECORD_BYTES:,} bytes")
    start = frame.removeprefix(BOM).lstrip()[:3]
    messages = list(islice(split_messages(frame), 2))
    # One ACK could not speak for each message of a batch, nor one key keep each patient's order.
    if start in (b"BHS", b"FHS") or len(messages) > 1:
        raise Refused(Reason.MALFORMED, "the frame holds a batch: send each message in a frame of its own")
    if start != b"MSH" or not messages:
        raise Refused(Reason.UNKNOWN_FORMAT, "the frame holds no HL7 v2 message, which starts with MSH")
    message = Message(messages[0], encoding)
    if message.kind == "ACK":
        raise Refused(Reason.UNKNOWN_FORMAT, "the message is an ACK, and the gateway awaits none")
    return message


def key_of(message: Message) -> bytes:
    """A patient's messages share a partition, and one busy feed still spreads over all of them."""
    syntax = message.syntax
    patient = next((syntax.first(syntax.segment(line)[3]) for line in message.lines if line.startswith("PID")), "")
    return (patient or "|".join(message.header[3:5]))[: limits.ID_CHARACTERS].encode()
