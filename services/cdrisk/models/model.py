"""This module checks and runs one version of one model."""

from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.manifest import Manifest
from cdrisk.contracts.risks import ModelRef

TOLERANCE = 1e-5


class DamagedModel(CdriskError):
    def __init__(self, name: str, version: str, cause: str) -> None:
        super().__init__(
            f"Model {name} version {version} is refused: {cause}. "
            f"Restore its folder from a backup, or run `cdrisk models rollback {name}`."
        )


def open_session(graph: bytes) -> Any:
    import onnxruntime  # This takes a tenth of a second, which commands that run no model should not pay.

    options = onnxruntime.SessionOptions()
    # cdrisk scales by processes. One thread also adds up a forest in the same order whatever the batch.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class Model:
    def __init__(self, manifest: Manifest, graph: bytes) -> None:
        self.manifest = manifest
        self.features = manifest.features
        self.ref = ModelRef(manifest.name, manifest.version, manifest.sha256, manifest.evidence, manifest.formula)
        self.valid_for = timedelta(days=manifest.valid_days)
        self._graph = graph

    def run(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return scores and contributions. The first call checks the golden rows, and may raise DamagedModel."""
        return _run(self._session, rows)

    def verify(self) -> None:
        self._session  # noqa: B018

    @cached_property
    def _session(self) -> Any:
        manifest = self.manifest
        try:
            session = open_session(self._graph)
            scores, contributions = _run(session, np.array([row.features for row in manifest.golden]))
        except Exception as error:  # onnxruntime's errors share no base class.
            raise DamagedModel(manifest.name, manifest.version, f"its graph does not run ({error})") from None
        width = len(manifest.labels) if manifest.threshold is None else 1
        rows = len(manifest.golden)
        if scores.shape != (rows, width) or contributions.shape != (rows, len(self.features)):
            raise DamagedModel(manifest.name, manifest.version, "its outputs do not fit its labels and inputs")
        if not np.allclose(scores, [row.scores for row in manifest.golden], rtol=TOLERANCE, atol=TOLERANCE):
            raise DamagedModel(manifest.name, manifest.version, "it no longer gives its golden answers")
        self._graph = b""
        return session


def _run(session: Any, rows: Floats) -> tuple[Floats, Floats]:
    scores, contributions = session.run(("scores", "contributions"), {"features": rows})
    return scores.astype(np.float64, copy=False), contributions.astype(np.float64, copy=False)
