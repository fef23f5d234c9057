"""These tests make whole reports on made-up cohorts, each of which has one planted flaw."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from cdrisk.cli.main import cdrisk
from cdrisk.research.explore import overview
from cdrisk.research.explore.frames import CohortFrames
from cdrisk.research.explore.parts import CsvTable
from cdrisk.training.recipes.loading import load_cohort
from cdrisk.training.recipes.recipe import load_recipe

pytestmark = pytest.mark.slow

GENERA = [
    "Alistipes",
    "Bacteroides",
    "Blautia",
    "Collinsella",
    "Dorea",
    "Enterococcus",
    "Prevotella",
    "Roseburia",
    "Veillonella",
]
COHORT = 'name = "made-up"\n[cohort]\nadverse = "ill"\n'
PROFILE = '[inputs.profile]\nfile = "stool.csv"\nmethod = "16s"\n'
MARKERS = '[inputs.markers.analytes]\ncrp = "mg/L"\nwbc = "10*9/L"\n'


def made_up(count=240):
    random, ill = np.random.default_rng(3), np.arange(count) % 2 == 0
    logs = random.normal(size=(count, len(GENERA))) * 0.7
    logs[:, GENERA.index("Enterococcus")] += 1.5 * ill - 1
    logs[:, GENERA.index("Dorea")] = logs[:, GENERA.index("Blautia")] + random.normal(size=count) * 0.4
    stool = pd.DataFrame(random.multinomial(5000, np.exp(logs) / np.exp(logs).sum(1, keepdims=True)), columns=GENERA)
    samples = {
        "label": np.where(ill, "ill", "well"),
        "run": random.choice(["A", "B", "C"], count),
        "crp": np.exp(2 + ill + random.normal(size=count) * 0.5).round(1),
        "wbc": np.exp(2 + logs[:, GENERA.index("Veillonella")] / 2).round(1),
    }
    return pd.DataFrame(samples), stool


def save(folder, samples, stool, recipe=COHORT + PROFILE + MARKERS):
    for name, table in (("samples", samples), ("stool", stool)):
        table.rename(index="S{}".format).to_csv(folder / f"{name}.csv", index_label="sample_id")
    (folder / "recipe.toml").write_text(recipe)
    return folder / "recipe.toml"


def explore(recipe, out):
    return CliRunner().invoke(cdrisk, ["explore", str(recipe), "--out", str(out)], catch_exceptions=False)


def report(folder, *cohort):
    done = explore(save(folder, *cohort), folder / "out")
    assert done.exit_code == 0, done.output
    tables = {path.stem: pd.read_csv(path) for path in (folder / "out/tables").iterdir()}
    return (folder / "out/report.html").read_text(), tables


def cautions(folder, *cohort):
    recipe = load_recipe(save(folder, *cohort))
    parts = overview.cautions_found(CohortFrames(recipe, load_cohort(recipe)))
    return dict(next(part.table for part in parts if isinstance(part, CsvTable) and part.name == "hazards").to_numpy())


def test_a_clean_cohort_has_no_caution_and_shows_what_was_planted(tmp_path):
    html, tables = report(tmp_path, *made_up())
    assert "Nothing was found" in html
    assert "Left out:" not in html
    assert {source[:5] for source in re.findall(r'(?:src|href)="(.*?)"', html)} == {"data:"}
    assert tables["ancom"].query("differs")["taxon"].tolist() == ["Enterococcus"]
    assert tables["marker-tests"].query("q < 0.05")["measure"].tolist() == ["crp"]
    assert tables["taxon-marker"].loc[0, ["taxon", "marker"]].tolist() == ["Veillonella", "wbc"]
    assert tables["sparcc"].query("r > 0.5")[["taxon", "with"]].to_numpy().tolist() == [["Blautia", "Dorea"]] * 2


@pytest.mark.parametrize("column", ["run", "Year", "studyName", "collection_date"])
def test_a_label_that_goes_with_a_batch_is_named(tmp_path, column):
    samples, stool = made_up()
    late = (samples["label"] == "ill") ^ (samples.index % 7 == 0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(samples.index + 300 * late, unit="D")
    samples[column] = days if column == "collection_date" else 2020 + late
    assert f"confounded with {column}," in cautions(tmp_path, samples, stool)["confounded"]


def test_a_measurement_is_not_taken_for_a_batch(tmp_path):
    samples, stool = made_up()
    samples["hospital_days"] = samples["crp"].round()
    assert list(cautions(tmp_path, samples, stool)) == ["associated"]


def test_cases_that_were_sequenced_deeper_are_named(tmp_path):
    samples, stool = made_up()
    stool[samples["label"] == "ill"] *= 3
    assert "sequencing depth" in cautions(tmp_path, samples, stool)["confounded"]


def test_missingness_is_found_where_two_runs_cancel_each_other_out(tmp_path):
    samples, stool = made_up()
    samples["run"] = np.where(samples.index < 120, "A", "B")
    samples.loc[((samples["label"] == "ill") == (samples["run"] == "A")) & (samples.index % 3 == 0), "crp"] = np.nan
    assert "Missing crp predicts the label. Among run" in cautions(tmp_path, samples, stool)["missingness"]


def test_a_sample_that_was_sequenced_twice_is_found_unless_the_recipe_ties_the_two(tmp_path):
    samples, stool = made_up()
    stool.loc[100] = np.random.default_rng(0).multinomial(5000, stool.loc[0] / 5000)
    assert cautions(tmp_path, samples, stool)["duplicates"].startswith("Duplicate samples: 1 ")
    samples["person"] = samples.index.where(samples.index != 100, 0)
    assert cautions(tmp_path, samples, stool, COHORT + 'group = "person"\n' + PROFILE + MARKERS) == {}


def test_repeat_visits_are_named_until_the_recipe_groups_them_and_then_count_once(tmp_path):
    samples, stool = made_up()
    samples["patient_id"] = samples.index % 60
    assert "cohort.group" in cautions(tmp_path, samples, stool)["duplicates"]
    _, tables = report(tmp_path, samples, stool, COHORT + 'group = "patient_id"\n' + MARKERS)
    assert tables["marker-tests"]["samples"].tolist() == [60, 60]
    [(kind, text)] = tables["hazards"].to_numpy()
    assert (kind, "only 30 independent" in text) == ("few events", True)


@pytest.mark.parametrize(
    ("count", "inputs", "reason"),
    [(40, MARKERS, "no stool profile"), (20, PROFILE, "no group has 20"), (2, PROFILE + MARKERS, "6 independent")],
)
def test_a_section_that_the_cohort_does_not_allow_says_why(tmp_path, count, inputs, reason):
    html, _ = report(tmp_path, *made_up(count), COHORT + inputs)
    assert re.search(f"Left out: [^<]*{reason}", html)


def test_shares_get_every_measure_but_chao1(tmp_path):
    samples, stool = made_up(50)
    html, tables = report(tmp_path, samples, stool / 5000, COHORT + PROFILE)
    assert "Chao1 is left out" in html
    assert tables["alpha-tests"]["measure"].tolist() == ["richness", "evenness", "Shannon"]
    assert tables["ancom"].loc[0, "taxon"] == "Enterococcus"


def test_labels_stay_text_in_the_page_the_plots_and_the_tables(tmp_path):
    samples, stool = made_up(50)
    label = r"=1+1 <script>$\oops$"
    html, tables = report(tmp_path, samples.replace("well", label), stool)
    assert "<script>" not in html
    assert label in unescape(html)
    assert f"'{label}" in tables["groups"]["group"].tolist()


def test_a_report_replaces_an_earlier_one_and_nothing_else(tmp_path):
    assert "ancom" in report(tmp_path, *made_up(12))[1]
    assert "ancom" not in report(tmp_path, *made_up(12), COHORT + MARKERS)[1]
    assert "Name a new folder" in explore(tmp_path / "recipe.toml", tmp_path).stderr
    assert not (tmp_path / "report.html").exists()


def test_other_columns_are_read_as_every_table_is(tmp_path):
    samples, stool = made_up(60)
    samples["platelets"] = ["1,234", "<950", "null"] * 20
    frames = CohortFrames(recipe := load_recipe(save(tmp_path, samples, stool)), load_cohort(recipe))
    assert frames.columns["platelets"].fillna(0).tolist()[:3] == [1234, 950, 0]
