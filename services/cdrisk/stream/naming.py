"""What becomes of charts when the settings that name patients and place times have changed."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from msgspec.structs import asdict, replace

from cdrisk.clinical.charts.patients import Patients
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.observations import ChartUpdate, Identity, Merge, Naming, PartitionState
from cdrisk.contracts.settings import Settings
from cdrisk.formats.source import Context
from cdrisk.stream.bus import Bus
from cdrisk.stream.intake import decode_record
from cdrisk.stream.ledger import Ledger

# This many records are compared, from the end of each partition of the lab topics.
RECORDS_COMPARED = 1_000
# A merge that takes a chart to its authority's new name has this event id.
RENAMED = "renamed authority"


def present_naming(settings: Settings, old: Naming | None = None) -> Naming:
    """Without a zone, times that need one are refused, so the charts still rest on the last zone that was set."""
    zone = settings.timezone.key if settings.timezone else old.timezone if old else None
    return Naming(settings.authorities, settings.default_authority, settings.preferred_authorities, zone)


def context_under(naming: Naming, settings: Settings) -> Context:
    """Records are read as dead letters are, so that even one of no use shows whose it is."""
    changes = asdict(naming) | {"timezone": naming.timezone and ZoneInfo(naming.timezone)}
    return Context(settings.model_copy(update=changes), is_stream=True, is_resent=True)


def renamings(old: Naming, new: Naming) -> dict[str, str | None]:
    """Maps each authority whose name would change to its new name, or to None if its charts cannot simply follow."""
    sent = {"", old.default_authority, new.default_authority}
    for naming in (old, new):
        sent.update(naming.authorities, naming.authorities.values())
    names = defaultdict(set)
    for authority in sent:
        names[_charted(authority, old)].add(_charted(authority, new))
    in_use = set().union(*names.values())
    return {was: None if was in in_use or len(now) > 1 else min(now) for was, now in names.items() if now != {was}}


def safe_renamings(old: Naming, new: Naming) -> dict[str, str]:
    return {was: now for was, now in renamings(old, new).items() if now is not None}


def only_renames(old: Naming, new: Naming) -> bool:
    """Says whether the new settings would change nothing about stored results but their authority's name."""
    changes = renamings(old, new)
    return (
        old.timezone in (None, new.timezone)
        and None not in changes.values()
        and [changes.get(name, name) for name in old.preferred_authorities] == new.preferred_authorities
    )


def _charted(authority: str, naming: Naming) -> str:
    authority = authority or naming.default_authority
    return naming.authorities.get(authority, authority)


def check_naming(bus: Bus, ledgers: Mapping[int, Ledger], *, may_rename: bool) -> None:
    """Raises CdriskError if the settings do not fit the charts. Only a scoring worker can rename charts."""
    states = [ledger.state for ledger in ledgers.values() if ledger.state]
    checked = []
    for old in (state.naming for state in states if state.marks):
        new = present_naming(bus.settings, old)
        if old.timezone not in (None, new.timezone):
            raise _would_split(f"timezone was {old.timezone}")
        if replace(old, timezone=new.timezone) == new or old in checked:
            continue
        if not only_renames(old, new):
            raise _would_split("authorities, default_authority or preferred_authorities chose other ids")
        if not may_rename:
            raise CdriskError("The charts were built with other authorities. Use the settings of the scoring workers.")
        _compare(bus, old, new, safe_renamings(old, new))
        checked.append(old)


def under_settings(state: PartitionState, settings: Settings) -> PartitionState:
    """Gives the state under the present naming, with the authorities that it renames."""
    new = present_naming(settings, state.naming)
    kept = {was: now for was, now in state.renamed.items() if _charted(was, new) != was}
    return replace(state, naming=new, renamed=kept | safe_renamings(state.naming, new))


def _compare(bus: Bus, old: Naming, new: Naming, renamed: Mapping[str, str]) -> None:
    """A message may give several ids, or several names of one authority, so only real ones show which is taken."""
    ends, now = bus.lab_ends(), datetime.now(UTC)
    contexts = [context_under(replace(naming, timezone=new.timezone), bus.settings) for naming in (old, new)]
    for record in bus.read(ends, {part: end - RECORDS_COMPARED for part, end in ends.items()}):
        before, after = ({one.patient for one in decode_record(record, context, now).updates} for context in contexts)
        if after and not {moved(patient, renamed) for patient in before} <= after:
            raise _would_split("authorities chose other ids for recent lab records")


def _would_split(how: str) -> CdriskError:
    return CdriskError(
        f"The charts were built when {how}, so new results would not fit them. "
        "Put the settings back, or stop all workers and run `cdrisk topics rebuild` with the new ones."
    )


def moved(patient: Identity, renamed: Mapping[str, str]) -> Identity:
    return Identity(patient.patient_id, renamed.get(patient.authority, patient.authority))


def carry_over(
    patients: Patients, ids: Collection[Identity], renamed: Mapping[str, str], now: datetime
) -> Iterator[ChartUpdate]:
    """Yields the merges that take charts and aliases to their authority's new name."""
    for patient in ids:
        if patient.authority not in renamed:
            continue
        if alias := patients.aliases.get(patient):
            merge = replace(alias, retired=moved(patient, renamed), survivor=moved(alias.survivor, renamed))
        else:
            merge = Merge(now, RENAMED, patient, moved(patient, renamed))
        if merge.retired != merge.survivor and (alias or patient in patients):
            yield ChartUpdate(merge.event_id, merge.retired, merge=merge)
