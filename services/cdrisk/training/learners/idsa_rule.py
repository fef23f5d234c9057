"""The IDSA/SHEA severity rule learns nothing. It is the baseline that a hospital already has."""

import numpy as np

from cdrisk.clinical.labs.analytes import CREATININE, WBC
from cdrisk.clinical.severity import HIGH_CREATININE, HIGH_WBC
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.graph import Value
from cdrisk.training.fitting.narrowed import Narrowed
from cdrisk.training.learner import Fitted, Learner


class Severe(Fitted):
    """It takes WBC and creatinine, and gives 1 for severe."""

    def margins(self, x: Floats) -> Floats:
        return ((x[:, :1] >= HIGH_WBC) | (x[:, 1:] > HIGH_CREATININE)).astype(float)

    def emit(self, x: Value) -> tuple[Value, Value]:
        """A contribution is how far a value lies above its limit, as a share of it."""
        high_wbc = x.columns([0]).op("GreaterOrEqual", HIGH_WBC)
        limits = np.array([HIGH_WBC, HIGH_CREATININE])
        return high_wbc.op("Or", x.columns([1]).op("Greater", HIGH_CREATININE)).double(), (x - limits) / limits


class IdsaRule(Learner):
    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        if not dataset.is_binary or not {WBC, CREATININE} <= set(dataset.names):
            raise CdriskError("idsa-rule needs two classes, and wbc and creatinine among the markers.")
        columns = np.array([dataset.names.index(WBC), dataset.names.index(CREATININE)])
        fitted = Narrowed(Severe(), columns, len(dataset.features))
        fitted.held_out = fitted.margins(dataset.x)
        return fitted


LEARNER = IdsaRule
