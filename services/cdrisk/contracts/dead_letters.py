"""A record that the stream could not use, or could use only in part."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from cdrisk.contracts.errors import Reason, Refusal


class DeadLetter(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    format_version: Literal[1] = 1
    reason: Reason = Field(description="That of the first refusal.")
    refusals: list[Refusal]
    topic: str
    partition: int
    offset: int
    update: int | None = Field(default=None, description="In a record of several chart updates, which one, from 0.")
    failed_at: datetime
    payload: bytes | None = Field(
        default=None, description="The record, in URL-safe base64. Null if it does not fit: read the offset."
    )
    resent_at: datetime | None = Field(default=None, description="Set on the copy that closes a letter.")
    dismissed_at: datetime | None = Field(default=None, description="Likewise, where it is not to be sent again.")

    @property
    def source(self) -> str:
        return f"{self.topic}:{self.partition}:{self.offset}" + ("" if self.update is None else f"#{self.update}")
