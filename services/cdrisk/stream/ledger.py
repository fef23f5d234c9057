"""Reading and writing the ledger, which has an entry for some patients and one for each partition."""

from collections.abc import Collection

from msgspec import Struct, json

from cdrisk.contracts.observations import NOBODY, LedgerEntry, PartitionState
from cdrisk.contracts.settings import Settings
from cdrisk.stream.bus import Bus, Record, patient_key
from cdrisk.stream.stored import ledger_entry
from cdrisk.stream.transaction import Message


class Ledger(Struct):
    entries: list[LedgerEntry]
    state: PartitionState | None
    """There is none until a worker of this release has had the partition."""


def read_ledgers(bus: Bus, numbers: Collection[int] | None = None, *, states_only: bool = False) -> dict[int, Ledger]:
    """Reads the ledgers of these partitions or, without `numbers`, of all."""
    ends, state_key = bus.ends(bus.settings.ledger_topic), patient_key(NOBODY)
    ends = {part: end for part, end in ends.items() if numbers is None or part.partition in numbers}
    last: dict[int, dict[bytes, Record]] = {part.partition: {} for part in ends}
    for record in bus.read(ends):
        if not states_only or record.key == state_key:
            last[record.partition][record.key] = record
    ledgers = {}
    for number in list(last):
        entries = [ledger_entry(record) for record in last.pop(number).values() if record.value]
        state = next((entry.partition for entry in entries if entry.partition), None)
        ledgers[number] = Ledger([entry for entry in entries if not entry.partition], state)
    return ledgers


def entry_message(entry: LedgerEntry, number: int, settings: Settings) -> Message:
    """An entry that says nothing is deleted."""
    value = None if entry == LedgerEntry(entry.patient) else json.encode(entry)
    return Message(settings.ledger_topic, patient_key(entry.patient), value, number)


def state_message(state: PartitionState, number: int, settings: Settings) -> Message:
    return entry_message(LedgerEntry(NOBODY, partition=state), number, settings)
