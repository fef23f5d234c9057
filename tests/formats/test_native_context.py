import json
from datetime import UTC, datetime

import pytest

from tests.formats.said import contexts, messages, moves, stated
from tests.support import decode_bytes

BARE = {"event_id": "1", "patient_id": "A", "collected_at": "2026-03-01T08:00Z"}
RESULTS = {"results": [{"analyte": "wbc", "value": 9, "unit": "10*9/L"}]}
CONTEXT = {"sex": "female", "dialysis": True, "visit": {"movement": "admission", "unit": "4W"}}


def decoded(**fields):
    return decode_bytes(json.dumps(BARE | fields).encode(), timezone="UTC")


def results(found):
    return [(one.value, one.doubt) for update in found.updates for one in update.observations if not one.context]


@pytest.mark.parametrize(
    "broken",
    [{"sex": "F"}, {"visit": {"ward": "4W"}}, {"visit": "4W"}, {"dialysis": "often"}, {"died_at": "soon"}, {"died": 7}],
)
def test_broken_context_is_refused_by_name_and_costs_nothing_else(broken):
    [name], found = broken, decoded(**RESULTS | CONTEXT | broken)
    assert [message.startswith(name) for message in messages(found)] == [True]
    assert results(found) == [(9, None)]
    [kept] = contexts(found)
    assert {field for field in CONTEXT if getattr(kept.context, field)} == CONTEXT.keys() - {name}
    assert (len(decoded(**broken).refusals), decoded(**broken).updates) == (1, [])


def test_each_broken_field_of_context_is_named():
    found = decoded(sex="F", died="maybe", died_at="2026-03-01T09:00Z", status="done", **RESULTS)
    assert [message.partition(":")[0] for message in messages(found)] == ["status", "sex", "died"]
    assert contexts(found) == []


@pytest.mark.parametrize(
    ("broken", "sexes", "visits"),
    [
        ({"results": "none"}, 1, 1),
        ({"event_id": None}, 1, 1),
        ({"collected_at": "today", "reported_at": "2026-03-01T09:00Z"}, 1, 0),
        ({"collected_at": "today"}, 0, 0),
        ({"reported_at": "today"}, 0, 0),
        ({"staus": "cancelled", **RESULTS}, 0, 0),
        ({"results": "none", "status": "cancelled", "specimen_id": "S1"}, 0, 0),
    ],
)
def test_sound_context_is_kept_only_where_its_meaning_cannot_have_changed(broken, sexes, visits):
    found = decoded(**CONTEXT | broken)
    assert found.refusals
    assert (len(stated(found, "sex")), len(moves(found))) == (sexes, visits)


def test_a_death_that_is_known_by_its_day_is_at_the_end_of_it():
    assert stated(decoded(died_at="2026-03-05"), "died_at") == [datetime(2026, 3, 5, 23, 59, 59, tzinfo=UTC)]
