import pytest


@pytest.fixture
def was_read():
    """A test of generated inputs appends whether each one was read, so that it cannot pass on refusals alone."""
    outcomes = []
    yield outcomes
    assert sum(outcomes) > len(outcomes) / 10, f"only {sum(outcomes)} of {len(outcomes)} inputs were read"
