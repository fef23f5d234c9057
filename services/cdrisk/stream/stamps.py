"""The note that goes with each committed offset, from which a later start can tell what has changed."""

import re
from collections.abc import Iterable

from kafka import OffsetAndMetadata

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.settings import Settings

_WITH_STATE = " state"


def stamp(partitions: int) -> str:
    return f"cdrisk-partitions={partitions}{_WITH_STATE}"


def has_state(commit: OffsetAndMetadata | None) -> bool:
    """Says whether the ledger was given this partition's state. Release 0.2.0 wrote none."""
    return bool(commit and commit.offset and (commit.metadata or "").endswith(_WITH_STATE))


def stamped_partitions(commits: Iterable[OffsetAndMetadata], otherwise: int) -> int:
    """Says how many partitions the observations had when the charts were placed."""
    found = (re.match(r"cdrisk-partitions=(\d+)", commit.metadata or "") for commit in commits)
    return next((int(match[1]) for match in found if match and int(match[1]) != otherwise), otherwise)


def changed_partitions(settings: Settings, was: int, now: int) -> CdriskError:
    return CdriskError(
        f"{settings.observations_topic} has {now} partitions and had {was}, so results would miss their charts. "
        f"Stop all workers, give {settings.ledger_topic} as many, and run `cdrisk topics rebuild`."
    )
