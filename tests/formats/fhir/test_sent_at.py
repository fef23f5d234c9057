from datetime import datetime

import pytest

from tests.formats.messages import bundle, observation, sent_times

UPDATED, BUNDLED, OUTER = "2026-03-02T09:30:00Z", "2026-03-03T10:00:00+01:00", "2026-03-04T11:00:00Z"
REPORT = {"resourceType": "DiagnosticReport", "status": "final", "meta": {"lastUpdated": UPDATED}}
RETRACTION = REPORT | {"status": "entered-in-error", "result": [{"reference": "Observation/o"}]}
CASES = {
    "its own time wins": (bundle(observation(meta={"lastUpdated": UPDATED}), timestamp=BUNDLED), UPDATED),
    "the bundle's time is next": (bundle(observation(), timestamp=BUNDLED), BUNDLED),
    "the nearest bundle wins": (bundle(bundle(observation(), timestamp=BUNDLED), timestamp=OUTER), BUNDLED),
    "an outer bundle counts": (bundle(bundle(observation()), timestamp=OUTER), OUTER),
    "a container's time counts": (bundle(REPORT | {"contained": [observation()]}, timestamp=BUNDLED), UPDATED),
    "a retraction has its report's time": (bundle(RETRACTION, observation(id="o"), timestamp=BUNDLED), UPDATED),
    "a bare day is skipped": (bundle(observation(meta={"lastUpdated": "2026-03-02"}), timestamp=BUNDLED), BUNDLED),
    "issued is not when it was sent": (observation(issued=UPDATED), None),
    "a bad time costs no result": (bundle(observation(), timestamp="Tuesday"), None),
}


@pytest.mark.parametrize(("document", "expected"), CASES.values(), ids=CASES)
def test_a_result_was_sent_when_it_was_last_updated_or_else_bundled(document, expected):
    assert sent_times(document) == [expected and datetime.fromisoformat(expected)]
