"""The settings of `cdrisk mllp`."""

from pydantic import BaseModel, Field


class GatewaySettings(BaseModel):
    mllp_port: int = Field(default=2575, ge=0, le=65535, description="The gateway's port; 0 picks a free one.")
