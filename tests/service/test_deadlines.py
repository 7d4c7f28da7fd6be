"""Timeouts that share a timer behave as asyncio's own do."""

import asyncio

import pytest

from headrace.service.deadlines import Deadlines


def test_only_overdue_work_times_out_and_the_timer_starts_again():
    async def main():
        deadlines, gate = Deadlines(), asyncio.Event()
        patient = asyncio.create_task(deadlines.wait_for(gate.wait(), 1_000))
        exempt = asyncio.create_task(deadlines.wait_for(gate.wait(), 0, lambda: True))
        for _ in range(2):
            with pytest.raises(TimeoutError):
                await deadlines.wait_for(asyncio.Event().wait(), 0)
            gate.set()
            assert await patient and await exempt
        assert not asyncio.current_task().cancelling()

    asyncio.run(main())


def test_being_cancelled_is_no_timeout():
    async def main():
        task = asyncio.create_task(Deadlines().wait_for(asyncio.Event().wait(), 1_000))
        await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
