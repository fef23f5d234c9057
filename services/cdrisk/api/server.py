"""This module runs the HTTP service, in one process or several."""

import os
import socket
import tempfile
from collections.abc import Callable
from functools import partial

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from cdrisk.api.app import create_app
from cdrisk.api.load.connections import Connection
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.settings import Settings
from cdrisk.telemetry.logs import configure_logs, log


def serve(settings: Settings, app: FastAPI | None = None, announce: Callable[[str], None] | None = None) -> None:
    """Serve until SIGINT or SIGTERM."""
    # The app is built here even for several processes, so that a bad setting gives one error and not a crash in each.
    app = app or create_app(settings if settings.workers == 1 else settings.model_copy(update={"board": False}))
    config = _config(settings, app)
    try:
        config.load()
    except OSError as error:
        raise CdriskError(f"Check that tls_cert_file and tls_key_file are PEM files: {error}") from None
    with listen(settings) as listener:
        scheme = "https" if settings.tls_cert_file else "http"
        url = f"{scheme}://{settings.host}:{listener.getsockname()[1]}"
        log.info("listening", url=url, workers=settings.workers)
        if announce:
            announce(url)
        if settings.workers == 1:
            uvicorn.Server(config).run([listener])
            return
        with tempfile.TemporaryDirectory(prefix="cdrisk-metrics-") as shared:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
            config = _config(settings, partial(_child_app, settings), factory=True)
            Multiprocess(config, [listener]).run()


def listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        address = f"{settings.host}:{settings.port}"
        raise CdriskError(f"Cannot listen on {address}: {error.strerror}. Choose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _child_app(settings: Settings) -> FastAPI:
    configure_logs(settings.log_level)
    return create_app(settings)


def _config(settings: Settings, app: FastAPI | partial[FastAPI], *, factory: bool = False) -> uvicorn.Config:
    if settings.tls_key_file and not settings.tls_cert_file:
        raise CdriskError("tls_key_file is set without tls_cert_file.")
    return uvicorn.Config(
        app,
        factory=factory,
        workers=settings.workers,
        ssl_certfile=settings.tls_cert_file,
        ssl_keyfile=settings.tls_key_file,
        timeout_graceful_shutdown=int(settings.grace_seconds),
        timeout_worker_healthcheck=60,
        log_config=None,
        access_log=False,  # A URL can hold patient data.
        server_header=False,
        proxy_headers=False,
        ws="none",
        http=Connection,
        loop="cdrisk.api.load.connections:tls_loop" if settings.tls_cert_file else "auto",
    )
