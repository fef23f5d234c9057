"""This module makes up instrument files, without any of the code under test."""

import zlib
from base64 import b64encode
from datetime import UTC, datetime
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from cdrisk.contracts.site import Site
from cdrisk.engine.decode import decode
from cdrisk.formats.readers import read, read_path
from cdrisk.formats.source import Context, Source

MZ = 2000.25 + 1.5 * np.arange(40)
COUNTS = (np.arange(40) * 7919 % 1500).astype(float)
ACQU = {"TD": 40, "DELAY": 20000, "DW": 2, "ML1": 4e6, "ML2": 0, "ML3": 0, "BYTORDA": 0, "HPClUse": "no"}


def bruker(folder="S1/0_A1/1/1SLin", counts=COUNTS, **settings):
    settings = ACQU | {"AQ_DATE": "<2026-03-01T09:30:00.000+01:00>"} | settings
    acqu = "".join(f"##${key}= {value} \r\n" for key, value in settings.items() if value is not None)
    fid = np.asarray(counts).astype(">i4" if settings["BYTORDA"] else "<i4").tobytes()
    return {f"{folder}/acqu": acqu.encode(), f"{folder}/fid": fid}


def zipped(files, method=ZIP_DEFLATED):
    with ZipFile(data := BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def written(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def columns(mz=MZ, counts=COUNTS, line="{} {:g}\n"):
    return "".join(map(line.format, mz, counts)).encode()


def _terms(*accessions):
    return "".join(f'<cvParam accession="MS:{accession}"/>' for accession in accessions)


def mzml_spectrum(mz=MZ, counts=COUNTS, terms=(), packing=1000574, length=None, attributes=""):
    arrays = ""
    for meaning, values in ((1000514, mz), (1000515, counts)):
        data = np.asarray(values, "<f8").tobytes()
        text = b64encode(data if packing == 1000576 else zlib.compress(data)).decode()
        arrays += f"<binaryDataArray>{_terms(meaning, 1000523, packing)}<binary>{text}</binary></binaryDataArray>"
    return f'<spectrum defaultArrayLength="{length or len(mz)}" {attributes}>{_terms(*terms)}{arrays}</spectrum>'


def mzml(*spectra, head=""):
    body = "".join(spectra or [mzml_spectrum()])
    return f'<mzML xmlns="http://psi.hupo.org/ms/mzml">{head}<run>{body}</run></mzML>'.encode()


def mzxml(precision=32, packed=False):
    data = np.column_stack((MZ, COUNTS)).astype(f">f{precision // 8}").tobytes()
    text = b64encode(zlib.compress(data) if packed else data).decode()
    peaks = f'<peaks precision="{precision}" compressionType="{"zlib" if packed else "none"}">{text}</peaks>'
    return f'<mzXML><msRun><scan num="1" msLevel="1" peaksCount="40">{peaks}</scan></msRun></mzXML>'.encode()


def decoded(given, name="upload", sheet=None, together=frozenset()):
    """Decode bytes or a path."""
    context = Context(Site(), sheet)
    items = read(Source(given, name), context) if isinstance(given, bytes) else read_path(given, context, together)
    return decode(items, context, datetime.now(UTC))


def observations(found):
    return [observation for update in found.updates for observation in update.observations]


def samples_of(found):
    return [observation.specimen for observation in observations(found)]
