import json
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdrisk.contracts import limits
from cdrisk.contracts.observations import ChartUpdate
from tests.support import decode_bytes, event

GOOD = json.dumps(event(wbc=9)).encode()


def decode_event(one, **site):
    return decode_bytes(json.dumps(one).encode(), **site)


def values(decoded):
    return [(one.analyte, one.comparator, one.value) for update in decoded.updates for one in update.observations]


BAD_LINES = {
    "not_utf8": b'{"patient_id": "\xff"}',
    "not_json": b'{"patient_id": ',
    "too_deep": b'{"a":' * 5000 + b"1" + b"}" * 5000,
    "too_large": b'{"a": "' + b"x" * limits.RECORD_BYTES + b'"}',
    "malformed": json.dumps(event(wbc=9, staus="cancelled")).encode(),
    "no_patient": json.dumps(event(" ", wbc=9)).encode(),
    "empty": json.dumps(event()).encode(),
}


@pytest.mark.parametrize("reason", BAD_LINES)
@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_bad_line_is_named_and_costs_its_neighbours_nothing(reason, position):
    lines = [GOOD, json.dumps(event(wbc=7)).encode()]
    lines.insert(position, BAD_LINES[reason])
    decoded = decode_bytes(b"\n".join(lines))
    assert [(refusal.reason, refusal.where) for refusal in decoded.refusals] == [(reason, f"line {position + 1}")]
    expected = [("wbc", None, 9), ("wbc", None, 7)]
    if reason == "malformed":  # Its patient and analyte can be read, so it is charted as a doubt.
        expected.insert(position, ("wbc", None, None))
    assert values(decoded) == expected


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + GOOD + b"\r\n\r\n",
        b"\n\n  " + GOOD,
        b"\r" + GOOD + b"\r",
        json.dumps(json.loads(GOOD), indent=2).encode(),
        b"[\n" + GOOD + b"\n]",
        b'{"events": [' + GOOD + b"]}",
    ],
)
def test_json_as_people_save_it(data):
    assert decode_bytes(data) == decode_bytes(GOOD)


@pytest.mark.parametrize("value", [True, None, "", [], {}, "NaN", "1,6", "1e400", -1, 5000, "9 10"])
def test_one_bad_result_is_unusable_and_does_not_cost_the_good_ones(value):
    decoded = decode_event(event(wbc=value, creatinine=1.2))
    wbc, creatinine = decoded.updates[0].observations
    assert (wbc.value, bool(wbc.doubt), creatinine.value) == (None, True, 1.2)
    assert len(decoded.refusals) == 1


@pytest.mark.parametrize("bad", [{"analyte": "x" * 300}, {"value": 1}, 7, {"analyte": "crp", "flag": "H"}])
def test_a_malformed_result_does_not_cost_the_good_ones(bad):
    decoded = decode_event(event(results=[bad, {"analyte": "wbc", "value": 28, "unit": "/nL"}]))
    assert (values(decoded)[-1], decoded.refusals[0].reason in ("malformed", "too_large")) == (("wbc", None, 28), True)


def test_a_cancellation_needs_no_values():
    decoded = decode_event(event(status="cancelled", wbc=None, profile={"method": "16s"}, spectrum={}))
    assert ([analyte for analyte, _, _ in values(decoded)], decoded.refusals) == (["wbc", "profile", "spectrum"], [])


def test_a_bound_keeps_its_comparator_through_a_conversion():
    decoded = decode_event(event(results=[{"analyte": "CRP", "value": "< 0.5", "unit": "mg/dl"}]))
    assert values(decoded) == [("crp", "<", 5)]


@pytest.mark.parametrize("unit", [None, "", "g/L", "mg/dL"])
def test_a_unit_is_never_guessed(unit):
    decoded = decode_event(event(results=[{"analyte": "wbc", "value": 9, "unit": unit}]))
    assert [refusal.reason for refusal in decoded.refusals] == ["unknown_unit"]


def test_a_result_outside_the_catalogue_is_passed_over_unless_the_site_adds_it():
    sodium = event(results=[{"analyte": "sodium", "value": 140, "unit": "mEq/L"}])
    decoded = decode_event(sodium)
    assert (decoded.updates, decoded.refusals, decoded.passed_over[0].code) == ([], [], "sodium")
    added = {"sodium": {"unit": "mmol/L", "factors": {"mEq/L": 1}}}
    assert values(decode_event(sodium, analytes=added)) == [("sodium", None, 140)]


@pytest.mark.parametrize(
    "time",
    [
        "2047-01-01T00:00:00Z",
        (datetime.now(UTC) + timedelta(hours=30)).isoformat(),
        "20260301",
        "1 March",
        "2026-03-01T08:00",
        "0001-01-01T00:00:00+14:00",
    ],
)
def test_a_time_that_cannot_be_trusted_is_refused(time):
    decoded = decode_event(event(wbc=9, collected_at=time))
    [wbc] = decoded.updates[0].observations
    assert (wbc.value, wbc.doubt, [refusal.reason for refusal in decoded.refusals]) == (None, "undated", ["bad_time"])


def test_a_time_without_a_zone_is_in_the_sites():
    decoded = decode_event(event(wbc=9, collected_at="2026-07-01T08:00"), timezone="Europe/Madrid")
    assert decoded.updates[0].observations[0].collected_at == datetime(2026, 7, 1, 6, tzinfo=UTC)


junk = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False) | st.integers() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                ["analyte", "value", "unit", "method", "abundances", "mz", "intensity", "wbc", "patient_id"]
            ),
            inner,
            max_size=3,
        )
    ),
    max_leaves=8,
)
FIELDS = [*event(wbc=1), "status", "reported_at", "birth_date", "profile", "spectrum", "merged_into", "specimen_id"]


@pytest.mark.slow
@given(st.dictionaries(st.sampled_from(FIELDS), junk, max_size=3))
def test_any_event_is_charted_or_refused_and_what_is_charted_survives_the_topic(was_read, changes):
    decoded = decode_event(event(wbc=9) | changes)
    assert decoded.updates or decoded.refusals or decoded.passed_over
    was_read.append(bool(decoded.updates))
    for update in decoded.updates:
        assert msgspec.json.decode(msgspec.json.encode(update), type=ChartUpdate) == update


@pytest.mark.slow
@given(st.binary(max_size=60), st.from_regex(rb"[0-9a-z ]{1,3}", fullmatch=True), st.integers(0, len(GOOD)))
def test_any_bytes_have_an_outcome(was_read, noise, typo, position):
    for data in (noise, GOOD[:position] + noise + GOOD[position + 3 :], GOOD[:position] + typo + GOOD[position:]):
        decoded = decode_bytes(data)
        assert decoded.updates or decoded.refusals or decoded.passed_over or data.strip() == b"[]"
    was_read.append(bool(decoded.updates))
