"""What Compose and kustomize make of the manifests, held against what cdrisk really takes."""

import re
import stat
from base64 import b64decode
from importlib.metadata import version

import kubernetes_validate
import pytest
import yaml

from cdrisk.api.auth import is_loopback
from cdrisk.contracts.settings import Settings, load_settings
from cdrisk.delivery.sender import Sender
from tests.deploy.files import DEPLOY, compose_services, fresh_copy, kubernetes_objects, output_of, switch_on

DEFAULTS = {name: field.default for name, field in Settings.model_fields.items()}
VARIABLES = {f"CDRISK_{name.upper()}" for name in DEFAULTS} | {"CDRISK_CONFIG"}
OPTIONAL = ("gateway", "deliverer")
WORKLOADS = {"setup": "Job"} | dict.fromkeys(("worker", "server", *OPTIONAL), "Deployment")


@pytest.fixture(scope="module")
def deploy(tmp_path_factory):
    return switch_on(fresh_copy(tmp_path_factory.mktemp("manifests")))


@pytest.fixture(scope="module")
def services(deploy):
    return compose_services(deploy)


@pytest.fixture(scope="module")
def objects(deploy):
    return kubernetes_objects(deploy)


def pod_of(objects, name):
    """The pod, its container, and the variables that this is given."""
    pod = objects[WORKLOADS[name], f"cdrisk-{name}"]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    shared = objects["ConfigMap", container["envFrom"][0]["configMapRef"]["name"]]["data"]
    return pod, container, shared | {variable["name"]: variable.get("value", "") for variable in container["env"]}


def check_variables(variables, mounts):
    """cdrisk would ignore a misspelt variable, and a path outside the mounts is missing or lost."""
    assert {name for name in variables if name.startswith("CDRISK_")} <= VARIABLES
    for path in (value for value in variables.values() if value.startswith("/")):
        assert any(f"{path}/".startswith(f"{mount}/") for mount in mounts), path


def test_secrets_are_random_private_and_never_replaced(tmp_path):
    def secrets(deploy):
        return {file.name: file.read_text() for file in (deploy / "secrets").rglob("*") if file.is_file()}

    ours, theirs = fresh_copy(tmp_path / "ours"), fresh_copy(tmp_path / "theirs")
    first = secrets(ours)
    output_of(ours / "make-secrets.sh")
    assert secrets(ours) == first
    assert set(first) == {*yaml.safe_load((DEPLOY / "compose.yaml").read_text())["secrets"], "webhook-secret"}
    assert not first.items() & secrets(theirs).items()
    assert stat.S_IMODE((ours / "secrets").stat().st_mode) == 0o700


def test_the_deliverer_takes_the_webhook_secret_that_was_made(deploy):
    secret = deploy / "secrets/deliverer/webhook-secret"
    Sender(Settings(deliver_to="https://pager.invalid", deliver_secret_file=secret)).close()
    assert len(b64decode(secret.read_text().removeprefix("whsec_"))) == 32


def test_the_examples_in_the_site_file_are_valid_settings_whose_files_are_mounted(tmp_path, services, objects):
    file = tmp_path / "site.toml"
    file.write_text(re.sub(r"(?m)^# (?=\[|\S+ = )", "", (DEPLOY / "site.toml").read_text()))
    settings = load_settings(file)
    assert settings.codes
    for name, prefix in zip(OPTIONAL, ("mllp", "deliver"), strict=True):
        [folder] = {str(getattr(settings, f"{prefix}_{kind}_file").parent) for kind in ("cert", "key", "ca")}
        assert [mount["target"] for mount in services[name]["volumes"]] == [folder]
        assert folder in {mount["mountPath"] for mount in pod_of(objects, name)[1]["volumeMounts"]}


def test_the_gateway_and_the_deliverer_are_off_until_a_site_switches_them_on(tmp_path, services, objects):
    untouched = fresh_copy(tmp_path)
    assert set(services) - set(compose_services(untouched)) == set(OPTIONAL)
    assert not {kind for kind, name in kubernetes_objects(untouched) if name.endswith(OPTIONAL)} - {"PodMonitor"}
    assert services["deliverer"]["environment"]["CDRISK_DELIVER_TO"] == ""
    assert load_settings(untouched / "site.toml") == Settings()


def test_senders_reach_a_gateway_that_is_not_ready_and_only_from_inside_the_cluster(services, objects):
    _, container, variables = pod_of(objects, "gateway")
    for given in (variables, services["gateway"]["environment"]):
        assert not is_loopback(given["CDRISK_MLLP_HOST"])
    service = objects["Service", "cdrisk-gateway"]["spec"]
    assert service["publishNotReadyAddresses"] is True
    assert "type" not in service
    assert service["selector"] == objects["Deployment", "cdrisk-gateway"]["spec"]["template"]["metadata"]["labels"]
    [port], [published] = service["ports"], services["gateway"]["ports"]
    assert {"name": port["targetPort"], "containerPort": DEFAULTS["mllp_port"]} in container["ports"]
    assert published["target"] == DEFAULTS["mllp_port"]


@pytest.mark.parametrize("name", OPTIONAL)
def test_a_pod_that_talks_to_other_systems_has_only_its_own_secrets_and_no_shared_volume(objects, name):
    pod, _, _ = pod_of(objects, name)
    assert not any("persistentVolumeClaim" in volume for volume in pod["volumes"])
    secrets = {volume["secret"]["secretName"] for volume in pod["volumes"] if "secret" in volume}
    assert secrets == {f"cdrisk-{name}", f"cdrisk-{name}-kafka"}
    assert "cdrisk-kafka" not in str(pod)


def test_compose_publishes_on_loopback_alone(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


@pytest.mark.parametrize("name", WORKLOADS)
def test_compose_gives_real_settings_and_mounts_their_files(services, name):
    service = services[name]
    mounts = [mount["target"] for kind in ("volumes", "configs", "secrets") for mount in service.get(kind, [])]
    check_variables(service["environment"], mounts)
    assert service["image"] == f"cdrisk:{version('cdrisk')}"
    assert int(service["stop_grace_period"].removesuffix("s")) > DEFAULTS["grace_seconds"]


@pytest.mark.parametrize(
    ("name", "host", "port"),
    [("server", "HOST", "port"), *((name, "METRICS_HOST", "metrics_port") for name in ("worker", *OPTIONAL))],
)
def test_probes_and_scrapes_go_to_where_cdrisk_listens(services, objects, name, host, port):
    _, container, variables = pod_of(objects, name)
    for given in (variables, services[name]["environment"]):
        assert not is_loopback(given[f"CDRISK_{host}"])
    assert f":{DEFAULTS[port]}/readyz" in services[name]["healthcheck"]["test"][-1]
    jobs = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    [job] = [job for job in jobs if job["job_name"] == f"cdrisk-{name}"]
    assert str(DEFAULTS[port]) in str(job)
    for lookup in job.get("dns_sd_configs", []):
        assert lookup["names"] == (services[name]["networks"]["default"] or {}).get("aliases", [name])

    opened = container["ports"][0]
    assert opened["containerPort"] == DEFAULTS[port]
    scheme = {"scheme": "HTTPS"} if "CDRISK_TLS_CERT_FILE" in variables else {}
    for probe, path in {"startup": "/healthz", "liveness": "/healthz", "readiness": "/readyz"}.items():
        assert container[f"{probe}Probe"]["httpGet"] == {"path": path, "port": opened["name"], **scheme}
    assert objects["PodMonitor", f"cdrisk-{name}"]["spec"]["podMetricsEndpoints"][0]["port"] == opened["name"]


def test_built_in_kinds_fit_the_schemas_of_kubernetes(objects):
    custom = ("keda.sh/", "monitoring.coreos.com/")
    built_in = [one for one in objects.values() if not one["apiVersion"].startswith(custom)]
    assert len(built_in) == len(objects) - 6
    for one in built_in:
        kubernetes_validate.validate(one, "1.31", strict=True)


@pytest.mark.parametrize("name", WORKLOADS)
def test_each_pod_is_confined_and_runs_the_command_that_compose_does(services, objects, name):
    pod, container, variables = pod_of(objects, name)
    check_variables(variables, [mount["mountPath"] for mount in container["volumeMounts"]])
    assert {mount["name"] for mount in container["volumeMounts"]} == {volume["name"] for volume in pod["volumes"]}
    assert (container.get("command"), container["args"]) == (services[name]["entrypoint"], services[name]["command"])
    assert container["image"].endswith(f"/{services[name]['image']}")
    assert f"\nUSER {pod['securityContext']['runAsUser']}\n" in (DEPLOY / "Dockerfile").read_text()
    assert pod["securityContext"]["runAsNonRoot"] and container["securityContext"]["readOnlyRootFilesystem"]
    assert variables.keys() >= {"CDRISK_KAFKA_USERNAME", *services[name]["environment"]}
    assert pod["enableServiceLinks"] is False
    assert container["resources"]["limits"]["memory"]
    pause = int(container["lifecycle"]["preStop"]["exec"]["command"][-1]) if "lifecycle" in container else 0
    assert pod["terminationGracePeriodSeconds"] > pause + DEFAULTS["grace_seconds"]


def test_workers_scale_on_their_own_group_up_to_the_partition_count(objects):
    scaling = objects["ScaledObject", "cdrisk-worker"]["spec"]
    assert "replicas" not in objects["Deployment", scaling["scaleTargetRef"]["name"]]["spec"]
    assert pod_of(objects, "setup")[1]["args"] == ["--partitions", str(scaling["maxReplicaCount"])]
    assert scaling["minReplicaCount"] > 0
    [trigger] = scaling["triggers"]
    assert ("TriggerAuthentication", trigger["authenticationRef"]["name"]) in objects
    borrowed = {value for key, value in trigger["metadata"].items() if key.endswith("FromEnv")}
    assert borrowed == {"CDRISK_KAFKA_BOOTSTRAP", "CDRISK_KAFKA_GROUP"} <= set(pod_of(objects, "worker")[2])
    assert trigger["metadata"]["sasl"] == DEFAULTS["kafka_mechanism"].lower().replace("-sha-", "_sha")
