"""Whatever arrives, reading ends in results and refusals: a crash would cost a record."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.formats.messages import NAAT, PID, bundle, decoded, message, obr, observation, obx, patient, spm

pytestmark = pytest.mark.slow

CANARY = "Canary"
MESSAGES = [
    message(PID, "ORC|RE", obr(reported="20260301"), obx(), obx(NAAT, "260373001^Detected^SCT", kind="CWE"), spm()),
    message("EVN|A40|20260301", PID, "MRG|B9^^^GENHOSP^MR", kind="ADT^A40"),
]
ODD = [
    CANARY,
    "",
    '""',
    "x" * 300,
    "00000000",
    "99991231235959-2359",
    "00010101+2359",
    "1e99",
    "\\X00FF\\",
    "^^~&",
    "²",
]
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from([*ODD, "#", "#7", "Patient/", "urn:uuid:", "9999-12-31T23:59:59-23:59", "entered-in-error"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["value", "reference", "coding"]), inner)
    ),
    max_leaves=4,
)


def check(record):
    """Return whether a value or a merge was read."""
    outcome = decoded(record, timezone="Europe/Madrid")
    for refusal in outcome.refusals:
        assert CANARY.upper() not in f"{refusal.message} {refusal.where}".upper()
    return any(update.merge or any(one.value for one in update.observations) for update in outcome.updates)


@settings(max_examples=500)
@given(st.sampled_from(MESSAGES), st.lists(st.tuples(st.integers(0, 400), st.integers(0, 9), st.binary(max_size=4))))
@example(b"MSH|^", [])
@example(b"BHS|^~\\&", [])
def test_no_damage_to_the_bytes_of_a_message_crashes_the_reader(was_read, record, cuts):
    for start, length, noise in cuts:
        record = record[: start + 3] + noise + record[start + 3 + length :]
    was_read.append(check(record))


def test_no_odd_field_crashes_the_hl7_reader(was_read):
    for record in MESSAGES:
        fields = record.split(b"|")
        for index in range(1, len(fields)):
            check(b"|".join(fields[:index]) + b"|^")
            for odd in ODD:
                was_read.append(check(b"|".join([*fields[:index], odd.encode(), *fields[index + 1 :]])))


def places(node):
    for key in list(node if isinstance(node, dict) else range(len(node))):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@settings(max_examples=600)
@given(st.data())
def test_no_element_of_the_wrong_kind_crashes_the_fhir_reader(was_read, data):
    specimen = {"resourceType": "Specimen", "id": "s", "collection": {"collectedDateTime": "2026-03-01"}}
    report = {"resourceType": "DiagnosticReport", "status": "final", "result": [{"reference": "Observation/o"}]}
    wbc = observation(id="o", specimen={"reference": "#s"}, contained=[specimen], issued="2026-03-02T00:00:00Z")
    record = json.loads(json.dumps(bundle(patient(), report, wbc, observation(NAAT, "Detected"))))
    spots = list(places(record))[1:]
    for index in data.draw(st.lists(st.integers(0, len(spots) - 1), min_size=1, max_size=4)):
        node, key = spots[index]
        node[key] = data.draw(JSON)
    was_read.append(check(record))
