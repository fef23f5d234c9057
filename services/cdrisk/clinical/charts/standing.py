"""The results of one analyte that stand, and the few of them that matter to each window."""

from collections.abc import Callable, Hashable, Iterable
from datetime import datetime

from cdrisk.contracts.observations import UNDATED, Observation

Window = tuple[datetime, datetime]
Choose = Callable[[list[Observation]], Iterable[Observation]]

# Below this, looking at every result costs less than remembering which of them matter.
FEW = 32
WINDOWS_KEPT = 64


class Standing:
    __slots__ = ("_chosen", "_results")

    def __init__(self) -> None:
        self._results: dict[int, Observation] = {}
        self._chosen: dict[tuple[Window, Hashable], list[Observation]] | None = None

    def all(self) -> list[Observation]:
        return list(self._results.values())

    def add(self, result: Observation) -> None:
        self._results[id(result)] = result
        for (window, _), chosen in self._chosen.items() if self._chosen else ():
            chosen += within([result], window)

    def remove(self, result: Observation) -> None:
        del self._results[id(result)]
        if self._chosen:
            self._chosen = {key: few for key, few in self._chosen.items() if all(one is not result for one in few)}

    def within(self, window: Window, rule: Hashable, choose: Choose) -> list[Observation]:
        """Gives the window's results, or at least those that `choose` keeps, so that a busy chart is no slower.

        What `choose` drops from some results, it must drop from any that include them. `rule` names it.
        """
        if len(self._results) <= FEW:
            return within(self._results.values(), window)
        if self._chosen is None or len(self._chosen) > WINDOWS_KEPT:
            self._chosen = {}
        found = self._chosen.get((window, rule))
        kept = choose(within(self._results.values(), window) if found is None else found)
        few = self._chosen[window, rule] = list({id(one): one for one in kept}.values())
        return few


def within(results: Iterable[Observation], window: Window) -> list[Observation]:
    """A result without a time may be of any window."""
    start, end = window
    return [one for one in results if start <= one.collected_at <= end or one.collected_at == UNDATED]
