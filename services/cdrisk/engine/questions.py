"""The questions that models answer, and the cases that a chart raises under each."""

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from cdrisk.clinical import specimens
from cdrisk.clinical.background import NO_BACKGROUND, Background, background_of
from cdrisk.clinical.charts.chart import Chart
from cdrisk.clinical.charts.context import age_at
from cdrisk.clinical.charts.versions import is_plain
from cdrisk.clinical.labs.analytes import CREATININE, WBC
from cdrisk.clinical.picks import Pick, labs_within, pick_bounds
from cdrisk.clinical.severity import Signs, signs_of
from cdrisk.clinical.spans import EPISODE, FOR_EVER, LEAD_IN
from cdrisk.clinical.specimens import Specimens
from cdrisk.clinical.stool_tests import OPENING_TESTS, STOOL_TESTS
from cdrisk.clinical.subjects import Subject, Unanswered, in_time
from cdrisk.clinical.wording.reasons import Wording
from cdrisk.contracts.alerts import SEVERITY
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.inputs import LabInput, ProfileInput
from cdrisk.contracts.observations import CHART, PROFILE, SPECTRUM, UNDATED, ChartedProfile, Observation
from cdrisk.contracts.paging import Paging
from cdrisk.contracts.site import Site
from cdrisk.inputs.kind import ModelInput
from cdrisk.inputs.lab import Lab
from cdrisk.inputs.profile.shares import takes_method
from cdrisk.inputs.rows import input_of
from cdrisk.models.model import Model

ADULT_YEARS = 18
# From here, the time since the opening test rounds to two days.
DAY_2 = timedelta(hours=36)

# A chart without any of these analytes raises no case, as most charts do not.
_RAISED_BY = {"episode": {*OPENING_TESTS}, "tested-profile": {PROFILE}, "profile": {PROFILE}, "spectrum": {SPECTRUM}}
# The results that open two subjects of these kinds are further apart than this.
_SPANS = {"episode": EPISODE, "markers": specimens.PANEL}
_NEEDS = {
    "episode": "needs a positive C. difficile toxin or NAAT result",
    "tested-profile": "needs a stool profile within 2 days of a C. difficile test",
    "profile": "needs a stool profile",
    "spectrum": "needs a spectrum",
    "markers": "needs its markers",
}


class Candidate(NamedTuple):
    """A model that may answer a question. A slot is a place among a case's picks."""

    model: Model
    inputs: list[tuple[ModelInput, int]]
    labs: dict[str, int]
    """This has the slot of each analyte whose rise the model can see. Of two, it is the peak that reaches furthest."""


class Case(Struct, frozen=True, gc=False):
    """A case holds all that an answer depends on, so equal cases have equal answers."""

    question: "Question"
    subject: Subject
    picks: tuple[Pick, ...] = ()
    is_adult: bool | None = None
    is_provisional: bool = False
    doubts: tuple[Observation, ...] = ()
    """With any of these, an alert stands and reassurance is withheld."""
    high: tuple[Pick, ...] = ()
    """These peaks of the episode meet an IDSA limit. A model's window may leave them out."""
    worst_picks: tuple[Pick, ...] = ()
    """These are the picks again, with those peaks in them."""
    low_wbc: Observation | None = None
    markers: tuple[str, ...] = ()
    """These analytes are on the chart, and no other question takes them."""
    patient_url: str | None = None
    background: Background = NO_BACKGROUND


class Question:
    """`insists` makes a model that was asked for by name abstain where its question does not apply.

    `taken` has the analytes that the models of other questions take.
    """

    def __init__(
        self,
        models: list[Model],
        site: Site,
        taken: Collection[str] = (),
        *,
        insists: bool = False,
        is_shadow: bool = False,
    ) -> None:
        manifests = [model.manifest for model in models]
        self.name, self._applies = manifests[0].question, manifests[0].applies
        if any(manifest.applies != self._applies for manifest in manifests):
            raise CdriskError(f"The models of {self.name} disagree on when it applies. Roll one of them back.")
        self.is_shadow, self.insists, self.wording = is_shadow, insists, Wording(site)
        self.paging: Paging = site
        self.alert_kind = SEVERITY if self._applies == "episode" else self.name
        self.span = _SPANS.get(self._applies)
        specs = [spec for manifest in manifests for spec in manifest.inputs]
        inputs = [[input_of(spec, manifest) for spec in manifest.inputs] for manifest in manifests]
        self._inputs = list({one.key: one for own in inputs for one in own}.values())
        slots = {one.key: slot for slot, one in enumerate(self._inputs)}
        self.candidates = [
            Candidate(
                model,
                [(one, slots[one.key]) for one in own],
                {
                    one.analyte: slots[one.key]
                    for one in sorted(own, key=lambda one: (_takes_peak(one), one.after))
                    if _sees_a_rise(one)
                },
            )
            for model, own in zip(models, inputs, strict=True)
        ]
        self._rising = {slot for one in self.candidates for slot in one.labs.values()}
        self._rising.update(slot for slot, one in enumerate(self._inputs) if _takes_peak(one))
        self._profiles = [spec for spec in specs if isinstance(spec, ProfileInput)]
        self._markers = _labs_of(models)
        self.raised_by = _RAISED_BY.get(self._applies, self._markers)
        self._asks_age = any(manifest.adults_only for manifest in manifests)
        self._waits = any("provisional" in manifest.caveat_rules for manifest in manifests)
        self.may_alert = not is_shadow and any(manifest.alert_labels for manifest in manifests)
        self._is_of_severity = self._applies == "episode" and any(manifest.alert_labels for manifest in manifests)
        is_of_infection = self._applies in ("episode", "tested-profile", "markers")
        self._may_go_unused = set(self.wording.measured).difference(taken) if is_of_infection else set()
        self._also_watched = self._may_go_unused.union(STOOL_TESTS if self._applies == "tested-profile" else ())

    def reach_of(self, observations: Iterable[Observation]) -> Specimens:
        """Gives the specimens whose cases these results can change, so that a busy chart need not ask about all."""
        if self._applies in ("episode", "markers") or self._markers:
            return None
        reached = set()
        for one in observations:
            if one.analyte in self._also_watched or one.resent_at or not is_plain(one):
                return None
            if one.analyte in (PROFILE, SPECTRUM):
                reached.add(one.specimen)
        return reached

    def cases(self, chart: Chart, only: Specimens = None) -> list[Case]:
        found = [] if self.raised_by.isdisjoint(chart.analytes) else self._subjects(chart, only)
        if not found:
            return self._not_applicable(chart) if self.insists else []
        born = chart.birth_date() if self._asks_age else None
        return [self._case(chart, subject, born) for subject in found]

    def _case(self, chart: Chart, subject: Subject, born: date | None) -> Case:
        background = background_of(chart, subject, self.paging)
        if subject.unanswered:
            return Case(self, subject, doubts=subject.doubts, patient_url=chart.patient_url, background=background)
        picks = tuple([one.pick(chart, subject) for one in self._inputs])
        signs = signs_of(chart, subject) if self._is_of_severity else None
        doubts = [*subject.doubts, *(one for pick in picks for one in pick.doubts), *(signs.doubts if signs else ())]
        if CHART in chart.analytes:
            doubts += sorted(chart.standing(CHART), key=in_time)
        high = signs.high if signs else {}
        return Case(
            self,
            subject,
            picks,
            age_at(born, subject.anchor) >= ADULT_YEARS if born else None,
            self._waits and _awaits_day_2(chart, subject.anchor),
            tuple({id(one): one for one in doubts}.values()) if doubts else (),
            tuple(high.values()),
            self._worst(picks, signs, high) if signs and high else (),
            signs.low_wbc if signs else None,
            self._markers_at_hand(chart, subject),
            chart.patient_url,
            background,
        )

    def with_normal_creatinine(self, picks: tuple[Pick, ...]) -> tuple[Pick, ...]:
        normal = self.paging.normal_creatinine
        return tuple(
            replace(pick, observations=(replace(pick.observations[0], value=normal, comparator=None),))
            if one.analyte == CREATININE and pick.observations
            else pick
            for one, pick in zip(self._inputs, picks, strict=True)
        )

    def _worst(self, picks: tuple[Pick, ...], signs: Signs, high: Mapping[str, Pick]) -> tuple[Pick, ...]:
        """A lab that a model's window lacks is filled in too, so that the model can be asked."""
        worst = list(picks)
        for slot, (one, pick) in enumerate(zip(self._inputs, picks, strict=True)):
            peak = signs.peaks.get(one.analyte) if slot in self._rising else None
            if peak and peak.observations and (not pick.observations or (one.analyte in high and exceeds(peak, pick))):
                worst[slot] = replace(peak, baseline=pick.baseline)
        return tuple(worst)

    def _markers_at_hand(self, chart: Chart, subject: Subject) -> tuple[str, ...]:
        window = subject.anchor - LEAD_IN, subject.until or subject.anchor + LEAD_IN
        names = sorted(self._may_go_unused.intersection(chart.analytes))
        return tuple([name for name in names if any(one.value is not None for one in labs_within(chart, name, window))])

    def _subjects(self, chart: Chart, only: Specimens) -> list[Subject]:
        match self._applies:
            case "episode":
                return chart.episodes()
            case "tested-profile":
                return specimens.tested_specimens(chart, self._takes, only)
            case "profile":
                return specimens.profiled_specimens(chart, self._takes, only)
            case "spectrum":
                return specimens.isolates(chart, only)
            case "markers":
                return specimens.marker_panels(chart, self._markers)

    def _takes(self, profile: ChartedProfile) -> bool:
        return self.insists or any(takes_method(spec, profile) for spec in self._profiles)

    def _not_applicable(self, chart: Chart) -> list[Case]:
        times = (one.collected_at for one in chart.history() if one.collected_at != UNDATED)
        latest = max(times, default=datetime.fromtimestamp(chart.seen, UTC))
        return [
            self._case(chart, Subject("none", latest, unanswered=Unanswered("abstained", _NEEDS[self._applies])), None)
        ]


def arrange(models: Iterable[Model], ranks: Mapping[str, int], site: Site) -> list[Question]:
    """Groups models by their question, in rank order."""
    by_question: dict[str, list[Model]] = {}
    for model in sorted(models, key=lambda m: (ranks.get(m.ref.name, m.manifest.rank), m.ref.name)):
        by_question.setdefault(model.manifest.question, []).append(model)
    labs = {name: _labs_of(own) for name, own in by_question.items()}
    return [
        Question(by_question[name], site, {lab for other in labs.keys() - {name} for lab in labs[other]})
        for name in sorted(by_question)
    ]


def exceeds(peak: Pick, used: Pick) -> bool:
    """Says whether an episode's peak is, or may be, higher than the value that a model took."""
    (least, most), (used_least, used_most) = pick_bounds(peak), pick_bounds(used)
    return not used.observations or least > used_least or most > used_most


def _labs_of(models: Iterable[Model]) -> set[str]:
    return {spec.analyte for model in models for spec in model.manifest.inputs if isinstance(spec, LabInput)}


def _takes_peak(one: ModelInput) -> bool:
    return isinstance(one, Lab) and one.takes_peak


def _sees_a_rise(one: ModelInput) -> bool:
    return isinstance(one, Lab) and not one.takes_lowest


def _awaits_day_2(chart: Chart, opening: datetime) -> bool:
    later = opening + DAY_2, FOR_EVER
    return not all(any(one.value is not None for one in labs_within(chart, name, later)) for name in (CREATININE, WBC))
