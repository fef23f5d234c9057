"""This module reads mzML 1.1 (HUPO-PSI) and mzXML 2 and 3 (Institute for Systems Biology)."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers import expat

import numpy as np
import pybase64
from zlib_ng import zlib_ng

from cdrisk.contracts import limits
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.budget import Allowance
from cdrisk.formats.spectra.raw import Raw, above_spot, check_points, instant, names_of_folder

MAX_DEPTH = 64
# An element that is kept takes the memory of this many in a workbook, and an attribute that of one.
_TAG_WEIGHT = 2
# Expat goes over each chunk but the last a second time, to count lines. A usual file is one chunk.
_CHUNK = 1 << 20
_KEPT_WHOLE = {"spectrum", "scan", "referenceableParamGroup"}

# These are terms of the PSI-MS vocabulary.
_MZ, _INTENSITY, _CENTROID, _LEVEL = "MS:1000514", "MS:1000515", "MS:1000127", "MS:1000511"
_ZLIB, _PLAIN = "MS:1000574", "MS:1000576"
_TYPES = {"MS:1000519": "<i4", "MS:1000521": "<f4", "MS:1000522": "<i8", "MS:1000523": "<f8"}
_NUMPRESS = {f"MS:100{n}" for n in (2312, 2313, 2314, 2746, 2747, 2748)}


@dataclass
class _Header:
    """This holds what a file says before its spectra."""

    started: str = ""
    centroided: str = "0"
    groups: dict[str, dict[str, str]] = field(default_factory=dict)
    sources: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def terms(self, element: Element) -> dict[str, str]:
        terms = {term.get("accession", ""): term.get("value", "") for term in element.findall("cvParam")}
        for group in element.findall("referenceableParamGroupRef"):
            terms |= self.groups.get(group.get("ref", ""), {})
        return terms


def read_xml(data: bytes, allowance: Allowance) -> Iterator[Callable[[], Raw]]:
    """Yield a function that reads each spectrum, so that a refused one does not stop the others."""
    allowance.check("markup", _TAG_WEIGHT * data.count(b"<") + data.count(b"="))
    header = _Header()
    for element in _elements(data, header):
        if element.tag == "referenceableParamGroup":
            header.groups[element.get("id", "")] = header.terms(element)
        elif element.tag == "sourceFile" and element.get("name") == "fid":
            folders = re.split(r"[/\\]+", unquote(element.get("location", "")).rstrip("/\\"))
            header.sources[element.get("id", "")] = names_of_folder(above_spot(folders))
        elif element.tag == "spectrum":
            yield partial(_mzml, element, header)
        elif element.tag == "scan" and "num" in element.attrib:
            yield partial(_mzxml, element, header)


def _elements(data: bytes, header: _Header) -> Iterator[Element]:
    """Yield each element as it ends. Only a spectrum keeps its children, so memory follows the largest one."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    opened: list[Element] = []
    ended: list[Element] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        opened.append(builder.start(tag.rpartition(":")[2], attributes))
        if len(opened) > MAX_DEPTH:
            raise Refused(Reason.TOO_DEEP, f"the XML nests deeper than {MAX_DEPTH}: export it again")
        header.started = attributes.get("startTimeStamp", header.started)
        if tag == "dataProcessing":
            header.centroided = attributes.get("centroided", header.centroided)

    def end(tag: str) -> None:
        ended.append(builder.end(opened.pop().tag))
        if opened and _KEPT_WHOLE.isdisjoint([one.tag for one in opened]):
            del opened[-1][-1]

    def doctype(*_: object) -> None:
        raise Refused(Reason.MALFORMED, "a spectrum's XML may not have a DOCTYPE or entities: export it again")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, doctype
    for offset in range(0, len(data), _CHUNK):
        try:
            parser.Parse(data[offset : offset + _CHUNK], offset + _CHUNK >= len(data))
        except (expat.ExpatError, ParseError, ValueError, LookupError):
            yield from ended
            message = "the XML is damaged or cut short: export it again"
            raise Refused(Reason.MALFORMED, message, where=f"line {parser.CurrentLineNumber}") from None
        yield from ended
        ended.clear()


def _mzml(spectrum: Element, header: _Header) -> Raw:
    terms = header.terms(spectrum)
    _check_profile(terms.get(_LEVEL, "1"), _CENTROID in terms)
    count = _count(spectrum.get("defaultArrayLength", ""))
    arrays = {}
    for array in spectrum.iter("binaryDataArray"):
        terms = header.terms(array)
        for meaning in terms.keys() & {_MZ, _INTENSITY}:
            types = [_TYPES[term] for term in terms if term in _TYPES]
            if len(types) != 1 or terms.keys() & _NUMPRESS or not terms.keys() & {_ZLIB, _PLAIN}:
                message = "the arrays' encoding is not supported: export with zlib or no compression"
                raise Refused(Reason.UNKNOWN_FORMAT, message)
            arrays[meaning] = _numbers(array.findtext("binary", ""), types[0], count, _ZLIB in terms)
    if len(arrays) < 2:
        raise Refused(Reason.MALFORMED, "the spectrum lacks its m/z or intensity array: export it again")
    # A file converted from a whole plate holds several samples, which only their source folders tell apart.
    source = spectrum.get("sourceFileRef") or spectrum.get("id", "").removeprefix("file=")
    names = header.sources.get(source, ())
    is_plate = names and any(other != names for other in header.sources.values())
    return Raw(arrays[_MZ], arrays[_INTENSITY], names if is_plate else (), instant(header.started))


def _mzxml(scan: Element, header: _Header) -> Raw:
    _check_profile(scan.get("msLevel", "1"), scan.get("centroided", header.centroided) in ("1", "true"))
    peaks = scan.find("peaks")
    if peaks is None or peaks.get("contentType", peaks.get("pairOrder", "m/z-int")) != "m/z-int":
        raise Refused(Reason.MALFORMED, "the scan has no pairs of m/z and intensity: export it as mzML")
    dtype, count = ">f8" if peaks.get("precision") == "64" else ">f4", _count(scan.get("peaksCount", ""))
    pairs = _numbers(peaks.text or "", dtype, 2 * count, peaks.get("compressionType") == "zlib")
    return Raw(pairs[::2].copy(), pairs[1::2].copy())


def _check_profile(level: str, is_centroided: bool) -> None:
    if level != "1":
        raise Refused(Reason.UNKNOWN_FORMAT, "this is an MS/MS spectrum: acquire one in linear mode")
    if is_centroided:
        raise Refused(Reason.UNKNOWN_FORMAT, "this is a list of peaks: export the raw (profile) spectrum")


def _count(text: str) -> int:
    if not (text.isdecimal() and len(text) < limits.ID_CHARACTERS):
        raise Refused(Reason.MALFORMED, "the spectrum does not state its length: export it again")
    check_points(int(text))
    return int(text)


def _numbers(text: str, dtype: str, count: int, is_compressed: bool) -> Floats:
    size = count * np.dtype(dtype).itemsize
    try:
        data = pybase64.b64decode(text, ignorechars=b" \t\r\n")
        data = zlib_ng.decompressobj().decompress(data, size + 1) if is_compressed else data
    except (ValueError, zlib_ng.error):  # type: ignore[misc]  # Its stubs call the class an instance.
        raise Refused(Reason.MALFORMED, "an array cannot be decoded: export the spectrum again") from None
    if len(data) != size:
        raise Refused(Reason.MALFORMED, "an array is not of the stated length: export the spectrum again")
    with np.errstate(invalid="ignore"):
        return np.frombuffer(data, dtype).astype(np.float64)
