import re
import socket

import httpx
import pytest
from playwright.sync_api import expect

from tests.api.console.steps import MARKUP, NARROW, assert_accessible, field, opened, recent, risk
from tests.services import Process

pytestmark = pytest.mark.slow


def test_the_board_follows_the_stream_without_disturbing_its_reader(visit, pipeline, tmp_path):
    pipeline.worker()
    with Process(tmp_path, "serve", "--board", **pipeline.variables) as server:
        page = visit(server.url)
        state, patients = page.get_by_role("status"), page.get_by_role("heading", level=2)
        expect(state).to_contain_text("no current risks. That does not mean low risk")

        pipeline.send([recent("ALERTED", cdiff_naat="positive", wbc=22, creatinine=1)])
        expect(risk(page, patient="ALERTED")).to_contain_text("Alert: Severe")
        pipeline.send([recent("MILD", cdiff_naat="positive", wbc=8, creatinine=1, specimen_id="S1")])
        expect(patients).to_have_text(["ALERTED TEST", "MILD TEST"])
        row = opened(risk(page, patient="MILD"))

        pipeline.send([recent(MARKUP, cdiff_naat="positive")])
        expect(patients).to_have_text(["ALERTED TEST", f"{MARKUP} TEST", "MILD TEST"])
        expect(risk(page, patient="bold")).to_contain_text("Could not assess")
        expect(page.locator("main img, main b")).to_have_count(0)

        pipeline.send([recent("MILD", wbc=31, specimen_id="S2")])
        expect(patients).to_have_text(["MILD TEST", "ALERTED TEST", f"{MARKUP} TEST"])
        expect(row.get_by_role("row", name="WBC")).to_contain_text("31")
        expect(row.locator("summary")).to_be_focused()
        expect(state).to_contain_text("Live. 3 patients")

        row.get_by_role("link").focus()
        pipeline.send([recent("MILD", cdiff_naat="positive", specimen_id="S1", status="cancelled")])
        expect(row.locator("summary")).to_contain_text(re.compile("Withdrawn.*cancelled"))
        expect(patients.first).to_have_text("ALERTED TEST")
        expect(row.get_by_role("link")).to_be_focused()
        assert_accessible(page)
        page.set_viewport_size(NARROW)
        assert_accessible(page)

        field(page, "Find a patient").fill("nobody")
        expect(state).to_contain_text("No current risk matches")
        field(page, "Find a patient").fill("alerted")
        expect(patients).to_have_text(["ALERTED TEST"])
        expect(state).to_contain_text("among those that match the search")

    expect(state).to_contain_text("Not connected")
    expect(page.get_by_role("article")).to_have_css("border-top-style", "dashed")
    expect(risk(page)).to_contain_text("Alert: Severe")


def test_a_long_board_says_what_it_leaves_out_and_the_search_reaches_it(visit, pipeline, tmp_path):
    pipeline.worker()
    pipeline.send([recent("QUIET", cdiff_naat="positive", wbc=8, creatinine=1)])
    pipeline.send([recent(f"P{n}", cdiff_naat="positive", wbc=20, creatinine=1) for n in range(210)])
    total = len(pipeline.drain())
    with Process(tmp_path, "serve", "--board", **pipeline.variables) as server:
        page = visit(server.url)
        expect(page.get_by_role("status")).to_contain_text(f"of {total} risks")
        expect(page.get_by_text("there may be alerts among them")).to_be_visible()
        expect(page.get_by_text("QUIET")).to_have_count(0)
        shown = page.get_by_role("article").count()
        page.get_by_role("button", name="Show more").click()
        expect(page.get_by_role("article").nth(shown)).to_be_attached()
        field(page, "Find a patient").fill("quiet")
        expect(page.get_by_role("heading", level=2)).to_have_text(["QUIET TEST"])

        listed = httpx.get(f"{server.url}/v1/board", params={"limit": 1, "patient": "quiet"}).json()
        assert len(listed["risks"]) == listed["total"] == total // 211


def test_a_board_that_is_not_enabled_says_so(visit, server):
    page = visit(server.url)
    expect(page.get_by_role("heading", level=1)).to_have_text("Enter values")
    page.get_by_role("link", name="Live board").click()
    expect(page.get_by_role("status")).to_contain_text(re.compile("not enabled.*cdrisk serve --board"))


def test_a_board_without_its_broker_says_so(visit, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with Process(tmp_path, "serve", "--board", kafka_bootstrap=f"127.0.0.1:{deaf.getsockname()[1]}") as server:
            expect(visit(server.url).get_by_role("status")).to_contain_text("Not connected to the stream")


def test_a_board_that_is_catching_up_says_so(visit, server):
    page = visit(server.url, "board")
    # A real board is through this state too soon to be seen in it every time.
    page.route("**/v1/board?*", lambda route: route.fulfill(json={"state": "catching-up", "risks": [], "total": 0}))
    expect(page.get_by_role("status")).to_have_text(re.compile("Catching up.*may be missing"))
