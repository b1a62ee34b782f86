"""Threads for the windows of one query, which spend most of their time without the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Self, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MAX_THREADS = 8  # more would only wait for the GIL, each with a window in memory


class Threads:
    """No work outlasts the `with` block, since it may read a transaction's pages unchecked."""

    def __init__(self, count: int) -> None:
        self._count = min(count, MAX_THREADS)
        self._pool = ThreadPoolExecutor(self._count, "shingle")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
        """In order, and at most one item for each thread ahead. A lone item starts no thread."""
        rest = iter(items)
        first = deque(islice(rest, min(self._count, 2)))
        is_shared = len(first) > 1
        every = chain((first.popleft() for _ in range(len(first))), rest)
        if not is_shared:
            yield from map(function, every)
            return
        pending = deque[Future[Answer]]()
        for item in every:
            pending.append(self._pool.submit(function, item))
            if len(pending) > self._count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
