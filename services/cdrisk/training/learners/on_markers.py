"""This shows another learner only the marker peaks that are discovered in its training rows."""

import numpy as np
from pydantic import Field

from cdrisk.contracts.errors import CdriskError
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.cohorts.spectra.marker_peaks import MIN_AUC, discover, marker_table, masses_of
from cdrisk.training.fitting.fit import fit
from cdrisk.training.fitting.narrowed import Narrowed
from cdrisk.training.learner import AnyLearner, Fitted, Learner


class OnMarkers(Learner):
    of: AnyLearner
    min_auc: float = Field(default=MIN_AUC, ge=0.5, lt=1)

    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        width = len(masses_of(dataset, "on-markers"))
        if not (markers := discover(dataset.x, dataset.y, self.min_auc)):
            raise CdriskError(f"No peak has an AUC above {self.min_auc}. Lower min_auc, or learn from every peak.")
        columns = np.sort([marker.column for marker in markers])
        fitted = Narrowed(
            fit(self.of, dataset.columns(columns), seed), columns, width, [marker_table(markers, dataset)]
        )
        # The rows that the inner learner held out helped to choose the markers.
        fitted.held_out = None
        return fitted

    @property
    def heading(self) -> str:
        return self.title or f"{self.of.heading} on markers"


LEARNER = OnMarkers
