import httpx
import pytest
from playwright.sync_api import expect

from cdrisk.clinical.wording.explanation import title_of
from cdrisk.contracts.risks import RESEARCH_USE
from cdrisk.models.registry import Registry
from tests.api.console.steps import NARROW, assert_accessible, enter, field, risk, score
from tests.services import Process

pytestmark = pytest.mark.slow

KEY = "made-up-key-for-the-console"


def test_every_page_is_accessible_on_a_narrow_screen_and_says_research_use(visit, server):
    page = visit(server.url, viewport=NARROW)
    for name in ("Live board", "Enter values", "Score files", "Models"):
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(page.get_by_text(RESEARCH_USE)).to_be_in_viewport()
        assert_accessible(page)


def test_every_shipped_model_is_listed_and_opens_its_card(visit, server):
    page, names = visit(server.url, "models"), Registry().names()
    expect(page.get_by_role("heading", level=3)).to_have_count(len(names))
    for name in names:
        address = page.get_by_role("link", name=f"Model card of {name}", exact=True).get_attribute("href")
        assert name in httpx.get(address).raise_for_status().text
    with page.expect_popup() as card:
        page.get_by_role("link", name="Model card of idsa-severity").click()
    expect(card.value.get_by_role("heading", level=1)).to_contain_text("idsa-severity")


def test_the_questions_have_the_titles_that_every_other_output_gives(visit, server):
    questions = {model["question"] for model in httpx.get(f"{server.url}/v1/models").json()["models"]}
    headings = visit(server.url, "models").get_by_role("article").get_by_role("heading", level=2).all_inner_texts()
    assert sorted(headings) == sorted(map(title_of, questions))
    assert headings[0] == title_of("idsa-severity")


@pytest.fixture(scope="module")
def server_with_key(tmp_path_factory):
    analytes = '{"calprotectin": {"title": "<i>Faecal</i> calprotectin", "unit": "ug/g"}}'
    with Process(
        tmp_path_factory.mktemp("server_with_key"), "serve", api_keys=f"ward:{KEY}", analytes=analytes
    ) as server:
        yield server.ready()


@pytest.mark.parametrize("route", ["GET /", "GET /console/main.js", "GET /v1/board", "POST /v1/report"])
def test_the_console_is_behind_the_same_authentication(server_with_key, route):
    method, path = route.split()
    assert httpx.request(method, server_with_key.url + path).status_code == 401


def test_a_browser_logs_in_with_the_key_and_gets_the_sites_own_analytes(visit, server_with_key):
    page = visit(server_with_key.url, http_credentials={"username": "anyone", "password": KEY})
    page.get_by_text("Other labs and immune markers").click()
    expect(field(page, "Unit of <i>Faecal</i> calprotectin")).to_have_text("µg/g")
    enter(page, WBC="18")
    score(page)
    expect(risk(page)).to_contain_text("Alert: Severe")


def test_only_the_consoles_own_files_are_served_and_none_is_in_the_schema(server):
    assert "default-src 'none'" in httpx.get(server.url).headers["content-security-policy"]
    assert httpx.get(f"{server.url}/console/pages.py").status_code == 404
    paths = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    assert {"/v1/board", "/v1/analytes", "/v1/questions", "/v1/report"} <= set(paths)
    assert not [path for path in paths if path == "/" or path.startswith("/console")]
