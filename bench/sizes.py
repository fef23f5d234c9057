"""Every command and endpoint that takes data, on a small input, a large one and ten times that."""

import json
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np

from bench.files import SCORE, write_tables
from bench.harness import print_table, scratch, taxa_of, timed
from bench.hl7_feed import hl7_feed
from cdrisk.cli.demo.spectra import made_up_spectrum
from cdrisk.models.registry import Registry
from tests.feeds import eventful_feed
from tests.formats.messages import NAAT, WBC, bundle, observation, patient
from tests.services import Pipeline, Process, environment
from tests.support import CDRISK, write_events
from tests.training.made_up import RECIPE, write_cohort
from tools.kafka.broker import Broker

EVENTS, SPECTRA, PATIENTS = (10, 10_000, 100_000), (1, 40, 400), (200, 2_000, 20_000)
REQUEST_SIZES = (10, 1_000, 10_000)


def sound_feed(size):
    return [one for one in eventful_feed(2 * size + 20, 2) if "furlongs" not in str(one)][:size]


@contextmanager
def timings(folder, unit, sizes):
    """Gives a function that times a command at the next size, and prints them all at the end."""
    found = {}

    def note(title, *arguments, **env):
        run = timed(folder, *CDRISK, *arguments, CDRISK_TIMEZONE="UTC", **env)
        found.setdefault(title, []).append(f"{run.seconds:.2f} s, {run.megabytes:.0f} MB")

    yield note
    print_table((unit, *(f"{size:,}" for size in sizes)), [(title, *cells) for title, cells in found.items()])


def on_events(folder, broker):
    shipped = Registry()
    taxa = taxa_of(shipped.load(*shipped.resolve("cdi-severity")).manifest)
    with timings(folder, "Events, messages or profiles", EVENTS) as note:
        for size in EVENTS:
            write_events(folder / "events.jsonl", sound_feed(size))
            (folder / "feed.hl7").write_bytes(b"\n".join(hl7_feed(size)))
            write_tables(folder, taxa, size)
            note("score, JSON events", "score", "events.jsonl", "--json")
            note("score, JSON events, as a table", "score", "events.jsonl")
            note("score, HL7 v2 messages", "score", "feed.hl7", "--json")
            note("score, profiles in CSV, to CSV", *SCORE, "--format", "csv")
            note("decode, JSON events", "decode", "events.jsonl", "--json")
            with closing(Pipeline(broker.bootstrap, folder)) as pipeline:
                env = environment(pipeline.variables)
                note("publish, JSON events", "publish", "events.jsonl", **env)
                pipeline.send([b"{nope"] * (size // 10))
                worker = pipeline.worker()
                pipeline.drain(600)
                worker.stop()
                note("tail, their risks", "tail", "--no-follow", "--json", **env)
                note("dead-letters list, a tenth as many", "dead-letters", "list", **env)
                note("dead-letters resend", "dead-letters", "resend", "--reason", "not_json", **env)


def on_spectra(folder):
    with timings(folder, "Spectra", SPECTRA) as note:
        for size in SPECTRA:
            (plate := folder / f"plate-{size}").mkdir()
            for n in range(size):
                spectrum = made_up_spectrum("RT027", n)
                np.savetxt(plate / f"S{n}.txt", np.c_[spectrum.mz, spectrum.intensity], "%.2f %d")
            note("score", "score", plate, "--json")
            note("plot", "plot", plate)


def on_cohorts(folder):
    forest = RECIPE.replace('"logistic"', '"random-forest"')
    with timings(folder, "Patients in a cohort", PATIENTS) as note:
        for size in PATIENTS:
            own, others = (write_cohort(folder / f"{size}-{seed}", size, seed) for seed in (0, 1))
            registry = ("--registry", folder / f"registry-{size}")
            note("train, a logistic model", "train", own, *registry)
            note("train, a forest", "train", write_cohort(folder / f"{size}-forest", size, recipe=forest), *registry)
            note("evaluate, with a report", "evaluate", "ours@2", "--cohort", others, "--report", "r.html", *registry)
            note("explore", "explore", own, "--out", f"explored-{size}")


def from_cold():
    fixed = (("--help",), ("score", "examples/patients.jsonl"), ("models", "list"), ("models", "verify"), ("demo",))
    runs = [min(timed(".", *CDRISK, *arguments) for _ in range(3)) for arguments in fixed]
    print_table(
        ("Command", "Seconds", "Peak MB"),
        [
            (" ".join(arguments), f"{run.seconds:.2f}", f"{run.megabytes:.0f}")
            for arguments, run in zip(fixed, runs, strict=True)
        ],
    )


def hook_call(size):
    """A positive test, and a white count each minute since."""
    now = datetime.now(UTC)
    tests = [(NAAT, "Detected"), *((WBC, 4 + n % 17) for n in range(1, size))]
    labs = [
        observation(*test, id=f"o{n}", effectiveDateTime=(now - timedelta(minutes=size - n)).isoformat())
        for n, test in enumerate(tests)
    ]
    prefetch = {"patient": patient(), "labs": bundle(*labs)}
    call = {"hook": "patient-view", "hookInstance": "1", "context": {"patientId": "7"}}
    return json.dumps(call | {"prefetch": prefetch})


def endpoints(folder):
    with (
        Process(folder, "serve", timezone="UTC", max_events=100_000) as server,
        httpx.Client(base_url=server.url, timeout=600) as client,
    ):

        def milliseconds(method, path, **request):
            times = []
            for _ in range(3):
                started = time.perf_counter()
                client.request(method, path, **request).raise_for_status()
                times.append(time.perf_counter() - started)
            return f"{1000 * min(times):,.1f} ms"

        feeds = [json.dumps({"events": sound_feed(size)}) for size in REQUEST_SIZES]
        messages = [b"\n".join(hl7_feed(size)) for size in REQUEST_SIZES]
        rows = [
            (
                f"POST {path}, {title}",
                *(milliseconds("POST", path, content=one, headers={"accept": to}) for one in bodies),
            )
            for path, title, bodies, to in (
                ("/v1/score", "JSON", feeds, "application/json"),
                ("/v1/score", "JSON to FHIR", feeds, "application/fhir+json"),
                ("/v1/score", "JSON to HL7 v2", feeds, "x-application/hl7-v2+er7"),
                ("/v1/score", "HL7 v2", messages, "application/json"),
                ("/v1/report", "JSON", feeds, "application/json"),
                ("/cds-services/cdrisk-patient-view", "one chart", map(hook_call, REQUEST_SIZES), "application/json"),
            )
        ]
        print_table(("Endpoint", *(f"{size:,}" for size in REQUEST_SIZES)), rows)
        paths = ("/", "/readyz", "/metrics", "/v1/models", "/v1/models/cdi-severity/card", "/cds-services")
        print_table(("Endpoint", "Time"), [(f"GET {path}", milliseconds("GET", path)) for path in paths])


if __name__ == "__main__":
    with scratch() as scratch_folder:
        with Broker(scratch_folder / "kafka") as node:
            on_events(scratch_folder, node)
        on_spectra(scratch_folder)
        on_cohorts(scratch_folder)
        from_cold()
        endpoints(scratch_folder)
