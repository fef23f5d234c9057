from datetime import UTC, datetime, timedelta, timezone

import pytest

from tests.formats.messages import CREATININE, PID, message, obr, obx, oru, sent_times

SENT = "20260302093015+0100"
INSTANT = datetime(2026, 3, 2, 8, 30, 15, tzinfo=UTC)


def test_every_result_has_the_time_of_its_own_message():
    first, second = oru(obx(), obx(CREATININE, "1.1"), sent=SENT), oru(obx(), sent="202603031200-0500")
    later = datetime(2026, 3, 3, 12, tzinfo=timezone(timedelta(hours=-5)))
    assert sent_times(first + second) == [INSTANT, INSTANT, later]


def test_a_cancellation_and_a_merge_have_the_time_of_their_message():
    cancellation = message(PID, obr(status="X"), sent=SENT)
    merge = message("EVN|A40|20260301", PID, "MRG|B9^^^GENHOSP^MR", kind="ADT^A40", sent=SENT)
    assert sent_times(cancellation + merge) == [INSTANT, INSTANT]


def test_a_time_without_an_offset_is_left_for_the_sites_zone():
    assert sent_times(oru(obx(), sent="202603020930")) == [datetime.fromisoformat("2026-03-02T09:30")]


@pytest.mark.parametrize("sent", ["", "20260302", "2026030209", "20260302+0100", "202613020930", "yesterday"])
def test_a_time_that_is_not_given_to_the_minute_is_left_out_and_costs_no_result(sent):
    assert sent_times(oru(obx(), sent=sent)) == [None]
