"""Who is who after merges, where all of them are at hand, as in a file or a request."""

from cdrisk.clinical.charts.patients import Patients
from cdrisk.contracts.observations import Identity, Merge


class Aliases:
    """Gives the survivors that passing each merge from chart to chart would, without the cost of long chains."""

    def __init__(self, patients: Patients) -> None:
        self._patients = patients
        self._parents: dict[Identity, Identity] = {}
        self._survivors: dict[Identity, Identity] = {}

    def add(self, merge: Merge) -> None:
        """It raises Refused if the id is merged into another already."""
        was_retired = merge.retired in self._patients.aliases
        if not self._patients.retire(merge) or was_retired:
            return
        retired, survivor = self._person(merge.retired), self._person(merge.survivor)
        if retired != survivor:
            self._parents[retired] = survivor
            return
        loop = [merge]
        while loop[-1].survivor != merge.retired:
            loop.append(self._patients.aliases[loop[-1].survivor])
        self._patients.reverse(oldest := min(loop).retired, 0)
        self._survivors[survivor] = oldest

    def survivor(self, patient: Identity) -> Identity:
        person = self._person(patient)
        return self._survivors.get(person, person)

    def _person(self, patient: Identity) -> Identity:
        """Finds the one id that stands for all that were merged together, and shortens the way to it."""
        passed = []
        while patient in self._parents:
            passed.append(patient)
            patient = self._parents[patient]
        self._parents.update(dict.fromkeys(passed, patient))
        return patient
