import re

import httpx
import pytest

from tests.services import Process
from tests.support import run_cdrisk, wait_for

KEY = "made-up-key-0123456789"


@pytest.mark.slow
def test_the_demo_serves_with_the_sites_keys_hosts_and_port_but_not_its_audit_trail(tmp_path):
    settings = {"api_keys": f"ward:{KEY}", "allowed_hosts": '["ward.example"]', "audit_file": tmp_path / "audit"}
    with Process(tmp_path, "demo", "--serve", **settings) as demo:
        url = wait_for(lambda: re.search(r"console is at (\S+)\.", demo.text), 180)[1]
        assert not url.endswith(":8000")
        sent = ({}, {"x-api-key": KEY, "host": "ward.example"})
        assert [httpx.get(f"{url}/v1/board", headers=one, timeout=60).status_code for one in sent] == [401, 200]
    assert not (tmp_path / "audit").exists()


def test_the_demo_does_not_start_where_the_server_would_not():
    done = run_cdrisk("demo", "--serve", env={"CDRISK_HOST": "0.0.0.0"}, check=False, timeout=60)
    assert (done.returncode, "without authentication" in done.stderr, done.stdout) == (1, True, "")
