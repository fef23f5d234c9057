"""The files under deploy/, as their own tools read them."""

import json
import shutil
import subprocess
from pathlib import Path

import yaml

from tests.support import program

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def fresh_copy(folder):
    """deploy/ as a new user has it, after making the secrets."""
    copy = shutil.copytree(DEPLOY, folder / "deploy", ignore=shutil.ignore_patterns("secrets", ".env"))
    output_of(copy / "make-secrets.sh")
    return copy


def switch_on(deploy, **variables):
    """Adds the gateway and the deliverer to both deployments, as docs/deploy.md tells."""
    variables = {"COMPOSE_PROFILES": "gateway,deliverer"} | variables
    (deploy / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    file = deploy / "kustomization.yaml"
    file.write_text(file.read_text().replace("# - kubernetes/", "- kubernetes/"))
    return deploy


def compose_services(deploy):
    config = output_of(program("docker-compose"), "-f", deploy / "compose.yaml", "config", "--format", "json")
    return json.loads(config)["services"]


def kubernetes_objects(deploy):
    built = yaml.safe_load_all(output_of(program("kustomize"), "build", deploy))
    return {(one["kind"], one["metadata"]["name"]): one for one in built}


def rules(name):
    groups = yaml.safe_load((DEPLOY / "prometheus" / name).read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


def dashboard_queries():
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    return [target for panel in panels for target in panel.get("targets", [])]
