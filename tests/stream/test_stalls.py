import gc
import gzip
import json
import logging
import re
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from kafka import errors

from cdrisk.contracts import limits
from cdrisk.contracts.settings import Settings
from cdrisk.formats.budget import allowance_for_size
from cdrisk.stream import bus, pace
from cdrisk.stream.batch import Batch
from cdrisk.stream.deadlines import Watched
from cdrisk.stream.failures import REPEATS, incurable
from cdrisk.stream.login import Unreachable
from cdrisk.stream.pace import Pace
from cdrisk.stream.topics import Layout
from tests.formats.tables.swollen import HEADER, ROW, one_string_everywhere
from tests.services import Pipeline
from tests.stream.support import idsa, stops_saying
from tests.support import event, wait_for
from tools.kafka.broker import free_port

ALERT = event("AFTER", cdiff_naat="positive", wbc=20)


def peak_megabytes(worker):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{worker.process.pid}/status").read_text())[1]) / 1024


def export(rows):
    lines = (f"P{n},2026-03-01T08:00Z,wbc,9,10*9/L\n" for n in range(rows))
    return gzip.compress(("patient_id,collected_at,test,value,unit\n" + "".join(lines)).encode())


def test_a_record_of_too_many_events_is_refused_and_its_partition_goes_on(pipeline):
    most = limits.EVENTS_PER_RECORD
    pipeline.send([export(700_000), export(most + 1), export(most), ALERT], partition=0)
    worker = pipeline.worker()
    assert idsa(pipeline.drain()) == [("AFTER", "severe", False)]
    letters = sorted((letter["offset"], letter["reason"]) for letter in pipeline.read("dead_letters"))
    assert letters == [(0, "too_large"), (1, "too_large")]
    assert len(pipeline.updates()) == most + 1
    assert worker.metric("cdrisk_session_restarts_total") == 0


def test_a_backlog_of_heavy_records_is_taken_a_few_at_a_time(pipeline):
    pipeline.send([*[export(limits.EVENTS_PER_RECORD)] * 12, ALERT], partition=0)
    worker = pipeline.worker("--stage", "intake")
    wait_for(lambda: worker.metric("cdrisk_inputs_total", outcome="used") == 13, 180)
    assert pipeline.read("dead_letters") == []
    assert len(pipeline.updates()) == 12 * limits.EVENTS_PER_RECORD + 1


def taken(pace, records=100_000):
    return sum(1 for _ in Batch(Settings(), Layout(1, 1), pace).take({"part": [SimpleNamespace()] * records}))


def test_batches_shrink_after_each_failure_and_grow_back():
    own, sizes = Pace(), []
    for _ in range(4):
        sizes.append(taken(own))
        own.failed(["labs:0:7"])
    assert sizes == [pace.WORK, 2_500, 313, 40]
    assert (own.has_given_up("labs:0:7"), own.has_given_up("labs:0:8")) == (True, False)
    for _ in range(70):
        own.succeeded([])
    assert taken(own) == pace.WORK


def test_a_call_that_never_returns_is_given_up():
    never = threading.Event()
    with pytest.raises(errors.KafkaTimeoutError, match="wait got no answer"):
        Watched(never, 0.05).wait()
    never.set()


@pytest.mark.parametrize(
    ("error", "repeats", "says"),
    [
        (errors.UnsupportedCodecError(), 1, "compressed"),
        (errors.KafkaTimeoutError(), 1_000, None),
        (OSError(28, "No space left on device", "audit.jsonl"), REPEATS - 1, None),
        (OSError(28, "No space left on device", "audit.jsonl"), REPEATS, "audit.jsonl: No space left"),
    ],
)
def test_only_what_a_retry_cannot_cure_ends_the_worker(error, repeats, says):
    fatal = incurable(error, repeats)
    assert says in str(fatal) if says else fatal is None


def test_a_timeout_that_the_brokers_do_not_allow_ends_the_worker(new_broker, tmp_path):
    with (
        new_broker(properties={"group.min.session.timeout.ms": 6_000}) as broker,
        closing(Pipeline(broker.bootstrap, tmp_path)) as pipeline,
    ):
        stops_saying(pipeline.worker(kafka_timeout_seconds=5), "group.min.session.timeout.ms")
        stops_saying(pipeline.worker(kafka_timeout_seconds=1_000), "transaction.max.timeout.ms")
        pipeline.worker(kafka_timeout_seconds=6).ready()


def test_waiting_for_a_broker_leaves_no_thread_or_socket_behind(monkeypatch):
    monkeypatch.setattr(bus, "CONNECT_MS", 100)
    # pytest would keep each logged error, and its socket with it.
    monkeypatch.setattr(logging.getLogger("kafka"), "propagate", False)
    absent, process = bus.Bus(Settings(kafka_bootstrap=f"127.0.0.1:{free_port()}")), psutil.Process()
    before = threading.active_count() + process.num_fds()
    for client in (absent.admin, absent.consumer, absent.producer) * 3:
        with pytest.raises(Unreachable):
            client()
    gc.collect()
    wait_for(lambda: threading.active_count() + process.num_fds() <= before, 10)


def test_records_at_the_limits_of_size_and_expansion_keep_a_worker_within_its_memory(pipeline):
    def padded(size):
        return json.dumps(event("FITS", cdiff_naat="positive", wbc=20)).encode().ljust(size)

    unpacked = allowance_for_size(0).unpacked
    taken = [padded(limits.RECORD_BYTES), gzip.compress(HEADER + ROW.ljust(unpacked - len(HEADER)))]
    refused = [
        padded(limits.RECORD_BYTES + 1),
        gzip.compress(HEADER + ROW.ljust(unpacked - len(HEADER) + 1)),
        one_string_everywhere(),
        json.dumps(event() | dict.fromkeys(map(str, range(500_000)), 0)).encode(),
    ]
    pipeline.send([*taken, *refused, ALERT], partition=0)
    worker = pipeline.worker()
    assert sorted(patient for patient, _, _ in idsa(pipeline.drain())) == ["AFTER", "FITS"]
    letters = sorted((letter["offset"], letter["reason"]) for letter in pipeline.read("dead_letters"))
    assert letters == [(len(taken) + n, "too_large") for n in range(len(refused))]
    assert peak_megabytes(worker) < 1024


@pytest.mark.parametrize("codec", ["gzip", "lz4", "zstd"])
def test_well_compressed_batches_neither_block_a_worker_nor_exhaust_it(pipeline, codec):
    def send(size, count=1):
        for _ in range(count):
            value = json.dumps(event(f"P{size}", cdiff_naat="positive", wbc=20)).encode().ljust(size)
            producer.send(pipeline.settings.input_topics, value, partition=0).get()

    with closing(pipeline.bus.producer(compression_type=codec, max_request_size=2**30)) as producer:
        send(limits.BATCH_BYTES)
        send(limits.BATCH_BYTES - 1_000)
        send(limits.RECORD_BYTES, 100)
    worker = pipeline.worker()
    assert {patient for patient, _, _ in idsa(pipeline.drain())} == {f"P{limits.RECORD_BYTES}"}
    letters = sorted(pipeline.read("dead_letters"), key=lambda letter: letter["offset"])
    assert ["Kafka batch" in letter["refusals"][0]["message"] for letter in letters] == [True, False]
    assert peak_megabytes(worker) < 700
