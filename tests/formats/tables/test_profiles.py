import csv
import json

import pytest

from cdrisk.contracts.errors import Reason
from cdrisk.formats.profiles.load import read_profile_table
from tests.formats.tables.reading import decoded, observations, profiles, refusal, source, workbook

EXPECTED = {"S1": {"g__Bacteroides": 1200, "g__Blautia": 30}, "S2": {"g__Blautia": 45}}
SHARED = "label\tGroup\tnumOtus\tOtu1\tOtu2\tOtu3\n0.03\tS1\t3\t1000\t200\t30\n0.03\tS2\t3\t0\t0\t45\n"
GENERA = {"Otu1": "Bacteroides", "Otu2": "Bacteroides", "Otu3": "Blautia"}
TAXONOMY = "OTU\tSize\tTaxonomy\n" + "".join(
    f"{otu}\t9\tBacteria(100);P(100);C(100);O(100);F(100);{genus}(99);\n" for otu, genus in GENERA.items()
)
BIOM = {
    "rows": [{"id": n, "metadata": {"taxonomy": ["k__Bacteria", f"g__{n}"]}} for n in ("Bacteroides", "Blautia")],
    "columns": [{"id": "S1"}, {"id": "S2"}],
}
LAYOUTS = {
    "samples as rows": "sample_id,Bacteroides,Blautia\nS1,1200,30\nS2,0,45\n",
    "with notes, ages and totals": "Notes,Blautia,age,Bacteroides,Total,Sample\nx,30,71,1200,1230,S1\n,45,8,0,45,S2\n",
    "samples as columns": "Counts\n\nGenus;S1;S2\nBacteroides;1.200,0;0\nBlautia;30;45\nTotal;1230;45\n",
    "R's write.csv": '"","Bacteroides","Blautia"\n"S1",1200,30\n"S2",0,45\n',
    "R's write.table": "S1\tS2\nBacteroides\t1200\t0\nBlautia\t30\t45\n",
    "long": "Sample,Taxon,Abundance\nS1,Bacteroides,1200\nS1,Blautia,30\nS2,Blautia,45\n",
    "a column a rank": "ASV,Kingdom,Genus,S1,S2\nASV1,Bacteria,Bacteroides,1200,0\nASV2,Bacteria,Blautia,30,45\n",
    "QIIME with lineages": "# Constructed from biom file\n#OTU ID\tS1\tS2\ttaxonomy\n"
    "11\t1200.0\t0.0\tk__Bacteria; g__Bacteroides\n12\t30.0\t45.0\tk__Bacteria; g__Blautia\n",
    "subtotals": "taxon,S1,S2\nk__Bacteria,1230,45\nk__Bacteria;g__Bacteroides,1200,0\nk__Bacteria;g__Blautia,30,45\n",
    "two ranks": "sample,k__Bacteria,g__Bacteroides,g__Blautia\nS1,1230,1200,30\nS2,45,0,45\n",
    "sparse BIOM": json.dumps(BIOM | {"matrix_type": "sparse", "data": [[0, 0, 1200], [1, 0, 30], [1, 1, 45]]}),
    "dense BIOM": json.dumps(BIOM | {"matrix_type": "dense", "data": [[1200, 0], [30, 45]]}, indent=1),
    "a number among the names": "name\tS1\tS2\n-1\t0\t0\nBacteroides\t1200\t0\nBlautia\t30\t45\n",
    "a workbook": workbook(A=[["Sample", "Bacteroides", "Blautia"], ["S1", 1200, 30], ["S2", 0, 45]]),
}


def abundances(content, **options):
    return {sample: profile.abundances for sample, profile in profiles(content, **options).items()}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_profiles(layout):
    assert abundances(LAYOUTS[layout]) == EXPECTED


def test_otus_need_their_own_taxonomy():
    assert abundances(SHARED, taxonomy=TAXONOMY) == EXPECTED
    assert "--taxonomy" in refusal(SHARED).message
    assert "not in the taxonomy" in refusal(SHARED, taxonomy=TAXONOMY.replace("Otu3", "Otu4")).message


def test_numbered_otus_take_only_a_neighbour_of_their_own_name(tmp_path):
    (table := tmp_path / "run1.shared").write_text(SHARED)
    (tmp_path / "run2.cons.taxonomy").write_text(TAXONOMY)
    assert "--taxonomy" in refusal(table).message
    (tmp_path / "run1.0.03.cons.taxonomy").write_text(TAXONOMY)
    assert abundances(table) == EXPECTED


def test_of_several_cutoffs_the_usual_one_is_read():
    assert abundances(SHARED + "0.05\tS1\t2\t1200\t30\n", taxonomy=TAXONOMY) == EXPECTED


def test_mothurs_table_of_asvs_is_read_as_its_table_of_otus_is():
    shared = SHARED.replace("numOtus", "numASVs").replace("Otu", "ASV").replace("0.03", "ASV")
    assert abundances(shared, taxonomy=TAXONOMY.replace("Otu", "ASV")) == EXPECTED


@pytest.mark.parametrize("header", ["", "taxon\tS1\n", "# motus version 2\n#consensus_taxonomy\tS1\n"])
@pytest.mark.parametrize("unassigned", ["-1", "unassigned"])
def test_unassigned_reads_may_come_first(header, unassigned):
    table = f"{header}{unassigned}\t70\nBlautia obeum\t30\nDorea longicatena\t5\n"
    expected = {"unclassified": 70, "g__Blautia;s__Blautia_obeum": 30, "g__Dorea;s__Dorea_longicatena": 5}
    assert abundances(table, name="S1.tsv") == {"S1": expected}


def test_krakenuniq_counts_each_read_once():
    rows = [
        "%,reads,taxReads,kmers,dup,cov,taxID,rank,taxName",
        "10,100,100,900,1.1,NA,0,no rank,unclassified",
        "90,900,0,800,1.2,3.5e-05,2,superkingdom,  Bacteria",
        "90,900,300,700,1.2,0.01,572511,genus,    Blautia",
        "60,600,500,600,1.2,0.01,40520,species,      Blautia obeum",
        "10,100,100,500,1.2,0.01,411459,strain,        Blautia obeum X1",
    ]
    report = "# KrakenUniq v1.0.4\n# CL:krakenuniq\n\n" + "\n".join(rows).replace(",", "\t")
    profile = profiles(report, name="S1.txt")["S1"]
    assert profile.method == "kraken"
    assert profile.abundances == {"unclassified": 100, "g__Blautia": 300, "g__Blautia;s__Blautia_obeum": 600}


def as_biom(ids, lineages):
    rows = [{"id": name, "metadata": {"taxonomy": lineage}} for name, lineage in zip(ids, lineages, strict=True)]
    return json.dumps({"rows": rows, "columns": [{"id": "S1"}], "matrix_type": "dense", "data": [[9], [8]]})


def as_qiime(ids, lineages):
    return "#OTU ID\tS1\ttaxonomy\n" + "".join(f"{n}\t9\t{one}\n" for n, one in zip(ids, lineages, strict=True))


@pytest.mark.parametrize("written", [as_biom, as_qiime])
@pytest.mark.parametrize(
    ("ids", "second_genus", "method"),
    [
        (["OTU_1", "OTU_2"], "Dorea", "16s"),
        (["0a" * 16, "1b" * 16], "Dorea", "16s"),
        (["4401", "4402"], "Blautia", "16s"),
        (["572511", "189330"], "Dorea", "unknown"),
        (["Blautia", "Dorea"], "Dorea", "unknown"),
        (["ref_mOTU_1", "ref_mOTU_2"], "Blautia", "unknown"),
        (["bin.1", "bin.2"], "Blautia", "unknown"),
    ],
)
def test_only_otus_and_asvs_show_that_a_table_is_16s(written, ids, second_genus, method):
    table = written(ids, ["k__Bacteria; g__Blautia", f"k__Bacteria; g__{second_genus}"])
    assert profiles(table)["S1"].method == method
    assert profiles(table, method="shotgun")["S1"].method == "shotgun"


def test_a_taxonomy_beside_a_table_does_not_make_it_16s():
    taxonomy = "Feature ID\tTaxon\nG001\tg__Blautia\nG002\tg__Dorea\n"
    assert profiles("#OTU ID\tS1\nG001\t9\nG002\t8\n", taxonomy=taxonomy)["S1"].method == "unknown"


def test_dada2s_sequences_find_their_taxa():
    one, two = "ACGT" * 20, "TTGA" * 20
    taxonomy = f'"","Kingdom","Genus"\n"{one}","Bacteria","Bacteroides"\n"{two}","Bacteria","Blautia"\n'
    assert abundances(f'"","{one}","{two}"\n"S1",1200,30\n"S2",0,45\n', taxonomy=taxonomy) == EXPECTED


def test_a_fitted_table_is_keyed_by_the_otus_of_its_reference():
    profile = profiles(SHARED.replace("0.03", "ref-0123456789abcdef"))["S2"]
    assert (profile.reference, profile.abundances) == ("ref-0123456789abcdef", {"Otu3": 45})


@pytest.mark.parametrize(
    ("header", "method"),
    [
        ("#SampleID\tMetaphlan2_Analysis\n", "metaphlan2"),
        ("#mpa_v296_CHOCOPhlAn_201901\n#SampleID\tMetaphlan2_Analysis\n", "metaphlan3"),
        ("#mpa_vJan21_CHOCOPhlAnSGB_202103\n#clade_name\trelative_abundance\n", "metaphlan4"),
        ("", "unknown"),
    ],
)
def test_metaphlans_version_is_read_and_never_guessed(header, method):
    sheet = "sample,patient_id,date\nS1,P1,2026-03-01\n"
    table = header + "k__Bacteria\t100.0\nk__Bacteria|g__Blautia\t100.0\n"
    profile = profiles(table, name="S1_profile.txt", sheet=sheet)["P1"]
    assert (profile.method, profile.abundances) == (method, {"g__Blautia": 100})


@pytest.mark.parametrize("cell", ["", "n/a", "-3", "true", "1,2"])
def test_an_unreadable_abundance_makes_its_sample_alone_unusable(cell):
    found = decoded(LAYOUTS["samples as rows"].replace("1200", cell))
    assert [problem.where for problem in found.refusals] == ["line 2"]
    assert {who: one.profile.abundances for who, one in observations(found) if one.profile.abundances} == {
        "S2": EXPECTED["S2"]
    }


def test_counts_that_may_have_thousands_are_refused():
    assert refusal("Sample;Bacteroides;Blautia\nS1;1.200;30\n").reason == Reason.AMBIGUOUS


def test_patients_and_results_may_stand_beside_the_taxa():
    found = decoded("MRN,Date,WBC (/uL),Bacteroides,Blautia\nA,2026-03-01,9000,1200,30\n")
    [(_, profile), (who, wbc)] = observations(found)
    assert (profile.profile.abundances, who, wbc.value) == (EXPECTED["S1"], "A", 9)


def test_two_runs_of_one_sample_do_not_share_an_event_id():
    table = LAYOUTS["samples as rows"]
    runs = (table, table.replace("1200", "1201"), table.replace("Blautia", "Dorea"))
    assert len({decoded(run).updates[0].event_id for run in runs}) == 3


# Each line gives a file's method, its number of samples, and the total of the first.
PUBLIC = {
    "biom/biom1_json_humanization.biom": ("16s", 27, 37394),
    "biom/biom1_json_spec_example.biom": ("16s", 6, 7),
    "biom/biom2_hdf5_spec_example.biom": ("16s", 6, 7),
    "biom/biom2_hdf5_species.biom": ("unknown", 25, 100),
    "dada2/ASV_table.tsv": ("16s", 1, 20753),
    "kraken_bracken/M0018M_3_month.krak.report": ("kraken", 1, 10000),
    "kraken_bracken/M0018M_3_month.krak.report.bracken": ("bracken", 1, 6135),
    "kraken_bracken/M0018M_3_month.krak_bracken_species.report": ("kraken", 1, 6135),
    "kraken_bracken/metagenome-with-minimizers.kreport.txt": ("kraken", 1, 100),
    "metaphlan/mpa2_SRS011061.txt": ("metaphlan2", 1, 100),
    "metaphlan/mpa2_SRS014459_tutorial.txt": ("metaphlan2", 1, 100),
    "metaphlan/mpa3_SRR1761667.txt": ("metaphlan3", 1, 100),
    "metaphlan/mpa3_merged.txt": ("metaphlan3", 6, 100),
    "metaphlan/mpa4_merged.txt": ("metaphlan4", 6, 100),
    "qiime2/feature-table.tsv": ("16s", 34, None),
    "qiime2/rel-table-6.tsv": ("unknown", 1, 1),
    "qiime2/table.qza": ("16s", 34, None),
}


@pytest.mark.parametrize("name", PUBLIC)
@pytest.mark.slow
def test_a_public_export_counts_each_read_once(samples, name):
    method, count, total = PUBLIC[name]
    found = list(profiles(samples / "profiles" / name).values())
    assert (found[0].method, len(found)) == (method, count)
    assert total is None or sum(found[0].abundances.values()) == pytest.approx(total, rel=1e-3)


def test_the_other_public_files_are_refused_for_want_of_their_counterpart(samples):
    others = [p for p in (samples / "profiles").glob("*/*") if f"{p.parent.name}/{p.name}" not in PUBLIC]
    assert len(others) == 4
    assert all("--taxonomy" in refusal(path).message for path in others)


def test_a_kraken_genus_has_the_reads_that_the_report_gives_its_clade(samples):
    path = samples / "profiles/kraken_bracken/M0018M_3_month.krak.report"
    rows = csv.reader(path.read_text().splitlines(), delimiter="\t")
    [clade] = [int(row[1]) for row in rows if row[5].strip() == "Bacteroides"]
    [found] = abundances(path).values()
    assert sum(reads for name, reads in found.items() if name.split(";")[0] == "g__Bacteroides") == clade


def test_a_qiime_table_agrees_with_a_plain_reading(samples):
    path = samples / "profiles/qiime2/feature-table.tsv"
    _, header, *rows = csv.reader(path.read_text().splitlines(), delimiter="\t")
    table = read_profile_table(source(path))
    assert table.samples == header[1:]
    assert table.amounts.T.tolist() == [list(map(float, row[1:])) for row in rows]


LONG_ROWS = "S1,Bacteroides,1200\nS1,Blautia,30\nS2,Bacteroides,0\nS2,Blautia,45\n"


def test_the_samples_of_a_long_table_are_never_added_up():
    found = profiles("accession,taxon,abundance\n" + LONG_ROWS)
    assert {name: profile.abundances for name, profile in found.items()} == EXPECTED
    assert "several samples" in refusal("library,taxon,abundance\n" + LONG_ROWS).message


def test_a_long_table_may_name_its_patients_and_times():
    rows = "".join(f"P{row[1]},2026-03-0{row[1]},{row}\n" for row in LONG_ROWS.splitlines())
    table = "mrn,collected,sample,taxon,abundance\n" + rows
    found = [(who, one.specimen, one.collected_at.day) for who, one in observations(decoded(table))]
    assert found == [("P1", "S1", 1), ("P2", "S2", 2)]
    assert refusal(table.replace("P1", "P9", 1)).where == "line 3"


def test_a_profile_that_lacks_its_patient_does_not_start_a_chart_of_its_own():
    found = decoded("mrn,collected,sample,Bacteroides,Blautia\nP1,2026-03-01,S1,1,2\n,2026-03-01,S2,1,2\n")
    assert [who for who, _ in observations(found)] == ["P1"]
    assert [(one.where, one.reason) for one in found.refusals] == [("line 3", Reason.NO_PATIENT)]
