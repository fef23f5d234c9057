"""This module keeps a running process's active models in step with the registry."""

from cdrisk.contracts.errors import CdriskError
from cdrisk.models.model import Model
from cdrisk.models.registry import POINTER, Registry


class ActiveModels:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.models: dict[str, Model] = {}
        self.failures: dict[str, str] = {}
        """This says why each active model cannot be loaded. Its last sound version, if it has one, still serves."""

    def refresh(self) -> None:
        """Replace `models` with a new dict only if they changed. A candidate is verified first."""
        models, failures = {}, {}
        try:
            names = self.registry.names()
        except (CdriskError, OSError) as error:
            self.failures = {"registry": str(error)}
            return
        for name in sorted({*names, *self.models}):
            model = self.models.get(name)
            try:
                if name not in names:
                    raise CdriskError(f"Model {name} has gone from the registry. Restore it.")
                model = self._current(name, model)
            except (CdriskError, OSError) as error:
                failures[name] = str(error)
            if model:
                models[name] = model
        self.failures = failures
        if models != self.models:
            self.models = models

    def _current(self, name: str, serving: Model | None) -> Model | None:
        version = self.registry.active(name)
        if version is None:
            # A rollback leaves an empty pointer, so one that is gone was not meant to retire the model.
            if serving and not self.registry.has_pointer(name):
                raise CdriskError(f"The {POINTER} of model {name} has gone. Restore it, or promote the model again.")
            return None
        if serving and serving.ref.version == version:
            return serving
        candidate = self.registry.load_to_serve(name, version)
        candidate.verify()
        return candidate
