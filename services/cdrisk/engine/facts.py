"""What the engine takes in: chart updates, with all that could not be used."""

from collections import Counter

from msgspec import Struct

from cdrisk.contracts.errors import Reason, Refusal
from cdrisk.contracts.observations import ChartUpdate
from cdrisk.formats.source import PassedOver


class Facts(Struct, gc=False):
    updates: list[ChartUpdate] = []
    refusals: list[Refusal] = []
    passed_over: list[PassedOver] = []

    @property
    def is_usable(self) -> bool:
        return any(map(_is_usable, self.updates))

    @property
    def is_incomplete(self) -> bool:
        return any(refusal.reason == Reason.INCOMPLETE for refusal in self.refusals)

    def passed_over_counts(self) -> list[tuple[PassedOver, int]]:
        return Counter(self.passed_over).most_common()

    def extend(self, more: "Facts") -> None:
        self.updates += more.updates
        self.refusals += more.refusals
        self.passed_over += more.passed_over


def _is_usable(update: ChartUpdate) -> bool:
    """Context that only came beside results does not make up for them."""
    if results := [one for one in update.observations if not one.context]:
        return bool(update.merge) or any(one.doubt is None for one in results)
    contexts = (one.context for one in update.observations if one.context)
    return bool(update.merge) or any(context.movement or not context.visit for context in contexts)


def refusal_about(update: ChartUpdate, refusal: Refusal) -> Refusal:
    """A chart's refusal has no place in the input, so it names its patient."""
    return refusal.model_copy(update={"found": update.patient.patient_id})
