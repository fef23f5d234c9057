"""The Compose stack with no container engine: its own commands and settings, as processes on loopback.

Only addresses, topic names and the roots of paths differ.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import yaml

from tests.deploy.files import DEPLOY, ROOT, compose_services, fresh_copy, output_of, switch_on
from tests.services import Process, environment
from tests.support import program, wait_for
from tools.kafka.broker import free_port


def build_image(root):
    """Runs the Dockerfile's first stage under `root`, on what .dockerignore lets in. Gives its programs' folder."""
    source = root / "source"
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
        elif (ROOT / name).exists():
            shutil.copy(ROOT / name, source / name)
    stage = (DEPLOY / "Dockerfile").read_text().split("\nFROM ")[1]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for step in re.findall(r"^RUN (.+)", stage, re.MULTILINE):
        moved = re.sub(r"(?<!\S)/", f"{root}/", step)
        output_of("sh", "-c", moved, env=os.environ | {"PATH": path})
    shutil.rmtree(source)
    return root / "opt/cdrisk/bin"


class Stack:
    def __init__(self, root, exits, bus_settings, receiver):
        self.root, self._exits, self._bus_settings = root, exits, bus_settings
        self.deploy = switch_on(fresh_copy(root), DELIVER_TO=receiver.url)
        self.services = compose_services(self.deploy)
        self.programs = build_image(root)
        for folder in ("models", "audit", "etc/cdrisk"):
            (root / folder).mkdir(parents=True)
        shutil.copy(self.deploy / "site.toml", root / "etc/cdrisk")
        shutil.copytree(self.deploy / "secrets", root / "run/secrets")
        shutil.copytree(self.deploy / "secrets/deliverer", root / "run/deliverer")
        self.keys = dict(line.split(":") for line in (root / "run/secrets/api-keys").read_text().split())

    def settings(self, service):
        written = self.services[service]["environment"]
        moved = {name: f"{self.root}{value}" if value[0] == "/" else value for name, value in written.items()}
        settings = {name.removeprefix("CDRISK_").lower(): value for name, value in moved.items()}
        return settings | self._bus_settings | dict.fromkeys(("host", "metrics_host", "mllp_host"), "127.0.0.1")

    def run(self, service, *command):
        """As `docker compose exec`."""
        path = f"{self.programs}{os.pathsep}{os.environ['PATH']}"
        return output_of(*command, env=os.environ | environment(self.settings(service)) | {"PATH": path})

    def set_up(self):
        return self.run("setup", *self.services["setup"]["entrypoint"], *self.services["setup"]["command"])

    def start(self, service, **settings):
        command, settings = self.services[service]["command"], self.settings(service) | settings
        return self._exits.enter_context(Process(self.root, *command, command=[self.programs / "cdrisk"], **settings))

    def watch(self, **processes):
        """Starts Prometheus on these services, with every interval cut to a second."""
        folder = self.deploy / "prometheus"
        config = yaml.safe_load((folder / "prometheus.yml").read_text().replace("/run/", f"{self.root}/run/"))
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        for job in config["scrape_configs"]:
            job.pop("dns_sd_configs", None)
            url = processes[job["job_name"].removeprefix("cdrisk-")].url
            job["static_configs"] = [{"targets": [url.removeprefix("http://")]}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        records = folder / "records.yml"
        records.write_text(re.sub(r"interval: \w+", "interval: 1s", records.read_text()))

        address = f"127.0.0.1:{free_port()}"
        flags = [
            flag.replace("=/prometheus", f"={self.root}/prometheus").replace("/etc/prometheus", str(folder))
            for flag in self.services["prometheus"]["command"]
        ]
        log = self._exits.enter_context((self.root / "prometheus.log").open("w"))
        command = [program("prometheus"), *flags, f"--web.listen-address={address}"]
        process = self._exits.enter_context(subprocess.Popen(command, stderr=log))
        self._exits.callback(process.kill)
        wait_for(lambda: process.poll() is not None or "ready to receive" in Path(log.name).read_text())
        assert process.poll() is None, Path(log.name).read_text()
        self._prometheus = self._exits.enter_context(httpx.Client(base_url=f"http://{address}/api/v1", timeout=60))

    def ask(self, path, **parameters):
        reply = self._prometheus.get(path, params=parameters)
        assert reply.is_success, reply.text
        return reply.json()["data"]

    def query(self, expression):
        """Labels and value of each series that holds a number."""
        found = self.ask("query", query=expression)["result"]
        return [(series["metric"], float(series["value"][1])) for series in found if series["value"][1] != "NaN"]
