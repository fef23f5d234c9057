"""What the risks topic still tells of each patient, whatever became of the charts and the ledger."""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime

from cdrisk.clinical.labs.analytes import ANALYTES
from cdrisk.contracts.errors import Doubt
from cdrisk.contracts.observations import PROFILE, SPECTRUM, Identity, Observation
from cdrisk.contracts.risks import Risk, read_risk
from cdrisk.stream.bus import Bus
from cdrisk.stream.feed import risk_json
from cdrisk.stream.losses import LOST

# A basis also lists features, such as the peaks of a spectrum.
_CHARTED = {*ANALYTES, PROFILE, SPECTRUM}

Series = tuple[str, str]
"""A risk shares its question and its episode with all that supersede it."""


class LastRisks:
    def __init__(self, bus: Bus, since: datetime) -> None:
        self.standing: dict[Identity, dict[Series, Risk]] = defaultdict(dict)
        self.announced: dict[Identity, set[Series]] = defaultdict(set)
        """These notified in release 0.2.0, which had no alerts topic."""
        ends = bus.ends(bus.settings.risks_topic)
        for record in bus.read(ends, bus.offsets_since(ends, since)):
            with suppress(ValueError):
                self._add(read_risk(risk_json(record)))

    def _add(self, risk: Risk) -> None:
        patient, series = Identity(risk.patient_id, risk.authority), (risk.question, risk.episode_id)
        self.standing[patient][series] = risk
        if risk.status == "withdrawn":
            del self.standing[patient][series]
        if risk.notify and risk.issued_at is None:
            self.announced[patient].add(series)
        elif not risk.alert:
            self.announced[patient].discard(series)

    def series_of(self, patient: Identity) -> tuple[tuple[str, str, datetime], ...]:
        """Gives the patient's standing risks in the form of `ChartUpdate.standing`."""
        return tuple(
            (*series, min((one.collected_at for one in risk.basis), default=risk.as_of))
            for series, risk in self.standing.get(patient, {}).items()
        )


def restored(risk: Risk, known: list[Observation]) -> list[Observation]:
    """Gives a risk's results that are nowhere else. They keep its episode and its alert, and rule out reassurance."""
    have = {(one.event_id, one.analyte) for one in known}
    missing = [
        one for one in risk.basis if (one.event_id, one.analyte) not in have and (one.unit or one.analyte in _CHARTED)
    ]
    results = [
        Observation(
            one.analyte,
            f"restored {one.event_id}",
            one.collected_at,
            one.event_id,
            one.value,
            one.comparator,
            one.unit,
            doubt=Doubt.LOST,
        )
        for one in missing
        if isinstance(one.value, float) or one.value == "positive"
    ]
    return [*results, LOST] if missing or not known else []
