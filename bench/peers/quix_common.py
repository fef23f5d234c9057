"""What the two peers on Quix Streams share: the application, and the ONNX model of the current folder."""

import json
import sys
from pathlib import Path

import onnxruntime
from quixstreams import Application

bootstrap, GROUP, commit_interval = sys.argv[1:4]
WINDOW = 48 * 3600
COLUMNS = {feature: n for n, feature in enumerate(json.loads(Path("features.json").read_text()))}

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession("model.onnx", options)

app = Application(
    bootstrap,
    consumer_group=GROUP,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=float(commit_interval),
    consumer_poll_timeout=min(0.1, float(commit_interval)),
    consumer_extra_config={"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10},
    producer_extra_config={"retry.backoff.ms": 5},
    loglevel="WARNING",
)


def peaks_of(chart, seconds_after=WINDOW):
    """Return the highest WBC and creatinine around the positive test. One that is missing is None."""
    start, end = chart["opened"] - WINDOW, chart["opened"] + seconds_after
    return [max((v for t, v in chart.get(lab, ()) if start <= t <= end), default=None) for lab in ("wbc", "creatinine")]


def score_of(row):
    [scores] = session.run(["scores"], {"features": row})
    return scores.item()
