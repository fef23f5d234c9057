import asyncio

import pytest

from cdrisk.api.errors import HttpError
from cdrisk.api.load import responses
from cdrisk.api.load.turns import TURN_BYTES, TurnLimit


def response(size):
    made = responses.BufferedResponse()
    made.body = bytes(size)
    return made


def test_an_unread_answer_keeps_out_only_the_large_ones_that_do_not_fit_beside_it():
    async def run():
        held, half = responses.ResponseSender(), responses.HELD_BYTES // 2
        unread = asyncio.create_task(held.send(response(half), lambda _: asyncio.Event().wait()))
        await asyncio.sleep(0)
        held.check_memory(response(half))
        with pytest.raises(HttpError) as refused:
            held.check_memory(response(half + 1))
        assert (refused.value.status, refused.value.headers) == (429, {"Retry-After": "1"})
        unread.cancel()
        await asyncio.sleep(0)
        held.check_memory(response(3 * half))

    asyncio.run(run())


@pytest.mark.parametrize(("size", "at_once"), [(100, 20), (TURN_BYTES // 2, 2)])
def test_the_loop_rests_after_a_bounded_amount_of_input(size, at_once):
    async def run():
        turns = TurnLimit()
        waiting = [asyncio.create_task(turns.take(size)) for _ in range(20)]
        for _ in range(10):
            await asyncio.sleep(0)
        assert sum(one.done() for one in waiting) == at_once
        await asyncio.gather(*waiting)

    asyncio.run(run())
