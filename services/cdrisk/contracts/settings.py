"""Every setting. Flags beat `CDRISK_*` variables, which beat the TOML file."""

import os
import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from cdrisk.contracts.delivery import DeliverySettings
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.gateway import GatewaySettings
from cdrisk.contracts.limits import MIB
from cdrisk.contracts.site import Site

OutputFormat = Literal["json", "fhir", "hl7v2"]


class Settings(Site, GatewaySettings, DeliverySettings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CDRISK_", env_ignore_empty=True, extra="forbid")

    registry: Path | None = Field(default=None, description="The model registry. Default: the shipped one.")
    ranks: dict[str, int] = Field(default={}, description="Model name to a rank that replaces its own.")
    shadow_model: str | None = Field(default=None, description="`NAME@VERSION`, scored to the shadow topic.")
    audit_file: Path | None = Field(default=None, description="Where the audit trail is appended.")
    log_level: Literal["debug", "info", "warning", "error"] = Field(default="info", description="Of the logs.")
    grace_seconds: float = Field(default=10, gt=0, description="The longest wait for a clean shutdown.")

    kafka_bootstrap: str = Field(default="127.0.0.1:9092", description="Brokers, separated by commas.")
    kafka_group: str = Field(default="cdrisk", description="The workers' consumer group.")
    kafka_security: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        default="PLAINTEXT", description="The brokers' security protocol."
    )
    kafka_ca_file: Path | None = Field(default=None, description="Who signed the brokers' certificates.")
    kafka_cert_file: Path | None = Field(default=None, description="Our certificate, for mutual TLS.")
    kafka_key_file: Path | None = Field(default=None, description="Its private key.")
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        default="SCRAM-SHA-512", description="The SASL mechanism."
    )
    kafka_username: str | None = Field(default=None, description="The SASL user.")
    kafka_password: SecretStr | None = Field(default=None, description="The SASL password.")
    kafka_password_file: Path | None = Field(default=None, description="A file that holds it.")
    kafka_timeout_seconds: float = Field(
        default=10, ge=1, description="How long a silent worker keeps its partitions and its transaction."
    )
    input_topics: str = Field(default="lab-results", description="The lab topics, separated by commas.")
    observations_topic: str = Field(default="cdrisk.observations", description="The stream's state.")
    ledger_topic: str = Field(default="cdrisk.ledger", description="Patient aliases and standing alerts.")
    risks_topic: str = Field(default="cdrisk.risks", description="The answers.")
    alerts_topic: str = Field(default="cdrisk.alerts", description="What people are told.")
    shadow_topic: str = Field(default="cdrisk.shadow", description="The shadow model's answers.")
    dead_letters_topic: str = Field(default="cdrisk.dead-letters", description="Refused records.")
    output_format: OutputFormat = Field(default="json", description="Of the risks topic.")
    metrics_host: str = Field(default="127.0.0.1", description="Where the worker serves metrics and probes.")
    metrics_port: int = Field(default=9464, ge=0, le=65535, description="Its port; 0 picks a free one.")

    host: str = Field(default="127.0.0.1", description="Beyond loopback, authentication is required.")
    port: int = Field(default=8000, ge=0, le=65535, description="The HTTP port.")
    workers: int = Field(default=1, ge=1, description="HTTP processes.")
    allowed_hosts: list[str] = Field(default=[], description="Host headers accepted besides loopback's.")
    tls_cert_file: Path | None = Field(default=None, description="The server's certificate.")
    tls_key_file: Path | None = Field(default=None, description="Its private key.")
    api_keys: SecretStr | None = Field(default=None, description="`caller:key` pairs, by commas or lines.")
    api_keys_file: Path | None = Field(default=None, description="A file that holds them.")
    jwt_key_file: Path | None = Field(default=None, description="The issuer's public key: PEM or a JWK set.")
    jwt_issuer: str | None = Field(default=None, description="The `iss` that tokens must have.")
    jwt_audience: str | None = Field(default=None, description="The `aud` that tokens must have.")
    max_body_bytes: int = Field(default=32 * MIB, ge=1, description="Of one request.")
    max_events: int = Field(default=10_000, ge=1, description="In one request.")
    max_concurrent_requests: int = Field(default=256, ge=1, description="In one HTTP process.")
    board: bool = Field(default=False, description="Read the risks topic for the console's live board.")

    @property
    def lab_topics(self) -> list[str]:
        return [topic.strip() for topic in self.input_topics.split(",")]


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    """`file` defaults to `CDRISK_CONFIG`. A flag that is None was not given."""
    if file is None and os.environ.get("CDRISK_CONFIG"):
        file = Path(os.environ["CDRISK_CONFIG"])
    try:
        written = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file else {}
        given = {name: value for name, value in flags.items() if value is not None}
        return Settings(**written | EnvSettingsSource(Settings)() | given)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise CdriskError(f"{file} is not TOML in UTF-8: {error}") from None
    except SettingsError as error:
        raise CdriskError(f"{error}. A list or a map in a variable is written as JSON.") from None
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc']))}: "
            + ("there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"])
            for problem in error.errors()
        )
        raise CdriskError(f"Bad settings. {'; '.join(problems)}. See docs/settings.md.") from None


def read_secret(value: SecretStr | None, file: Path | None) -> str | None:
    if file is not None:
        return file.read_text(encoding="utf-8-sig").strip()
    return None if value is None else value.get_secret_value()
