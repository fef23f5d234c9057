"""These are the built-in analytes. Their bounds mark what no living patient has, not what is abnormal."""

from fractions import Fraction

from cdrisk.contracts.site import Analyte

WBC, CREATININE = "wbc", "creatinine"
NAAT, TOXIN, GDH, RT027 = "cdiff_naat", "cdiff_toxin", "cdiff_gdh", "cdiff_027"

_PER_MICROLITRE = Fraction(1, 1000)
_CREATININE_MICROMOLAR = 1 / Fraction("88.4")


_SHORT_TITLES = {
    "C-reactive protein": "CRP",
    "C-reactive protein, high sensitivity": "high-sensitivity CRP",
    "NGAL (lipocalin-2)": "NGAL",
    "Tumour necrosis factor alpha": "TNF-alpha",
    "IP-10 (CXCL10)": "IP-10",
    **{title: title.lower() for title in ("Procalcitonin", "Ferritin", "Total bilirubin")},
}


def _measured(title: str, unit: str, high: float, factors: dict[str, str | int], *loinc: str) -> Analyte:
    exact = {name: Fraction(factor) for name, factor in factors.items()}
    short = _SHORT_TITLES.get(title, title.replace("Interleukin ", "IL-"))
    return Analyte(title=title, short_title=short, unit=unit, high=high, factors=exact, loinc=loinc)


def _cytokine(title: str, *loinc: str) -> Analyte:
    return _measured(title, "pg/mL", 1e7, {"ng/L": 1, "ng/mL": 1000}, *loinc)


def _protein(title: str, high: float, *loinc: str) -> Analyte:
    return _measured(title, "ng/mL", high, {"ug/L": 1, "pg/mL": "1/1000", "ug/mL": 1000}, *loinc)


ANALYTES: dict[str, Analyte] = {
    WBC: Analyte(
        title="White blood cells",
        short_title="WBC",
        unit="10*9/L",
        high=1000,
        # A count of 18.2 per microlitre was meant in thousands, but chemotherapy does bring one to 0.02 10*9/L.
        converted_low=0.1,
        factors=dict.fromkeys(("10*3/uL", "10*3/mm3", "10*6/mL", "/nL"), Fraction(1))
        | dict.fromkeys(("/uL", "{cells}/uL", "/mm3", "{cells}/mm3", "10*6/L"), _PER_MICROLITRE),
        loinc=("6690-2", "26464-8", "804-5", "33256-9", "12227-5"),
    ),
    CREATININE: Analyte(
        title="Creatinine in serum, plasma or blood",
        short_title="creatinine",
        unit="mg/dL",
        low=0.1,
        high=40,
        factors={
            "umol/L": _CREATININE_MICROMOLAR,
            "mmol/L": 1000 * _CREATININE_MICROMOLAR,
            "mg/L": Fraction(1, 10),
        },
        loinc=("2160-0", "14682-9", "38483-4", "59826-8", "77140-2", "103616-9"),
    ),
    "albumin": Analyte(
        title="Albumin",
        short_title="albumin",
        unit="g/dL",
        low=0.6,
        high=10,
        factors={"g/L": Fraction(1, 10)},
        loinc=("1751-7", "61151-7", "61152-5", "101198-0", "103577-3"),
    ),
    "lactate": Analyte(
        title="Lactate",
        short_title="lactate",
        unit="mmol/L",
        high=50,
        factors={"mg/dL": Fraction("0.111"), "mEq/L": Fraction(1)},
        loinc=("2524-7", "32693-4", "2518-9", "2519-7", "19240-1", "14118-4", "59032-3", "30242-2"),
    ),
    "bilirubin_total": _measured(
        "Total bilirubin", "mg/dL", 100, {"umol/L": "0.05847"}, "1975-2", "14631-6", "77137-8"
    ),
    "temperature": Analyte(
        title="Body temperature",
        short_title="temperature",
        unit="Cel",
        low=10,
        high=47,
        factors={"[degF]": Fraction(5, 9), "K": Fraction(1)},
        offsets={"[degF]": Fraction(-32), "K": Fraction("-273.15")},
        loinc=("8310-5", "8329-5", "8331-1", "8332-9", "8333-7", "8334-5", "8330-3", "60836-4"),
        is_vital_sign=True,
    ),
    "systolic_bp": Analyte(
        title="Systolic blood pressure",
        short_title="systolic pressure",
        unit="mm[Hg]",
        # A monitor gives 0 when its line is open, and that must not pass for shock.
        low=20,
        high=400,
        factors={"kPa": Fraction("7.50062")},
        loinc=("8480-6", "76534-7", "76215-3", "75997-7", "8508-4", "8479-8"),
        is_vital_sign=True,
    ),
    "crp": _measured("C-reactive protein", "mg/L", 2000, {"mg/dL": 10, "ug/mL": 1, "ng/mL": "1/1000"}, "1988-5"),
    "hs_crp": _measured("C-reactive protein, high sensitivity", "mg/L", 2000, {"mg/dL": 10}, "30522-7"),
    "procalcitonin": _protein("Procalcitonin", 1e4, "33959-8", "75241-0"),
    "ferritin": _protein("Ferritin", 2e6, "2276-4"),
    "ngal": _protein("NGAL (lipocalin-2)", 1e5),
    "mxa": _protein("MxA", 1e5),
    "il1b": _cytokine("Interleukin 1 beta", "13629-1"),
    "il2": _cytokine("Interleukin 2", "33939-0"),
    "il4": _cytokine("Interleukin 4"),
    "il6": _cytokine("Interleukin 6", "26881-3"),
    "il8": _cytokine("Interleukin 8", "33211-4"),
    "il10": _cytokine("Interleukin 10", "26848-2"),
    "il13": _cytokine("Interleukin 13", "33822-8"),
    "il15": _cytokine("Interleukin 15"),
    "tnf_alpha": _cytokine("Tumour necrosis factor alpha", "3074-2"),
    "vegf": _cytokine("VEGF-A", "34694-0"),
    "mcp1": _cytokine("MCP-1"),
    "gcsf": _cytokine("G-CSF"),
    "trail": _cytokine("TRAIL"),
    "ip10": _cytokine("IP-10 (CXCL10)"),
    # These ELISAs are semi-quantitative, so the units of one assay do not convert to another's.
    **{
        f"{isotype.lower()}_toxin_{toxin.lower()}": Analyte(title=f"{isotype} against toxin {toxin}", unit="[arb'U]/mL")
        for isotype in ("IgA", "IgG", "IgM")
        for toxin in "AB"
    },
    NAAT: Analyte(
        title="C. difficile toxin genes, NAAT", short_title="NAAT", loinc=("54067-4", "82197-5", "80685-1", "104731-5")
    ),
    TOXIN: Analyte(
        title="C. difficile toxin, immunoassay", short_title="toxin", loinc=("34713-8", "34468-9", "6362-8", "46131-9")
    ),
    GDH: Analyte(title="C. difficile GDH antigen", short_title="GDH", loinc=("57901-1",)),
    RT027: Analyte(title="C. difficile ribotype 027 DNA", short_title="027 DNA", loinc=("87755-5",)),
}

OTHER_NAMES = {"bilirubin": "bilirubin_total"}
# A name or a code of these may stand for the same test in urine or another fluid.
OF_BLOOD = frozenset(name for name, analyte in ANALYTES.items() if analyte.unit and not analyte.is_vital_sign)

# These LOINC codes share a name with an analyte above, but mean another fluid, a ratio, a receptor or the skin.
LOOK_ALIKES = frozenset(
    (
        *("30405-5", "33052-2", "5821-4", "46702-7", "20455-2", "26465-5", "26466-3", "13655-6", "30406-3"),
        *("2161-8", "14683-7", "2162-6", "2164-2", "12190-5", "25386-4", "12191-3", "14399-0", "14398-2"),
        *("9318-7", "14959-1", "1754-1", "14957-5", "1746-7", "1747-5", "1749-1", "1748-3", "35706-1"),
        *("43171-8", "76039-7", "49733-9", "74099-3", "51383-8", "33765-9", "1758-2"),
        *("2520-5", "27941-4", "2532-0", "14629-0", "53943-7", "33947-3", "6361-0"),
        *("60830-7", "60833-1", "61008-9"),
    )
)

# A site must map or ignore these LOINC codes itself. The test may not show toxin or may not be the usual measure,
# or the code's meaning is not confirmed.
SITE_CHOICES = {
    **dict.fromkeys(("101557-7", "61367-9", "34712-0", "20761-3", "562-9", "20762-1", "74822-8"), NAAT),
    **dict.fromkeys(("13957-6", "6366-9", "6359-4", "6363-6", "6364-4", "6365-1", "10895-1", "79177-2"), TOXIN),
    **dict.fromkeys(("49498-9",), WBC),
    **dict.fromkeys(("101475-2", "21232-4", "11041-1", "11042-9", "51619-5", "51620-3"), CREATININE),
}
