"""Reasons and caveats in a clinician's words. Every output shows them as they are written here."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from cdrisk.clinical.charts.standing import Window
from cdrisk.clinical.labs.analytes import ANALYTES
from cdrisk.clinical.picks import Pick, bounds
from cdrisk.clinical.stool_tests import STOOL_TESTS
from cdrisk.clinical.wording.phrases import amount, analyte_title, unit_title
from cdrisk.contracts.errors import Doubt
from cdrisk.contracts.observations import CHART, PROFILE, UNDATED, Observation
from cdrisk.contracts.site import Site

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_SAID_WITH_A_VOWEL = ("NGAL", "MxA", "MCP-1")
# Each of these phrases follows the name of a result.
_DOUBTS: dict[str, str] = {
    Doubt.UNREADABLE: "cannot be read",
    Doubt.UNKNOWN_UNIT: "has no unit that can be read",
    Doubt.IMPOSSIBLE: "is not possible in its stated unit",
    Doubt.INCONCLUSIVE: "was reported as invalid or equivocal",
    Doubt.UNDATED: "came without a collection time that can be read",
    Doubt.UNKNOWN_STATUS: "may not be a final result",
    Doubt.NOT_SENT: "was made final without its value",
    Doubt.MODIFIED: "came with a qualifier that may change its meaning",
    Doubt.UNKNOWN_SPECIMEN: "may not be of blood",
    Doubt.UNKNOWN_PATIENT: "may be another patient's",
    Doubt.UNMAPPED: "came under a code that is not recognised: look it up in the lab's own system",
    Doubt.CHANGED: "may have been changed by a report that is unclear",
    Doubt.CONFLICT: "was also reported with another value",
    Doubt.LOST: "is known only from an earlier answer",
}
_OF_THE_CHART: dict[str, str] = {
    Doubt.INCOMPLETE: "only some of the results were sent",
    Doubt.CHART_FULL: "some results are missing, as there are too many under this patient's id",
    Doubt.LOST: "some of this patient's earlier results were lost",
}


class Wording:
    """Puts results in words. Days are those of the site's time zone."""

    def __init__(self, site: Site) -> None:
        self._zone = site.timezone or UTC
        self._analytes = ANALYTES | {name.lower(): analyte for name, analyte in site.analytes.items()}
        self.measured = [name for name, analyte in self._analytes.items() if analyte.unit and not analyte.is_vital_sign]

    def titles(self, analytes: Iterable[str]) -> str:
        return listed([analyte_title(name, self._analytes) for name in analytes])

    def between(self, window: Window) -> str:
        return f"between {self._day(window[0])} and {self._day(window[1])}"

    def result(self, one: Observation) -> str:
        """Names a result, as in "the creatinine of 3.6 mg/dL on 2 Jan"."""
        name = analyte_title(one.analyte, self._analytes)
        if one.analyte in STOOL_TESTS:
            kind = "test" if one.doubt == Doubt.UNMAPPED else name
            name = f"{one.value or ''} C. difficile {kind}".lstrip()
        elif isinstance(one.value, float):
            name = f"{name} of {amount(one.value, one.comparator, one.unit)}"
        if one.collected_at == UNDATED:
            return with_article(name)
        return f"the {name} {'on' if isinstance(one.value, float) else 'of'} {self._day(one.collected_at)}"

    def doubt(self, one: Observation) -> str:
        if one.analyte == CHART:
            return _OF_THE_CHART[one.doubt or ""]
        why = _DOUBTS.get(one.doubt or "", _DOUBTS[Doubt.UNREADABLE])
        if one.analyte == PROFILE and one.doubt == Doubt.UNREADABLE:
            why = f"is empty or {why}"
        which = "it" if one.value is None else "the new value"
        hint = f" ({which} may be in {unit_title(one.likely_unit)})" if one.likely_unit else ""
        return f"{self.result(one)} {why}{hint}"

    def left_out(self, peaks: Sequence[Pick]) -> str:
        named = [max(peak.observations, key=lambda one: bounds(one)[1]) for peak in peaks]
        is_plain = not any(one.comparator for one in named)
        verb = "may be" if not is_plain else "are" if named[1:] else "is"
        return f"{listed([self.result(one) for one in named])} {verb} in the severe range"

    def _day(self, time: datetime) -> str:
        local = time.astimezone(self._zone)
        return f"{local.day} {_MONTHS[local.month - 1]}"


def with_article(name: str) -> str:
    return f"{'an' if name[0] in 'aeiouAEIOU' or name in _SAID_WITH_A_VOWEL else 'a'} {name}"


def listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]
