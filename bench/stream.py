"""This measures events per CPU second on Apache Kafka, beside Quix Streams and MLServer on the same events.

`python -m bench.stream --events 2000 --rounds 1` is a smoke test, and `--only TEXT` chooses rows by their names.
"""

import argparse
import random
import sys
import time
from functools import cache, partial

from bench.completeness import complete, job_for_cdrisk, job_for_peer
from bench.feeds import all_scored, hospital_mix, keyed
from bench.harness import (
    PATCHED,
    ROUNDS,
    cpu_seconds,
    in_turns,
    one_model,
    peak_megabytes,
    print_table,
    scratch,
    taxa_of,
)
from bench.hl7_feed import RESULTS, hl7_feed, keyed_by_patient
from bench.mlserver import mlserver, request_of
from bench.rig import quix, rig_on
from tests.support import wait_for
from tools.kafka.broker import Broker

MODEL = "cdi-severity-fused"
# An HL7 v2 feed has no profiles, so this is the shipped model that answers it.
LABS_MODEL = "cdi-severity-formula"
WARMING_EVENTS = 2_000
# This counts the CPU time within the two stages. A worker spends the rest in kafka-python and the loop around it.
TIMING = """import time, prometheus_client
spent = prometheus_client.Counter("stage_seconds", "")
def timed(process):
    def run(*arguments):
        started = time.thread_time(); process(*arguments); spent.inc(time.thread_time() - started)
    return run
for stage in (intake.Intake, score.Score): stage.process = timed(stage.process)"""
TIMED_WORKER = (sys.executable, "-c", PATCHED.format(f"exec({TIMING!r})"))


class Feed:
    """A feed has records that warm a program up, and records that are timed."""

    def __init__(self, make, events, folder, is_all_scored=False):
        records = cache(lambda: (make(WARMING_EVENTS, "warm"), make(events, "P")))
        self.jobs = cache(lambda registry: [job_for_cdrisk(one, folder, registry, is_all_scored) for one in records()])


def measure(rig, process, jobs, in_stages=lambda: 0):
    """The CPU time runs from a warm, idle start until the last output is committed."""
    warming, timed = jobs
    complete(rig, warming)
    rig.poll(3)
    before, staged = cpu_seconds(process), in_stages()
    outputs = complete(rig, timed)
    # The last inputs may change no risk, so their work may still be under way.
    outputs += len(rig.poll(1))
    spent = cpu_seconds(process) - before
    assert not rig.poll(2), "outputs came after the clock was stopped"
    return len(timed.records) / spent, outputs, peak_megabytes(process), (in_stages() - staged) / spent


def measure_cdrisk(feed, registry, rig):
    jobs = feed.jobs(registry)
    worker = rig.pipeline.worker(command=TIMED_WORKER, **({"registry": registry} if registry else {})).ready()
    figures = measure(rig, worker.process, jobs, lambda: worker.metric("stage_seconds_total"))
    assert not rig.pipeline.records("dead_letters"), "some inputs were refused"
    return figures


def measure_quix(feed, registry, folder, program, rig, options=()):
    jobs = [job_for_peer(job) for job in feed.jobs(registry)]
    with quix(rig, folder, 1, program, *options) as process:
        return measure(rig, process, jobs)


def measure_mlserver(folder, width, count, rig):
    """MLServer cannot join, so it is sent finished rows. It neither commits offsets nor uses transactions."""
    settings, rng = rig.pipeline.settings, random.Random(1)
    topics = {"kafka_topic_input": settings.input_topics, "kafka_topic_output": settings.risks_topic}
    server, _ = mlserver(
        folder, "mlserver_onnx.Onnx", batched=True, kafka_enabled=True, kafka_servers=settings.kafka_bootstrap, **topics
    )
    rows = [(None, request_of([round(rng.random() / width, 5) for _ in range(width)])) for _ in range(count)]
    headers = {"mlserver-model": "risk"}
    with server as process:
        wait_for(lambda: rig.send(rows[:1], headers) or rig.poll(1))
        rig.poll(3)
        before, outputs = cpu_seconds(process), 0
        # It starts a task for every record on the topic at once, so the rows are sent in parts.
        for part in (rows[start : start + 2000] for start in range(0, count, 2000)):
            rig.send(part, headers)
            outputs += rig.await_outputs(len(part), b'"scores"')
        assert outputs == count, f"{count} rows gave {outputs} outputs"
        return count / (cpu_seconds(process) - before), outputs, peak_megabytes(process), 0


def measure_hl7_intake(count, rig):
    worker = rig.pipeline.worker("--stage", "intake").ready()
    messages = list(hl7_feed(count))
    before = cpu_seconds(worker.process)
    rig.send((None, message) for message in messages)
    wait_for(lambda: time.sleep(0.5) or not rig.uncommitted_inputs(), 600)
    rate = count / (cpu_seconds(worker.process) - before)
    used = len(messages)  # Each has at least a visit.
    wait_for(lambda: worker.metric("cdrisk_inputs_total", outcome="used") == used, 10)
    return rate, used, peak_megabytes(worker.process), 0


def runs_of(folder, events):
    """Return a function for each feed and program, which measures it on a rig."""
    registry, manifest = one_model(folder, MODEL)
    (labs_folder := folder / "labs").mkdir()
    one_model(labs_folder, LABS_MODEL)
    taxa = taxa_of(manifest)
    mix = Feed(lambda count, name: keyed(hospital_mix(count, taxa, name)), events, folder)
    scored = Feed(lambda count, name: keyed(all_scored(count, taxa, name)), events, folder, is_all_scored=True)
    hl7 = Feed(lambda count, name: keyed_by_patient(hl7_feed(count, name, RESULTS)), events, folder)

    def on_json(feed):
        return {
            "cdrisk": partial(measure_cdrisk, feed, registry),
            "Quix Streams": partial(measure_quix, feed, registry, folder, "quix_app.py"),
            "cdrisk, all shipped models": partial(measure_cdrisk, feed, None),
        }

    return {
        "hospital's mix": on_json(mix),
        "every event scored": on_json(scored)
        | {"MLServer": partial(measure_mlserver, folder, len(manifest.features), events // 5)},
        "an HL7 v2 feed end to end": {
            "cdrisk": partial(measure_cdrisk, hl7, None),
            "Quix Streams with python-hl7": partial(measure_quix, hl7, None, labs_folder, "quix_hl7_app.py"),
            "the same, following wards": partial(
                measure_quix, hl7, None, labs_folder, "quix_hl7_app.py", options=["wards"]
            ),
        },
        "HL7 v2, intake alone": {"cdrisk": partial(measure_hl7_intake, events)},
    }


def rows_of(title, found):
    for who, (rate, outputs, megabytes, staged) in found.items():
        is_compared = "cdrisk" in found and not who.startswith("cdrisk")
        ratio = f"{found['cdrisk'][0] / rate:.2f}x" if is_compared else ""
        client = f"{(1 - staged) * 1e6 / rate:.0f} ({1 - staged:.0%})" if staged else ""
        yield title, who, f"{rate:,.0f}", ratio, f"{1e6 / rate:.0f}", client, f"{outputs:,}", f"{megabytes:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--only", default="", help="a part of 'FEED: PROGRAM'")
    options, rows = parser.parse_args(), []
    with scratch() as folder, Broker(folder / "kafka") as broker:

        def on_new_topics(run):
            with rig_on(broker, folder) as rig:
                return run(rig)

        for title, runs in runs_of(folder, options.events).items():
            chosen = {
                who: partial(on_new_topics, run) for who, run in runs.items() if options.only in f"{title}: {who}"
            }
            rows += rows_of(title, in_turns(chosen, options.rounds))
    if not rows:
        parser.error("--only matches no row")
    columns = ("Events per CPU second", "cdrisk is", "CPU us an event", "In kafka-python", "Outputs", "Peak MB")
    print_table(("Feed", "Program", *columns), rows)


if __name__ == "__main__":
    main()
