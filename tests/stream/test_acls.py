"""Each command runs as its documented role, on brokers that refuse everything else."""

from contextlib import closing

import httpx
import pytest

from cdrisk.models.registry import Registry
from tests import acls
from tests.feeds import yesterday
from tests.gateway.support import message, stored
from tests.mllp import Sender
from tests.receivers import MllpReceiver, WebhookReceiver
from tests.services import Pipeline, Process
from tests.support import event, json_lines, wait_for, write_events
from tests.toy_models import WBC, publish_toy


class Site:
    def __init__(self, cluster, pipeline):
        self.cluster, self.pipeline = cluster, pipeline

    def settings(self, role):
        return self.pipeline.variables | acls.login(self.cluster, role)

    def run(self, role, *arguments, **options):
        return self.pipeline.run(*arguments, settings=self.settings(role), timeout=120, **options)

    def work(self, *arguments, **settings):
        """Runs a worker until nothing is left to do."""
        with self.pipeline.worker(*arguments, **self.settings("worker") | settings) as worker:
            worker.ready()
            return self.pipeline.drain()


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    """Topics that were created, published to and scored, each by its role."""
    folder = tmp_path_factory.mktemp("site")
    registry = Registry(folder / "registry")
    publish_toy(registry, "toy", [WBC], [0.03])
    publish_toy(registry, "toy", [WBC], [0.04], promote=False)
    with closing(Pipeline(cluster.bootstrap, folder, partitions=None, registry=registry.root)) as pipeline:
        acls.grant(pipeline)
        site = Site(cluster, pipeline)
        site.run("topic-creator", "topics", "create", "--partitions", 2)
        events = write_events(folder / "events.jsonl", [event("ADA", yesterday(), cdiff_naat="positive", wbc=20)])
        site.run("publisher", "publish", events)
        unknown_code = event(results=[{"analyte": "UREA", "value": 2, "unit": "mg/dL"}])
        # The last is too large to copy into its letter, so `resend` must read it from the lab topic.
        pipeline.configure("dead_letters", {"max.message.bytes": "100000"})
        pipeline.send([unknown_code, b"not a result", b"?" * 200_000])
        site.work("--shadow", "toy@2")
        yield site


def test_creating_the_topics_again_finds_all_eight_and_lengthens_a_short_retention(site):
    site.pipeline.configure("observations", {"retention.ms": str(90 * 86_400_000)})
    states = site.run("topic-creator", "topics", "create").stdout
    assert (states.count("exists"), states.count("now kept for 130 days")) == (7, 1)


def test_delivering_alerts_and_risks_and_resending_one_that_was_set_aside(site):
    settings = site.settings("deliverer")
    with MllpReceiver(lambda _: "AE") as ehr, WebhookReceiver() as webhook:
        with (
            site.pipeline.deliverer(ehr, **settings) as alerts,
            site.pipeline.deliverer(webhook, "--risks", **settings),
        ):
            wait_for(lambda: webhook.accepted and alerts.logged("set aside"), 120)
            wait_for(lambda: alerts.is_ready() and alerts.metric("cdrisk_delivery_lag") == 0)
        ehr.answer = lambda _: "AA"
        site.run("deliverer", "deliver", "resend", "--to", ehr.url)
    assert {one.patient for one in ehr.accepted} == {one.patient for one in webhook.accepted} == {"ADA"}


@pytest.mark.parametrize(("role", "options"), [("risk-reader", []), ("shadow-reader", ["--shadow"])])
def test_tail(site, role, options):
    [risk] = json_lines(site.run(role, "tail", "--count", 1, "--json", *options).stdout)
    assert risk["patient_id"] == "ADA"


def test_the_board(site, tmp_path):
    with Process(tmp_path, "serve", "--board", **site.settings("risk-reader")) as server:
        wait_for(lambda: "ADA" in httpx.get(f"{server.url}/v1/board", timeout=60).text)


def test_codes_passed_over(site):
    assert "UREA" in site.run("lab-reader", "codes", "--passed-over").stdout


def test_listing_and_resending_dead_letters(site):
    letters = json_lines(site.run("letter-reader", "dead-letters", "list", "--json").stdout)
    assert sorted(letter["payload"] is None for letter in letters) == [False, True]
    before = len(site.pipeline.records("dead_letters"))
    site.run("resender", "dead-letters", "resend")
    assert len(site.pipeline.records("dead_letters")) == before + 2


def test_dismissing_dead_letters(site):
    site.work()
    assert "Dismissed 2 " in site.run("dismisser", "dead-letters", "dismiss", "--all").stderr


def test_rereading_and_rebuilding(site):
    assert "Read 6 lab records" in site.run("repairer", "topics", "reread").stderr
    assert "Rebuilt 1 charts" in site.run("repairer", "topics", "rebuild").stderr


def test_resuming_makes_a_worker_replay_and_read_again(site):
    settings, before = site.pipeline.settings, len(site.pipeline.read("risks"))
    for topic in (settings.input_topics, settings.observations_topic):
        site.run("repairer", "topics", "resume", "--topic", topic, "--from", "earliest")
    assert len(site.work()) > before


def test_the_gateway(site):
    with site.pipeline.gateway(**site.settings("gateway")) as gateway, Sender(gateway.ready().port) as sender:
        assert sender.send(message()).code == "AA"
    assert message() in stored(site.pipeline)


@pytest.mark.parametrize(
    ("role", "command"),
    [
        ("publisher", "tail --no-follow"),
        ("risk-reader", "dead-letters list"),
        ("worker", "tail --no-follow"),
        ("gateway", "codes --passed-over"),
        ("deliverer", "codes --passed-over"),
    ],
)
def test_a_role_cannot_read_what_is_not_its_own(site, role, command):
    refused = site.run(role, *command.split(), check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
