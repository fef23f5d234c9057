import re

import pytest
from playwright.sync_api import expect

from tests.api.console.steps import MARKUP, NARROW, assert_accessible, enter, field, opened, risk, score

pytestmark = pytest.mark.slow


@pytest.fixture
def page(visit, server):
    return visit(server.url, "values")


def test_entered_values_give_a_risk_with_its_basis_caveats_and_evidence(page):
    enter(page, WBC="18.2", Creatinine="88.4")
    field(page, "Unit of Creatinine").select_option(label="µmol/L")
    field(page, "C. difficile toxin, immunoassay").select_option(label="Negative")
    score(page)
    row = opened(risk(page))
    expect(row.locator("summary")).to_contain_text(re.compile("Alert: Severe.*Guideline"))
    expect(row.get_by_role("row", name="WBC")).to_contain_text("18.2 ×10⁹/L")
    expect(row.get_by_role("cell", name="1 mg/dL", exact=True)).to_be_visible()
    expect(row).to_contain_text("this may be colonisation")
    expect(risk(page, "Risk of ICU").locator("summary")).to_contain_text(re.compile("probability.*%.*Provisional"))
    expect(page.get_by_text("For research use only")).to_be_visible()


def test_the_collection_time_is_in_the_browsers_zone_and_an_old_risk_has_expired(page):
    enter(page, WBC="18", Creatinine="1")
    page.get_by_label("Collected at (Europe/Madrid)").fill("2025-07-01T09:30")
    with page.expect_response("**/v1/report") as answered:
        score(page)
    assert {found["as_of"] for found in answered.value.json()["risks"]} == {"2025-07-01T07:30:00Z"}
    expect(risk(page).locator("summary")).to_contain_text(re.compile("1 Jul 2025, 09:30.*Expired"))


def test_a_refused_value_is_named_and_the_abstention_does_not_look_like_low_risk(page):
    enter(page, WBC="9", Creatinine="1")
    score(page)
    low = risk(page).locator("summary").evaluate("row => getComputedStyle(row).backgroundColor")
    field(page, "Creatinine").fill("1,9")
    expect(score(page)).to_contain_text(re.compile("Refused.*creatinine is not a number"))
    summary = risk(page).locator("summary")
    expect(summary).to_contain_text("Could not assess")
    expect(summary).not_to_contain_text("on-severe")
    expect(summary).not_to_have_css("background-color", low)


def test_an_answer_goes_as_soon_as_its_input_changes(page):
    enter(page, WBC="9", Creatinine="1")
    expect(score(page)).to_contain_text("Non-severe")
    field(page, "Patient id").fill("P2")
    expect(page.get_by_role("article")).to_have_count(0)


def test_a_slow_answer_is_not_shown_beside_newer_input(page):
    held = []
    page.route("**/v1/report", lambda route: held.append(route))
    enter(page, WBC="9", Creatinine="1")
    with page.expect_request("**/v1/report"):
        page.get_by_role("button", name="Score").click()
    field(page, "WBC").fill("30")
    with page.expect_event("requestfinished"):
        held[0].continue_()
    page.wait_for_timeout(300)
    expect(page.get_by_role("article")).to_have_count(0)


def test_a_patient_to_whom_no_question_applies_is_named_and_a_named_model_says_what_it_needs(page):
    enter(page, naat="Negative", WBC="30")
    expect(score(page)).to_contain_text(re.compile("does not mean low risk.*No question applies to 1 patient.*P1"))
    page.get_by_role("combobox", name="Model").select_option("idsa-severity")
    score(page)
    expect(risk(page)).to_contain_text(re.compile("Could not assess.*Needs a positive C. difficile"))


def test_markers_in_a_closed_section_are_counted_and_sent(page):
    section = page.get_by_text("Other labs and immune markers")
    section.click()
    field(page, "Interleukin 6").fill("<5")
    section.click()
    expect(section).to_contain_text("(1 entered)")
    enter(page, naat="Not done")
    with page.expect_request("**/v1/report") as sent:
        score(page)
    assert sent.value.post_data_json["events"][0]["results"] == [{"analyte": "il6", "value": "<5", "unit": "pg/mL"}]


def test_markup_in_a_patient_id_stays_text(page):
    enter(page, MARKUP, WBC="18")
    results = score(page)
    expect(results.get_by_role("heading", level=2)).to_have_text(MARKUP)
    expect(results.locator("img, b")).to_have_count(0)


def test_the_browser_itself_refuses_a_string_as_markup(page):
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("() => { document.body.innerHTML = '<b>bold</b>' }")


def test_a_patient_is_scored_by_keyboard_alone_on_a_narrow_screen(visit, server):
    page = visit(server.url, "models", viewport=NARROW)

    def tab_to(target):
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("node => node === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {target}")

    tab_to(page.get_by_role("link", name="Enter values"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Enter values")).to_be_focused()
    for label, keys in (("Patient id", "K1"), ("C. difficile toxin genes, NAAT", "P"), ("WBC", "16\n")):
        tab_to(field(page, label))
        page.keyboard.type(keys)
    expect(page.get_by_role("status")).to_be_focused()
    expect(page.get_by_role("status")).to_be_in_viewport()
    expect(risk(page)).to_contain_text("Alert: Severe")
    assert_accessible(page)
    tab_to(risk(page).locator("summary"))
    page.keyboard.press("Enter")
    expect(risk(page).get_by_role("table")).to_have_count(0)
