"""What tests in every folder share. All patients here are made up."""

import json
import os
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from itertools import count

import msgspec
import pytest

from cdrisk.contracts.site import Site
from cdrisk.engine.decode import decode
from cdrisk.engine.engine import Engine
from cdrisk.engine.facts import Facts
from cdrisk.formats.readers import read
from cdrisk.formats.source import Context, Source

DAY_0 = datetime(2026, 3, 1, 8, tzinfo=UTC)
CDRISK = (sys.executable, "-m", "cdrisk")
UNITS = {"wbc": "10*9/L", "creatinine": "mg/dL", "crp": "mg/L"}
_ids = count()


def lacking(why):
    """Skips, except where nothing may be skipped."""
    if os.environ.get("CDRISK_TEST_NO_SKIP"):
        pytest.fail(why)
    pytest.skip(why)


def program(name):
    return shutil.which(name) or lacking(f"{name} is not installed")


def run_cdrisk(*arguments, env=None, check=True, **options):
    done = subprocess.run(
        [*CDRISK, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_events(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def event(patient="P1", day=0, **fields):
    """A native event. Fields named after analytes become its results."""
    names = [name for name in fields if name in UNITS or name.startswith("cdiff_")]
    results = [{"analyte": name, "value": fields.pop(name), "unit": UNITS.get(name)} for name in names]
    return {
        "event_id": f"e{next(_ids):07}",
        "patient_id": patient,
        "authority": "TEST",
        "collected_at": (DAY_0 + timedelta(days=day)).isoformat(),
        **({"results": results} if results else {}),
        **fields,
    }


def decode_bytes(data, name="", is_stream=False, **site):
    context = Context(Site(**site), is_stream=is_stream)
    return decode(read(Source(data, name), context), context, datetime.now(UTC))


def assessed(updates, questions=(), refusals=(), now=None):
    return Engine(questions).assess(Facts(list(updates), list(refusals)), now or datetime.now(UTC))


def charted(updates):
    return assessed(updates).patients


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.1)
    return outcome


def timeless(risks):
    """Risks as JSON, less the time at which they were given, so that those of two runs can be compared."""
    return [{name: value for name, value in risk.items() if name != "issued_at"} for risk in as_json(risks)]


def as_json(contract):
    return json.loads(msgspec.json.encode(contract))
