"""Explained C. difficile risk from lab results. For research use. docs/python.md describes this API."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cdrisk.contracts.errors import CdriskError, Refusal
    from cdrisk.contracts.events import LabEvent
    from cdrisk.contracts.risks import Risk
    from cdrisk.library.results import Results
    from cdrisk.library.scoring import replay, score
    from cdrisk.library.training import evaluate, train

__all__ = ["CdriskError", "LabEvent", "Refusal", "Results", "Risk", "evaluate", "replay", "score", "train"]

# Each name is imported when it is first used, so that `import cdrisk` is instant.
_MODULES = {
    "CdriskError": "contracts.errors",
    "LabEvent": "contracts.events",
    "Refusal": "contracts.errors",
    "Results": "library.results",
    "Risk": "contracts.risks",
    "evaluate": "library.training",
    "replay": "library.scoring",
    "score": "library.scoring",
    "train": "library.training",
}

# onnxruntime reports usage to its maker unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'cdrisk' has no attribute {name!r}")
        return getattr(import_module(f"cdrisk.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
