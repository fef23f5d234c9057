import sys
from collections.abc import Callable
from contextlib import closing
from functools import wraps
from typing import Any

import click
from msgspec import json, structs

from cdrisk.cli.kafka import bus_at
from cdrisk.cli.options import TIME, bootstrap_option, json_option
from cdrisk.cli.output import say, write_lines, write_table
from cdrisk.cli.process import metrics_port_option, run_process
from cdrisk.contracts.errors import CdriskError
from cdrisk.delivery import offsets, resending
from cdrisk.delivery.address import FORMS, Address
from cdrisk.delivery.deliverer import Deliverer
from cdrisk.delivery.messages import read_message
from cdrisk.delivery.sender import Sender
from cdrisk.delivery.store import SetAside, Store
from cdrisk.telemetry.logs import configure_logs

_OPTIONS = (
    click.option("--to", "deliver_to", metavar="URL", help=f"{FORMS}."),
    click.option("--name", "deliver_name", metavar="NAME", help="Each receiver needs its own. Default: main."),
    click.option("--risks", "deliver_risks", is_flag=True, help="Risks, in place of alerts."),
    click.option("--pages-only", "deliver_pages_only", is_flag=True, help="Only what should interrupt somebody."),
    bootstrap_option,
)
_FLAGS = ("deliver_to", "deliver_name", "deliver_risks", "deliver_pages_only", "bootstrap")
sources_argument = click.argument("sources", nargs=-1, metavar="[TOPIC:PARTITION:OFFSET]...")


def takes_receiver(command: Callable[..., None]) -> Callable[..., None]:
    """The options may come before or after a subcommand's name."""

    @wraps(command)
    def run(**options: Any) -> None:
        context = click.get_current_context()
        flags = context.meta.setdefault("receiver", {})
        flags |= {name: value for name in _FLAGS if (value := options.pop(name))}
        if not context.invoked_subcommand:
            with bus_at(flags.pop("bootstrap", None), metrics_port=options.pop("metrics_port", None), **flags) as bus:
                command(Store(bus), **options)

    for option in reversed(_OPTIONS):
        run = option(run)
    return run


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND]")
@takes_receiver
@metrics_port_option
def deliver(store: Store) -> None:
    """Send committed alerts, or risks, to an MLLP receiver or a signed webhook, until it is stopped.

    The commands below look after one receiver. Give them the options that its deliverer has.
    """
    settings = store.bus.settings
    configure_logs(settings.log_level)
    with closing(Sender(settings)) as sender:
        run_process(Deliverer(store, sender), settings)


@deliver.command("list")
@takes_receiver
@click.option("--details", is_flag=True, help="Also show the patient and the receiver's own words.")
@json_option
def list_set_aside(store: Store, details: bool, as_json: bool) -> None:
    """Show the messages that were set aside. --json includes them."""

    def row(one: SetAside) -> tuple[str, ...]:
        message = read_message(one.body, store.bus.settings.deliver_risks)
        page, patient = ("yes" if message.is_page else "no", message.content.patient_id) if message else ("", "")
        cells = f"{one.set_aside_at:%Y-%m-%d %H:%M:%S}Z", one.source, page, one.reason
        return (*cells, patient, one.detail) if details else cells

    aside = _chosen(store, ())
    if as_json:
        write_lines(json.encode(structs.asdict(one) | {"body": one.body.decode(errors="replace")}) for one in aside)
    else:
        write_table(("WHEN", "SOURCE", "PAGE", "REASON", *(("PATIENT", "ANSWER") if details else ())), map(row, aside))


@deliver.command()
@takes_receiver
@sources_argument
@click.option("--superseded", is_flag=True, help="Also those that a later message has superseded.")
def resend(store: Store, sources: tuple[str, ...], superseded: bool) -> None:
    """Send these messages again, or all that were set aside."""
    sent = left = 0
    with closing(Sender(store.bus.settings)) as sender:
        for one, why_not in resending.resend(store, sender, _chosen(store, sources), superseded):
            sent, left = sent + (not why_not), left + bool(why_not)
            if why_not:
                say(f"{one.source} stays aside, as {why_not}.")
    say(f"Sent {sent:,} messages again.")
    sys.exit(bool(left))


@deliver.command()
@takes_receiver
@sources_argument
@click.option("--all", "every", is_flag=True, help="Every message that was set aside.")
def dismiss(store: Store, sources: tuple[str, ...], every: bool) -> None:
    """Forget messages that were set aside, without sending them."""
    if bool(sources) == every:
        raise click.UsageError("Either say which messages, or give --all.")
    store.remove(chosen := _chosen(store, sources))
    say(f"Dismissed {len(chosen):,} messages.")


@deliver.command()
@takes_receiver
def moved(store: Store) -> None:
    """Say that a receiver is now at --to. Stop its deliverers first."""
    offsets.move(store, Address(store.bus.settings))
    say("Delivery will go on at the new address from where it stopped.")


@deliver.command()
@takes_receiver
@click.option("--from", "start", required=True, metavar="earliest|TIME", help="Such as 2026-03-01T00:00Z.")
def resume(store: Store, start: str) -> None:
    """Say where delivery begins or goes on. Stop the deliverers first."""
    time = None if start == "earliest" else TIME.convert(start, None, None)
    ahead = offsets.resume(store, Address(store.bus.settings), time)
    say(f"Delivery will go on {ahead:,} offsets before the end of {store.topic}.")


def _chosen(store: Store, sources: tuple[str, ...]) -> list[SetAside]:
    offsets.registered(store)
    aside = store.set_aside()
    if unknown := set(sources) - {one.source for one in aside}:
        raise CdriskError(f"These are not set aside: {', '.join(sorted(unknown))}. See `cdrisk deliver list`.")
    return [one for one in aside if not sources or one.source in sources]
