import json
from datetime import UTC, datetime

import pytest

from cdrisk.engine.assess import final_answers
from tests.feeds import serving
from tests.support import assessed, decode_bytes, timeless


@pytest.fixture(scope="session")
def questions(toys):
    return serving(toys)


@pytest.fixture(scope="session")
def updates():
    return lambda events, **site: [u for one in events for u in decode_bytes(json.dumps(one).encode(), **site).updates]


@pytest.fixture(scope="session")
def score(questions, updates):
    """The final risks of events, of one question or, with None, of all."""

    def run(*events, question="idsa-severity", questions=questions, now=None, **site):
        answers = final_answers(assessed(updates(events, **site), questions, now=now).queries(), datetime.now(UTC))
        return timeless([a.risk for a in answers if question in (None, a.risk.question)])

    return run
