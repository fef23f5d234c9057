"""Scores and replays from Python."""

from collections import Counter
from datetime import UTC, date, datetime, tzinfo
from os import PathLike
from pathlib import Path
from typing import Any

from cdrisk.contracts.alerts import Alert
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.risks import Risk
from cdrisk.contracts.settings import Settings, load_settings
from cdrisk.library.inputs import Input, InputReader, Table
from cdrisk.library.results import Results
from cdrisk.wiring import load_engine


def score(
    *inputs: Input,
    known_at: datetime | date | str | None = None,
    model: str | None = None,
    timezone: str | tzinfo | None = None,
    samples: Table | None = None,
    taxonomy: Table | None = None,
    method: str | None = None,
    config: str | PathLike[str] | None = None,
    **settings: Any,
) -> Results:
    """Gives each patient's final risks from paths, bytes, events and DataFrames, taken together.

    With `known_at`, it answers from what had been reported by then. `model` is `NAME` or `NAME@VERSION`, and is asked
    alone. The other arguments are the options of `cdrisk score`, and any further one is a setting, such as `registry`.
    Input that cannot be used is listed in `refused`. A bad setting, model or path raises CdriskError.
    """
    site = _settings(config, timezone, settings)
    engine, moment = load_engine(site, model), None if known_at is None else moment_of(known_at, site.timezone)
    facts = InputReader(site, samples, taxonomy, method).read(inputs)
    assessment = engine.assess(facts, datetime.now(UTC), moment)
    risks = [found.risk for found in assessment.answers()]
    return Results(risks, facts.refusals + assessment.refusals, Counter([*facts.passed_over, *assessment.left_out]))


def replay(
    *inputs: Input,
    timezone: str | tzinfo | None = None,
    samples: Table | None = None,
    taxonomy: Table | None = None,
    method: str | None = None,
    config: str | PathLike[str] | None = None,
    **settings: Any,
) -> Results:
    """Gives every risk and alert that the stream would have issued, in the order in which the facts became known.

    Each has that time as `issued_at`. The arguments are those of `score`, but for `known_at` and `model`.
    """
    site = _settings(config, timezone, settings)
    engine = load_engine(site)
    facts = InputReader(site, samples, taxonomy, method).read(inputs)
    issued = list(run := engine.replay(facts))
    risks, alerts = [one for one in issued if isinstance(one, Risk)], [one for one in issued if isinstance(one, Alert)]
    return Results(risks, facts.refusals + run.refusals, Counter([*facts.passed_over, *run.left_out]), alerts)


def _settings(config: str | PathLike[str] | None, zone: str | tzinfo | None, others: dict[str, Any]) -> Settings:
    return load_settings(Path(config) if config else None, timezone=str(zone) if zone else None, **others)


def moment_of(time: datetime | date | str, zone: tzinfo | None) -> datetime:
    """A date is its midnight. Without an offset a time is the site's, as it could otherwise be hours off."""
    text = str(time).strip()
    try:
        moment = datetime.fromisoformat(text)
        if moment.tzinfo is None and (zone or len(text) <= len("2026-03-01")):
            moment = moment.replace(tzinfo=zone or UTC)
        if moment.tzinfo:
            return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        raise CdriskError("That time cannot be read. Write it as 2026-03-01 or 2026-03-01T08:00Z.") from None
    raise CdriskError("That time has no zone. Add its offset, as in 2026-03-01T08:00Z, or give the site's timezone.")
