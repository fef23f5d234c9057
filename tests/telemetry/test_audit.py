import json
import resource
import subprocess
import sys

import httpx
import psutil
import pytest

from tests.services import Process
from tests.support import event, json_lines, lacking

pytestmark = pytest.mark.slow

APPEND = """
import resource, sys
from pathlib import Path
from cdrisk.telemetry.audit import AuditTrail
trail = AuditTrail(Path(sys.argv[1]))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]), resource.RLIM_INFINITY))
print(flush=True)
sys.stdin.read()
for n in range(2000):
    try:
        trail._append(b'["%b"]\\n' % (sys.argv[2].encode() * 20))
    except OSError:
        pass
"""


def test_a_full_disk_leaves_no_part_of_a_line_and_a_torn_line_is_not_continued(tmp_path, toys):
    if sys.platform != "linux":
        lacking("only Linux can limit the files of a running process")
    # It is longer than the log, which the limit must not reach.
    (audit := tmp_path / "audit").write_text(torn := '{"at": "' + "x" * 100_000)
    with Process(tmp_path, "serve", registry=toys.root, audit_file=audit) as server:

        def score(room):
            psutil.Process(server.ready().process.pid).rlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
            return httpx.post(f"{server.url}/v1/score", json=event(cdiff_naat="positive", wbc=20), timeout=60)

        assert (score(len(torn) + 50).status_code, audit.read_text()) == (500, torn)
        risks = score(resource.RLIM_INFINITY).json()["risks"]
    first, *lines = audit.read_text().splitlines()
    assert (first, [json.loads(line)["risk_id"] for line in lines]) == (torn, [risk["risk_id"] for risk in risks])


def test_a_process_that_takes_back_its_write_cuts_off_no_line_of_another(tmp_path):
    audit, pipes = tmp_path / "audit", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", APPEND, audit, room], **pipes) for room in ("9999", "99999999")]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(60) for writer in writers] == [0, 0]
    assert json_lines(audit.read_text()).count(["99999999" * 20]) == 2000
