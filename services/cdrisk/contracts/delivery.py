"""The settings of `cdrisk deliver`."""

from pathlib import Path

from pydantic import BaseModel, Field, SecretStr


class DeliverySettings(BaseModel):
    deliver_to: SecretStr | None = Field(default=None, description="The receiver: an MLLP address, or a webhook's URL.")
    deliver_name: str = Field(
        default="main", pattern=r"^[A-Za-z0-9_-]{1,64}$", description="Each receiver needs a name of its own."
    )
    deliver_risks: bool = Field(default=False, description="Send risks in place of alerts.")
    deliver_pages_only: bool = Field(default=False, description="Send only what should interrupt somebody.")
    deliver_lookback_seconds: float = Field(
        default=600, ge=0, le=365 * 86_400, description="A first start begins this long ago."
    )
    deliver_timeout_seconds: float = Field(default=10, gt=0, le=60, description="The longest wait for an answer.")
    deliver_patience_seconds: float = Field(
        default=600, ge=0, description="How long one message may get `AR` or `CE` while others are accepted."
    )
    deliver_secret: SecretStr | None = Field(default=None, description="Signs webhooks: `whsec_` and base64.")
    deliver_secret_file: Path | None = Field(default=None, description="A file that holds it.")
    deliver_clear_text: bool = Field(default=False, description="Allow `mllp://` and `http://` beyond loopback.")
    deliver_ca_file: Path | None = Field(default=None, description="Who signed the receiver's certificate.")
    deliver_cert_file: Path | None = Field(default=None, description="Our certificate, for mutual TLS.")
    deliver_key_file: Path | None = Field(default=None, description="Its private key.")
    sending_application: str = Field(default="CDRISK", description="MSH-3 of a delivered ORU.")
    sending_facility: str = Field(default="", description="MSH-4.")
    receiving_application: str = Field(default="", description="MSH-5.")
    receiving_facility: str = Field(default="", description="MSH-6.")
    deliveries_topic: str = Field(default="cdrisk.deliveries", description="Receivers, and messages set aside.")
