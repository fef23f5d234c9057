"""A stool profile as a model's input."""

from collections.abc import Sequence

from cdrisk.clinical.picks import Pick, nearest
from cdrisk.clinical.subjects import Subject
from cdrisk.clinical.wording.reasons import Wording
from cdrisk.contracts.inputs import ProfileInput
from cdrisk.contracts.observations import PROFILE, Observation
from cdrisk.inputs.kind import Column, MissingInput, ModelInput, Rows, Values
from cdrisk.inputs.profile.shares import Shares, takes_method

_READ_BOTH_WAYS = Rows(readings=2)


class StoolProfile(ModelInput):
    def __init__(self, spec: ProfileInput) -> None:
        super().__init__(spec, PROFILE, (spec.methods, spec.reference))
        self._spec, self._shares = spec, Shares(spec)

    def _taken(self, results: list[Observation]) -> list[Observation]:
        return [one for one in results if one.profile and takes_method(self._spec, one.profile)]

    def _choose(self, results: list[Observation], subject: Subject) -> Pick:
        return nearest(results, subject.anchor)

    def read(self, picks: Sequence[Pick]) -> Column:
        values: list[Values] = [()] * len(picks)
        cases, profiles, rows = [], [], {}
        for case, pick in enumerate(picks):
            if pick.observations and (profile := pick.observations[0].profile):
                cases.append(case)
                profiles.append(profile)
            else:
                rows[case] = Rows(missing=(MissingInput(self, pick),))
        if profiles:
            table, reasons, resolved = self._shares.both_ways(profiles)
            for case, row in zip(cases, table, strict=True):
                values[case] = (row,)
            for n, row in resolved.items():
                values[cases[n]], rows[cases[n]] = (table[n], row), _READ_BOTH_WAYS
            rows |= {cases[n]: Rows(reasons=(reason,)) for n, reason in reasons.items()}
        return Column(values, rows)

    def wanted(self, wording: Wording) -> str:
        methods = " or ".join(method.replace("16s", "16S") for method in self._spec.methods)
        fitted = f" (fitted to OTU reference {self._spec.reference})" if self._spec.reference else ""
        return f"stool profile{' by ' + methods if methods else ''}{fitted}"
