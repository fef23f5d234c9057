"""Which versions of an analyte's results stand. The order in which they arrived plays no part."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct, field
from msgspec.structs import replace

from cdrisk.clinical.charts.changes import (
    Target,
    is_about,
    is_change,
    is_other_order,
    is_same_test,
    names_of,
    target_of,
)
from cdrisk.contracts.errors import Doubt
from cdrisk.contracts.observations import SPECTRUM, UNDATED, Observation

Cancellation = tuple[Observation, Target]


class _Result(Struct, eq=False, gc=False):
    versions: list[Observation]
    cancellations: list[Observation] = field(default_factory=list)
    is_in_question: bool = False
    """A change may be about it, or about another."""


def result_key(version: Observation) -> tuple[object, ...]:
    """The versions of one result share this key, unless a change has moved it. Replicate spectra differ in time."""
    if version.analyte == SPECTRUM:
        return (version.specimen,)
    profile = version.profile
    return version.specimen, version.collected_at, (profile.method, profile.reference) if profile else version.code


def is_plain(version: Observation) -> bool:
    """Says whether a version stands as it is, if its result has no other."""
    return version.status == "final" and version.doubt is None and has_value(version)


def has_value(version: Observation) -> bool:
    if version.profile:
        return bool(version.profile.taxa)
    return version.value is not None or version.spectrum is not None


def standing(versions: Sequence[Observation], order_cancellations: Sequence[Cancellation]) -> list[Observation]:
    """Gives each result's value, its doubt, both in one, or a mark that it was cancelled."""
    versions = _without_mended(versions)
    results = _Results(one for one in versions if not is_change(one))
    corrections = [(one, results.targets_of(one)) for one in versions if one.status == "corrected"]
    for correction, (targets, is_certain) in corrections:
        for result in targets:
            result.is_in_question |= not is_certain
            if is_certain:
                result.versions.append(correction)
        if not (targets and is_certain):
            results.add(correction, is_in_question=bool(targets))
    reached = [(one, results.targets_of(one)) for one in versions if one.status == "cancelled"]
    reached += [(one, (results.at(one, times), is_certain)) for one, (times, is_certain) in order_cancellations]
    for cancellation, (targets, is_certain) in reached:
        for result in targets:
            result.is_in_question |= not is_certain
            if is_certain:
                result.cancellations.append(cancellation)
    return [one for result in results.all.values() for one in _standing(result)]


def _without_mended(versions: Sequence[Observation]) -> Sequence[Observation]:
    """Leaves out each value that was refused for its record's sake, and has come in a sound record too."""
    if all(one.refused_value is None for one in versions):
        return versions
    sound = {(one.specimen, one.value) for one in versions if not one.doubt}
    return [one for one in versions if one.refused_value is None or (one.specimen, one.refused_value) not in sound]


class _Results:
    def __init__(self, originals: Iterable[Observation]) -> None:
        self.all: dict[object, _Result] = {}
        self._named: dict[str, dict[datetime, list[_Result]]] = defaultdict(lambda: defaultdict(list))
        for version in originals:
            self.add(version)

    def add(self, version: Observation, is_in_question: bool = False) -> None:
        result = self.all.setdefault(result_key(version), _Result([]))
        result.versions.append(version)
        result.is_in_question |= is_in_question
        for name in names_of(version):
            self._named[name][version.collected_at].append(result)

    def targets_of(self, change: Observation) -> tuple[list[_Result], bool]:
        """Gives the results that a change reaches, and says whether that is certain."""
        if named := _same_tests(change, self.at(change, (change.collected_at,))):
            return named, True
        times = {time for name in names_of(change) for time in self._named.get(name, ())}
        found = {
            time: [one for one in self.at(change, (time,)) if any(map(says_anything, one.versions))] for time in times
        }
        own = {time: same for time, results in found.items() if (same := _same_tests(change, results))}
        if not own and change.status == "corrected" and change.unit and change.doubt != Doubt.UNMAPPED:
            # A count may be corrected under another of its codes. An answer for toxin A says nothing of toxin B.
            own = {time: results for time, results in found.items() if results}
        # Replicates differ in time, and are one result.
        reached, is_certain = Target(own) if change.analyte == SPECTRUM else target_of(change, own)
        return list(dict.fromkeys(result for time in sorted(reached) for result in own[time])), is_certain

    def at(self, change: Observation, times: Iterable[datetime]) -> list[_Result]:
        by_time = [self._named[name] for name in names_of(change) if name in self._named]
        found = dict.fromkeys(result for time in times for one in by_time for result in one.get(time, ()))
        return [result for result in found if any(is_about(change, one) for one in result.versions)]


def _same_tests(change: Observation, results: list[_Result]) -> list[_Result]:
    def is_same(one: Observation) -> bool:
        if change.profile and one.profile:
            return (change.profile.method, change.profile.reference) == (one.profile.method, one.profile.reference)
        return is_same_test(change, one)

    return [result for result in results if any(map(is_same, result.versions))]


def _standing(result: _Result) -> list[Observation]:
    versions = sorted(result.versions, key=_any_fixed_order)
    live = [one for one in versions if not any(_removes(cancellation, one) for cancellation in result.cancellations)]
    latest = _latest(live)
    if not any(map(says_anything, latest)):
        was_removed = any(map(says_anything, versions)) and (not live or latest[0].status == "corrected")
        return [_emptied(versions[0], status="cancelled", doubt=None)] if was_removed else []
    values = _distinct(one for one in latest if not one.doubt and has_value(one))
    doubts = [one for one in latest if one.doubt]
    if versions[0].analyte == SPECTRUM and values:
        return [*values, *doubts]  # They are replicates.
    if doubts:
        # What was last known goes on counting towards an alert.
        doubt = doubts[0]
        known = _distinct(one for one in _latest([one for one in live if not one.doubt]) if has_value(one))
        why = doubt.doubt if doubt.doubt == Doubt.INCONCLUSIVE else Doubt.CHANGED
        found = [replace(one, doubt=why, likely_unit=doubt.likely_unit) for one in known]
        is_elsewhere = doubt.collected_at not in (UNDATED, *(one.collected_at for one in known))
        return [*found, doubt] if is_elsewhere or not known else found
    is_in_conflict = len(values) > 1 or not all(map(has_value, latest))
    if is_in_conflict or result.is_in_question:
        return [replace(one, doubt=Doubt.CONFLICT if is_in_conflict else Doubt.CHANGED) for one in values]
    return values


def _removes(cancellation: Observation, version: Observation) -> bool:
    """A cancellation removes a version unless that is of another order, or was reported again afterwards."""
    if version.status != "corrected" and is_other_order(cancellation, version):
        return False
    cancelled_at, reported_at = cancellation.reported_at, version.reported_at
    return not (cancelled_at and reported_at and reported_at > cancelled_at and version.status != "preliminary")


def _latest(versions: list[Observation]) -> list[Observation]:
    """Gives the last reported among the versions of the highest rank. One without that time may be the last."""
    top = max(map(_rank, versions), default=0)
    versions = [one for one in versions if _rank(one) == top]
    if versions and versions[0].analyte == SPECTRUM and versions[0].status == "final":
        return versions
    last = max((one.reported_at for one in versions if one.reported_at), default=None)
    return [one for one in versions if one.reported_at in (last, None)]


def _rank(version: Observation) -> int:
    """What only stands in for a value gives way to one. A test not performed ends its preliminary value alone."""
    if version.doubt in (Doubt.NOT_SENT, Doubt.UNMAPPED):
        return 0
    if version.status == "preliminary":
        return 1 if says_anything(version) else -1
    return 4 if version.status == "corrected" else 3 if says_anything(version) else 2


def says_anything(version: Observation) -> bool:
    return bool(version.doubt) or has_value(version)


def _emptied(version: Observation, **changes: object) -> Observation:
    profile = version.profile and replace(version.profile, taxa=(), amounts=b"")
    value = version.value if profile else None
    return replace(version, value=value, comparator=None, profile=profile, spectrum=None, **changes)


def _distinct(versions: Iterable[Observation]) -> list[Observation]:
    found: list[Observation] = []
    for version in versions:
        if all(_content(version) != _content(other) for other in found):
            found.append(version)
    return found


def _content(version: Observation) -> tuple[object, ...]:
    return version.value, version.comparator, version.profile, version.spectrum


def _any_fixed_order(one: Observation) -> tuple[object, ...]:
    amounts = one.spectrum.intensity_bytes if one.spectrum else one.profile.amounts if one.profile else b""
    rest = one.reported_at, one.birth_date, one.status, one.value, one.comparator, one.doubt, one.likely_unit, one.order
    sent = str(one.sent_value), one.sent_unit or ""
    return one.event_id, one.resent_at or 0, one.collected_at, one.specimen, str(rest), sent, amounts
