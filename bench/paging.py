"""From a result's sending over MLLP to its page's arrival at an MLLP receiver, beside a hospital's other traffic."""

import threading
import time
from contextlib import closing

import numpy as np

from bench.harness import in_turns, print_table, scratch
from bench.hl7_feed import hl7_feed
from tests.hospital import Patient
from tests.mllp import Sender
from tests.receivers import MllpReceiver
from tests.services import Pipeline
from tests.support import wait_for
from tools.kafka.broker import Broker

PAGES_A_SECOND, OTHERS_A_SECOND, OTHER_SENDERS = 20, 500, 4
WARM_SECONDS, SECONDS = 5, 30


def send_at(rate, port, messages, sent):
    """A message is timed from when it was due, so a gateway that falls behind cannot hide that."""
    started = time.time()
    with Sender(port) as sender:
        for number, message in enumerate(messages):
            sent.append(due := started + number / rate)
            time.sleep(max(0, due - time.time()))
            assert sender.send(message).is_accepted


def measure(broker, folder):
    patients = [Patient(f"paged-{n}") for n in range(PAGES_A_SECOND * (WARM_SECONDS + SECONDS))]
    others = list(hl7_feed(OTHERS_A_SECOND * (WARM_SECONDS + SECONDS)))
    with closing(Pipeline(broker.bootstrap, folder)) as pipeline, MllpReceiver() as receiver:
        processes = pipeline.gateway(), pipeline.worker(), pipeline.deliverer(receiver)
        gateway, _, _ = [process.ready() for process in processes]
        port = gateway.port
        send_at(1000, port, [one for p in patients for one in (p.adt("A01", -5, "4W"), p.stool(0))], [])
        for n in range(OTHER_SENDERS):
            arguments = OTHERS_A_SECOND / OTHER_SENDERS, port, others[n::OTHER_SENDERS], []
            threading.Thread(target=send_at, args=arguments, daemon=True).start()
        send_at(PAGES_A_SECOND, port, [p.bloods(1, 32, 3.1) for p in patients], sent := [])

        def arrivals():
            pages = {one.patient: one.at for one in reversed(receiver.accepted) if one.is_page}
            return all(p.name in pages for p in patients) and [pages[p.name] for p in patients]

        delays = (np.array(wait_for(arrivals)) - sent)[PAGES_A_SECOND * WARM_SECONDS :]
        time.sleep(1)
    return np.percentile(1000 * delays, [50, 99, 100])


def main():
    with scratch() as folder, Broker(folder / "kafka") as broker:
        found = in_turns({"gateway, worker and deliverer": lambda: measure(broker, folder)})
    print_table(
        ("Path", "Median ms", "p99 ms", "Most ms"), [(who, *(f"{n:.0f}" for n in ms)) for who, ms in found.items()]
    )


if __name__ == "__main__":
    main()
