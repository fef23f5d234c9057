"""A column's role says what it holds. Labs have many names for each role."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from cdrisk.contracts.errors import Reason, Refused

# Where a table has several names of one role, the earliest here is used.
_NAMES = {
    "patient_id": """patientid mrn patientmrn medicalrecordnumber patientnumber patientno patientidentifier
        patid pid hospitalnumber hospitalno subjectid hostsubjectid participantid patient subject""",
    "authority": "authority assigningauthority",
    "birth_date": "birthdate dateofbirth dob patientdob",
    "sample": "sampleid samplename sample samples sampleno samplenumber sampleidentifier",
    "specimen_id": """specimenid specimenno specimennumber accession accessionnumber accessionno accessionid
        labnumber labno isolateid specimen""",
    "order_id": "orderid ordernumber orderno",
    "event_id": "eventid",
    "collected_at": """collectedat collectiondatetime collecteddatetime collectiontimestamp datetimecollected
        collectiondate collecteddate collectdate datecollected dateofcollection collectedon collected
        samplecollected specimencollected samplecollectiondate specimencollectiondate
        sampledat sampledate samplingdate specimendate drawnat drawdate datedrawn drawn
        datetime timestamp date""",
    "collected_time": """collectiontime collectedtime collecttime timecollected timeofcollection sampletime
        samplingtime drawtime timedrawn time""",
    "reported_at": """reportedat reporteddatetime resultdatetime resultedat reportdate reporteddate resultdate
        datereported reported resulted""",
    "reported_time": "reportedtime reporttime resulttime timereported",
    "status": "resultstatus observationstatus status reportstatus teststatus labstatus orderstatus",
    "material": """specimentype sampletype spectype specimensource specimenmaterial samplematerial samplematrix
        material matrix fluid""",
    "panel": "panel panelname ordername battery section",
    "well_type": "welltype type",
    "loinc": "loinc loinccode loincnum loincnumber",
    "code": "testcode analytecode localcode observationcode componentcode testid code",
    "analyte": """analyte analytename component componentname testname test parameter assay marker biomarker
        observation labtest investigation""",
    "value": """value resultvalue result results testresult observationvalue obsconc observedconcentration
        calcconc calculatedconcentration concentration conc""",
    "unit": "unit units resultunit resultunits uom unitofmeasure unitsofmeasure",
    "comparator": "comparator operator qualifier",
    "flag": "flag abnormalflag",
    "lloq": "lloq",
    "uloq": "uloq",
    "feature": "featureid otuid otu asvid asv zotu",
    "lineage": "taxonomy lineage consensuslineage cladename taxon taxa clade classification",
}


def ranked(spellings: Mapping[str, str]) -> dict[str, tuple[str, int]]:
    """Maps each name to its role, and to its place among that role's names."""
    return {name: (role, rank) for role, names in spellings.items() for rank, name in enumerate(names.split())}


_ROLES = ranked(_NAMES)

TEST_ROLES = ("loinc", "code", "analyte")
WHO_ROLES = ("patient_id", "sample", "specimen_id")

Roles = dict[str, int]


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def key(name: str) -> str:
    """Gives what `Patient ID`, `patient_id` and `PATIENT-ID` have in common."""
    return _key(name[:100])


def role_of(name: str) -> str | None:
    return _ROLES.get(key(name), (None,))[0]


def find_roles(header: Sequence[str], names: Mapping[str, tuple[str, int]] = _ROLES) -> Roles:
    """Gives each role's column. Raises Refused."""
    found = sorted((*names[key(name)], column) for column, name in enumerate(header) if key(name) in names)
    # A wide table has a unit and a flag beside each analyte.
    may_repeat = ("unit", "flag") if names is _ROLES else ()
    best: dict[str, tuple[int, int]] = {}
    for role, rank, column in found:
        best_rank, best_column = best.setdefault(role, (rank, column))
        if best_rank == rank and best_column != column and role not in may_repeat:
            message = f"columns {best_column + 1} and {column + 1} have the same name: rename or remove one"
            raise Refused(Reason.AMBIGUOUS, message, found=header[column])
    return {role: column for role, (_, column) in best.items()}
