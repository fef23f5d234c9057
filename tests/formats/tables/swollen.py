"""These made-up files expand to far more than their size."""

import gzip
import io
import zipfile

from tests.formats.spectra.made_up import zipped
from tests.formats.tables.reading import workbook

HEADER = b"patient_id,collected_at,analyte,value,unit\n"
ROW = b"P1,2026-03-01T08:00:00Z,wbc,20,10*9/L\n"
_NAMESPACE = b'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_STRINGS_TYPE = (
    b'<Override PartName="/xl/sharedStrings.xml" '
    b'ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"/></Types>'
)


def xlsx(rows=b"", strings=b"", styles=None, prolog=b""):
    """Makes a workbook with this XML in its parts."""
    archive = zipfile.ZipFile(io.BytesIO(workbook(one=[[1]])))
    parts = {name: archive.read(name) for name in archive.namelist()}
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(b"</Types>", _STRINGS_TYPE)
    parts["xl/worksheets/sheet1.xml"] = b"<worksheet %b><sheetData>%b</sheetData></worksheet>" % (_NAMESPACE, rows)
    parts["xl/sharedStrings.xml"] = prolog + b"<sst %b>%b</sst>" % (_NAMESPACE, strings)
    if styles:
        parts["xl/styles.xml"] = b"<styleSheet %b>%b</styleSheet>" % (_NAMESPACE, styles)
    return zipped(parts)


def one_string_everywhere(length=32_000, rows=200, columns=200):
    row = b"<row>" + b'<c t="s"><v>0</v></c>' * columns + b"</row>"
    return xlsx(row * rows, b"<si><t>" + b"x" * length + b"</t></si>")


def gzipped_rows(row, count):
    return gzip.compress(HEADER + row * count)


def biom(samples, taxa):
    ids = [",".join(f'{{"id":"{mark}{n}"}}' for n in range(count)) for mark, count in (("S", samples), ("g__G", taxa))]
    return f'{{"matrix_type":"sparse","columns":[{ids[0]}],"rows":[{ids[1]}],"data":[[0,0,1]]}}'.encode()
