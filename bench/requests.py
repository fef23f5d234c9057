"""This measures HTTP throughput and latency beside MLServer and BentoML, with one model. The load comes from wrk."""

import json
import random
import re
import subprocess
from contextlib import suppress
from functools import partial

import httpx

from bench.feeds import profile_of
from bench.forest import MODEL, write_forest
from bench.harness import cpu_seconds, in_turns, one_model, peak_megabytes, peer, print_table, scratch, taxa_of
from bench.mlserver import mlserver, request_of
from tests.services import Process
from tests.support import event, wait_for
from tools.kafka.broker import free_port

SECONDS, CLIENTS = 4, 64
SCRIPT = """
bodies, n = {}, 0
for line in io.lines("bodies.jsonl") do bodies[#bodies + 1] = line end
function request()
  n = n % #bodies + 1
  return wrk.format("POST", nil, {["Content-Type"] = "application/json"}, bodies[n])
end
function done(summary, latency)
  local failed = summary.errors.status + summary.errors.timeout + summary.errors.read
  print("result", summary.requests, failed, latency:percentile(50), latency:percentile(99))
end
"""


def measure(process, url, bodies, folder):
    (folder / "bodies.jsonl").write_bytes(b"\n".join(bodies))
    (folder / "post.lua").write_text(SCRIPT)

    def answers():
        with suppress(httpx.TransportError):
            return httpx.post(url, content=bodies[0], headers={"content-type": "application/json"}).is_success

    def load(clients, seconds):
        command = ["wrk", "-t1", f"-c{clients}", f"-d{seconds}", "--timeout", "10", "-s", "post.lua", url]
        output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
        requests, failed, median, p99 = map(float, re.search(r"result\s+(.*)", output)[1].split())
        return requests - failed, median / 1000, p99 / 1000

    wait_for(answers, 120)
    load(CLIENTS, 2)
    before = cpu_seconds(process)
    rate = load(CLIENTS, SECONDS)[0] / (cpu_seconds(process) - before)
    return rate, *load(1, SECONDS)[1:], peak_megabytes(process)


def measure_bentoml(rows, folder):
    port = free_port()
    arguments = ("serve", "bento_service:Risk", "--host", "127.0.0.1", "--port", port, "--do-not-track")
    with peer("bentoml", folder, "bentoml", *arguments, BENTOML_HOME=folder, BENTOML_DO_NOT_TRACK=True) as process:
        bodies = [json.dumps({"rows": [row]}).encode() for row in rows]
        return measure(process, f"http://127.0.0.1:{port}/score", bodies, folder)


def main():
    with scratch() as folder:
        registry, manifest = one_model(folder, MODEL)
        write_forest(folder)
        rng, taxa = random.Random(1), taxa_of(manifest)
        profiles = [profile_of(rng, taxa) for _ in range(200)]
        events = [
            json.dumps({"events": [event(f"P{n}", cdiff_naat="positive", profile=one)]}).encode()
            for n, one in enumerate(profiles)
        ]
        counts = [profile["abundances"] for profile in profiles]
        rows = [[round(one.get(taxon, 0) / sum(one.values()), 6) for taxon in taxa] for one in counts]

        def of_cdrisk(**settings):
            with Process(folder, "serve", **settings) as server:
                return measure(server.process, f"{server.url}/v1/score", events, folder)

        def of_mlserver(runtime, batched, **more):
            server, url = mlserver(folder, runtime, batched=batched)
            with server as process:
                return measure(process, url, [request_of(row, **more) for row in rows], folder)

        sklearn = partial(of_mlserver, "mlserver_sklearn.SKLearnModel", outputs=[{"name": "predict_proba"}])
        found = in_turns(
            {
                "cdrisk": partial(of_cdrisk, registry=registry),
                "cdrisk, all shipped models": of_cdrisk,
                "MLServer, scikit-learn": partial(sklearn, batched=False),
                "MLServer, scikit-learn, batching": partial(sklearn, batched=True),
                "MLServer, ONNX": partial(of_mlserver, "mlserver_onnx.Onnx", batched=False),
                "MLServer, ONNX, batching": partial(of_mlserver, "mlserver_onnx.Onnx", batched=True),
                "BentoML, ONNX, batching": partial(measure_bentoml, rows, folder),
            }
        )

    our_rate, our_median, *_ = found["cdrisk"]
    print_table(
        ("Program", "Requests per CPU second", "cdrisk is", "Median ms, one client", "cdrisk is", "p99 ms", "Peak MB"),
        [
            (
                who,
                f"{rate:,.0f}",
                f"{our_rate / rate:.2f}x",
                f"{median:.2f}",
                f"{median / our_median:.1f}x",
                f"{p99:.2f}",
                f"{mb:.0f}",
            )
            for who, (rate, median, p99, mb) in found.items()
        ],
    )


if __name__ == "__main__":
    main()
