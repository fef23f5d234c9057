"""Finds the analyte and the unit that the name of a column or a test stands for."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from cdrisk.clinical.labs.analytes import ANALYTES
from cdrisk.clinical.labs.catalogue import Catalogue
from cdrisk.clinical.labs.units import unit_key
from cdrisk.formats.tables.columns import key

# A name must match whole: "urine creatinine" and "IL-2 receptor" are other tests.
_SPELLINGS = {
    "wbc": "whitebloodcell whitebloodcells whitecell whitecells wcc leukocyte leukocytes leucocyte leucocytes",
    "creatinine": "creat crea scr",
    "albumin": "alb",
    "lactate": "lacticacid",
    "bilirubin_total": "bilirubin bili tbil tbili totalbili bilitotal",
    "temperature": "temp bodytemp coretemperature coretemp",
    "systolic_bp": "sbp systolic systolicpressure bpsystolic bpsys sysbp bloodpressuresystolic",
    "crp": "creactiveprotein",
    "hs_crp": "crphs highsensitivitycrp",
    "ngal": "lipocalin2 lcn2",
    "il1b": "il1beta il1β interleukin1b",
    "il8": "cxcl8",
    "tnf_alpha": "tnfa tnfα tnf tumornecrosisfactoralpha",
    "vegf": "vegfa",
    "mcp1": "ccl2 mcaf",
    "gcsf": "csf3",
    "trail": "tnfsf10",
    "ip10": "cxcl10",
    "cdiff_naat": "cdiffpcr cdifftoxinpcr cdifftoxinbpcr cdifftoxingenepcr cdifftoxingenes",
    "cdiff_toxin": "cdifftoxinab cdifftoxineia cdifftoxinabeia",
    "cdiff_gdh": "cdiffgdhantigen cdiffantigen",
}
_NAMES = {key(name): name for name in ANALYTES}
_NAMES |= {key(analyte.title): name for name, analyte in ANALYTES.items()}
_NAMES |= {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_NAMES |= {f"anti{name[4:].replace('_', '')}{name[:3]}": name for name in ANALYTES if "_toxin_" in name}

_ORGANISM = re.compile(r"^c(?:lostridium|lostridioides)?diff(?:icile)?")
_PADDING = re.compile(
    r"^(?:human|hu|serum|plasma|blood|stool(?=c(?:lostridi|diff)))"
    r"|(?:serum|plasma|blood|count|level|result|value|concentration|conc)+$"
)
# Bio-Plex writes the bead region after the name.
_BEAD_REGION = re.compile(r" ?\(\d{1,3}\)")
_BOUNDARY = re.compile(r"[\s_,(\[]+")
_BRACKETED = re.compile(r"[(\[](.*)[)\]]")
_UNIT = re.compile(r"(?:[x×] ?)?[^\s(),_]*/ ?\w{1,4}")
_LONGEST = 100


def find_analyte(text: str, catalogue: Catalogue | None = None) -> tuple[str, str | None] | None:
    """Gives the analyte, and the unit if the text has one, as in `IL-6 (pg/mL)`."""
    if catalogue and (name := catalogue.named(text)):
        return name, None
    text = _BEAD_REGION.sub("", unicodedata.normalize("NFKC", text)) if len(text) <= _LONGEST else ""
    if name := _analyte(text, catalogue):
        return name, None
    for label, rest in _splits(text):
        if (name := _analyte(label, catalogue)) and (unit := _unit(name, rest, catalogue)):
            return name, unit
    return None


def split_unit(text: str) -> tuple[str, str]:
    """Splits `Result (pg/mL)` into its label and its unit."""
    return next(((label, rest) for label, rest in _splits(text[:_LONGEST]) if _UNIT.fullmatch(rest)), (text, ""))


def names_analyte(text: str) -> bool:
    return find_analyte(text) is not None


def _splits(text: str) -> Iterator[tuple[str, str]]:
    for boundary in _BOUNDARY.finditer(text):
        rest = text[boundary.start() :].lstrip(" \n_,")
        bracketed = _BRACKETED.fullmatch(rest)
        yield text[: boundary.start()], (bracketed[1] if bracketed else rest).strip()


def _analyte(label: str, catalogue: Catalogue | None) -> str | None:
    if catalogue and (name := catalogue.named(label)):
        return name
    plain = "" if "%" in label else key(label)
    if name := _NAMES.get(plain) or _NAMES.get(_ORGANISM.sub("cdiff", _PADDING.sub("", plain))):
        return name
    # A kit may give two names of one protein, as in IL-8/CXCL8.
    both = {_NAMES.get(key(part)) for part in re.split(r"[/(]", label)}
    if len(both) == 1 and None not in both:
        return both.pop()
    return _local_names(catalogue).get(plain) if catalogue and plain else None


@lru_cache(maxsize=4)
def _local_names(catalogue: Catalogue) -> dict[str, str]:
    names = {name: name for name in catalogue.analytes} | catalogue.local_codes
    return {key(code): name for code, name in names.items()}


def _unit(name: str, text: str, catalogue: Catalogue | None) -> str | None:
    """The text must look like a unit, because in `Creatinine (urine)` it names another test."""
    analyte = (catalogue.analytes if catalogue else ANALYTES)[name]
    if analyte.unit is None:
        return None
    if _UNIT.fullmatch(text):
        return text
    units = (analyte.unit, *analyte.factors)
    return next((unit for unit in units if key(unit) == key(text) or unit_key(unit) == unit_key(text)), None)
