"""Skewed features are held within the training range and above any floor, then logged and standardised."""

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.graph import Value

# This is one read in 10,000. Rarer taxa come and go with the depth of sequencing.
SHARE_FLOOR = 1e-4


class Scaling:
    def __init__(self, dataset: Dataset) -> None:
        x, scales = dataset.x, np.array([feature.scale for feature in dataset.features])
        least = np.where(x > 0, x, np.inf).min(axis=0)
        self._logged = scales != "real"
        self._offset = np.where(scales == "share", SHARE_FLOOR, np.where(np.isfinite(least), least / 2, 1))
        self.limits: Floats = np.maximum([x.min(axis=0), x.max(axis=0)], dataset.floors)
        self._low, self._high = self.limits
        logs = self._logs(x)
        self._mean: Floats = logs.mean(axis=0)
        self._spread: Floats = np.where(self._high > self._low, logs.std(axis=0), 1)

    def __call__(self, x: Floats) -> Floats:
        scaled: Floats = (self._logs(x) - self._mean) / self._spread
        return scaled

    def emit(self, x: Value) -> Value:
        x = x.op("Max", self._low).op("Min", self._high)
        if self._logged.any():
            logs = (x + self._offset).op("Log")
            x = logs if self._logged.all() else x.graph.op("Where", self._logged, logs, x)
        return (x - self._mean) / self._spread

    def _logs(self, x: Floats) -> Floats:
        x = np.clip(x, self._low, self._high)
        logs: Floats = np.log(x + self._offset, out=x, where=self._logged)
        return logs
