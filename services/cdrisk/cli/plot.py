from pathlib import Path

import click

from cdrisk.cli.files import Files, takes_files
from cdrisk.cli.options import registry_option
from cdrisk.cli.output import say
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.spectrum_input import SpectrumInput
from cdrisk.inputs.spectrum.plot import spectra_svg
from cdrisk.models.registry import Registry

MOST_SPECTRA = 400


@click.command()
@takes_files
@click.option("--model", metavar="NAME[@VERSION]", default="ribotype-peaks", show_default=True, help="Whose markers.")
@registry_option
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="An .svg file. Default: stdout.")
def plot(files: Files, model: str, registry: Path | None, output: Path | None) -> None:
    """Draw each spectrum in FILES with a model's markers, one below another, as SVG."""
    if output and output.suffix.lower() != ".svg":
        raise CdriskError("A plot is SVG, so give --output a name that ends in .svg.")
    store = Registry(registry or files.settings.registry)
    inputs = store.load(*store.resolve(model)).manifest.inputs
    spec = next((one for one in inputs if isinstance(one, SpectrumInput)), None)
    if spec is None:
        raise CdriskError("That model takes no spectrum. `cdrisk models list` shows the others.")
    spectra = [
        (observation.spectrum, observation.specimen)
        for update in files.read().updates
        for observation in update.observations
        if observation.spectrum
    ]
    if not spectra:
        raise CdriskError("There is no spectrum to draw.")
    if len(spectra) > MOST_SPECTRA:
        raise CdriskError(f"One plot takes {MOST_SPECTRA} spectra at most: give fewer files.")
    svg = spectra_svg(spectra, spec)
    if output:
        output.write_text(svg + "\n", encoding="utf-8")
        say(f"Wrote {output}")
    else:
        click.echo(svg.encode())
