"""DataFrames as tables."""

from typing import Any

from cdrisk.formats.source import Source


def is_frame(value: object) -> bool:
    return type(value).__name__ == "DataFrame"


def frame_source(frame: Any, name: str) -> Source:
    return Source(frame.to_csv(index=False).encode(), name)
