from tests import chaos


def test_nothing_is_lost_doubled_or_stalled_when_workers_and_brokers_fail(cluster, tmp_path):
    chaos.run(cluster, tmp_path, events=9_000, faults=len(chaos.KINDS), seed=7, timeout=5)
