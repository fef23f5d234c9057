"""The image's install, running the Compose stack's commands on Apache Kafka, watched by Prometheus."""

import re
from contextlib import ExitStack, closing
from datetime import timedelta
from math import log

import httpx
import pytest

from cdrisk.contracts.manifest import Distribution
from cdrisk.models.registry import GRAPH, Registry
from tests.deploy.files import ROOT, dashboard_queries, output_of, rules
from tests.deploy.stack import Stack
from tests.feeds import yesterday
from tests.gateway.support import message
from tests.mllp import Sender
from tests.receivers import SECRET, WebhookReceiver
from tests.services import Pipeline
from tests.support import DAY_0, event, json_lines, program, wait_for

SERVICES = ("worker", "server", "gateway", "deliverer")
MODEL = "idsa-severity"
MADE_UP_COHORT = Distribution(feature="wbc", edges=[15], shares=[0.8, 0.2])
WHITE_CELLS = [8] * 100 + [20] * 150


def promote_a_version_with_bins(stack):
    registry = Registry(stack.root / "models/registry")
    manifest = registry.load(MODEL, "1").manifest.model_copy(update={"distributions": [MADE_UP_COHORT]})
    registry.publish(manifest, registry.files(MODEL, "1")[GRAPH])
    stack.run("worker", "cdrisk", "models", "promote", MODEL)


def post(stack, events):
    headers = {"Authorization": f"Bearer {stack.keys['operator']}"}
    httpx.post(f"{stack.server.url}/v1/score", json={"events": events}, headers=headers, timeout=60).raise_for_status()


@pytest.fixture(scope="module")
def stack(broker, tmp_path_factory):
    """After a promotion, 250 patients of whom the last is paged, an MLLP message, a dead letter and two requests."""
    program("prometheus")
    root = tmp_path_factory.mktemp("stack")
    with ExitStack() as exits:
        pipeline = exits.enter_context(closing(Pipeline(broker.bootstrap, root)))
        receiver = exits.enter_context(WebhookReceiver())
        stack = Stack(
            root, exits, pipeline.variables | {"shadow_topic": f"{pipeline.settings.shadow_topic}.new"}, receiver
        )
        (root / "run/deliverer/webhook-secret").write_text(SECRET)
        stack.first_setup = stack.set_up()
        stack.worker, stack.server = stack.start("worker", shadow_model=f"{MODEL}@1"), stack.start("server")
        pipeline.workers.append(stack.worker)
        stack.gateway, stack.deliverer = stack.start("gateway", mllp_port=0), stack.start("deliverer")
        stack.receiver = receiver
        stack.watch(**{service: getattr(stack, service).ready() for service in SERVICES})
        promote_a_version_with_bins(stack)
        events = [event(f"P{n}", cdiff_naat="positive", wbc=wbc, creatinine=1) for n, wbc in enumerate(WHITE_CELLS)]
        events[-1]["collected_at"] = (DAY_0 + timedelta(days=yesterday())).isoformat()
        post(stack, events[:1])
        # An increase needs a sample from before it.
        wait_for(lambda: len(stack.query(f'instance_bin:cdrisk_drift:total{{model="{MODEL}", bin="0"}}')) == 2)
        wait_for(lambda: len(stack.query("up == 1")) == len(SERVICES))
        with Sender(stack.gateway.logged("listening for MLLP")[0]["port"]) as sender:
            assert sender.send(message()).code == "AA"
        pipeline.send([*events, b"{not JSON"])
        pipeline.drain()
        post(stack, events[:1])
        yield stack


def test_the_image_holds_pinned_versions_and_no_training_library(stack):
    def pins(text):
        return {line.partition(";")[0].strip().lower().replace("_", "-") for line in text.splitlines()}

    installed = pins(output_of(stack.programs / "pip", "freeze", "--exclude", "cdrisk"))
    assert installed <= pins((ROOT / "constraints.txt").read_text())
    names = {pin.partition("==")[0] for pin in installed}
    assert "onnxruntime" in names
    assert not names & {"scikit-learn", "onnx", "pandas", "confluent-kafka"}


def test_setup_makes_what_is_missing_and_a_second_run_keeps_the_promotion(stack):
    assert "created" in stack.first_setup
    assert "created" not in stack.set_up()
    assert Registry(stack.root / "models/registry").active(MODEL) == "2"


@pytest.mark.parametrize("service", SERVICES)
def test_the_health_check_passes(stack, service):
    *command, script = stack.services[service]["healthcheck"]["test"][1:]
    stack.run(service, *command, re.sub(r"http://[\d.:]+", getattr(stack, service).url, script))


@pytest.mark.parametrize("service", ["worker", "server"])
def test_the_audit_trail_is_on_its_volume(stack, service):
    trail = wait_for(lambda: (stack.root / f"audit/{service}.jsonl").read_text())
    assert "P0" in {line["patient_id"] for line in json_lines(trail)}


def test_the_page_reaches_the_receiver(stack):
    assert wait_for(lambda: [one.patient for one in stack.receiver.accepted if one.is_page]) == ["P249"]


def test_the_gateway_and_the_deliverer_exit_until_the_site_has_made_its_choices(stack):
    gateway = stack.start(
        "gateway", mllp_host=stack.services["gateway"]["environment"]["CDRISK_MLLP_HOST"], mllp_port=0
    )
    deliverer = stack.start("deliverer", deliver_to="")
    assert gateway.process.wait(60) == deliverer.process.wait(60) == 1
    assert "Set mllp_allowed_senders" in gateway.text
    assert "Name the receiver" in deliverer.text


def test_prometheus_scrapes_each_with_no_clash_of_labels_and_the_server_demands_its_key(stack):
    assert {labels["job"]: up for labels, up in stack.query("up")} == {f"cdrisk-{service}": 1 for service in SERVICES}
    assert httpx.get(f"{stack.server.url}/metrics").status_code == 401
    own = {name for labels, _ in stack.query('{__name__=~"cdrisk_.+"}') for name in labels}
    assert "model" in own
    # The last four are what the Prometheus Operator adds.
    assert not own & {"exported_job", "exported_instance", "namespace", "pod", "container", "endpoint"}


@pytest.mark.parametrize("target", dashboard_queries(), ids=lambda target: target["expr"][:70])
def test_every_dashboard_query_returns_data(stack, target):
    # Without its fallback, which would hide a wrong name.
    expression = re.sub(r"\$__(rate_)?interval", "10m", target["expr"]).removesuffix(" or vector(0)")
    legend = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
    for labels, _ in wait_for(lambda: stack.query(expression), 30):
        assert legend <= set(labels)


def test_the_drift_index_is_that_of_the_patients_sent(stack):
    labels = {"job": "cdrisk-worker", "model": MODEL, "version": "2", "feature": "wbc"}
    index = (0.4 - 0.8) * log(0.4 / 0.8) + (0.6 - 0.2) * log(0.6 / 0.2)
    recorded = f'1 * feature:cdrisk_drift:psi30d{{model="{MODEL}"}}'
    wait_for(lambda: stack.query(recorded) == [(labels, pytest.approx(index))], 30)


def test_a_shipped_model_sees_that_a_constant_creatinine_has_drifted(stack):
    wait_for(lambda: stack.query('feature:cdrisk_drift:psi30d{feature="creatinine"} > 0.25'), 30)


def test_the_dead_letter_is_the_only_thing_that_alerts(stack):
    def firing():
        return [alert for alert in stack.ask("alerts")["alerts"] if alert["state"] == "firing"]

    [alert] = wait_for(firing)
    assert alert["labels"]["alertname"] == "CdriskDeadLetters"
    stack.run("worker", *re.search(r"`(.+?)`", alert["annotations"]["description"])[1].split())
    assert {rule["health"] for group in stack.ask("rules")["groups"] for rule in group["rules"]} == {"ok"}


def test_the_rules_and_the_manual_name_the_metrics_that_exist(stack):
    def named(text):
        return {name.removesuffix("_bucket") for name in re.findall(r"(?<![:\w])cdrisk_\w+", text)}

    exposed = {name for name in stack.ask("metadata") if name.startswith("cdrisk_")}
    assert named(" ".join(rule["expr"] for rule in rules("records.yml") + rules("alerts.yml"))) <= exposed
    assert named((ROOT / "docs/monitoring.md").read_text()) == exposed
