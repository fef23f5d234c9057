"""The order of attempts, on a made-up clock."""

from math import inf

from hypothesis import given
from hypothesis import strategies as st

from cdrisk.delivery.backlog import MOST_MESSAGES, Backlog, Pending

PATIENCE = 600


class Run:
    def __init__(self, patients=()):
        self.backlog, self.now, self.count = Backlog(PATIENCE), 0, 0
        self.accepted, self.aside, self.attempts = [], [], 0
        self.add(patients)

    def add(self, patients):
        for patient in patients:
            self.backlog.add(Pending(0, self.count, patient, self.now, b"", None))
            self.count += 1

    def attempt(self, answer):
        self.now = max(self.now, self.backlog.next_at)
        pending = self.backlog.take(self.now)
        self.attempts += 1
        if self.backlog.note(pending, verdict := answer(pending), self.now):
            (self.accepted if verdict == "accepted" else self.aside).append((pending.patient, pending.offset))

    def go_on(self, seconds, answer):
        end = self.now + seconds
        while self.backlog.next_at <= end:
            self.attempt(answer)
        self.now = end


def defers_a(pending):
    return "deferred" if pending.patient == "A" else "accepted"


def test_a_receiver_that_defers_everything_for_an_hour_then_gets_everything_in_order():
    run = Run("XYZ")
    run.go_on(1, lambda _: "accepted")
    run.add([n % 1000 for n in range(MOST_MESSAGES)])
    run.go_on(3_600, lambda _: "deferred")
    assert run.attempts < 1_100 + 3_600 * 10
    run.go_on(11, lambda _: "accepted")
    assert (len(run.accepted), run.aside, run.backlog.firsts) == (run.count, [], [])
    assert sorted(run.accepted[3:], key=lambda one: one[0]) == sorted(run.accepted[3:])


def test_a_message_that_alone_is_deferred_delays_no_other_patient_and_is_set_aside_in_the_end():
    run = Run("AAB")
    run.go_on(0, defers_a)
    assert run.accepted == [("B", 2)]
    for _ in range(PATIENCE // 60):
        assert run.aside == []
        run.go_on(60, defers_a)
        run.add("B")
    run.go_on(60, defers_a)
    assert (run.aside, [one.offset for one in run.backlog.firsts]) == ([("A", 0)], [1])


def test_a_full_backlog_does_not_wait_for_patience():
    run = Run("AB" + "A" * MOST_MESSAGES)
    run.go_on(1, defers_a)
    assert run.aside == [("A", 0)]


def test_a_message_that_always_meets_an_outage_is_kept_and_delays_no_other_patient():
    run = Run("A")
    for _ in range(3):
        run.go_on(PATIENCE, lambda _: "outage")
        run.add("B")
        run.go_on(0, lambda pending: "outage" if pending.patient == "A" else "accepted")
    assert (len(run.accepted), run.aside) == (3, [])


def test_an_outage_slows_attempts_however_many_patients_wait():
    run = Run(range(1_000))
    run.go_on(600, lambda _: "outage")
    assert run.attempts < 150


@given(st.lists(st.sampled_from(["A", "B", "C", "accepted", "rejected", "deferred", "outage"]), max_size=80))
def test_whatever_the_answers_each_message_is_settled_once_in_order_and_no_offset_passes_it(steps):
    run = Run()
    for step in steps:
        if len(step) == 1:
            run.add(step)
        elif run.backlog.next_at < inf:
            run.attempt(lambda _, step=step: step)
        unsettled = set(range(run.count)) - {offset for _, offset in run.accepted + run.aside}
        assert [one.offset for one in run.backlog.firsts] == sorted(unsettled)[:1]
    run.go_on(30, lambda _: "accepted")
    assert sorted(offset for _, offset in run.accepted + run.aside) == list(range(run.count))
    assert sorted(run.accepted, key=lambda one: one[0]) == sorted(run.accepted)
