"""Keeping a quiet stream audibly alive."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TypeVar

T = TypeVar("T")


async def with_heartbeat(items: AsyncIterator[T], seconds: float) -> AsyncGenerator[T | None, None]:
    """The items, with a None whenever none has come for `seconds`."""
    queue: asyncio.Queue[T] = asyncio.Queue()

    async def pass_on() -> None:
        async for item in items:
            queue.put_nowait(item)

    passing = asyncio.create_task(pass_on())
    try:
        while not (passing.done() and queue.empty()):
            if queue.empty():
                getting = asyncio.ensure_future(queue.get())
                try:
                    done, _ = await asyncio.wait(
                        [getting, passing], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
                    )
                finally:
                    getting.cancel()
                if getting in done or not done:
                    yield getting.result() if done else None
            else:
                yield queue.get_nowait()
        passing.result()
    finally:
        passing.cancel()
