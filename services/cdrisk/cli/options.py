"""Options that several commands share."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from cdrisk.contracts.settings import Settings

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class _Time(click.ParamType):  # type: ignore[type-arg]
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        """A bare date is midnight in UTC. A time of day without an offset could be hours off."""
        with suppress(ValueError):
            time = datetime.fromisoformat(value if "T" in value or " " in value else f"{value}T00:00Z")
            if time.tzinfo:
                return time
        raise click.BadParameter("give a date, or a time with its offset such as 2026-03-01T08:00Z", ctx, param)


TIME = _Time()

json_option = click.option("--json", "as_json", is_flag=True, help="Write JSON Lines, for programs.")
registry_option = click.option("--registry", type=FOLDER, help="The model registry. Default: the shipped one.")
bootstrap_option = click.option("--bootstrap", metavar="HOST:PORT", help="The Kafka brokers.")


def settings_with(**flags: Any) -> "Settings":
    """Loads the settings of this run. A flag that is None was not given."""
    from cdrisk.contracts.settings import load_settings  # Commands without settings start faster.

    return load_settings(click.get_current_context().find_root().obj, **flags)
