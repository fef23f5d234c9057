from contextlib import closing

import pytest
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.record import MemoryRecords

from tests.services import CODECS, Pipeline
from tests.support import event, wait_for


def codecs_on_disk(broker, topic):
    """Of each batch in the topic's first partition. Kafka numbers them from 1, in the order of CODECS."""
    log = MemoryRecords((broker.folder / "data" / f"{topic}-0" / f"{0:020}.log").read_bytes())
    return [(None, *CODECS)[batch.compression_type] for batch in iter(log.next_batch, None)]


@pytest.mark.parametrize("codec", CODECS)
def test_a_worker_scores_compressed_records(codec, broker, tmp_path):
    """The broker compresses some of them, because Java's framing differs from that of our own libraries."""
    with closing(Pipeline(broker.bootstrap, tmp_path, partitions=1)) as pipeline:
        topic, patients = pipeline.settings.input_topics, []

        def is_stored_compressed(compression):
            new = [f"P{len(patients) + n}" for n in range(300)]
            patients.extend(new)
            before = len(codecs_on_disk(broker, topic))
            pipeline.send([event(one, cdiff_naat="positive", wbc=20) for one in new], compression=compression)
            return codec in codecs_on_disk(broker, topic)[before:]

        assert is_stored_compressed(codec)
        with pipeline.bus.admin() as admin:
            admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, {"compression.type": codec})])
        wait_for(lambda: is_stored_compressed(None), 10)

        pipeline.worker()
        assert {risk["patient_id"] for risk in pipeline.drain() if risk["label"] == "severe"} == set(patients)
