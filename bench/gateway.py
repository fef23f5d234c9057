"""Acknowledged HL7 messages a second, from 20 MLLP senders that each wait for every ACK."""

import asyncio
import multiprocessing
import selectors
import socket
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress

import hl7
import numpy as np
from hl7.mllp import start_hl7_server

from bench.harness import cpu_seconds, in_turns, print_table, scratch
from bench.hl7_feed import hl7_feed
from cdrisk.contracts.settings import Settings
from cdrisk.stream.bus import Bus
from tests.mllp import Sender
from tests.services import Pipeline
from tools.kafka.broker import Broker

SENDERS, WARM_MESSAGES, MESSAGES = 20, 2_000, 20_000


def send_all(port, messages):
    """Gives the seconds that each ACK took. One thread drives all senders, to take little of the machine."""
    unsent, sent_at, delays = iter(messages), {}, []

    def send_next(sender):
        if message := next(unsent, None):
            sent_at[sender] = time.perf_counter()
            sender.write(message)

    with ExitStack() as opened, selectors.DefaultSelector() as selector:
        for _ in range(SENDERS):
            sender = opened.enter_context(Sender(port))
            selector.register(sender.socket, selectors.EVENT_READ, sender)
            send_next(sender)
        while len(delays) < len(messages):
            answered = selector.select(60)
            assert answered
            for key, _ in answered:
                assert key.data.read().is_accepted
                delays.append(time.perf_counter() - sent_at[key.data])
                send_next(key.data)
    return delays


def measure(pipeline, process, port, messages):
    send_all(port, messages[:WARM_MESSAGES])
    started, used = time.perf_counter(), cpu_seconds(process)
    delays = send_all(port, messages[WARM_MESSAGES:])
    seconds, used = time.perf_counter() - started, cpu_seconds(process) - used
    assert Counter(record.value for record in pipeline.labs()) == Counter(messages)
    return len(delays) / seconds, *np.percentile(delays, [50, 99]) * 1000, 1e6 * used / len(delays)


def plain_server(listener, variables):
    """This is python-hl7's server as its manual shows it, and it waits for Kafka before each ACK."""
    producer = Bus(Settings(**variables)).producer(linger_ms=0)

    async def serve(reader, writer):
        with suppress(asyncio.IncompleteReadError):
            while block := await reader.readblock():
                message = hl7.parse(block.decode())
                sent = producer.send(variables["input_topics"], block, message["PID.3"].encode())
                await asyncio.to_thread(sent.get)
                writer.writemessage(message.create_ack())
                await writer.drain()

    async def run():
        await (await start_hl7_server(serve, sock=listener)).serve_forever()

    asyncio.run(run())


def main():
    messages = list(hl7_feed(WARM_MESSAGES + MESSAGES))
    with scratch() as folder, Broker(folder / "kafka") as broker:

        def of_cdrisk():
            with closing(Pipeline(broker.bootstrap, folder)) as pipeline:
                gateway = pipeline.gateway().ready()
                return measure(pipeline, gateway.process, gateway.port, messages)

        def of_python_hl7():
            with closing(Pipeline(broker.bootstrap, folder)) as pipeline, socket.create_server(("127.0.0.1", 0)) as at:
                server = multiprocessing.get_context("spawn").Process(
                    target=plain_server, args=(at, pipeline.variables)
                )
                server.start()
                try:
                    return measure(pipeline, server, at.getsockname()[1], messages[: WARM_MESSAGES + MESSAGES // 4])
                finally:
                    server.kill()

        of_cdrisk()  # The broker's compiler warms up.
        found = in_turns({"cdrisk": of_cdrisk, "python-hl7's server, waiting for Kafka": of_python_hl7})
    print_table(
        ("Program", "Messages a second", "Median ms", "p99 ms", "CPU µs a message"),
        [
            (who, f"{rate:,.0f}", f"{p50:.1f}", f"{p99:.1f}", f"{cpu:.0f}")
            for who, (rate, p50, p99, cpu) in found.items()
        ],
    )


if __name__ == "__main__":
    main()
