"""JSON logs on stderr. They hold positions and counts, never a record."""

import logging
import sys
import traceback
from pathlib import Path

import structlog

log = structlog.get_logger()


def configure_logs(level: str) -> None:
    shared: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    render = structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[*shared, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*shared, structlog.stdlib.add_logger_name, _without_exception_text],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, render],
        )
    )
    # This holds whatever our own level is, as kafka-python logs whole records at debug.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    handler.setLevel(logging.ERROR)
    # The worker reports what it makes of these errors, and the multipart parser quotes its input.
    logging.getLogger("kafka").propagate = level == "debug"
    logging.getLogger("python_multipart").disabled = True


def trace_of(error: BaseException) -> dict[str, object]:
    """Says where an exception arose. Its message is left out, as it may quote patient data."""
    frames = traceback.extract_tb(error.__traceback__)
    return {"error": type(error).__name__, "at": [f"{Path(f.filename).name}:{f.lineno}" for f in frames[-8:]]}


def _without_exception_text(_: object, __: str, entry: structlog.typing.EventDict) -> structlog.typing.EventDict:
    if (info := entry.pop("exc_info", None)) and info[1]:
        entry.update(trace_of(info[1]))
    return entry
