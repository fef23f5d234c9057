"""This module tells from an Encounter's locations where its patient was at each time."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from cdrisk.clinical.times import end_of_day
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.site import Site
from cdrisk.formats.budget import checkpoint
from cdrisk.formats.fhir.elements import Element, child, children, codings, identifier, read_time, text
from cdrisk.formats.fhir.links import Entry, Links, literal

Place = dict[str, str]

_LEVELS = {"wa": "unit", "ro": "room", "bd": "bed", "si": "facility", "bu": "facility"}
_DEPTH = 8
_ALWAYS = datetime.min.replace(tzinfo=UTC)


class Stay(NamedTuple):
    place: Place
    start: datetime | None
    end: datetime | None
    is_completed: bool

    def precedence(self) -> tuple[bool, datetime, bool]:
        """Of stays that overlap, the last to start wins, unless it is over and does not say since when."""
        return bool(self.end) or not self.is_completed, self.start or _ALWAYS, "unit" not in self.place


def period_of(element: Element, site: Site) -> tuple[datetime | None, datetime | None]:
    """An end that is a bare date includes its day. It may raise Refused."""
    start, end = text(element, "period", "start"), text(element, "period", "end")
    first, last = _time(start, site), _time(end, site)
    last = end_of_day(last) if last and "T" not in end else last
    if first and last and last < first:
        raise Refused(Reason.BAD_TIME, "a period of the Encounter ends before it starts")
    return first, last


def _time(written: str, site: Site) -> datetime | None:
    time = read_time(written)
    if written and not time:
        raise Refused(Reason.BAD_TIME, "a period of the Encounter cannot be read, to the day or better")
    if time and not time.tzinfo and not site.timezone:
        message = "a period of the Encounter has no time zone: set the site's, as in CDRISK_TIMEZONE=Europe/Madrid"
        raise Refused(Reason.BAD_TIME, message)
    return time and time.replace(tzinfo=time.tzinfo or site.timezone)


def stays_of(encounter: Entry, links: Links, site: Site) -> list[Stay]:
    """It may raise Refused."""
    stays = [
        Stay(place, *period_of(one, site), text(one, "status") == "completed")
        for one in children(encounter.resource, "location")
        if text(one, "status") not in ("planned", "reserved") and (place := _place(one, encounter, links))
    ]
    return sorted(stays, key=Stay.precedence)


def places(stays: list[Stay], start: datetime, until: datetime | None) -> Iterator[tuple[datetime, Place]]:
    """Yield the place at `start`, which may be empty, and then each move up to `until`."""
    times = {time for stay in stays for time in (stay.start, stay.end) if time and start < time}
    last = _place_at(stays, start)
    yield start, last
    for time in sorted(time for time in times if not until or time <= until):
        if (place := _place_at(stays, time)) and place != last:
            yield time, (last := place)


def _place_at(stays: list[Stay], time: datetime) -> Place:
    """A ward, a room and a bed may be a location each."""
    checkpoint()
    place: Place = {}
    for stay in stays:
        if (stay.start or time) <= time and not (stay.end and stay.end <= time):
            is_elsewhere = "unit" in place and stay.place.get("unit", place["unit"]) != place["unit"]
            place = stay.place if is_elsewhere else place | stay.place
    return place


def _place(entry: Element, encounter: Entry, links: Links) -> Place:
    """A bed's Location is a part of its room's, and that of its ward's. One without a type counts as a unit."""
    place: Place = {}
    reference, kinds, untyped = child(entry, "location"), codings(entry, "physicalType"), ""
    for _ in range(_DEPTH):
        location = links.resolve(reference, encounter)
        codes = [coding.code for coding in (*kinds, *codings(location, "physicalType")) if coding.code]
        name = text(location, "name") or text(reference, "display") or identifier(location) or identifier(reference)
        name = name or literal(text(reference, "reference"))[2]
        if name and (level := next((_LEVELS[code] for code in codes if code in _LEVELS), None)):
            place.setdefault(level, name)
        elif not codes:
            untyped = untyped or name
        if not (reference := child(location, "partOf")):
            break
        kinds = []
    return {"unit": untyped} | place if untyped else place
