"""One made-up stool gets one answer from each shipped model, whichever database named its taxa."""

import random
from collections import Counter, defaultdict
from itertools import accumulate

import pytest
from click.testing import CliRunner

from cdrisk.cli.main import cdrisk
from cdrisk.inputs.profile.taxonomy import short_lineage, taxon_at
from cdrisk.models.registry import Registry
from tests.support import event, json_lines, write_events

# A row is one taxon under RDP, SILVA 138, NCBI, GTDB and Greengenes2. An empty cell repeats the one before it.
GENERA = """
Bacteroides | | | | g__Bacteroides_H
Bacteroides | | Phocaeicola vulgatus | g__Phocaeicola | g__Phocaeicola_A_858004;s__Phocaeicola_A_858004 vulgatus
Parabacteroides | | | | g__Parabacteroides_B_862066
Prevotella | Prevotella_9 | Segatella copri | g__Prevotella |
Enterococcus | | Enterococcus faecium | Enterococcus_B faecium | g__Enterococcus_H_360604
Lactobacillus | HT002 | Limosilactobacillus | g__Limosilactobacillus |
Actinomyces | | Schaalia odontolytica | g__Pauljensenia |
Escherichia/Shigella | Escherichia-Shigella | Escherichia coli | s__Escherichia coli_D | g__Escherichia_710834
Clostridioides | | Clostridioides difficile | g__Clostridioides | g__Clostridioides_A
Clostridium_sensu_stricto | Clostridium sensu stricto 1 | Clostridium perfringens | g__Clostridium_P | g__Clostridium_T
Clostridium_XlVa | Lachnoclostridium | Enterocloster bolteae | g__Clostridium_M | g__Enterocloster
Clostridium_XlVa | Lachnoclostridium | [Clostridium] symbiosum | g__Clostridium_Q | g__Clostridium_Q_135822
Clostridium_XVIII | Erysipelatoclostridium | Thomasclavelia ramosa | g__Thomasclavelia | g__Erysipelatoclostridium
Ruminococcus2 | [Ruminococcus]_gnavus_group | [Ruminococcus] gnavus | g__Ruminococcus_B |
Ruminococcus2 | [Ruminococcus] torques group | Ruminococcus lactaris | Mediterraneibacter | Mediterraneibacter_A_155507
Ruminococcus | | Ruminococcus bromii | g__Ruminococcus_E | g__Ruminococcus_C_58660
Agathobacter | | f__Lachnospiraceae;s__[Eubacterium] rectale | Agathobacter rectalis | g__Agathobacter_164117
Anaerobutyricum | [Eubacterium]_hallii_group | [Eubacterium] hallii | g__Eubacterium_E | g__Anaerobutyricum
Lachnospira | [Eubacterium]_eligens_group | [Eubacterium] eligens | g__Lachnospira |
Blautia | | Blautia wexlerae | Blautia_A wexlerae | Blautia_A_141781 wexlerae
Subdoligranulum | | Subdoligranulum variabile | g__Gemmiger | g__Gemmiger_A_73129
Faecalibacillus | Erysipelotrichaceae_UCG-003 | Faecalibacillus | |
Erysipelotrichaceae_unclassified | [Clostridium]_innocuum_group | [Clostridium] innocuum | g__Clostridium_AQ |
Lachnospiraceae_unclassified | [Eubacterium]_ventriosum_group | Eubacterium ventriosum | g__Eubacterium_G |
Lachnospiraceae_unclassified | Lachnospiraceae_ND3007_group | Lachnospiraceae bacterium | f__Lachnospiraceae;g__COE1 |
Ruminococcaceae_unclassified | UCG-005 | f__Oscillospiraceae | f__Acutalibacteraceae;g__UBA1417 | Oscillospiraceae_88309
Peptostreptococcaceae_unclassified | f__Peptostreptococcaceae;g__uncultured | | | f__Peptostreptococcaceae_256921;g__
Clostridiales_unclassified | Peptostreptococcales-Tissierellales | Eubacteriales | o__Oscillospirales | Lachnospirales
Firmicutes_unclassified | p__Firmicutes | Bacillota | p__Firmicutes_A | p__Bacillota_A_368345
"""
# The same under MetaPhlAn 2, NCBI, GTDB and Greengenes2.
SPECIES = """
Bacteroides_vulgatus | Phocaeicola vulgatus | | Phocaeicola_A_858004 vulgatus
Prevotella_copri | Segatella copri | Prevotella copri_A |
Eubacterium_rectale | [Eubacterium] rectale | Agathobacter rectalis | Agathobacter_164117 rectalis
Faecalibacterium_prausnitzii | | Faecalibacterium prausnitzii_C | Faecalibacterium prausnitzii_C_71351
Ruminococcus_gnavus | Mediterraneibacter gnavus | Ruminococcus_B gnavus |
Clostridium_bolteae | Enterocloster bolteae | Clostridium_M bolteae | Enterocloster bolteae
Clostridium_hathewayi | Hungatella hathewayi | | Hungatella_A_127239 hathewayi_A
Clostridium_ramosum | Thomasclavelia ramosa | | Erysipelatoclostridium ramosum
"""
MODELS = {
    "cdi-severity": (GENERA, "16s"),
    "cdi-severity-fused": (GENERA, "16s"),
    "cdi-diagnosis": (GENERA, "16s"),
    "cdi-diagnosis-formula": (GENERA, "16s"),
    "cdi-diagnosis-immune": (GENERA, "16s"),
    "gut-health": (SPECIES, "metaphlan2"),
    "gut-health-linear": (SPECIES, "metaphlan2"),
}
STOOLS = 20


def inputs_of(model, kind):
    return [spec for spec in Registry().load(model, "1").manifest.inputs if spec.kind == kind]


def rows_of(table):
    rows = [[cell.strip() for cell in line.split("|")] for line in table.strip().splitlines()]
    return [list(accumulate(row, lambda before, cell: cell or before)) for row in rows]


@pytest.mark.parametrize(("level", "table"), [("genus", GENERA), ("species", SPECIES)], ids=["genus", "species"])
def test_each_databases_name_is_the_same_feature(level, table):
    for row in rows_of(table):
        assert {taxon_at(level, short_lineage(name)) for name in row} == {taxon_at(level, row[0])}, row


@pytest.mark.parametrize("model", MODELS)
def test_each_taxon_of_a_released_model_can_still_be_counted(model):
    [spec] = inputs_of(model, "profile")
    prefix = "s__" if spec.level == "species" else ""
    assert [taxon_at(spec.level, prefix + taxon) for taxon in spec.taxa] == list(spec.taxa)


@pytest.mark.parametrize("model", MODELS)
def test_renaming_a_stools_taxa_changes_no_answer(tmp_path, model):
    (table, method), chance, events = MODELS[model], random.Random(10), []
    rows = rows_of(table)
    labs = [{"analyte": spec.analyte, "value": 5, "unit": spec.unit} for spec in inputs_of(model, "lab")]
    for stool in range(STOOLS):
        reads = [(200 + int(chance.lognormvariate(5, 2))) * (chance.random() < 0.7) for _ in rows]
        # Bacteroides is most of many stools, and keeps this one within what every model knows.
        reads[0] += sum(reads)
        namings = [*zip(*rows, strict=True), [chance.choice(row) for row in rows]]
        for database, names in enumerate(namings):
            abundances = Counter()
            for name, count in zip(names, reads, strict=True):
                abundances[name] += count
            one = event(f"{stool}-{database}", cdiff_naat="positive")
            one["results"] += labs
            events.append(one | {"profile": {"method": method, "abundances": abundances}})
    path = write_events(tmp_path / "stools.jsonl", events)
    risks = json_lines(CliRunner().invoke(cdrisk, ["score", str(path), "--model", model, "--json"]).stdout)
    answers = defaultdict(set)
    for risk in risks:
        answers[risk["patient_id"].partition("-")[0]].add((risk["status"], risk["label"], risk["score"]))
    assert len(risks) == len(events)
    assert [len(found) for found in answers.values()] == [1] * STOOLS
    # Answers that were all alike, as abstentions are, would show nothing.
    assert len(set.union(*answers.values())) > 3
