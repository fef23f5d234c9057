"""Getting in to the brokers, and telling why that failed."""

import logging
import ssl
import traceback
from typing import Any, Self

from kafka.errors import SaslAuthenticationFailedError, UnsupportedSaslMechanismError

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.settings import Settings, read_secret


class Unreachable(CdriskError):
    """The brokers gave no answer, so trying again may help."""


def security_config(settings: Settings) -> dict[str, Any]:
    config: dict[str, Any] = {"security_protocol": settings.kafka_security}
    if settings.kafka_security.endswith("SSL"):
        try:
            context = config["ssl_context"] = ssl.create_default_context(cafile=settings.kafka_ca_file)
            if settings.kafka_cert_file:
                context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file, password="")
        except OSError as error:
            files = "kafka_ca_file, kafka_cert_file and kafka_key_file"
            raise CdriskError(f"Check that {files} are unencrypted PEM files: {error}") from None
    elif settings.kafka_ca_file or settings.kafka_cert_file:
        raise CdriskError("Kafka certificates are set but would not be used: set kafka_security to SSL or SASL_SSL.")
    password = read_secret(settings.kafka_password, settings.kafka_password_file)
    if settings.kafka_security.startswith("SASL"):
        if not (settings.kafka_username and password):
            raise CdriskError("SASL needs kafka_username, and kafka_password or kafka_password_file.")
        config["sasl_mechanism"] = settings.kafka_mechanism
        config["sasl_plain_username"], config["sasl_plain_password"] = settings.kafka_username, password
    return config


class BootstrapFailures(logging.Handler):
    """kafka-python raises a bare timeout whatever kept it out. The causes are only in its log."""

    _logger = logging.getLogger("kafka.net.manager")

    def __enter__(self) -> Self:
        self._causes: list[Exception] = []
        self._logger.setLevel(logging.WARNING)
        self._logger.addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._logger.removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self._causes += [argument for argument in record.args or () if isinstance(argument, Exception)]

    def explain(self, settings: Settings) -> CdriskError:
        broker = f"Kafka at {settings.kafka_bootstrap}"
        refusals = SaslAuthenticationFailedError, UnsupportedSaslMechanismError
        # A broker hangs up as it refuses, and the client may see only that. A single hang-up could be an outage.
        hang_ups = {id(cause) for cause in self._causes if _ended_a_login(cause)}
        if len(hang_ups) > 1 or any(isinstance(cause, refusals) for cause in self._causes):
            return CdriskError(f"{broker} refused the login: check kafka_username, kafka_password and kafka_mechanism.")
        if any("CERTIFICATE_VERIFY_FAILED" in str(cause) for cause in self._causes):
            return CdriskError(f"{broker} has a certificate that is not trusted for its name: check kafka_ca_file.")
        return Unreachable(
            f"{broker} cannot be reached with {settings.kafka_security}. "
            "Start it, or check kafka_bootstrap, kafka_security and, for mutual TLS, kafka_cert_file."
        )


def _ended_a_login(error: Exception) -> bool:
    return any("sasl" in frame.name for frame in traceback.extract_tb(error.__traceback__))
