import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from cdrisk.cli.main import cdrisk
from cdrisk.research.otu.files import read_counts, read_fasta, write_fasta, write_rows
from tests.support import json_lines, program

EXAMPLE = Path(__file__).parents[3] / "examples/otu"


def run(command, succeeds=True):
    done = CliRunner().invoke(cdrisk, command, catch_exceptions=False)
    assert (done.exit_code == 0) == succeeds, done.output
    return done


def table(folder):
    return pd.read_csv(f"{folder}/otus.shared", sep="\t", index_col="Group").drop(columns=["label", "numOtus"])


def reads_by_sample(path):
    return pd.read_csv(path, sep="\t", index_col=0).drop(columns="total").sum().to_dict()


@pytest.fixture(autouse=True)
def digest(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "work"))
    return run("otu cluster cohort.fasta --out reference --keep-distances").stdout.strip()


def test_the_table_holds_every_read_under_the_digest_with_the_largest_otu_first(digest):
    assert re.fullmatch("ref-[0-9a-f]{16}", digest)
    assert set(pd.read_csv("reference/otus.shared", sep="\t")["label"]) == {digest}
    assert table("reference").sum(axis=1).to_dict() == reads_by_sample("cohort.count_table")
    assert list(table("reference")) == [f"Otu000{number}" for number in range(1, 10)]
    assert table("reference").sum().is_monotonic_decreasing


def test_mothur_makes_the_same_table_from_our_list_and_reads_our_table():
    shutil.copy("reference/otus.list", "ours.list")
    script = "#make.shared(list=ours.list, count=cohort.count_table); summary.single(shared=reference/otus.shared)"
    subprocess.run([program("mothur"), script], check=True, capture_output=True)
    assert Path("ours.shared").read_text().split() == Path("reference/otus.shared").read_text().split()
    assert len(pd.read_csv("reference/otus.groups.summary", sep="\t")) == 48


def test_the_digest_follows_the_sequences_and_the_cutoff_but_not_their_order(digest):
    sequences = read_fasta(Path("cohort.fasta"))
    write_fasta(Path("cohort.fasta"), list(sequences)[::-1], list(sequences.values())[::-1])
    assert run("otu cluster cohort.fasta --out reordered").stdout.strip() == digest
    assert run("otu cluster cohort.fasta --out wider --cutoff 0.031").stdout.strip() != digest
    write_fasta(Path("cohort.fasta"), list(sequences), [bases + "A" for bases in sequences.values()])
    assert run("otu cluster cohort.fasta --out longer").stdout.strip() != digest
    assert table("longer").equals(table("reference"))


def test_fitting_the_cohort_to_itself_gives_its_own_table():
    run("otu fit cohort.fasta --reference reference --out again --open")
    assert Path("again/otus.shared").read_bytes() == Path("reference/otus.shared").read_bytes()


def test_what_fits_nowhere_is_counted_when_closed_and_gets_labels_of_its_own_when_open():
    run("otu fit new.fasta --reference reference --out closed")
    run("otu fit new.fasta --reference reference --out open --open")
    assert list(table("closed")) == [*table("reference"), "Unfitted"]
    assert table("open").equals(table("closed").rename(columns={"Unfitted": "New0001"}))
    assert table("closed").sum(axis=1).to_dict() == reads_by_sample("new.count_table")
    assert len(Path("closed/unfitted.accnos").read_text().split()) == 3


def test_distances_alone_cluster_and_fit_as_the_sequences_do():
    Path("both.fasta").write_text(Path("cohort.fasta").read_text() + Path("new.fasta").read_text())
    run("otu cluster both.fasta --out both --keep-distances")
    run("otu cluster --distances reference/close.dist --counts cohort.count_table --out blind")
    run("otu fit --distances both/close.dist --counts new.count_table --reference blind --out by-distance")
    run("otu fit new.fasta --reference reference --out by-bases")
    assert table("blind").equals(table("reference"))
    assert table("by-distance").equals(table("by-bases"))
    assert "with --distances" in run("otu fit new.fasta --reference blind --out no", False).stderr


def test_distances_of_another_run_that_reuses_the_names_are_refused():
    for name in ("new.fasta", "new.count_table"):
        Path(name).write_text(Path(name).read_text().replace("read", "seq"))
    run("otu cluster new.fasta --out other --keep-distances")
    done = run("otu fit --distances other/close.dist --counts new.count_table --reference reference --out no", False)
    assert "the reference's own close pairs" in done.stderr


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("otus.list", "Otu0001", "Otu0011"), ("reference.fasta", "A", "C"), ("reference.json", "0.03", "0.05")],
)
def test_a_changed_reference_is_refused(file, old, new):
    path = Path("reference", file)
    path.write_text(path.read_text().replace(old, new, 1))
    assert "no longer matches" in run("otu fit new.fasta --reference reference --out no", False).stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cluster new.fasta --out reference", "is not empty"),
        ("cluster new.fasta --counts cohort.count_table --out no", "must name the same sequences"),
        ("cluster --out no", "give either"),
        ("fit short.fasta --reference reference --out no", "4 columns and the reference's have 110"),
        ("fit new.fasta --reference . --out no", "Give the folder"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written_or_lost(command, message):
    Path("short.fasta").write_text(">a\nACGT\n")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert message in run(f"otu {command}", False).stderr
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def risks(folder, samples="patients.csv"):
    done = run(f"score {folder}/otus.shared --samples {samples} --registry models --model example-otus --json")
    return json_lines(done.stdout)


@pytest.mark.slow
def test_a_model_scores_what_was_fitted_to_its_reference_and_nothing_else(digest):
    run("train recipe.toml --registry models --quick")
    run("otu fit new.fasta --reference reference --out closed")
    run("otu fit new.fasta --reference reference --out open --open")
    for folder in ("closed", "open"):
        sick, well, foreign = risks(folder)
        assert (sick["label"], well["label"], foreign["status"]) == ("dysbiotic", "balanced", "abstained")
        assert "too little of the profile" in foreign["reason"]
    run("otu cluster cohort.fasta --out alike --cutoff 0.031")
    run("otu fit new.fasta --reference alike --out elsewhere")
    assert table("elsewhere").equals(table("closed"))
    assert [(risk["status"], digest in risk["reason"]) for risk in risks("elsewhere")] == [("abstained", True)] * 3


@pytest.mark.slow
def test_held_out_mice_of_the_miseq_sample_get_the_right_risks(samples):
    sequences = read_fasta(samples / "sequences/aligned.fasta")
    counts = read_counts(samples / "sequences/aligned.count_table", "")
    reads = pd.crosstab(counts.sequence, counts.sample, counts.reads, aggfunc="sum").fillna(0).astype(int)
    reads = reads.set_axis(counts.names).set_axis(counts.samples, axis=1)
    age = {sample: "late" if int(sample[3:]) > 100 else "early" for sample in counts.samples}
    held_out = counts.samples[::4]
    for stem, part in (("mice", reads.drop(columns=held_out)), ("held", reads[held_out])):
        part = part[part.any(axis=1)]
        write_fasta(Path(f"{stem}.fasta"), part.index, [sequences[name] for name in part.index])
        part.assign(total=part.sum(axis=1))[["total", *part]].to_csv(
            f"{stem}.count_table", sep="\t", index_label="name"
        )
    write_rows(Path("samples.csv"), [("sample_id", "label"), *(one for one in age.items() if one[0] not in held_out)])
    write_rows(
        Path("held.csv"),
        [("sample_id", "patient_id", "collected_at"), *((s, s, "2026-03-01T08:00Z") for s in held_out)],
    )
    recipe = Path("recipe.toml").read_text().replace("dysbiotic", "late").replace("reference/", "mice/")
    Path("recipe.toml").write_text(re.sub("(covariates|synthetic) = .*", "", recipe))
    run("otu cluster mice.fasta --out mice")
    run("train recipe.toml --registry models --quick --promote")
    run("otu fit held.fasta --reference mice --out held")
    assert {risk["patient_id"]: risk["label"] for risk in risks("held", "held.csv")} == {s: age[s] for s in held_out}
