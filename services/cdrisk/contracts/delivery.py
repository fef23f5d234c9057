"""The settings of `cdrisk deliver`."""

from pydantic import BaseModel, Field


class DeliverySettings(BaseModel):
    deliver_to: str | None = Field(default=None, description="The receiver: an MLLP address, or a webhook's URL.")
