"""What an operator sizes by: takeover, memory over time, and a second worker."""

import sys
import time
from contextlib import closing

import psutil

from bench.feeds import all_scored, keyed
from bench.harness import PATCHED, cpu_seconds, peak_megabytes, print_table, scratch, taxa_of
from bench.rig import rig_on
from cdrisk.models.registry import Registry
from cdrisk.stream.bus import partition_of, patient_key
from cdrisk.stream.packing import record_of
from tests.services import Pipeline
from tests.support import decode_bytes, wait_for
from tools.kafka.broker import Broker

PATIENTS = 100_000
DAY_MS = 86_400_000


def wait_until_read(workers, count, stage="score"):
    wait_for(
        lambda: time.sleep(0.2) or sum(w.metric("cdrisk_inputs_total", stage=stage) for w in workers) >= count, 900
    )


def takeover(broker, folder, taxa):
    """Each patient has a stool test, a profile, a creatinine and four white counts, in four records."""
    with rig_on(broker, folder) as rig:
        first = rig.pipeline.worker()
        rig.send(keyed(all_scored(4 * PATIENTS, taxa, "P")))
        wait_until_read([first], 4 * PATIENTS)
        serving_megabytes = peak_megabytes(first.process)
        first.stop()
        started = time.monotonic()
        heir = rig.pipeline.worker().ready()
        row = (
            f"{heir.metric('cdrisk_charts'):,.0f}",
            f"{time.monotonic() - started:.1f}",
            f"{peak_megabytes(heir.process):.0f}",
        )
    print_table(
        ("Charts", "Seconds from start to ready", "Peak MB", "Peak MB of the worker that built them"),
        [(*row, f"{serving_megabytes:.0f}")],
    )


def memory_over_time(broker, folder, taxa):
    """A year of log time. The records carry their own timestamps, so the check of the topic's is lifted."""
    command = (sys.executable, "-c", PATCHED.format("topics._check_configs = lambda *_: None"))
    with closing(Pipeline(broker.bootstrap, folder)) as pipeline, closing(pipeline.bus.producer()) as producer:
        pipeline.configure("observations", {"message.timestamp.type": "CreateTime", "retention.ms": "-1"})
        worker, sent, rows = pipeline.worker("--stage", "score", command=command).ready(), 0, []
        for day in range(360):
            for _, value in keyed(all_scored(250, taxa, f"day{day}-")):
                [update] = decode_bytes(value).updates
                key, at = patient_key(update.patient), int(time.time() * 1000) - (360 - day) * DAY_MS
                topic = pipeline.settings.observations_topic
                producer.send(topic, record_of([update]), None, None, partition_of(key, 6), at)
                sent += 1
            if day % 60 == 59:
                wait_until_read([worker], sent)
                megabytes = psutil.Process(worker.process.pid).memory_info().rss / 2**20
                rows.append((day + 1, f"{sent:,}", f"{worker.metric('cdrisk_charts'):,.0f}", f"{megabytes:.0f}"))
    print_table(("Days of log time", "Patients so far", "Charts", "MB"), rows)


def scaling(broker, folder, taxa):
    records, rows = keyed(all_scored(100_000, taxa, "P")), []
    for count in (1, 2):
        with rig_on(broker, folder) as rig:
            workers = [rig.pipeline.worker() for _ in range(count)]
            wait_for(
                lambda workers=workers: all(
                    w.is_ready() and any(s.name == "cdrisk_lag" for s in w.samples()) for w in workers
                )
            )
            started, before = time.monotonic(), sum(cpu_seconds(w.process) for w in workers)
            rig.send(records)
            wait_until_read(workers, len(records))
            seconds, cpu = time.monotonic() - started, sum(cpu_seconds(w.process) for w in workers) - before
            rows.append((count, f"{len(records) / seconds:,.0f}", f"{len(records) / cpu:,.0f}"))
    print_table(("Workers", "Events a second", "Events per CPU second"), rows)


def main():
    shipped = Registry()
    taxa = taxa_of(shipped.load(*shipped.resolve("cdi-severity-fused")).manifest)
    with scratch() as folder, Broker(folder / "kafka") as broker:
        for measure in (takeover, memory_over_time, scaling):
            if measure.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                measure(broker, folder, taxa)


if __name__ == "__main__":
    main()
