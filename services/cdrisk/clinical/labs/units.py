"""This module reduces the many spellings of a unit to one, and converts between units."""

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

# Letter case is the only difference between giga per litre and grams per litre.
_CASED = {"G/L": "10*9/L", "G/l": "10*9/L"}
_SPELLINGS = {
    "giga.l-1": "10*9/l",
    "mg%": "mg/dl",
    "mg/100ml": "mg/dl",
    "mg.dl-1": "mg/dl",
    "umol.l-1": "umol/l",
    "10*9.l-1": "10*9/l",
    "au/ml": "[arb'u]/ml",
    "eu/ml": "[arb'u]/ml",
    "mmol.l-1": "mmol/l",
    "mmhg": "mm[hg]",
    "mm(hg)": "mm[hg]",
    "torr": "mm[hg]",
}
_REWRITES = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"μ|mc(?=g|l|mol)|micro", "u"),
        # UCUM gives no meaning to what stands in braces.
        (r"\{[^{}]*\}", ""),
        (r"(?:cells|#)(?=/)|^1(?=/)", ""),
        (r"/(?:cumm|cmm|mm\^3)$", "/mm3"),
        (r"^(?:k|th|thou|thous|thousand|tsd|[x×]?1000)/", "10*3/"),
        (r"^(?:giga|gpt|bil|billion)/", "10*9/"),
        (r"^[x×*]?10(?:\^|\*\*?|e)?\(?([369])\)?/", r"10*\1/"),
        (r"^(?:[°o]|deg(?:rees?)?[._]?)?(?:c|celsius|centigrade)$", "cel"),
        (r"^(?:[°o]|deg(?:rees?)?[._]?)?(?:f|fahrenheit)$", "[degf]"),
        (r"^kelvin$", "k"),
    )
]


class Conversion(NamedTuple):
    """A value in one unit is in another once `offset` is added and the sum is multiplied by `factor`."""

    factor: Fraction = Fraction(1)
    offset: Fraction | int = 0

    def of(self, number: float) -> float:
        # In floats, 132.6 umol/L misses the threshold of 1.5 mg/dL that it equals.
        numerator, denominator = Decimal(repr(number)).as_integer_ratio()
        if self.offset:
            numerator, denominator = (Fraction(numerator, denominator) + self.offset).as_integer_ratio()
        return numerator * self.factor.numerator / (denominator * self.factor.denominator)


@lru_cache(maxsize=1024)
def unit_key(unit: str) -> str:
    """All spellings of a unit, such as `x10^9/l` and `10*9/L`, give the same key."""
    plain = "".join(unicodedata.normalize("NFKC", _CASED.get(unit, unit)).split()).lower()
    for pattern, replacement in _REWRITES:
        plain = pattern.sub(replacement, plain)
    return _SPELLINGS.get(plain, plain)
