"""Learners and inputs are found by the name of their module, so a new one is one new file."""

import pkgutil
from importlib import import_module
from types import ModuleType


def plugin(package_name: str, name: object) -> ModuleType:
    package = import_module(f"cdrisk.training.{package_name}")
    known = [module.name.replace("_", "-") for module in pkgutil.iter_modules(package.__path__)]
    known = [one for one in known if not one.startswith("-")]
    wanted = str(name).strip().lower().replace("_", "-").replace(" ", "-")
    if wanted not in known:
        raise ValueError(f"{name} is not among the {package_name.rpartition('.')[2]}: {', '.join(known)}")
    return import_module(f"{package.__name__}.{wanted.replace('-', '_')}")
