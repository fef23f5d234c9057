"""From picked results to the rows that a model runs on. Nothing is imputed."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress

import numpy as np
from msgspec import Struct, field

from cdrisk.clinical.picks import Pick, pick_bounds
from cdrisk.clinical.wording.phrases import analyte_title
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Abstention
from cdrisk.contracts.inputs import LabInput
from cdrisk.contracts.manifest import AnyInput, Manifest
from cdrisk.contracts.spectrum_input import SpectrumInput
from cdrisk.inputs.needs import MissingInput, MissingInputs
from cdrisk.inputs.profile.shares import Shares
from cdrisk.inputs.spectrum import spectrum_features


class Rows(Struct, gc=False):
    """A case's rows, which must agree: each reading of its stool or isolate, at each end of what its labs may be."""

    ends: int = 1
    readings: int = 1
    are_replicates: bool = False
    """The readings are averaged. Otherwise the first is the profile as it was sent."""
    unknown: dict[str, MissingInput] = field(default_factory=dict)
    """Each analyte whose value the rows only bracket."""
    may_reassure: bool = True
    caveats: tuple[str, ...] = ()
    lacks: tuple[MissingInput, ...] = ()
    faults: tuple[str, ...] = ()
    """Of inputs that are there, but unfit."""

    @property
    def count(self) -> int:
        return self.ends * self.readings


# An input's features for one case: once, once for each replicate, or at both ends of what is known.
Parts = Sequence[float | Floats]
Reader = Callable[[Sequence[Pick], Sequence[Rows]], list[Parts]]


class RowBuilder:
    def __init__(self, manifest: Manifest, slots: Sequence[int]) -> None:
        """`slots` says where each input is among a case's picks."""
        self._readers = [(slot, _reader(spec, manifest)) for slot, spec in zip(slots, manifest.inputs, strict=True)]
        self._are_labs = [spec.kind == "lab" for spec in manifest.inputs]
        self._lab_slots = list(compress(slots, self._are_labs))

    def __call__(self, batch: Sequence[Sequence[Pick]]) -> tuple[Floats, list[Rows | Abstention]]:
        """The rows of the fit cases as one table, and what became of each case."""
        built = [Rows() for _ in batch]
        inputs = [read([picks[slot] for picks in batch], built) for slot, read in self._readers]
        outcomes = [self._outcome(rows, picks) for rows, picks in zip(built, batch, strict=True)]
        fit = [case for case, outcome in enumerate(outcomes) if outcome is built[case]]
        if not fit:
            return np.empty((0, 0)), outcomes
        shapes = [built[case] for case in fit]
        columns = [
            _stacked([parts[case] for case in fit], shapes, is_lab)
            for parts, is_lab in zip(inputs, self._are_labs, strict=True)
        ]
        return np.concatenate(columns, axis=1), outcomes

    def _outcome(self, rows: Rows, picks: Sequence[Pick]) -> Rows | Abstention:
        """With none of its labs, a model leaves the case to one that needs none."""
        has_no_lab = rows.unknown and not any(picks[slot].observations for slot in self._lab_slots)
        if rows.lacks or rows.faults or has_no_lab:
            return MissingInputs([*rows.unknown.values(), *rows.lacks], rows.faults)
        return rows


def _stacked(cases: list[Parts], shapes: list[Rows], is_lab: bool) -> Floats:
    """One input's columns. A lab's ends alternate from row to row, and each reading holds for all the ends."""
    stack: list[float | Floats] = []
    for parts, rows in zip(cases, shapes, strict=True):
        if rows.ends == rows.readings == 1:
            stack += parts
        else:
            stack += [parts[(row if is_lab else row // rows.ends) % len(parts)] for row in range(rows.count)]
    return np.array(stack).reshape(len(stack), -1)


def _reader(spec: AnyInput, manifest: Manifest) -> Reader:
    """What reads one input of a batch of cases, and notes on their rows whatever else there is to say."""
    if spec.kind == "profile":
        return partial(_profiles, spec, Shares(spec))
    read = partial(_lab, spec, manifest.monotone) if spec.kind == "lab" else partial(_replicates, spec)
    return lambda picks, built: list(map(read, picks, built))


def _lab(spec: LabInput, is_monotone: bool, pick: Pick, rows: Rows) -> Parts:
    if pick.observations and pick.observations[0].unit != spec.unit:
        rows.faults += (f"the model takes a result in {spec.unit}, which is not the unit that it is charted in",)
        return ()
    low, high = pick_bounds(pick)
    if low == high:
        return (low,)
    if pick.observations and spec.held_within and (low >= spec.held_within[1] or high <= spec.held_within[0]):
        return (float(pick.observations[0].value or 0),)  # The model gives one score for all that it may be.
    if pick.observations and spec.censored == "limit":
        rows.caveats += (f"{analyte_title(spec.analyte)} is beyond its assay's range, and was taken at the limit",)
        return (max(float(one.value or 0) for one in pick.observations),)
    if not (is_monotone or low):
        rows.lacks += ((spec, pick),)
        return ()
    rows.unknown[spec.analyte] = spec, pick
    rows.may_reassure &= is_monotone and bool(pick.observations)
    if not is_monotone:
        return (low,)  # The least that it is may be enough for an alert.
    rows.ends = 2
    return low, high


def _profiles(spec: AnyInput, shares: Shares, picks: Sequence[Pick], built: Sequence[Rows]) -> list[Parts]:
    found: list[Parts] = [()] * len(picks)
    cases, profiles = [], []
    for case, pick in enumerate(picks):
        if pick.observations and (profile := pick.observations[0].profile):
            cases.append(case)
            profiles.append(profile)
        else:
            built[case].lacks += ((spec, pick),)
    if profiles:
        table, faults, resolved = shares.both_ways(profiles)
        for n, (case, row) in enumerate(zip(cases, table, strict=True)):
            found[case] = (row, resolved[n]) if n in resolved else (row,)
            built[case].readings = len(found[case])
        for n, fault in faults.items():
            built[cases[n]].faults += (fault,)
    return found


def _replicates(spec: SpectrumInput, pick: Pick, rows: Rows) -> Parts:
    parts, problems = [], []
    for observation in pick.observations:
        try:
            if observation.spectrum is None:
                raise Abstention("the spectrum cannot be read")
            parts.append(spectrum_features(spec, observation.spectrum))
        except Abstention as unfit:
            problems.append(str(unfit))
    if not pick.observations:
        rows.lacks += ((spec, pick),)
    elif not parts:
        rows.faults += (problems[0],)
    elif problems:
        rows.caveats += (f"{len(problems)} of {len(pick.observations)} replicates left out: {problems[0]}",)
    rows.readings, rows.are_replicates = max(rows.readings, len(parts)), True
    return parts
