"""Taxa that databases name differently, pooled under one name so that a model can move between them.

The pooled names are those of the shipped models' cohorts: RDP's for genera, and MetaPhlAn 2's for species.
Released models cannot change, so two names that one of those cohorts tells apart must never be pooled.
Names are written with `_` for a space, hyphen, point or slash, and without brackets.
"""

# The species of these genera kept their epithets when they were split off.
_SPLITS = {
    "Bacteroides": "Phocaeicola",
    "Prevotella": "Segatella Hoylesella Leyella Hallella Xylanibacter Palleniella",
    "Lactobacillus": """Lacticaseibacillus Lactiplantibacillus Latilactobacillus Lentilactobacillus
        Levilactobacillus Ligilactobacillus Limosilactobacillus Companilactobacillus Liquorilactobacillus
        Loigolactobacillus Paucilactobacillus Furfurilactobacillus Secundilactobacillus Lapidilactobacillus
        Amylolactobacillus Apilactobacillus Bombilactobacillus""",
    "Actinomyces": "Schaalia Pauljensenia",
}

# A species is listed, by its pooled name, where that name or some database puts it in another genus.
_GENERA = {
    "Agathobacter": "Eubacterium_rectale Eubacterium_rectale_group",
    "Anaerobutyricum": "Eubacterium_E Eubacterium_hallii Eubacterium_hallii_group",
    "Anaerostipes": "Eubacterium_hadrum",
    "Atopobium": "Lancefieldella",
    "Blautia": "Ruminococcus_obeum",
    "Clostridioides": "Peptoclostridium Clostridium_XI Clostridium_difficile",
    "Clostridium": "Clostridium_sensu_stricto Clostridium_perfringens Clostridium_leptum",
    "Clostridium_XlVa": """Clostridium_XIVa Lachnoclostridium Enterocloster Otoolea Clostridium_M Clostridium_Q
        Clostridium_AP Clostridium_aldenense Clostridium_asparagiforme Clostridium_bolteae Clostridium_citroniae
        Clostridium_clostridioforme Clostridium_hylemonae Clostridium_lavalense Clostridium_scindens
        Clostridium_symbiosum""",
    "Clostridium_XlVb": "Clostridium_XIVb",
    "Clostridium_XVIII": """Erysipelatoclostridium Thomasclavelia Clostridium_cocleatum Clostridium_ramosum
        Clostridium_saccharogumia Clostridium_spiroforme""",
    "Coprococcus": "Allocoprococcus Coprococcus_comes",
    "Cutibacterium": "Propionibacterium_acnes Propionibacterium_avidum Propionibacterium_granulosum",
    "Faecalibacillus": "Erysipelotrichaceae_UCG_003",
    "Faecalicatena": "Eubacterium_fissicatena_group",
    "Holdemanella": "Eubacterium_biforme",
    "Hungatella": "Clostridium_hathewayi",
    "Intestinibacter": "Clostridium_bartlettii",
    "Lachnospira": "Eubacterium_eligens Eubacterium_eligens_group",
    "Lactobacillus": "HT002",
    "Mediterraneibacter": """Ruminococcus2 Ruminococcus_B Ruminococcus_gnavus_group Ruminococcus_torques_group
        Ruminococcus_faecis Ruminococcus_gnavus Ruminococcus_lactaris Ruminococcus_torques""",
    "Paeniclostridium": "Clostridium_sordellii",
    "Paraclostridium": "Clostridium_bifermentans",
    "Peptacetobacter": "Clostridium_hiranonis",
    "Ruminococcus": "Hominimerdicola Ruminococcoides",
    "Subdoligranulum": "Gemmiger",
    "Terrisporobacter": "Clostridium_glycolicum",
    "Tyzzerella": "Clostridium_nexile",
}

# Besides synonyms, each has the groups that it holds and that RDP gives no genus.
_HIGHER_TAXA = {
    # Short 16S reads cannot tell these genera apart.
    "Enterobacteriaceae": """Escherichia Shigella Escherichia_Shigella Klebsiella Enterobacter Citrobacter Salmonella
        Raoultella Kluyvera Cronobacter Leclercia Lelliottia Kosakonia Pluralibacter Pseudescherichia
        Pseudocitrobacter Atlantibacter Buttiauxella Cedecea Franconibacter Metakosakonia Phytobacter Siccibacter
        Trabulsiella Yokenella""",
    "Erysipelotrichaceae": """Coprobacillaceae Erysipelatoclostridiaceae Turicibacteraceae Clostridium_AQ
        Clostridium_innocuum Clostridium_innocuum_group""",
    "Lachnospiraceae": """Anaerotignaceae Bacteroides_F Bacteroides_pectinophilus Bacteroides_pectinophilus_group
        Clostridium_N Eubacterium_F Eubacterium_G Eubacterium_I Eubacterium_J Eubacterium_oxidoreducens_group
        Eubacterium_ramulus Eubacterium_ruminantium Eubacterium_ruminantium_group Eubacterium_ventriosum
        Eubacterium_ventriosum_group Eubacterium_xylanophilum Eubacterium_xylanophilum_group Ruminococcus_G
        Ruminococcus_gauvreauii Ruminococcus_gauvreauii_group CAG_56 GCA_900066575""",
    "Muribaculaceae": "S24_7",
    "Ruminococcaceae": """Oscillospiraceae Acutalibacteraceae Butyricicoccaceae Eubacterium_R
        Eubacterium_coprostanoligenes Eubacterium_coprostanoligenes_group Eubacterium_siraeum
        Eubacterium_siraeum_group Ruminiclostridium_E Clostridium_methylpentosum Clostridium_methylpentosum_group
        NK4A214_group UCG_002 UCG_003 UCG_005 UCG_010 CAG_83 ER4""",
    "Veillonellaceae": "Dialisteraceae Megasphaeraceae",
    "Burkholderiales": "Betaproteobacteriales",
    "Clostridiales": """Eubacteriales Christensenellales Lachnospirales Monoglobales Oscillospirales
        Peptostreptococcales Tissierellales Anaerovoracaceae Clostridia_UCG_014 Clostridia_vadinBB60_group
        Family_XIII_AD3011_group Family_XIII_UCG_001 Eubacterium_brachy_group Eubacterium_nodatum_group""",
    "Enterobacteriales": "Enterobacterales",
    "Rhizobiales": "Hyphomicrobiales",
    "Actinobacteria": "Actinobacteriota Actinomycetota Actinomycetia Actinomycetes",
    "Bacteroidetes": "Bacteroidota",
    "Firmicutes": "Bacillota",
    "Fusobacteria": "Fusobacteriota",
    "Proteobacteria": "Pseudomonadota Campilobacterota Campylobacterota Desulfobacterota Thermodesulfobacteriota",
    "Verrucomicrobia": "Verrucomicrobiota",
}

_SPECIES = {
    "Actinomyces_odontolyticus": "Schaalia_odontolytica Pauljensenia_odontolytica",
    "Atopobium_parvulum": "Lancefieldella_parvula Lancefieldella_parvulum",
    "Atopobium_rimae": "Lancefieldella_rimae",
    "Clostridium_asparagiforme": "Enterocloster_asparagiformis",
    "Clostridium_bartlettii": "Intestinibacter_bartlettii",
    "Clostridium_bifermentans": "Paraclostridium_bifermentans",
    "Clostridium_bolteae": "Enterocloster_bolteae",
    "Clostridium_citroniae": "Enterocloster_citroniae",
    "Clostridium_clostridioforme": "Enterocloster_clostridioformis",
    "Clostridium_difficile": "Clostridioides_difficile Peptoclostridium_difficile",
    "Clostridium_glycolicum": "Terrisporobacter_glycolicus",
    "Clostridium_hathewayi": "Hungatella_hathewayi",
    "Clostridium_hiranonis": "Peptacetobacter_hiranonis Peptoclostridium_hiranonis",
    "Clostridium_innocuum": "Erysipelatoclostridium_innocuum",
    "Clostridium_nexile": "Tyzzerella_nexilis Faecalimonas_nexilis",
    "Clostridium_perfringens": "Sarcina_perfringens",
    "Clostridium_ramosum": "Erysipelatoclostridium_ramosum Thomasclavelia_ramosa",
    "Clostridium_scindens": "Dorea_scindens",
    "Clostridium_sordellii": "Paeniclostridium_sordellii Paraclostridium_sordellii",
    "Clostridium_spiroforme": "Erysipelatoclostridium_spiroforme Thomasclavelia_spiroformis",
    "Clostridium_symbiosum": "Otoolea_symbiosa",
    "Coprococcus_comes": "Allocoprococcus_comes Bariatricus_comes",
    "Enterobacter_aerogenes": "Klebsiella_aerogenes",
    "Eubacterium_biforme": "Holdemanella_biformis",
    "Eubacterium_eligens": "Lachnospira_eligens",
    "Eubacterium_hallii": "Anaerobutyricum_hallii",
    "Eubacterium_rectale": "Agathobacter_rectale Agathobacter_rectalis Roseburia_rectalis",
    "Eubacterium_siraeum": "Ruminiclostridium_siraeum",
    "Propionibacterium_acnes": "Cutibacterium_acnes",
    "Ruminococcus_bromii": "Ruminococcoides_bromii",
    "Ruminococcus_gnavus": "Mediterraneibacter_gnavus Faecalicatena_gnavus",
    "Ruminococcus_lactaris": "Mediterraneibacter_lactaris Faecalicatena_lactaris",
    "Ruminococcus_obeum": "Blautia_obeum",
    "Ruminococcus_torques": "Mediterraneibacter_torques Faecalicatena_torques",
    "Subdoligranulum_variabile": "Gemmiger_variabilis Gemmiger_variabile",
}

# Some databases keep an old genus name in a family that it does not belong to.
MISPLACED = {
    ("Erysipelotrichaceae", "Clostridium"): "Erysipelotrichaceae",
    ("Lachnospiraceae", "Clostridium"): "Clostridium_XlVa",
    ("Lachnospiraceae", "Ruminococcus"): "Mediterraneibacter",
    ("Peptostreptococcaceae", "Clostridium"): "Peptostreptococcaceae",
}


def _by_member(*tables: dict[str, str]) -> dict[str, str]:
    return {member: name for pools in tables for name, members in pools.items() for member in members.split()}


SPLIT_FROM = _by_member(_SPLITS)
RENAMED = _by_member(_SPLITS, _GENERA, _HIGHER_TAXA)
RENAMED_SPECIES = _by_member(_SPECIES)
HIGHER_TAXA = frozenset(_HIGHER_TAXA)
