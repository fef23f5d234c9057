"""This module finds the writer of each format in which Kafka and HTTP give risks."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Literal, Protocol, cast

from msgspec import json

from cdrisk.contracts.risks import Risk
from cdrisk.contracts.settings import OutputFormat


class Writer(Protocol):
    """A writer is a module that writes one risk as a message, or several as one body, in a hospital's format."""

    def write_risk(self, risk: Risk) -> bytes: ...
    def write_risks(self, risks: Iterable[Risk]) -> bytes: ...


def hospital_writer(form: Literal["fhir", "hl7v2"]) -> Writer:
    return cast(Writer, import_module(f"cdrisk.formats.{form}.writer"))


def risk_writer(form: OutputFormat) -> Callable[[Risk], bytes]:
    return json.encode if form == "json" else hospital_writer(form).write_risk
