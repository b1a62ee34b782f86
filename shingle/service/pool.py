"""Worker processes for an event loop, so that a decoder's crash costs one request and no more."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from shingle.runtime.workers import Worker
from shingle.service.tasks import Task


class BusyError(Exception):
    """Every worker is taken, and so is every place in the queue."""


class Pool:
    def __init__(self, jobs: int, queue: int) -> None:
        self._places = jobs + queue
        self._threads = ThreadPoolExecutor(jobs)
        self._workers = [Worker() for _ in range(jobs)]
        self._idle = asyncio.Queue[int]()
        for number in range(jobs):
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

    async def run(self, function: Callable[[Task], str], task: Task, seconds: float | None) -> str:
        """Raises `TimeoutError` if the work, not counting the wait for a worker, takes longer."""
        number = await self._idle.get()
        worker, loop = self._workers[number], asyncio.get_running_loop()
        try:
            async with asyncio.timeout(seconds):
                return await loop.run_in_executor(self._threads, worker.call, function, task)
        except (TimeoutError, asyncio.CancelledError):
            self._workers[number] = Worker()  # a thread is still inside the old one
            worker.stop()
            raise
        finally:
            self._idle.put_nowait(number)

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        self._threads.shutdown()
