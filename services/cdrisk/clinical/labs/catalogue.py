"""The catalogue finds a site's analytes by name and by code, and reads their values."""

import math
import re
from collections.abc import Sequence
from typing import cast

from cdrisk.clinical.labs.analytes import ANALYTES, GDH, LOOK_ALIKES, OTHER_NAMES, RT027
from cdrisk.clinical.labs.not_performed import NotPerformed
from cdrisk.clinical.labs.qualitative import agreed_answer, is_inconclusive, presumed_answer
from cdrisk.clinical.labs.suspects import is_bare_name, suspected_analyte
from cdrisk.clinical.labs.units import Conversion, unit_key
from cdrisk.contracts.errors import CdriskError, Doubt, Unusable
from cdrisk.contracts.observations import CHART, ORDER, PROFILE, SPECTRUM, Comparator
from cdrisk.contracts.site import IGNORE, Analyte, Site

_RESERVED = (PROFILE, SPECTRUM, ORDER, CHART, IGNORE)
_VALUE_CHARACTERS = 1_000
_NUMBER = re.compile(r"(<=|>=|<|>|=)?\s*([+-]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][+-]?\d{1,2})?)")


class Catalogue:
    def __init__(self, site: Site) -> None:
        self.analytes = ANALYTES | {name.lower(): analyte for name, analyte in site.analytes.items()}
        if unknown := sorted(set(site.codes.values()) - {*self.analytes, IGNORE}):
            raise CdriskError(f"The setting codes maps to {', '.join(unknown)}, not in the analyte catalogue.")
        if not self.analytes.keys().isdisjoint(_RESERVED):
            raise CdriskError(f"The setting analytes cannot use the names {', '.join(_RESERVED)}.")
        for code, name in site.codes.items():
            if name in ANALYTES and code.rpartition("|")[2] in LOOK_ALIKES:
                raise CdriskError(
                    f"The setting codes maps {code} to {name}, but that is LOINC's code for another test "
                    "or specimen, such as urine. Remove it, or map it to an analyte of your own."
                )
        self.ignored = {code for code, name in site.codes.items() if name == IGNORE}
        self.local_codes = {code: name for code, name in site.codes.items() if name != IGNORE}
        self.loinc = {
            code: name for name, analyte in self.analytes.items() for code in analyte.loinc if code not in self.ignored
        }
        self.not_performed = NotPerformed(site.not_performed)
        self._answers = {text.strip().casefold(): answer for text, answer in site.answers.items()}
        self._conversions = {name: _by_spelling(analyte, site.units) for name, analyte in self.analytes.items()}

    def named(self, name: str) -> str | None:
        """Find the analyte that an event or a table means by its name, or by a code in its place."""
        if name in self.analytes:
            return name
        if coded := self.local_codes.get(name) or self.loinc.get(name):
            return coded
        return name.lower() if name.lower() in self.analytes else OTHER_NAMES.get(name.lower())

    def coded(self, code: str) -> str | None:
        """Find the analyte of a bare code or of `system|code`. An analyte's name does not count as a code."""
        return self.local_codes.get(code) or self.local_codes.get(code.rpartition("|")[2]) or self.loinc.get(code)

    def codes_of(self, name: str) -> list[str]:
        return [code for code, analyte in (self.loinc | self.local_codes).items() if analyte == name]

    def ignores(self, code: str) -> bool:
        return code in self.ignored or code.rpartition("|")[2] in self.ignored

    def suspects(self, code: str, name: str, value: str, unit: str) -> str | None:
        """Guess the analyte of an unmapped result from its name and unit, or from the organism that it reports."""
        analyte = suspected_analyte(code, name, value[:_VALUE_CHARACTERS] if not unit else "")
        if analyte is None or self.analytes[analyte].unit is None:
            return analyte
        if not unit:
            return analyte if is_bare_name(name or code) and _NUMBER.fullmatch(value.strip()) else None
        # A lab with codes of its own may spell units in its own way too, as in UMOLL.
        return analyte if _letters(unit_key(unit)) in map(_letters, self._conversions[analyte]) else None

    def read(self, name: str, value: float | str | None, unit: str | None) -> tuple[float | str, Comparator | None]:
        """Return the value in the canonical unit, and its comparator. It may raise Unusable."""
        analyte = self.analytes[name]
        if value is None or value == "":
            raise Unusable(Doubt.UNREADABLE, f"{name} has no value that can be read")
        if analyte.unit is None:
            return self._read_answer(name, str(value)), None
        number, comparator = _number(name, value)
        conversion = None if unit == analyte.unit else self._known_conversion(name, unit or "")
        converted = number if conversion is None else conversion.of(number)
        # A bound such as <0.06 is the end of an assay's range, and may lie below any patient's value.
        if not (_is_possible(analyte, converted, conversion) or (comparator in ("<", "<=") and 0 < converted < 1)):
            raise _impossible(name, analyte, number, f"{value} {unit}")
        return converted, comparator

    def _read_answer(self, name: str, text: str) -> str:
        if answer := self.answer(name, [text]) or (name == RT027 and presumed_answer(text)):
            return answer
        message = (
            f"{name} is neither positive nor negative: if it means one, map it in the setting answers, "
            "and if it means that the test was not done, add it to not_performed"
        )
        raise Unusable(Doubt.INCONCLUSIVE if is_inconclusive(text) else Doubt.UNREADABLE, message, found=text)

    def _known_conversion(self, name: str, unit: str) -> Conversion:
        if conversion := self.conversion(name, unit):
            return conversion
        analyte = self.analytes[name]
        known = ", ".join((analyte.unit or "", *analyte.factors))
        what = "an unknown unit" if unit else "no unit"
        message = f"{name} has {what}: use one of {known}, or map it in the setting units"
        raise Unusable(Doubt.UNKNOWN_UNIT, message, found=unit)

    def conversion(self, name: str, unit: str) -> Conversion | None:
        """It turns `unit` into the canonical one. A system that writes in capitals may mean g/L by G/L."""
        conversions = self._conversions[name]
        return conversions.get(unit_key(unit)) or conversions.get(unit_key(unit.lower()))

    def answer(self, name: str, texts: Sequence[str]) -> str | None:
        """Read the codes and texts of one qualitative result. The site's own meanings come first."""
        if self._answers and (local := {self._answers.get(text.strip().casefold()) for text in texts} - {None}):
            return local.pop() if len(local) == 1 else None
        return agreed_answer(texts, is_gdh=name == GDH)


def _conversions(analyte: Analyte) -> dict[str, Conversion]:
    others = {unit: Conversion(factor, analyte.offsets.get(unit, 0)) for unit, factor in analyte.factors.items()}
    return {analyte.unit or "": Conversion(), **others}


def _by_spelling(analyte: Analyte, local_units: dict[str, str]) -> dict[str, Conversion]:
    known = {unit_key(unit): conversion for unit, conversion in _conversions(analyte).items()}
    known[unit_key(analyte.unit or "")] = Conversion()
    local = {unit_key(spelling): unit_key(unit) for spelling, unit in local_units.items()}
    return known | {spelling: known[unit] for spelling, unit in local.items() if unit in known}


def _letters(unit: str) -> str:
    return "".join(filter(str.isalnum, unit))


def _is_possible(analyte: Analyte, converted: float, conversion: Conversion | None) -> bool:
    is_slip = conversion is not None and 0 < converted < analyte.converted_low and conversion.factor != 1
    return analyte.low <= converted <= analyte.high and not is_slip


def _impossible(name: str, analyte: Analyte, number: float, found: str) -> Unusable:
    units = _conversions(analyte)
    likely = next((unit for unit, by in units.items() if _is_possible(analyte, by.of(number), by)), None)
    advice = (
        f"it may be in {likely}" if likely else f"it must be from {analyte.low:g} to {analyte.high:g} {analyte.unit}"
    )
    message = f"{name} has a value that is not possible in its unit: {advice}"
    return Unusable(Doubt.IMPOSSIBLE, message, found=found, likely_unit=likely)


def _number(name: str, value: float | str) -> tuple[float, Comparator | None]:
    if not isinstance(value, str):
        if math.isfinite(value) and abs(value) < 1e100:
            return value, None
    elif match := _NUMBER.fullmatch(value.strip().replace("≤", "<=").replace("≥", ">=")):
        return float(match[2]), None if match[1] == "=" else cast("Comparator | None", match[1])
    message = f"{name} is not a number with a decimal point, or a bound such as <5"
    raise Unusable(Doubt.UNREADABLE, message, found=str(value))
