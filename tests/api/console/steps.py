"""These are the steps that a person takes in the console. All patients here are made up."""

import json
from datetime import UTC, datetime

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support import DAY_0, event

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
NARROW = {"width": 320, "height": 700}


def recent(patient, **fields):
    """Make an event of yesterday, whose risks have not expired."""
    return event(patient, day=(datetime.now(UTC) - DAY_0).days - 1, **fields)


def field(page, label):
    return page.get_by_label(label, exact=True).filter(visible=True)


def enter(page, patient="P1", naat="Positive", **labs):
    field(page, "Patient id").fill(patient)
    field(page, "C. difficile toxin genes, NAAT").select_option(label=naat)
    for label, value in labs.items():
        field(page, label).fill(value)


def file(name, content):
    text = content if isinstance(content, str) else "".join(json.dumps(one) + "\n" for one in content)
    return {"name": name, "mimeType": "application/octet-stream", "buffer": text.encode()}


def choose(page, files, button="Choose files"):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(files)
    expect(page.get_by_role("button", name="Remove").first).to_be_visible()


def score(page):
    page.get_by_role("button", name="Score").click()
    expect(page.get_by_role("status")).to_be_focused()
    return page.get_by_role("region", name="Results")


def risk(page, question="severity by IDSA/SHEA", patient=""):
    return page.get_by_role("article").filter(has_text=patient).locator("details").filter(has_text=question)


def opened(row):
    if row.get_attribute("open") is None:
        row.locator("summary").click()
    expect(row.get_by_role("link", name="Model card")).to_be_visible()
    return row


def assert_accessible(page):
    """The page must pass axe-core's rules, and must not scroll sideways."""
    report = Axe().run(page)
    assert not report.violations_count, report.generate_report()
    assert page.evaluate("() => document.documentElement.scrollWidth <= document.documentElement.clientWidth")
