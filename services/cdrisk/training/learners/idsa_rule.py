"""The IDSA/SHEA severity rule. It learns nothing, and is the baseline that a hospital already has."""

import numpy as np

from cdrisk.clinical.severity import HIGH_CREATININE, HIGH_WBC
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.training.graph import Value
from cdrisk.training.learner import Fitted, Learner
from cdrisk.training.modelling.fitting import Narrowed
from cdrisk.training.table import Table


class Severe(Fitted):
    """Takes WBC and creatinine, and gives 1 for severe."""

    def margins(self, x: Floats) -> Floats:
        return ((x[:, :1] >= HIGH_WBC) | (x[:, 1:] > HIGH_CREATININE)).astype(float)

    def emit(self, x: Value) -> tuple[Value, Value]:
        """A contribution is how far a value lies above its limit, as a share of it."""
        high_wbc = x.columns([0]).op("GreaterOrEqual", HIGH_WBC)
        limits = np.array([HIGH_WBC, HIGH_CREATININE])
        return high_wbc.op("Or", x.columns([1]).op("Greater", HIGH_CREATININE)).double(), (x - limits) / limits


class IdsaRule(Learner):
    def fit(self, table: Table, seed: int) -> Fitted:
        if not table.is_binary or not {"wbc", "creatinine"} <= set(table.names):
            raise CdriskError("idsa-rule needs two classes, and wbc and creatinine among the markers.")
        columns = np.array([table.names.index("wbc"), table.names.index("creatinine")])
        fitted = Narrowed(Severe(), columns, len(table.features))
        fitted.held_out = fitted.margins(table.x)
        return fitted


LEARNER = IdsaRule
