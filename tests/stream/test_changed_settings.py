from datetime import UTC, datetime, timedelta

import pytest

from cdrisk.contracts.observations import Naming
from cdrisk.stream.naming import renamings
from tests.feeds import yesterday
from tests.formats.messages import NAAT, obr, obx, oru
from tests.stream.support import cut, idsa, paged, scored, standing, stops_saying
from tests.support import event

DAY = yesterday()


def rebuild(pipeline, **settings):
    pipeline.run("topics", "rebuild", settings=settings)


def naming(authorities=None, default=""):
    return Naming(authorities or {}, default, (), None)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (naming(), naming({"LAB": "GEN"}), {"LAB": "GEN"}),
        (naming(), naming(default="GEN"), {"": "GEN"}),
        (naming({"LAB": "GEN"}), naming({"LAB": "NEW", "GEN": "NEW"}), {"GEN": "NEW"}),
        (naming({"LAB": "GEN"}), naming(), {"GEN": None}),
        (naming(default="GEN"), naming(default="OTHER"), {"GEN": None}),
    ],
)
def test_an_authority_is_renamed_only_where_all_its_charts_go_one_way(old, new, expected):
    assert renamings(old, new) == expected


def test_charts_and_aliases_follow_an_authority_that_gets_another_name(pipeline):
    first = [
        event("A", DAY, cdiff_naat="positive", wbc=8, creatinine=1),
        event("B", DAY, merged_into={"patient_id": "A"}),
        event("C", DAY, cdiff_naat="positive", wbc=20),
    ]
    scored(pipeline, first)
    risks = scored(pipeline, [event("B", DAY + 1, wbc=30)], authorities='{"TEST": "GENHOSP"}')
    assert standing(risks) == [("GENHOSP|A", "severe"), ("GENHOSP|C", "severe")]
    assert scored(pipeline, authorities='{"TEST": "GENHOSP"}') == risks

    assert "Put the settings back" in pipeline.run("topics", "reread", check=False).stderr
    stops_saying(pipeline.worker("--stage", "intake"), "Put the settings back")
    rebuild(pipeline)
    scored(pipeline, [event("A", DAY + 2, wbc=9)])
    undone = scored(pipeline, [event("B", DAY + 2.5, wbc=8)])
    assert standing(undone) == [("TEST|A", "severe"), ("TEST|C", "severe")]
    assert paged(undone) == paged(risks)


def test_a_change_that_would_split_charts_is_refused_until_they_are_rebuilt(pipeline):
    scored(pipeline, [event("A", DAY, cdiff_naat="positive", wbc=8, creatinine=1)], authorities='{"TEST": "GENHOSP"}')
    pipeline.send([event("A", DAY + 1, wbc=30)])
    stops_saying(pipeline.worker(), "cdrisk topics rebuild")
    rebuild(pipeline)
    assert standing(scored(pipeline)) == [("TEST|A", "severe")]


def test_another_choice_among_a_patients_ids_is_refused_until_the_charts_are_rebuilt(pipeline):
    two_ids = "PID|1||A1^^^EAST^MR~B2^^^WEST^MR"
    results = [oru(obx(NAAT, "Detected", kind="ST"), pid=two_ids), oru(obx(), pid=two_ids, order=obr("F2"))]
    assert standing(scored(pipeline, results, preferred_authorities='["EAST"]')) == [("EAST|A1", "severe")]
    stops_saying(pipeline.worker(preferred_authorities='["WEST"]'), "chose other ids")
    rebuild(pipeline, preferred_authorities='["WEST"]')
    assert standing(scored(pipeline, preferred_authorities='["WEST"]')) == [("WEST|B2", "severe")]


def test_another_time_zone_is_refused_until_the_charts_are_rebuilt(pipeline):
    local = {"collected_at": "2026-03-01T08:00"}
    scored(pipeline, [event(cdiff_naat="positive", wbc=20, creatinine=1, **local)], timezone="UTC")
    stops_saying(pipeline.worker(timezone="America/Chicago"), "timezone was UTC")
    rebuild(pipeline, timezone="America/Chicago")
    risks = scored(pipeline, [event(wbc=9, status="corrected", **local)], timezone="America/Chicago")
    assert standing(risks) == [("TEST|P1", "non-severe")]
    assert idsa(risks)[0] == ("P1", "severe", False)


def test_results_that_cannot_be_read_in_the_new_time_zone_keep_their_changes_and_give_no_reassurance(pipeline):
    local = {"collected_at": f"{datetime.now(UTC) - timedelta(days=2):%Y-%m-%dT%H:00}"}
    sent = [event(who, cdiff_naat="positive", wbc=wbc, creatinine=1, **local) for who, wbc in (("A", 8), ("C", 20))]
    scored(pipeline, sent, timezone="UTC")
    cut(pipeline, pipeline.settings.input_topics)
    changes = [event("A", wbc=8, status="cancelled", **local), event("C", wbc=9, status="corrected", **local)]
    before = scored(pipeline, changes, timezone="UTC")
    rebuild(pipeline, timezone="America/Chicago")
    risks = scored(pipeline, timezone="America/Chicago")
    assert {label for _, label in standing(risks)} == {None}
    assert paged(risks) == paged(before)
