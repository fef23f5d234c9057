"""What every kind of model input does. Nothing is imputed."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from msgspec import Struct

from cdrisk.clinical.charts.chart import Chart
from cdrisk.clinical.charts.standing import Window
from cdrisk.clinical.picks import Pick, needed_for
from cdrisk.clinical.spans import EPISODE
from cdrisk.clinical.subjects import Subject
from cdrisk.clinical.wording.reasons import Wording
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.inputs import Input
from cdrisk.contracts.observations import Observation

Values = Sequence[float | Floats]
"""An input gives its features once, once for each reading, or at both ends of what is known."""


class MissingInput(NamedTuple):
    input: "ModelInput"
    pick: Pick


class Rows(Struct, frozen=True, gc=False):
    """A case's rows must agree. There is one for each reading of its stool or isolate, at each end of its labs."""

    ends: int = 1
    readings: int = 1
    are_replicates: bool = False
    """The readings are averaged. Otherwise the first is the profile as it was sent."""
    unknown: tuple[MissingInput, ...] = ()
    """The rows only bracket the values of these labs."""
    may_reassure: bool = True
    caveats: tuple[str, ...] = ()
    missing: tuple[MissingInput, ...] = ()
    reasons: tuple[str, ...] = ()
    """Each says why an input that is there cannot be used."""

    @property
    def count(self) -> int:
        return self.ends * self.readings

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(
            max(self.ends, other.ends),
            max(self.readings, other.readings),
            self.are_replicates or other.are_replicates,
            self.unknown + other.unknown,
            self.may_reassure and other.may_reassure,
            self.caveats + other.caveats,
            self.missing + other.missing,
            self.reasons + other.reasons,
        )


class Column(NamedTuple):
    """One input of a batch of cases."""

    values: list[Values]
    rows: Mapping[int, Rows]
    """This has only the cases for which the input is more, or less, than one plain row."""


class ModelInput(ABC):
    is_of_specimen = True
    """Where a specimen is asked about, the input is that specimen's, whatever the window."""
    feature = ""
    """An input that gives one feature, which may be unknown, names it."""

    def __init__(self, spec: Input, analyte: str, rule: Hashable) -> None:
        self.analyte = analyte
        self._before, self.after = timedelta(hours=spec.hours_before), timedelta(hours=spec.hours_after)
        self.key = analyte, rule, self._before, self.after
        """Models whose inputs have one key share their picks."""

    def window(self, subject: Subject) -> Window:
        """A window as long as an episode ends with the episode."""
        end = subject.until if subject.until and self.after == EPISODE else subject.anchor + self.after
        return subject.anchor - self._before, end

    def pick(self, chart: Chart, subject: Subject) -> Pick:
        results = self._results(chart, subject)
        pick = self._choose(results, subject)
        if pick.observations:
            return pick
        is_too_late = not self.is_of_specimen and chart.seen > self.window(subject)[1].timestamp()
        return Pick((), pick.doubts, any(one.status == "cancelled" for one in results), is_too_late)

    def _results(self, chart: Chart, subject: Subject) -> list[Observation]:
        if subject.specimen and self.is_of_specimen:
            return self._taken(chart.of_specimen(self.analyte, subject.specimen))

        def needed(results: list[Observation]) -> list[Observation]:
            return needed_for(self._choose(taken := self._taken(results), subject), taken)

        return self._taken(chart.within(self.analyte, self.window(subject), self.key, needed))

    def _taken(self, results: list[Observation]) -> list[Observation]:
        return results

    @abstractmethod
    def _choose(self, results: list[Observation], subject: Subject) -> Pick: ...

    @abstractmethod
    def read(self, picks: Sequence[Pick]) -> Column:
        """Turns the pick of each case into features."""

    def request(self, pick: Pick, subject: Subject, wording: Wording) -> str | None:
        """Says what is needed, unless that is simply a result in the window."""
        return None

    def wanted(self, wording: Wording) -> str:
        """Names what a clinician is asked for when the input is missing."""
        return wording.titles([self.analyte])
