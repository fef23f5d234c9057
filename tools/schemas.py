"""Writes schemas/ from the code. A test fails when they are stale."""

import json
from importlib.metadata import version
from pathlib import Path

import msgspec
from pydantic import BaseModel, TypeAdapter

from cdrisk.api.app import openapi
from cdrisk.contracts.alerts import Alert
from cdrisk.contracts.dead_letters import DeadLetter
from cdrisk.contracts.events import LabEvent
from cdrisk.contracts.manifest import Manifest
from cdrisk.contracts.observations import ChartUpdates, LedgerEntry, Observation
from cdrisk.contracts.risks import RESEARCH_USE, Risk
from cdrisk.contracts.settings import Settings
from cdrisk.contracts.structs import Contract

FOLDER = Path(__file__).parents[1] / "schemas"
CONTRACTS = {
    "lab-event": LabEvent,
    "observation": Observation,
    "chart-updates": ChartUpdates,
    "ledger-entry": LedgerEntry,
    "risk": Risk,
    "alert": Alert,
    "dead-letter": DeadLetter,
    "manifest": Manifest,
}
# The setting that names each topic, its contract, what the worker does with it, and a note.
CHANNELS = {
    "input_topics": ("lab-event", ["receive"], "Under any key. HL7 v2 and FHIR R4 may be mixed in."),
    "observations_topic": ("chart-updates", ["send", "receive"], "The stream's state. Only cdrisk writes here."),
    "ledger_topic": ("ledger-entry", ["send", "receive"], "Compacted. Only cdrisk writes here."),
    "risks_topic": ("risk", ["send"], "Keyed by `authority|patient_id`. Read with read_committed."),
    "alerts_topic": ("alert", ["send"], "Keyed as risks are, and committed with them. Page where `page` is true."),
    "shadow_topic": ("risk", ["send"], "The shadow model's answers, which never notify."),
    "dead_letters_topic": ("dead-letter", ["send"], "Keyed by `topic:partition:offset`. Holds patient data."),
}


def asyncapi() -> dict[str, object]:
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "cdrisk", "version": version("cdrisk"), "description": RESEARCH_USE},
        "defaultContentType": "application/json",
        "servers": {"kafka": {"host": Settings.model_fields["kafka_bootstrap"].default, "protocol": "kafka"}},
        "channels": {
            setting: {
                "address": Settings.model_fields[setting].default,
                "description": note,
                "messages": {contract: {"payload": {"$ref": f"./{contract}.schema.json"}}},
            }
            for setting, (contract, _, note) in CHANNELS.items()
        },
        "operations": {
            f"{action}_{setting}": {"action": action, "channel": {"$ref": f"#/channels/{setting}"}}
            for setting, (_, actions, _) in CHANNELS.items()
            for action in actions
        },
    }


def schema_of(contract: type) -> dict[str, object]:
    if issubclass(contract, BaseModel | Contract):
        return TypeAdapter(contract).json_schema()
    parts = msgspec.json.schema(contract)["$defs"]
    return parts.pop(contract.__name__) | {"$defs": parts}


def documents() -> dict[str, str]:
    found = {f"{name}.schema.json": schema_of(contract) for name, contract in CONTRACTS.items()}
    found |= {"openapi.json": openapi(), "asyncapi.json": asyncapi()}
    return {name: json.dumps(document, indent=1) + "\n" for name, document in found.items()}


if __name__ == "__main__":
    for name, text in documents().items():
        (FOLDER / name).write_text(text)
