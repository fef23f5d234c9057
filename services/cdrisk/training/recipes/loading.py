"""This module finds and reads the cohorts that a recipe names."""

from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.site import Site
from cdrisk.training.cohorts.cohort import Cohort, read_cohort
from cdrisk.training.cohorts.section import CohortSection, ExternalSection
from cdrisk.training.cohorts.simulate import simulate
from cdrisk.training.recipes.recipe import Recipe, explain


def load_cohort(recipe: Recipe, cohorts: Path | None = None, site: Site | None = None) -> Cohort:
    """The recipe's folder is looked for in `cohorts`, or without it beside the recipe."""
    if not recipe.cohort.simulate:
        return read_cohort(recipe.cohort, recipe.inputs, _folder(recipe, recipe.cohort, cohorts), site)
    with TemporaryDirectory() as folder:
        simulate(recipe.cohort.simulate, Path(folder), recipe.seed)
        return read_cohort(recipe.cohort, recipe.inputs, Path(folder), site)


def load_external(recipe: Recipe, section: ExternalSection, cohorts: Path | None, site: Site | None) -> Cohort:
    try:
        input_sections = {
            name: type(one).model_validate(section.inputs[name]) if name in section.inputs else one
            for name, one in recipe.inputs.items()
        }
    except ValidationError as error:
        raise CdriskError(f"The inputs of an external cohort are not valid. {explain(error)}.") from None
    inherited = {"classes": section.classes or recipe.cohort.classes, "adverse": recipe.cohort.adverse}
    return read_cohort(section.model_copy(update=inherited), input_sections, _folder(recipe, section, cohorts), site)


def _folder(recipe: Recipe, section: CohortSection, cohorts: Path | None) -> Path:
    folder = (cohorts or recipe.home) / section.folder
    if not folder.is_dir():
        raise CdriskError(f"There is no cohort folder {section.folder}. Name the folder that holds it with --cohorts.")
    return folder
