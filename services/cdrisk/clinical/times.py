"""Places the times of an event on one clock."""

from datetime import UTC, datetime, timedelta

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.site import Site

CLOCK_SKEW = timedelta(days=1)
# Digits such as 20260301, taken for seconds since 1970, land before this.
EARLIEST_YEAR = 1980


def instant(field: str, time: datetime | None, site: Site, now: datetime) -> datetime:
    if time is None:
        raise Refused(Reason.BAD_TIME, f"there is no collection time ({field}) that can be read, to the day or better")
    if time.year < EARLIEST_YEAR:
        raise Refused(Reason.BAD_TIME, f"{field} is before {EARLIEST_YEAR}: write it as 2026-03-01T08:30:00Z")
    if time.tzinfo is None:
        if site.timezone is None:
            message = f"{field} has no time zone: set the site's, as in CDRISK_TIMEZONE=Europe/Madrid"
            raise Refused(Reason.BAD_TIME, message)
        # In the hour that the clocks repeat, this is its first pass.
        time = time.replace(tzinfo=site.timezone)
    # The year comes first, as the last day of 9999 may not exist in UTC.
    if time.year > now.year + 1 or (time := time.astimezone(UTC)) - now > CLOCK_SKEW:
        raise Refused(Reason.BAD_TIME, f"{field} is over a day in the future")
    return time


def instant_if_any(time: datetime | None, site: Site, now: datetime | None = None) -> datetime | None:
    """A time that cannot be placed is as if none was given."""
    try:
        return time and instant("the time", time, site, now or datetime.now(UTC))
    except Refused:
        return None


def end_of_day(time: datetime) -> datetime:
    """A death or a discharge that is known only by its day must not come before that day's results."""
    return time.replace(hour=23, minute=59, second=59)
