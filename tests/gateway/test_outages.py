import signal
from contextlib import closing

from tests.gateway.support import message, stored
from tests.mllp import Sender
from tests.services import Pipeline
from tests.support import wait_for


def test_it_refuses_while_kafka_is_away_and_loses_nothing(new_broker, tmp_path):
    with new_broker() as broker, closing(Pipeline(broker.bootstrap, tmp_path)) as pipeline:
        accepted = []

        def outage(name, begin, end):
            never_answered = [message(f"{name}-NE{n}", accept="NE") for n in range(3)]
            begin()
            trusting.write(*never_answered)
            sender.write(message(name), message(name, accept="AL"), message(name, accept="ER"))
            assert [sender.read().code for _ in range(3)] == ["AR", "CE", "CE"]
            wait_for(lambda: not gateway.is_ready())
            end()
            accepted.extend([*never_answered, last := message(f"{name}-after")])
            wait_for(lambda: trusting.send(last).is_accepted)
            assert gateway.is_ready()

        def freeze():
            broker.process.send_signal(signal.SIGSTOP)

        def thaw():
            broker.process.send_signal(signal.SIGCONT)

        freeze()
        gateway = pipeline.gateway()
        # Senders are promised an answer within 10 seconds.
        with Sender(gateway.port, timeout=10) as sender, Sender(gateway.port, timeout=120) as trusting:
            outage("start", freeze, thaw)
            outage("frozen", freeze, thaw)
            outage("killed", lambda: broker.stop(signal.SIGKILL), broker.start)
        assert [value for value in dict.fromkeys(stored(pipeline)) if value in accepted] == accepted
        assert gateway.metric("cdrisk_mllp_dropped_total") == 0
        assert "SECRET" not in gateway.text
