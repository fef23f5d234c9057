"""From the results picked for a batch of cases to the table that a model runs on."""

from collections.abc import Sequence

import numpy as np

from cdrisk.clinical.picks import Pick
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Abstention
from cdrisk.contracts.manifest import AnyInput, Manifest
from cdrisk.inputs.context import Fact
from cdrisk.inputs.kind import ModelInput, Rows, Values
from cdrisk.inputs.lab import Lab
from cdrisk.inputs.missing import MissingInputs
from cdrisk.inputs.profile import StoolProfile
from cdrisk.inputs.spectrum import Replicates

ONE_ROW = Rows()


def input_of(spec: AnyInput, manifest: Manifest) -> ModelInput:
    match spec.kind:
        case "lab":
            return Lab(spec, manifest.monotone)
        case "context":
            return Fact(spec)
        case "profile":
            return StoolProfile(spec)
        case "spectrum":
            return Replicates(spec)


def build_rows(
    inputs: Sequence[tuple[ModelInput, int]], cases: Sequence[Sequence[Pick]]
) -> tuple[Floats, list[Rows | Abstention]]:
    """Each input comes with its place among a case's picks.

    This gives one table of all the cases that have rows, and each case's rows or the reason that it has none.
    """
    columns = [one.read([picks[slot] for picks in cases]) for one, slot in inputs]
    others: dict[int, Rows] = {}
    for column in columns:
        others |= {case: others[case] + rows if case in others else rows for case, rows in column.rows.items()}
    outcomes: list[Rows | Abstention] = [ONE_ROW] * len(cases)
    for case, rows in others.items():
        # With none of its labs, a model leaves the case to one that needs none.
        has_no_lab = rows.unknown and not any(cases[case][n].observations for one, n in inputs if isinstance(one, Lab))
        is_lacking = rows.missing or rows.reasons or has_no_lab
        outcomes[case] = MissingInputs(rows.unknown + rows.missing, rows.reasons) if is_lacking else rows
    fit = [(case, rows) for case, rows in enumerate(outcomes) if isinstance(rows, Rows)]
    if not fit:
        return np.empty((0, 0)), outcomes
    parts = [
        _stacked(column.values, fit, isinstance(one, Lab)) for column, (one, _) in zip(columns, inputs, strict=True)
    ]
    return np.concatenate(parts, axis=1), outcomes


def _stacked(values: list[Values], cases: list[tuple[int, Rows]], is_lab: bool) -> Floats:
    """A lab's ends alternate from row to row, and each reading holds for all the ends."""
    stack: list[float | Floats] = []
    for case, rows in cases:
        own = values[case]
        if rows is ONE_ROW:
            stack += own
        else:
            stack += [own[(row if is_lab else row // rows.ends) % len(own)] for row in range(rows.count)]
    return np.array(stack).reshape(len(stack), -1)
