"""Worker processes for an event loop, so that a decoder's crash costs one request and no more."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

from shingle.errors import ShingleError
from shingle.runtime.workers import Worker

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class BusyError(Exception):
    """Every worker is taken, and so is every place in the queue."""


class Pool:
    def __init__(self, jobs: int, queue: int, warm_up: Callable[[None], object]) -> None:
        """`warm_up` runs before and after each call, so it has to be quick once it has run."""
        self._places, self._warm_up = jobs + queue, warm_up
        self._threads = ThreadPoolExecutor(jobs)
        self._workers = [Worker() for _ in range(jobs)]
        self._idle = asyncio.Queue[int]()
        self._returning: dict[int, asyncio.Task[None]] = {}  # the loop holds tasks only weakly

    async def start(self) -> None:
        await asyncio.gather(*map(self._warm, range(len(self._workers))))
        for number in range(len(self._workers)):
            self._idle.put_nowait(number)

    @contextmanager
    def place(self) -> Iterator[None]:
        """Held from before an upload until its answer, which also bounds the disk in use."""
        if not self._places:
            raise BusyError
        self._places -= 1
        try:
            yield
        finally:
            self._places += 1

    async def run(self, function: Callable[[Item], Answer], item: Item, seconds: float) -> Answer:
        """Raises `TimeoutError` if the work, not counting the wait for a worker, takes longer."""
        number = await self._idle.get()
        try:
            await self._warm(number)  # it may have died while idle
            async with asyncio.timeout(seconds):
                return await self._call(number, function, item)
        except (TimeoutError, asyncio.CancelledError):
            self._workers[number].dismiss()
            self._workers[number] = Worker()
            raise
        finally:
            self._returning[number] = asyncio.create_task(self._return(number))

    def close(self) -> None:
        for task in self._returning.values():
            task.cancel()
        for worker in self._workers:
            worker.dismiss()
        self._threads.shutdown()

    async def _return(self, number: int) -> None:
        """A worker that was replaced takes no request until it is as ready as the first."""
        with suppress(ShingleError):  # the next request will meet it too
            await self._warm(number)
        self._idle.put_nowait(number)

    async def _warm(self, number: int) -> None:
        await self._call(number, self._warm_up, None)

    async def _call(self, number: int, function: Callable[[Item], Answer], item: Item) -> Answer:
        loop, worker = asyncio.get_running_loop(), self._workers[number]
        return await loop.run_in_executor(self._threads, worker.call, function, item)
