"""This module writes the ACK that a message asks for."""

import re
from datetime import UTC, datetime
from enum import Enum
from secrets import token_hex

_HEADER = re.compile(rb"MSH([!-/:-@\[-^`{-~]{5})[^\r\n\x0b\x1c]{0,4096}")
_UNKNOWN = "MSH|^~\\&|||CDRISK||||||P|2.5.1"
_LAST_FIELD = 18
# These are the conditions of HL7 table 0155, but for NE, which means never.
_ON_SUCCESS, _ON_FAILURE = {"AL", "SU"}, {"AL", "ER"}
_WITHOUT_STRUCTURES = {"2.1", "2.2", "2.3"}


class Outcome(Enum):
    """Each has a code of the original mode and one of the enhanced mode."""

    STORED = "AA", "CA"
    INVALID = "AE", "CR"
    UNAVAILABLE = "AR", "CE"


class Acknowledgement:
    """Any bytes can be answered. Fields go back as the bytes that came, so they keep their character set."""

    def __init__(self, data: bytes) -> None:
        found = _HEADER.search(data)
        line = found[0].decode("latin-1") if found and len(set(found[1])) == 5 else _UNKNOWN
        self._delimiters = line[3:8]
        self._header = ["", *line.split(line[3]), *[""] * _LAST_FIELD]
        accept, application = (field.strip().upper() for field in self._header[15:17])
        self._is_enhanced = accept in _ON_SUCCESS | _ON_FAILURE
        # A sender that wants no accept acknowledgement may still wait for the application's.
        self._condition = accept if self._is_enhanced else application if accept == "NE" else "AL"
        self.is_of_an_ack = self._header[9].upper().startswith("ACK")
        # Two receivers that answered ACKs would answer each other for ever.
        if self.is_of_an_ack:
            self._condition = "NE"

    @property
    def is_never_wanted(self) -> bool:
        """The sender cannot learn that its message failed, not even from silence."""
        return not any(map(self.code, Outcome))

    def code(self, outcome: Outcome) -> str | None:
        """This is MSA-1, or None if the sender wants no ACK of this outcome."""
        wanted = _ON_SUCCESS if outcome is Outcome.STORED else _ON_FAILURE
        return outcome.value[self._is_enhanced] if self._condition in wanted else None

    def write(self, code: str, reason: str = "") -> bytes:
        theirs, bar, caret = self._header, self._delimiters[0], self._delimiters[1]
        trigger = [*theirs[9].split(caret), ""][1]
        structure = [] if theirs[12].partition(caret)[0] in _WITHOUT_STRUCTURES else ["ACK"]
        kind = caret.join(["ACK", trigger, *structure]).rstrip(caret)
        now = self._escape(f"{datetime.now(UTC):%Y%m%d%H%M%S}+0000")
        ends = [*theirs[5:7], *theirs[3:5]]
        header = ["MSH", theirs[2], *ends, now, "", kind, token_hex(10), *theirs[11:13], *[""] * 5, theirs[18]]
        segments = [bar.join(header).rstrip(bar), bar.join(["MSA", code, theirs[10]])]
        if reason:
            # Older versions look for the reason in MSA-3, and newer ones in ERR-8.
            error, text = caret.join(["207", "Application internal error", "HL70357"]), self._escape(reason)
            segments[1] += bar + text
            segments.append(bar.join(["ERR", "", "", error, "E", "", "", "", text]))
        return "\r".join([*segments, ""]).encode("latin-1")

    def _escape(self, text: str) -> str:
        escape = self._delimiters[3]
        pairs = zip(self._delimiters, "FSRET", strict=True)
        return text.translate({ord(delimiter): f"{escape}{letter}{escape}" for delimiter, letter in pairs})
