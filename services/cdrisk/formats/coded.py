"""HL7 v2 and FHIR both report coded tests on coded specimens, and this module reads those for both."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from pydantic import ValidationError

from cdrisk.clinical.labs.analytes import ANALYTES, LOOK_ALIKES, OF_BLOOD
from cdrisk.clinical.labs.catalogue import Catalogue
from cdrisk.clinical.labs.specimens import is_blood_code, is_other_material, names_other_material, names_serum
from cdrisk.clinical.labs.suspects import is_of_other_specimen, may_be_a_result, name_under
from cdrisk.contracts import limits
from cdrisk.contracts.errors import Doubt, Reason, Refusal, Refused
from cdrisk.contracts.events import Result, Status, validate_event
from cdrisk.formats.native import refusal_of
from cdrisk.formats.source import Found, Items, PassedOver

TEST_TRAFFIC = PassedOver("test traffic", "to read it, set CDRISK_ACCEPT_TEST_TRAFFIC=true")
NO_RESULT_YET = PassedOver("pending", "tests that have no result")
SPECIMENS_PER_ORDER = 100

_LOINC = {"", "ln", "loinc", "http://loinc.org", "2.16.840.1.113883.6.1", "urn:oid:2.16.840.1.113883.6.1"}
_UNIT_CHARACTERS = 60


class Coding(NamedTuple):
    code: str
    title: str = ""
    system: str = ""


class Test(NamedTuple):
    analyte: str
    code: str
    unmapped_name: str | None = None
    """This is set if the code is not mapped. `analyte` is then only what the test may be."""


class DoubtCause(NamedTuple):
    """This says why a reader puts a result in doubt. The message follows the analyte's name."""

    doubt: Doubt
    reason: Reason
    message: str


MIXED_SPECIMENS = DoubtCause(
    Doubt.UNKNOWN_SPECIMEN,
    Reason.AMBIGUOUS,
    "may be of blood or of another specimen of its order: send its LOINC code, or one specimen",
)
_NO_STATUS = DoubtCause(Doubt.UNKNOWN_STATUS, Reason.MALFORMED, "has no status that says whether it is final")


def test_of(
    codings: Sequence[Coding], unit: str, catalogue: Catalogue, is_resent: bool, value: str = "", panel: str = ""
) -> Test | PassedOver:
    """The site's map comes before LOINC. `value` and `panel` may show an unmapped test to be for C. difficile."""
    title = next((coding.title for coding in codings if coding.title), "")[: limits.ID_CHARACTERS // 2]
    coded = [coding for coding in codings if coding.code] or [Coding(title or "no code")]
    local, is_ignored = catalogue.local_codes, False
    for code, _, system in coded:
        if name := local.get(f"{system}|{code}") or local.get(code):
            return Test(name, code)
        is_ignored |= catalogue.ignores(f"{system}|{code}")
    for code, _, system in () if is_ignored else coded:
        if code in catalogue.loinc and system.lower() in _LOINC:
            return Test(catalogue.loinc[code], code)
    spellings = [code if system.lower() in _LOINC else f"{system}|{code}" for code, _, system in coded]
    spellings.sort(key=lambda spelling: not catalogue.ignores(spelling))
    if (is_resent or not is_ignored) and not any(coding.code in LOOK_ALIKES for coding in coded):
        titles = dict.fromkeys(coding.title[: limits.ID_CHARACTERS // 2] for coding in codings if coding.title)
        # Where its main name shows it to be of no use, another of its names does not undo that.
        titles = titles if titles and may_be_a_result(spellings[0], title) else {title: None}
        for spelling, own in product(spellings, titles):
            name = name_under(panel, own, value) if panel else own
            analyte = catalogue.suspects(spelling, name, value, unit)
            if analyte and not (catalogue.analytes[analyte].unit and is_of_other_specimen(panel)):
                return Test(analyte, spelling[: limits.ID_CHARACTERS], name)
    return PassedOver(spellings[0], title, unit)


def specimen_of(
    analyte: str, test: Sequence[Coding], specimens: Sequence[Sequence[Coding]], panel: Sequence[Coding]
) -> tuple[int | None, bool]:
    """Find the first specimen that a result can be of, and say whether that is in doubt. It may raise Refused."""
    if len(specimens) > SPECIMENS_PER_ORDER:
        raise Refused(Reason.TOO_LARGE, f"an order or report has over {SPECIMENS_PER_ORDER} specimens")
    fitting = [n for n, specimen in enumerate(specimens) if not _is_wrong_specimen(analyte, test, specimen, panel)]
    if not fitting:
        return None, False
    # A panel of serum and urine is as mixed as an order with both specimens.
    is_mixed = len(fitting) < len(specimens) or (not any(map(any, specimens[fitting[0]])) and _is_mixed(analyte, panel))
    return fitting[0], is_mixed and not (_has_loinc(analyte, test) or any(names_serum(one.title) for one in test))


def _is_mixed(analyte: str, panel: Sequence[Coding]) -> bool:
    titles = " ".join(coding.title for coding in panel)
    return analyte in OF_BLOOD and names_serum(titles) and names_other_material(titles)


def _has_loinc(analyte: str, test: Sequence[Coding]) -> bool:
    return any(coding.code in ANALYTES[analyte].loinc for coding in test)


def _is_wrong_specimen(
    analyte: str, test: Sequence[Coding], specimen: Sequence[Coding], panel: Sequence[Coding]
) -> bool:
    """Say whether a blood test's code was used for another material. A name can only rule a result out."""
    if analyte not in OF_BLOOD:
        # FHIR gives the temperature of a toe the code of body temperature too.
        is_vital_sign = analyte in ANALYTES and ANALYTES[analyte].is_vital_sign
        return is_vital_sign and any(coding.code in LOOK_ALIKES for coding in test)
    # A local "WBC" is also a part of "Urinalysis". A serum code in a creatinine clearance is still serum.
    if not any(map(any, specimen)):
        if not (_has_loinc(analyte, test) or any(names_serum(one.title) for one in (*test, *panel))):
            test = [*test, *panel]
    elif any(is_blood_code(coding.code) for coding in specimen):
        specimen = ()
    return (
        any(coding.code in LOOK_ALIKES for coding in test)
        or any(is_other_material(*coding) for coding in specimen)
        or any(names_other_material(f"{coding.code} {coding.title}") for coding in (*test, *specimen))
    )


def wrong_specimen(analyte: str) -> PassedOver:
    return PassedOver("not blood", f"{analyte} in urine or another specimen, which is never used")


def measured(test: Test, value: str, spellings: Iterable[str], catalogue: Catalogue) -> Result:
    units = tuple([unit[:_UNIT_CHARACTERS] for unit in spellings if unit])
    return _result(test, value, _agreed_unit(test.analyte, units, catalogue))


@lru_cache(maxsize=1024)
def _agreed_unit(analyte: str, units: tuple[str, ...], catalogue: Catalogue) -> str:
    """A unit comes as a code and as a text. Either will do, but two that disagree make an unknown unit."""
    known = {conversion: unit for unit in units if (conversion := catalogue.conversion(analyte, unit))}
    return " or ".join(list(known.values()) or units[:1])


def answered(test: Test, texts: Iterable[str], catalogue: Catalogue) -> Result:
    said = [text for text in texts if text]
    answer = catalogue.answer(test.analyte, said)
    # Where only its value names the organism, an unmapped result needs all its words to be recognised again.
    if answer and (answer == "negative" or test.unmapped_name is None):
        return _result(test, answer, as_sent=" / ".join(dict.fromkeys(said))[: limits.ID_CHARACTERS])
    return _result(test, " / ".join(said))


def _result(test: Test, value: str, unit: str | None = None, as_sent: str | None = None) -> Result:
    analyte = test.analyte if test.unmapped_name is None else ""
    return Result(analyte, value, unit, test.code, test.unmapped_name, as_sent=as_sent)


def found(where: str, sent_at: datetime | None, fields: dict[str, Any]) -> Found | Refusal:
    try:
        return Found(validate_event(fields), where, sent_at=sent_at)
    except ValidationError as error:
        return refusal_of(error, where)


def version_of(
    result: Result,
    status: Status | None,
    cause: DoubtCause | None,
    where: str,
    sent_at: datetime | None,
    fields: dict[str, Any],
) -> Items:
    """Yield one version of a result. A doubted one is refused, and is still charted with its doubt."""
    if status is None:
        status, cause = "final", cause or _NO_STATUS
    if cause and result.analyte:
        yield Refusal(reason=cause.reason, message=f"{result.analyte} {cause.message}", where=where)
        result = replace(result, value=None, doubt=cause.doubt)
        status = "corrected" if status == "cancelled" else status
    yield found(where, sent_at, fields | {"results": (result,), "status": status})
