"""A recipe is one TOML file that says what to learn, from whom, and how to test it."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationError, field_validator

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.manifest import Slug
from cdrisk.training.base.plugins import plugin
from cdrisk.training.base.section import Section
from cdrisk.training.cohorts.input_kind import InputSection
from cdrisk.training.cohorts.section import CohortSection, ExternalSection
from cdrisk.training.fitting.decision import Decision
from cdrisk.training.learner import AnyLearner, learner_from
from cdrisk.training.recipes.sections import CardSection, Validation

BUILT_IN = Path(__file__).parent


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


class Recipe(Section):
    name: Slug
    description: str = ""
    question: Slug
    rank: int = 50
    seed: int = Field(default=1, ge=0, lt=2**31)
    cohort: CohortSection
    external: Annotated[list[ExternalSection], BeforeValidator(_one_or_more)] = Field(default=[])
    inputs: dict[str, SerializeAsAny[InputSection]] = Field(min_length=1)
    learner: AnyLearner = Field(default_factory=lambda: learner_from("search"))
    compare: list[AnyLearner] = Field(default=[], description="Tested on the same splits, not published.")
    validation: Annotated[list[Validation], BeforeValidator(_one_or_more)] = Field(default=[Validation()], min_length=1)
    decision: Decision = Decision()
    card: CardSection = CardSection()
    manifest: dict[str, Any] = Field(default={}, description="Fields of the manifest, such as `caveats`.")
    home: Path = Field(default=Path(), exclude=True, description="The folder of its file.")

    @field_validator("inputs", mode="before")
    @classmethod
    def _sections(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        return {name: plugin("cohorts.inputs", name).SECTION.model_validate(one) for name, one in written.items()}


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_recipe(name_or_path: str | Path) -> Recipe:
    path = _find(str(name_or_path), Path())
    written = _read(path, ())
    written.setdefault("question", written.setdefault("name", re.sub(r"[^a-z0-9]+", "-", path.stem.lower())))
    try:
        return Recipe.model_validate(written | {"home": path.parent})
    except ValidationError as error:
        raise CdriskError(f"{path.name} is not a valid recipe. {explain(error)}. See docs/training.md.") from None


def explain(error: ValidationError) -> str:
    words = {"extra_forbidden": "there is no such option", "missing": "it is needed"}
    return "; ".join(
        f"{'.'.join(map(str, detail['loc']))}: ".removeprefix(": ")
        + words.get(detail["type"], detail["msg"].removeprefix("Value error, "))
        for detail in error.errors()
    )


def _find(name: str, beside: Path) -> Path:
    if name in built_in_names():
        return BUILT_IN / f"{name}.toml"
    if (beside / name).is_file():
        return beside / name
    raise CdriskError(f"{name} is neither a file nor a built-in recipe: {', '.join(built_in_names())}.")


def _read(path: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in extended_by:
        raise CdriskError(f"{path.name} extends itself.")
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CdriskError(f"{path.name} is not TOML in UTF-8: {error}") from None
    if "extends" not in written:
        return written
    base = _read(_find(str(written.pop("extends")), path.parent), (*extended_by, path.resolve()))
    # The card describes one model's results, so it is not inherited.
    base.pop("card", None)
    if isinstance(cohort := written.get("cohort"), dict) and cohort.keys() & {"folder", "samples"}:
        # These are other patients, so nothing that was said of the first cohort is inherited.
        base = {
            key: value for key, value in base.items() if key not in ("cohort", "external", "validation", "description")
        }
    for key in ("cohort", "manifest"):
        if isinstance(written.get(key), dict) and isinstance(base.get(key), dict):
            written[key] = base[key] | written[key]
    return base | written
