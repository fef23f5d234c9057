"""From abundances as they were sent to profiles that count each read once. A whole table is done at a time."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from cdrisk.contracts import limits
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.events import Profile
from cdrisk.contracts.observations import ChartedProfile
from cdrisk.inputs.profile.taxonomy import short_lineage

MOST_READS = 1e18
_IMPOSSIBLE = "the profile has an abundance that is negative or impossibly large"
_LONG_NAME = f"a taxon's name is over {limits.TAXON_CHARACTERS} characters long"


def charted_profile(profile: Profile) -> ChartedProfile:
    """It raises Refused for a profile that cannot be charted."""
    row = np.array([list(profile.abundances.values())], np.float64)
    [charted] = charted_profiles(profile.method, list(profile.abundances), row, profile.reference)
    if isinstance(charted, Refusal):
        raise Refused(charted.reason, charted.message)
    return charted


def charted_profiles(
    method: str, lineages: Sequence[str], amounts: Floats, reference: str | None
) -> list[ChartedProfile | Refusal]:
    """`amounts` has a row for each sample and a column for each lineage."""
    refusals, amounts = _refusals(lineages, amounts)
    if "|" in "".join(lineages):
        amounts = _without_subtotals(lineages, amounts)
    names = lineages if reference else [short_lineage(name[: limits.TAXON_CHARACTERS]) for name in lineages]
    taxa, amounts = pooled(names, amounts)
    (rows, columns), method = amounts.nonzero(), method.lower()
    present = np.array(taxa, object).take(columns).tolist()
    values, ends = amounts[rows, columns].tobytes(), rows.searchsorted(np.arange(len(amounts)), "right").tolist()
    return [
        refusals.get(row) or ChartedProfile(method, tuple(present[start:end]), values[8 * start : 8 * end], reference)
        for row, (start, end) in enumerate(zip([0, *ends], ends, strict=False))
    ]


def pooled(names: Sequence[str], amounts: Floats) -> tuple[list[str], Floats]:
    """Sorts the columns by name, and adds up those of one name."""
    order = sorted(range(len(names)), key=names.__getitem__)
    ordered, amounts = [names[column] for column in order], amounts.take(order, axis=1)
    if len(set(names)) == len(names):
        return ordered, amounts
    firsts = [n for n, name in enumerate(ordered) if not n or name != ordered[n - 1]]
    with np.errstate(over="ignore"):  # A sum that is not finite is refused with its sample.
        return [ordered[n] for n in firsts], np.add.reduceat(amounts, firsts, axis=1)


def _refusals(lineages: Sequence[str], amounts: Floats) -> tuple[dict[int, Refusal], Floats]:
    """Gives the rows that cannot be charted, and the table with zeros in their place."""
    refusals = {}
    if max(map(len, lineages), default=0) > limits.TAXON_CHARACTERS:
        rows = np.flatnonzero(amounts[:, [len(name) > limits.TAXON_CHARACTERS for name in lineages]].any(axis=1))
        refusals = dict.fromkeys(rows.tolist(), Refusal(reason=Reason.TOO_LARGE, message=_LONG_NAME))
    if not 0 <= amounts.min(initial=0) <= amounts.max(initial=0) < MOST_READS:
        is_impossible = ~((amounts >= 0) & (amounts < MOST_READS)).all(axis=1, keepdims=True)
        rows = np.flatnonzero(is_impossible)
        refusals |= dict.fromkeys(rows.tolist(), Refusal(reason=Reason.BAD_VALUE, message=_IMPOSSIBLE))
        amounts = np.where(is_impossible, 0, amounts)
    return refusals, amounts


def _without_subtotals(lineages: Sequence[str], amounts: Floats) -> Floats:
    """In MetaPhlAn's lineages a clade includes those below it, so it keeps only what they do not explain."""
    columns = {lineage: column for column, lineage in enumerate(lineages)}
    links: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for column, lineage in enumerate(lineages):
        parent = lineage[: limits.TAXON_CHARACTERS].rpartition("|")[0]
        while parent and parent not in columns:
            parent = parent.rpartition("|")[0]
        if parent:
            links[lineage.count("|")].append((column, columns[parent]))
    own, below = amounts.T, np.zeros(amounts.shape[::-1])
    for depth in sorted(links, reverse=True):
        children, parents = np.array(links[depth]).T
        # A clade without an amount of its own hands on what is below it.
        np.add.at(below, parents, np.where(own[children] > 0, own[children], below[children]))
    rest = amounts - below.T
    # The tables are rounded, so a sliver is no remainder.
    return np.where(rest > 1e-3 * amounts, rest, 0)
