"""The `cdrisk` command. A subcommand's module is imported only when it runs, so help is instant."""

import gc
import sys
from importlib import import_module
from pathlib import Path
from typing import cast

import click

COMMANDS = {
    "demo": "Stream made-up patients through a broker and show their risks.",
    "score": "Give each patient's final risks from files.",
    "replay": "Give every risk or alert that the stream would have issued from files.",
    "decode": "Show the observations that the service reads from files.",
    "codes": "List the codes that cdrisk knows, or passes over.",
    "plot": "Draw a spectrum with a model's markers.",
    "serve": "Answer over HTTP, and serve the console.",
    "stream": "Run the Kafka worker.",
    "mllp": "Take an HL7 v2 feed over MLLP, and put it on the lab topic.",
    "publish": "Send files to the lab topic.",
    "tail": "Watch the risks or the alerts on the bus.",
    "deliver": "Send alerts or risks to an MLLP receiver or a webhook.",
    "topics": "Prepare the bus, and repair what is on it.",
    "dead-letters": "List refused records, and send them again or dismiss them.",
    "models": "List, verify, promote and roll back models.",
    "train": "Train a model from a recipe and publish it.",
    "evaluate": "Validate a model on a site's own patients.",
    "explore": "Report on a recipe's cohort before training.",
    "otu": "Cluster sequences into OTUs, or fit them to a reference.",
}
# Serving installs without the libraries of these commands.
EXTRAS = {"demo": "demo", "train": "train", "evaluate": "train", "explore": "explore", "otu": "explore"}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        ctx.meta["command"] = cmd_name
        return cast(click.Command, getattr(import_module(f"cdrisk.cli.{name}"), name))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        from cdrisk.contracts.errors import CdriskError

        try:
            return super().invoke(ctx)
        except CdriskError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(
                f"{error.filename}: {error.strerror}" if error.filename else str(error)
            ) from None
        except ModuleNotFoundError as error:
            if (extra := EXTRAS.get(ctx.meta.get("command", ""))) is None:
                raise
            message = f'{error.name} is not installed. In the cdrisk folder, run: pip install ".[{extra}]"'
            raise click.ClickException(message) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option("--config", type=click.Path(dir_okay=False, path_type=Path), help="A TOML file of settings.")
@click.version_option(package_name="cdrisk")
@click.pass_context
def cdrisk(ctx: click.Context, config: Path | None) -> None:
    """Explained C. difficile risk from lab results. For research use only."""
    ctx.obj = config


def main() -> None:
    # Charts have no cycles, so the collector's default pace only costs time. A slower one would make its pauses long.
    gc.set_threshold(10_000, 5, 100)
    cdrisk(sys.argv[1:], prog_name="cdrisk")
