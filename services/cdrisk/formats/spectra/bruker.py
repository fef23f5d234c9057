"""This module reads a Bruker flex acquisition, which has its counts in `fid` and their calibration in `acqu`."""

import math
import re

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.spectra.raw import Raw, check_points, instant

_WANTED = rb"TD|DELAY|DW|ML[123]|BYTORDA|HPClUse|HPClBHi|NTBCal|SPType|AQ_DATE"
_PARAMETER = re.compile(rb"##\$(" + _WANTED + rb")=([^\r\n]*)")


def read_bruker(fid: bytes, acqu: bytes) -> Raw:
    settings = {key.decode(): value.decode("latin-1").strip(" <>") for key, value in _PARAMETER.findall(acqu)}
    _check_supported(settings)
    points = int(_number(settings, "TD"))
    check_points(points)
    if len(fid) < 4 * points:
        message = f"the fid is truncated: it has {len(fid) // 4:,} of {points:,} points. Copy it again"
        raise Refused(Reason.MALFORMED, message)
    # Some instruments pad the file to a whole block with zeros.
    if points < 1 or fid[4 * points :].strip(b"\0"):
        raise Refused(Reason.MALFORMED, "the fid is longer than its acqu says: copy both again")
    counts = np.frombuffer(fid, ">i4" if _number(settings, "BYTORDA") else "<i4", points)
    intensity = np.maximum(counts, 0).astype(np.float64)
    return Raw(_masses(settings, points), intensity, at=instant(settings.get("AQ_DATE", "")))


def _check_supported(settings: dict[str, str]) -> None:
    if settings.get("SPType", "0") != "0":
        raise Refused(Reason.UNKNOWN_FORMAT, "this is an MS/MS (LIFT or PSD) spectrum: acquire one in linear mode")
    if settings.get("HPClUse", "").lower() in ("yes", "true", "1") and _number(settings, "HPClBHi"):
        calibration = "high-precision (HPC)"
    elif "CTOF2CalibrationConstants" in settings.get("NTBCal", ""):
        calibration = "cubic (CTOF2)"
    else:
        return
    raise Refused(Reason.UNKNOWN_FORMAT, f"{calibration} calibration is not supported: export it as mzML")


def _masses(settings: dict[str, str], points: int) -> Floats:
    """Solve `time = ML2 + sqrt(1e12 / ML1) s + ML3 s²` for s, the root of m/z. ML3 may be 0."""
    delay, step, ml1, ml2, ml3 = (_number(settings, key) for key in ("DELAY", "DW", "ML1", "ML2", "ML3"))
    with np.errstate(all="ignore"):
        half = np.sqrt(np.float64(1e12) / ml1) / 2
        time = np.arange(points, dtype=np.float64) * step + (delay - ml2)
        mz: Floats = np.square(time / (np.sqrt(time * ml3 + half * half) + half))
    if not (step > 0 and 0 <= mz[0] <= mz[-1] < math.inf and mz[-1] > 0):
        raise Refused(Reason.BAD_VALUE, "the calibration in acqu gives no masses: calibrate and acquire again")
    return mz


def _number(settings: dict[str, str], key: str) -> float:
    try:
        if math.isfinite(number := float(settings[key].replace(",", "."))):
            return number
    except (KeyError, ValueError):
        pass
    raise Refused(Reason.MALFORMED, f"acqu has no number for {key}: copy the whole folder again")
