"""Each reader's run starts from these made-up inputs, and puts words from the reader's code into them."""

import ast
import gzip
import io
import json
from datetime import datetime
from pathlib import Path

import h5py
import polars as pl

from tests.formats import messages as made
from tests.formats.fhir import test_context as test_fhir
from tests.formats.spectra import made_up, test_reading
from tests.formats.tables import test_context, test_profiles, test_results
from tests.formats.tables.reading import parquet, workbook
from tests.fuzz.mutate import members_of, zip_of

ROOT = Path(__file__).parents[2]
FORMATS = ROOT / "services/cdrisk/formats"


def hl7():
    naat = made.obx(made.NAAT, "260373001^Detected^SCT", kind="CWE")
    labs = [made.obx(), made.obx(made.CREATININE, ">^1.6", kind="SN", time=made.TIME), made.obx(made.CRP, "<5")]
    stool = [made.obr("F2", reported="20260302", source="STL"), naat, "NTE|1||See note", made.spm("S2", "STL")]
    whole = made.message(made.PID, "PV1|1|I", "ORC|RE", made.obr(), *labs, made.spm(), *stool)
    return [
        *_examples("hospital/*.hl7"),
        whole,
        b"\x0b" + whole + b"\x1c\r",
        b"FHS|^~\\&\rBHS|^~\\&\r" + whole + made.oru(made.obx(status="C")) + b"BTS|2\rFTS|1\r",
        made.oru(naat, made.obx(status="D"), made.obx(value="1\\X38\\", kind="ST"), order=made.obr(status="X")),
        made.oru(made.obx("KREA^Kréa^99LAB", "97", "µmol/L"), naat, charset="8859/1", codec="latin-1"),
        made.oru(made.obx(made.NAAT, "Not", kind="TX"), made.obx(made.NAAT, "detected", kind="TX"), "ADD|x", "DSC|1"),
        made.message(made.PID, made.spm(time=made.TIME), made.obr(), "ORC|CA", *labs, kind="OUL^R22"),
        made.message("EVN|A40|20260301", made.PID, "MRG|B9^^^GENHOSP^MR", kind="ADT^A40") + whole,
    ]


def fhir():
    naat, wbc = made.observation(made.NAAT, "Detected"), made.observation()
    specimen = {"resourceType": "Specimen", "id": "s", "type": {"text": "Blood"}}
    specimen["collection"] = {"collectedDateTime": "2026-03-01"}
    report = {"resourceType": "DiagnosticReport", "id": "r", "status": "final", "subject": wbc["subject"]}
    report |= {"result": [{"reference": f"Observation/{made.WBC}"}], "effectivePeriod": {"start": made.INSTANT}}
    creatinine = made.observation(made.CREATININE, 1.6, specimen={"reference": "#s"}, contained=[specimen])
    panel = made.observation(component=[creatinine], hasMember=report["result"], issued="2026-03-02T00:00:00Z")
    absent = made.observation(dataAbsentReason={"text": "not-performed"}, focus=[{"reference": "Specimen/s"}])
    known = {"reference": "https://x.example/Patient/7", "identifier": made.patient()["identifier"][1]}
    outcome = {"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]}
    ward = {"resourceType": "Location", "id": "w", "name": "4W", "partOf": {"reference": "Location/w"}}
    places = [test_fhir.place("A", 1, 2, "bd"), {"location": {"reference": "Location/w"}}]
    visit = test_fhir.encounter(*places, status="finished", end=3, meta=test_fhir.UPDATED)
    merged = test_fhir.linked("B9", "6", "replaced-by", wbc["subject"])
    documents = [
        made.bundle(made.patient(deceasedDateTime="2026-03-05"), merged, visit, ward, test_fhir.condition()),
        made.bundle(made.patient(), report, wbc, naat, creatinine),
        made.bundle(made.bundle(made.patient(), panel, naat), made.patient("B9"), absent),
        made.bundle(naat, outcome, total=3, link=[{"relation": "next", "url": "2"}]),
        report | {"status": "entered-in-error", "contained": [naat]},
        made.observation(subject=known, meta={"lastUpdated": made.INSTANT}, interpretation=[wbc["code"]]),
    ]
    lines = "\n".join(map(json.dumps, (made.patient(), wbc, naat)))
    return [*_examples("hospital/*.json", "*.jsonl"), lines, *map(json.dumps, documents)]


def tables():
    header = ["MRN", "Collected", "Creatinine (mg/dL)", "C diff toxin"]
    return [
        *_examples("tables/results.csv", "tables/cytokines.csv", "tables/samples.csv"),
        *test_results.SAVED.values(),
        test_results.XPONENT,
        test_context.PATIENTS,
        test_context.transfers(("V", "admit", "4W", 1, 2), ("V", "", "ICU", 2, 3)),
        test_context.RESULTS + test_context.result(3, "4W") + test_context.result(1, "4W"),
        _parquet(test_results.CLEAN),
        workbook(A=[header, [7, datetime.fromisoformat("2026-03-01T08:30"), 1.125, "pos"]], B=[header]),
        "Sample,Analyte,Conc (pg/mL),LLOQ,ULOQ\nS1,IL-6,OOR <,3.2,9000\nS2,IL-6,>ULOQ,3.2,9000\n",
        "Type,Well,Description,Analyte,Obs Conc (pg/mL)\nX1,A1,S1,Hu IL-6 (19),*4.5\nS1,A2,,Hu IL-6 (19),100\n",
        ",,Urine,Blood\nMRN,Date,WBC (/uL),WBC (/uL)\nA,1 Mar 2026 8:30 AM,30,9000\n",
        "MRN;DOB;Collection date;Collection time;Specimen;LOINC;Test;Comparator;Result;Unit;Status\n"
        "A;1950-04-12;14.03.26;830;Serum;2160-0;Creatinine;LT;0,9;mg/dL;Amended\n",
    ]


def profiles():
    return [
        *_examples("tables/genera.csv", "tables/stool.*"),
        *test_profiles.LAYOUTS.values(),
        test_profiles.SHARED + "0.05\tS1\t2\t1200\t30\n",
        test_profiles.SHARED.replace("0.03", "ref-0123456789abcdef"),
        "mrn,collected,sample,taxon,abundance\nP1,2026-03-01,S1,Blautia,3\nP1,2026-03-01,S1,Dorea,4\n",
        "MRN,Date,Status,WBC (/uL),cdiff_naat,Bacteroides,Blautia\nA,2026-03-01,F,9000,pos,1200,30\n",
        "#mpa_v30_CHOCOPhlAn\n#SampleID\tS1\n#clade_name\trelative_abundance\nk__Bacteria\t100\nk__Bacteria|g__Dorea\t99\n",
        "10.0\t100\t100\tU\t0\tunclassified\n90.0\t900\t0\tD\t2\t  Bacteria\n90.0\t900\t900\tG\t57\t    Blautia\n",
        "name\ttaxonomy_id\ttaxonomy_lvl\tnew_est_reads\nBlautia obeum\t40520\tS\t600\n",
        gzip.compress(test_profiles.LAYOUTS["sparse BIOM"].encode(), mtime=0),
        zip_of({"id/metadata.yaml": b"", "id/data/feature-table.biom": test_profiles.LAYOUTS["dense BIOM"].encode()}),
        _biom_2(),
        _parquet("sample_id,Bacteroides,Blautia\nS1,1200,0.5\nS2,30,45\n"),
    ]


def spectra():
    listing = json.dumps({"Analytes": [{"AnalyteUid": test_reading.UUID, "AnalyteId": "S1"}]}).encode()
    # Only a spectrum that spans the model's range of masses is scored.
    lines = (ROOT / "examples/spectra/isolate-17.txt").read_bytes().splitlines(keepends=True)
    return [
        *test_reading.SAME_SPECTRUM.values(),
        b"".join(lines[::4]),
        zip_of(made_up.bruker()),
        zip_of(made_up.bruker(f"run/{test_reading.UUID}/0_A1/1/1SLin", BYTORDA=1) | {"run/runInfo.json": listing}),
        zip_of({"A/1.txt": made_up.columns(), "B/1.mzML": made_up.mzml(), "B/2.mzXML": made_up.mzxml()}),
        gzip.compress(made_up.mzml(made_up.mzml_spectrum(terms=[1000128], attributes='id="a" spotID="A1"')), mtime=0),
    ]


# Each reader has its seeds, and its folder in `formats`.
READERS = {
    "hl7": (hl7, "hl7v2"),
    "fhir": (fhir, "fhir"),
    "tables": (tables, "tables"),
    "profiles": (profiles, "profiles"),
    "spectra": (spectra, "spectra"),
}


def seeds_of(reader):
    return [_timeless(seed.encode() if isinstance(seed, str) else seed) for seed in READERS[reader][0]()]


def words_of(reader):
    """Gives the short constants in a reader's code, because chance alone would never spell a keyword."""
    paths = [*(FORMATS / READERS[reader][1]).glob("*.py"), FORMATS / "coded.py", FORMATS / "tables/columns.py"]
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_bytes())))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return sorted(text.encode() for text in texts if 0 < len(text) < 25)


def _examples(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted((ROOT / "examples").glob(pattern))]


def _timeless(data):
    """Zips, workbooks and gzip files hold the time of their making, which would make each run differ."""
    if data.startswith(b"\x1f\x8b"):
        return gzip.compress(gzip.decompress(data), mtime=0)
    if members := members_of(data):
        return zip_of({name: content for name, content in members.items() if name != "docProps/core.xml"})
    return data


def _parquet(text):
    return parquet(pl.read_csv(text.encode(), try_parse_dates=True))


def _biom_2():
    with h5py.File(data := io.BytesIO(), "w") as file:
        file["sample/ids"], file["observation/ids"] = ["S1", "S2"], ["Bacteroides", "Blautia"]
        for name, values in {"data": [1200.0, 30.0, 45.0], "indices": [0, 1, 1], "indptr": [0, 2, 3]}.items():
            file[f"sample/matrix/{name}"] = values
    return data.getvalue()
