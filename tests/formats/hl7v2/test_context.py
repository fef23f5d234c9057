"""Context from ADT and from the PID and PV1 of other messages, and where the chart then places the patient."""

from datetime import timedelta
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import json

import cdrisk
from cdrisk.contracts import limits
from tests.hospital import Patient
from tests.support import charted, decode_bytes, json_lines, run_cdrisk

p = Patient()


def context_of(messages):
    facts = [decode_bytes(one) for one in messages]
    assert not any(one.refusals for one in facts)
    [chart] = charted([update for one in facts for update in one.updates]).values()
    return chart.context


def unit_at(context, time):
    place = context.place_at(time)
    return place.visit.unit if place.is_present else None


def units(messages, *hours):
    context = context_of(messages)
    return [unit_at(context, p.start + timedelta(hours=hour)) for hour in hours]


ADMITTED, MOVED = p.adt("A01", 0, "4W^1^A"), p.adt("A02", 10, "ICU")
# Each gives the unit at hours 5, 15 and 25.
PLACES = {
    "a stay": ([ADMITTED, MOVED, p.adt("A03", 20, "ICU")], ["4W", "ICU", None]),
    "a transfer that is recorded late": ([ADMITTED, p.adt("A02", 22, "ICU", occurred=10)], ["4W", "ICU", "ICU"]),
    "a cancelled admission": ([ADMITTED, MOVED, p.adt("A11", 12, "ICU")], [None] * 3),
    "a cancelled transfer": ([ADMITTED, MOVED, p.adt("A08", 11, "ICU"), p.adt("A12", 12, "4W")], ["4W"] * 3),
    "a cancelled transfer that was not the last": (
        [ADMITTED, MOVED, p.adt("A02", 20, "5E"), p.adt("A12", 22, "4W", occurred=10)],
        ["4W", "4W", "5E"],
    ),
    "a transfer that is edited": (
        [ADMITTED, MOVED, p.adt("A12", 12, "4W", occurred=10), p.adt("A02", 12, "CCU", occurred=10)],
        ["4W", "CCU", "CCU"],
    ),
    "a cancelled discharge": ([ADMITTED, p.adt("A03", 10, "4W"), p.adt("A13", 12, "4W")], ["4W"] * 3),
    "a discharge after a cancelled one": (
        [ADMITTED, p.adt("A03", 10, "4W"), p.adt("A13", 12, "4W"), p.adt("A03", 20, "4W")],
        ["4W", "4W", None],
    ),
    "an update after the discharge": ([ADMITTED, p.adt("A03", 10, "4W"), p.adt("A08", 20, "4W")], ["4W", None, None]),
    "an update that alone tells of the discharge": (
        [ADMITTED, p.adt("A08", 20, "4W", f45=p.time(10))],
        ["4W", None, None],
    ),
    "a clinic visit during a stay": (
        [ADMITTED, p.adt("A04", 10, "XRAY", visit="V2", kind="O"), p.adt("A03", 20, "XRAY", visit="V2", kind="O")],
        ["4W"] * 3,
    ),
    "an emergency visit that is closed after the admission": (
        [p.adt("A04", 0, "ED", visit="V0", kind="E"), p.adt("A01", 10, "4W"), p.adt("A03", 12, "ED", visit="V0")],
        ["ED", "4W", "4W"],
    ),
    "an admission whose PV1-44 is the arrival in the emergency department": (
        [p.adt("A04", 3, "ED", kind="E"), p.adt("A08", 4, "ED^7", kind="E"), p.adt("A01", 8, "4W", f44=p.time(3))],
        ["ED", "4W", "4W"],
    ),
    "an admission that is recorded late": ([p.adt("A01", 20, "4W", f44=p.time(10))], [None, "4W", "4W"]),
    "an update from before a transfer was recorded": (
        [ADMITTED, p.adt("A08", 12, "4W"), p.adt("A02", 13, "ICU", occurred=10)],
        ["4W", "ICU", "ICU"],
    ),
    "a discharge that has only its day": (
        [ADMITTED, MOVED, p.adt("A03", 20, "ICU", f45=p.time(20)[:8])],
        ["4W", "ICU", None],
    ),
    "clinic visits around an emergency": (
        [
            p.adt("A04", 0, "ED", kind="E"),
            p.adt("A08", 3, "DERM", visit="O1", kind="O"),
            p.adt("A04", 10, "XRAY", visit="O2", kind="O"),
            p.adt("A03", 20, "XRAY", visit="O2", kind="O"),
        ],
        ["ED"] * 3,
    ),
    "a clinic visit without a number that ends or is cancelled": (
        [ADMITTED, p.adt("A03", 10, "DERM", visit="", kind="O"), p.adt("A11", 20, "DERM", visit="", kind="O")],
        ["4W"] * 3,
    ),
    "an order for a clinic": ([ADMITTED, p.message("ORM^O01", 10, p.pid(), p.pv1("DERM", "O1", "O"))], ["4W"] * 3),
    "a lab with the old ward and another number": (
        [ADMITTED, MOVED, p.bloods(12, 8, place="4W", visit="ACCOUNT")],
        ["4W", "ICU", "ICU"],
    ),
    "a document after the discharge": (
        [ADMITTED, p.adt("A03", 10, "4W"), p.message("MDM^T02", 20, p.pid(), p.pv1("HIM"))],
        ["4W", None, None],
    ),
    "a lab that names no ward": ([p.bloods(1, 8, place="4W"), p.bloods(10, 8, place="")], ["4W"] * 3),
    "a planned admission": ([ADMITTED, p.adt("A05", 10, "THEATRE", visit="V2")], ["4W"] * 3),
    "labs alone": ([p.bloods(1, 8, place="4W"), p.bloods(20, 8, place="ICU")], ["4W", "4W", "ICU"]),
    "a lab that has the old ward": ([ADMITTED, MOVED, p.bloods(12, 8, place="4W")], ["4W", "ICU", "ICU"]),
    "a lab that has the ward of its report": (
        [ADMITTED, MOVED, p.bloods(4, 8, place="ICU", reported=12)],
        ["4W", "ICU", "ICU"],
    ),
    "a lab that knows of a move": ([ADMITTED, p.bloods(12, 8, place="ICU")], ["4W", "ICU", "ICU"]),
    "a result after the discharge": (
        [ADMITTED, p.adt("A03", 10, "4W"), p.bloods(8, 8, place="4W", reported=14)],
        ["4W", None, None],
    ),
}


@pytest.mark.parametrize("name", PLACES)
def test_the_place_is_the_same_in_any_order_and_with_repeats(name):
    messages, expected = PLACES[name]
    for order in permutations(messages):
        assert units([*order, order[0]], 5, 15, 25) == expected


@settings(max_examples=60)
@given(st.lists(st.sampled_from([one for some, _ in PLACES.values() for one in some]), min_size=1), st.randoms())
def test_asking_between_messages_changes_no_later_answer(messages, rng):
    expected, times = units(messages, 5, 15, 25), [p.start + timedelta(hours=hour) for hour in (5, 15, 25)]
    rng.shuffle(messages)
    context = context_of(messages[:1])
    for update in (update for one in messages for update in decode_bytes(one).updates):
        context.place_at(times[1])
        for one in (one for one in update.observations if one.context):
            context.add(one, 0)
    assert [unit_at(context, time) for time in times] == expected


@pytest.mark.parametrize(
    ("messages", "has_died"),
    [
        ([p.adt("A08", 5, flag="Y")], True),
        ([p.adt("A08", 5, died=4)], True),
        *(([p.adt("A08", 5, died=4).replace(p.time(4).encode(), day)], False) for day in (b"19000101", b"99991231")),
        ([p.adt("A03", 5, "4W", f36="20"), p.adt("A13", 6, "4W", f36="20")], False),
        ([p.adt("A03", 5, "4W", f36="20"), p.adt("A13", 6, "DERM", visit="O1", kind="O")], True),
        ([p.adt("A03", 5, "4W", flag="Y"), p.adt("A13", 6, "4W", flag="Y")], True),
        ([p.adt("A03", 5, "4W", f36="20")], True),
        ([p.adt("A03", 5, "4W", f36="20", flag="N")], False),
        ([p.adt("A08", 5, flag="Y"), p.adt("A08", 6)], True),
        ([p.adt("A08", 5, flag="Y"), p.adt("A08", 6, flag="N")], False),
        ([p.adt("A08", 5, flag="N"), p.adt("A08", 6, flag="Y")], True),
        (
            [p.adt("A08", 5, flag="Y"), p.bloods(7, 8, place="4W").replace(p.pid().encode(), p.pid(flag="N").encode())],
            True,
        ),
        ([p.bloods(7, 8).replace(p.pid().encode(), p.pid(flag="Y").encode())], True),
    ],
)
def test_a_death_is_as_the_register_last_reported_it(messages, has_died):
    assert context_of(messages).has_died == context_of(messages[::-1]).has_died == has_died


def test_dialysis_is_read_from_a_diagnosis_or_a_problem_until_that_is_deleted():
    def says(*segments):
        return context_of([p.adt("A08", hour, "4W", one) for hour, one in enumerate(segments)]).is_on_dialysis

    assert says("DG1|1||N186^^I10") and says("DG1|1||X^^L^46177005^^SCT") and says("PRB|AD||105502003^^SCT")
    assert says("DG1|1||N18.6", "DG1|1||A04.7")
    assert not says("DG1|1||N18.5") and not says("DG1|1||N18.6", "DG1|1||N18.6" + "|" * 18 + "D")


def test_no_name_is_charted():
    stored = json.encode([decode_bytes(one).updates for one in (ADMITTED, p.bloods(1, 8, place="4W"))])
    assert b"4711" in stored and not any(name in stored for name in (b"Madeup", b"Ada", b"Example", b"Doctor"))


def test_context_that_only_comes_beside_results_costs_no_refusal_and_that_of_the_register_does():
    order = p.message("ORM^O01", 0, p.pid(), p.pv1("4W")).replace(b"+0000", b"")
    assert (decode_bytes(order).refusals, decode_bytes(order).updates) == ([], [])
    assert [one.reason for one in decode_bytes(ADMITTED.replace(b"+0000", b"")).refusals] == ["bad_time"]
    assert [one.reason for one in decode_bytes(p.message("ADT^A01", 0, p.pv1("4W"))).refusals] == ["no_patient"]


def test_a_flood_of_context_costs_no_result_and_no_death(monkeypatch):
    monkeypatch.setattr(limits, "CONTEXT_PER_CHART", 20)
    flood = [p.adt("A08", -1, flag="Y"), *(p.adt("A02", hour / 10, f"W{hour}") for hour in range(300))]
    context = context_of(flood)
    assert (context.has_died, len(list(context.history())) <= 20, units(flood, 40)) == (True, True, ["W299"])
    results = cdrisk.score(b"".join([*flood, p.stool(35), p.bloods(36, 8, 1)]), model="idsa-severity")
    assert ([risk.label for risk in results.risks], results.refused) == (["non-severe"], [])


def test_the_basis_has_each_value_as_the_lab_sent_it():
    sent = p.bloods(1, 18200, 1).replace(b"10*9/L", b"/uL")
    [risk] = cdrisk.score(p.stool(0) + sent, model="idsa-severity").risks
    assert [(one.value, one.unit, one.sent_value, one.sent_unit) for one in risk.basis] == [
        ("positive", None, "Detected", None),
        (18.2, "10*9/L", "18200", "/uL"),
        (1, "mg/dL", "1", "mg/dL"),
    ]


@pytest.mark.slow
def test_decode_shows_context_when_it_is_asked_for(tmp_path):
    (path := tmp_path / "feed.hl7").write_bytes(ADMITTED + p.bloods(1, 8))
    assert [one["analyte"] for one in json_lines(run_cdrisk("decode", path, "--json").stdout)] == ["wbc"]
    assert "admission  unit 4W, room 1, bed A" in run_cdrisk("decode", path, "--context").stdout
