"""This module tells which specimens are not blood, by the same rules in tables, HL7 v2 and FHIR."""

import re
from functools import lru_cache

_CHARACTERS = 1_000
# This is HL7 table 0487 without a patient's own blood, the lines that it is drawn from, and the vague codes.
_TABLE_0487 = """
    ABS ACNE ACNFLD AIRS ALL AMN AMP ANGI ARTC ASP ATTE AUTOA AUTOC AUTP BBL BCYST BIFL BITE BLDCO BLEB BLIST BOIL BON
    BONE BOWL BPU BRN BRSH BRTH BRUS BUB BULLA BX CALC CARBU CBITE CDM CLIPP CNJT COL CONE CSCR CSF CSITE CSMY CST CSVR
    CTP CUR CVM CVPT CYN CYST DBITE DCS DEC DEION DIA DIAF DISCHG DIV DRN DRNG DRNGP DUFL EARW EBRUSH EEYE EFF EFFUS
    EFOD EISO ELT ENVIR EOTH ESOI ESOS ETA ETTP ETTUB EWHI EXG EXS EXUDTE FAW FBLOOD FGA FIB FIST FLD FLT FLU FLUID
    FOLEY FRS FSCLP FUR GAS GASA GASAN GASBR GASD GAST GENL GENV GRAFT GRAFTS GRANU GSOL GSPEC GT GTUBE HAR HBITE HBLUD
    HEMAQ HEMO HERNI HEV HYDC IBITE ICYST IDC IHG ILEO IMP INCI INFIL INS INTRD ISLT IT IUD IVCAT IVFLD IVTIP JEJU
    JNTFLD JP KELOI KIDFLD LAVG LAVGG LAVGP LAVPG LENS1 LENS2 LESN LIQ LIQO LSAC MAHUR MAR MASS MBLD MEC MILK MLK MUCOS
    MUCUS NAIL NASDR NEDL NEPH NGASP NGAST NGS NODUL NSECR ORL PACEM PAFL PCFL PDSIT PDTS PELVA PENIL PERIA PILOC PINS
    PIS PLAN PLB PLC PLR PND POL POPGS POPLG PROST PSC PUNCT PUS PUSFR PUST QC3 RANDU RBITE RECT RECTA RENALC RENC RES
    SAL SCAR SCLV SCROA SECRE SHU SHUNF SHUNT SKBP SKN SMM SMN SNV SPRM SPRP SPRPB SPS SPT SPTC SPTT SPUT1 SPUTIN
    SPUTSP STER STL STONE SUBMA SUBMX SUMP SUP SUTUR SWGZ SWT TASP TEAR TISS TISU TLC TRAC TRANS TSTES TTRA TUMOR TZANC
    UMED UR URC URINB URINC URINM URINN URINP URNS URT USCOP VASTIP VENT VITF VOM WASH WASI WAT WEN WICK WND WNDA WNDD
    WNDE WORM WRT WWA WWO WWT
"""
_TABLE_0487_SYSTEMS = ("HL70487", "HL70070", "/V2-0487", "/V2-0070", "/0487")
# Labs use these for blood tubes too, so they count only where they come as the table's own.
_ALSO_LOCAL = {"ALL", "COL", "GAS", "GT", "HEMO", "RES", "SUP", "TRANS"}
_NOT_BLOOD_CODES = {
    *_TABLE_0487.split(),
    # The letters are from the older table 0070, and the numbers are from SNOMED CT.
    *("U", "URN", "PRT", "122575003", "276833005", "278020009", "122565001", "258450006", "309051001", "418564007"),
    *("168139001", "119332005", "119339001", "119334006", "119342007"),
}
# Most are stems. German joins words, as in "Sammelurin", and its "Harnstoff" and "Harnsäure" are blood tests,
# as is "U-E".
_OTHER_MATERIAL = re.compile(
    r"urin\b|\b(?:urin|ur\b(?!, ?c)|u-(?!e\b)|orina|harn(?!stoff|s(?:ä|ae?)ure)|csf|cerebrospinal|liquor|ascit|pleura"
    r"|periton|pericardial|synovial|amniotic|effusion|marrow(?! trans)|dialysate|sputum|saliva"
    r"|stool|fa?ec[ae]|fluid(?!igm)|drain|lavage|swab|tissue(?! trans)|supernatant)",
    re.IGNORECASE,
)
# This leaves out "blood", as white blood cells have that name in any specimen.
_SERUM = re.compile(r"\b(?:serum|plasma|serpl|suero)", re.IGNORECASE)
_BLOOD = re.compile(r"^(?:whole |venous |arterial )?(?:blood|serum|plasma)\b(?![, ]+(?:bag|product|cell|fetal))", re.I)


def names_other_material(text: str) -> bool:
    return _names_other_material(text[:_CHARACTERS])


def names_serum(text: str) -> bool:
    return bool(_SERUM.search(text))


def is_blood_code(code: str) -> bool:
    return code.upper() in ("BLD", "BLDA", "BLDV", "WB", "SER", "PLAS")


def is_other_material(code: str, title: str = "", system: str = "") -> bool:
    """This goes by the code of a specimen's type. A local code that its own title calls blood is blood."""
    code = code.upper()
    if code not in _NOT_BLOOD_CODES:
        return False
    return system.upper().endswith(_TABLE_0487_SYSTEMS) or not (code in _ALSO_LOCAL or _BLOOD.search(title))


@lru_cache(maxsize=1024)
def _names_other_material(text: str) -> bool:
    """This is cached because each result of an order asks about each of its specimens."""
    return bool(_OTHER_MATERIAL.search(text.replace("_", " ")))
