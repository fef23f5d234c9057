import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdrisk.inputs.profile.taxonomy import short_lineage, taxon_at

SPELLINGS = {
    "Clostridioides": [
        "Bacteria(100);Firmicutes(100);Clostridia(100);Clostridiales(100);Peptostreptococcaceae(99);Clostridium_XI(98);",
        "d__Bacteria; p__Firmicutes; c__Clostridia; o__Eubacteriales; f__Peptostreptococcaceae; g__Clostridioides",
        "k__Bacteria|f__Peptostreptococcaceae|g__Peptostreptococcaceae_noname|s__Clostridium_difficile",
        "Clostridioides difficile",
        "Clostridioides_A difficile",
        "f__Peptostreptococcaceae; g__[Clostridium]; s__difficile",
        "cellular organisms;Bacteria;Terrabacteria group;Bacillota;Clostridia;O;Peptostreptococcaceae;Clostridioides",
    ],
    "Bacteroides": ["Phocaeicola", "f__Bacteroidaceae;g__Bacteroides", "bacteroides", "Phocaeicola vulgatus"],
    "Enterobacteriaceae": ["Escherichia-Shigella", "g__Klebsiella", "Enterobacteriaceae_unclassified"],
    "Mediterraneibacter": ["[Ruminococcus]_gnavus_group", "Ruminococcus2", "s__Ruminococcus_gnavus"],
    "Lachnospiraceae_unclassified": [
        "f__Lachnospiraceae;g__",
        "f__Lachnospiraceae;g__GGB3571",
        "f__Lachnospiraceae;g__CAG-45",
        "Lachnospiraceae NK4A136 group",
    ],
    "Massilimicrobiota": ["Massilimicrobiota", "g__Massilimicrobiota"],
    "Peptostreptococcaceae_unclassified": [
        "Bacteria;Firmicutes;Clostridia;Clostridiales;Peptostreptococcaceae;Peptostreptococcaceae_ge(100);",
        "Bacteria; Bacillati; Bacillota; Clostridia; Peptostreptococcales; Peptostreptococcaceae",
        "d__Bacteria;p__Firmicutes_A;c__Clostridia_258483;o__Peptostreptococcales;f__Peptostreptococcaceae_256921;__",
        "f__Peptostreptococcaceae;g__uncultured;s__uncultured_bacterium",
        "f__Peptostreptococcaceae;g__Incertae_Sedis",
        "f__Peptostreptococcaceae;g__Peptostreptococcaceae",
        "f__Peptostreptococcaceae;g__[Clostridium];s__",
        "f__Peptostreptococcaceae_256921;g__CCUG-7971",
        "Peptostreptococcaceae;Other",
        "g__Peptostreptococcaceae_noname",
        "g__unclassified_Peptostreptococcaceae",
        "Peptostreptococcaceae_256921",
        "Peptostreptococcaceae_incertae_sedis",
        "Peptostreptococcaceae Family",
        "Peptostreptococcaceae bacterium VA2",
        "Unclassified Peptostreptococcaceae_256921",
        "uncultured Peptostreptococcaceae bacterium",
    ],
}


@pytest.mark.parametrize("genus", SPELLINGS)
def test_every_pipelines_name_for_a_genus_is_one_feature(genus):
    assert {taxon_at("genus", short_lineage(name)) for name in SPELLINGS[genus]} == {genus}


@pytest.mark.parametrize(
    ("stored", "genus"),
    [
        ("g__Blautia_A_141781;s__Blautia_A_141781_wexlerae", "Blautia"),
        ("s__Ruminococcus_B_gnavus", "Mediterraneibacter"),
        ("g__Blautia_A_wexlerae", "Blautia"),
        ("g__Blautia_sp900120295", "Blautia"),
        ("g__Ucg-002", "Ruminococcaceae_unclassified"),
        ("g__Eubacterium_ventriosum_group", "Lachnospiraceae_unclassified"),
        ("g__Peptostreptococcaceae_256921", "Peptostreptococcaceae_unclassified"),
        ("p__Massilimicrobiota", "Massilimicrobiota"),
    ],
)
def test_a_name_in_a_chart_of_version_0_2_has_its_genus(stored, genus):
    assert taxon_at("genus", stored) == genus


def test_the_numbers_of_a_strain_are_no_suffix():
    names = ["Clostridium_sp_12345", "Streptococcus_phage_20617", "Erysipelotrichaceae_bacterium_21_3"]
    assert [taxon_at("species", f"s__{name}") for name in names] == names


def test_a_species_whose_name_starts_small_keeps_it():
    assert taxon_at("species", "s__butyrate_producing_bacterium_SS3_4") == "butyrate_producing_bacterium_SS3_4"
    assert taxon_at("species", "g__Bacteroides;s__fragilis") == "Bacteroides_fragilis"


@given(
    st.lists(st.sampled_from(["g__", "s__", "D_5__", ";", "|", "Blautia", "_", "coli", " ", "(99)", "["]), max_size=9)
)
def test_any_text_has_a_name_at_each_level(parts):
    assert all(taxon_at(level, "".join(parts)) for level in ("genus", "species"))
