"""The settings of `cdrisk mllp`."""

from pathlib import Path

from pydantic import BaseModel, Field, IPvAnyNetwork


class GatewaySettings(BaseModel):
    mllp_host: str = Field(default="127.0.0.1", description="Beyond loopback, senders must be listed or certified.")
    mllp_port: int = Field(default=2575, ge=0, le=65535, description="The gateway's port; 0 picks a free one.")
    mllp_allowed_senders: list[IPvAnyNetwork] = Field(default=[], description="Their addresses or CIDR networks.")
    mllp_cert_file: Path | None = Field(default=None, description="The gateway's certificate.")
    mllp_key_file: Path | None = Field(default=None, description="Its private key.")
    mllp_ca_file: Path | None = Field(default=None, description="Who signed the senders' certificates.")
    mllp_max_connections: int = Field(default=256, ge=1, description="Open at once.")
    mllp_timeout_seconds: float = Field(
        default=30, gt=0, description="For a sender to finish a TLS handshake or a frame, or to take an ACK."
    )
