"""Run one function over many inputs in worker processes, which may crash or hang.

The workers are plain subprocesses that take pickles on standard input. Unlike `multiprocessing`,
they neither inherit an open LMDB nor run the user's script again.
"""

import faulthandler
import logging
import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from threading import Lock
from typing import IO, Any, TypeVar

from shingle.errors import AudioError, ShingleError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

STALL_SECONDS = 300
BACKLOG_PER_WORKER = 16  # answers that may wait for a slow one before them
# The matrices are small: BLAS threads would only spin, and compete with the other workers.
ONE_THREAD = dict.fromkeys(
    ["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
# Otherwise glibc hands the memory of each block's arrays back, and faults it in again for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
_watchdog_output: IO[str] | None = None  # set in workers alone


def available_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def heartbeat() -> None:
    """Say that work goes on. A worker that stays quiet for `STALL_SECONDS` ends itself."""
    if _watchdog_output:
        faulthandler.dump_traceback_later(STALL_SECONDS, exit=True, file=_watchdog_output)


def run_each(
    function: Callable[[Item], Answer], items: Iterable[Item], *, jobs: int | None
) -> Iterator[tuple[Item, Answer | AudioError]]:
    """Each item with its answer, in order. Any failure but the catalogue's is an `AudioError`."""
    workers = [Worker(quiet=number > 0) for number in range(jobs or available_cores())]
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(item: Item) -> tuple[Item, Answer | AudioError]:
        worker = idle.get()
        try:
            return item, worker.call(function, item)
        except AudioError as error:
            return item, error
        finally:
            idle.put(worker)

    pending: deque[Future[tuple[Item, Answer | AudioError]]] = deque()
    threads = ThreadPoolExecutor(len(workers))
    try:
        for item in items:
            pending.append(threads.submit(run, item))
            while pending and (
                pending[0].done() or len(pending) > BACKLOG_PER_WORKER * len(workers)
            ):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.dismiss()


class Worker:
    """A process that starts on the first call, and again after it dies."""

    def __init__(self, *, quiet: bool = False) -> None:
        """A `quiet` one leaves it to another to announce a compilation."""
        self._script = f"import shingle.runtime.workers as w; w.serve(quiet={quiet})"
        self._process: subprocess.Popen[bytes] | None = None
        self._function: object = None  # what the process has; it may carry megabytes
        self._starting, self._is_dismissed = Lock(), False

    def call(self, function: Callable[[Item], Answer], item: Item) -> Answer:
        if self._process and self._process.poll() is not None:  # no fault of this item's
            self.stop()
        with self._starting:
            if self._is_dismissed:
                raise AudioError("the work was called off")
            process = self._process = self._process or self._start()
        requests, replies = process.stdin, process.stdout
        assert requests and replies  # noqa: PT018
        try:
            pickle.dump((None if function is self._function else function, item), requests)
            self._function = function
            requests.flush()
            answer: Answer | Exception = pickle.load(replies)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):  # or it was stopped
            self.stop()
            raise AudioError("the process reading it crashed or hung") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def stop(self) -> None:
        process, self._process, self._function = self._process, None, None
        if process:
            with suppress(OSError), process:
                process.kill()

    def dismiss(self) -> None:
        """Stop for good, though another thread may be about to make a call."""
        with self._starting:
            self._is_dismissed = True
        self.stop()

    def _start(self) -> subprocess.Popen[bytes]:
        paths = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        with _deaf_to_ctrl_c():
            return subprocess.Popen(
                [sys.executable, "-P", "-c", self._script],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=_KEEP_MEMORY | os.environ | ONE_THREAD | paths,
            )


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A child inherits this, which covers the time before it can ignore the signal itself."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def serve(*, quiet: bool) -> None:
    """A worker's life: answer calls until the parent goes."""
    global _watchdog_output
    logging.getLogger("shingle_index").disabled = quiet
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not end up among the replies
    parent_gone = suppress(EOFError, BrokenPipeError, pickle.UnpicklingError)
    with parent_gone, open(os.devnull, "w") as _watchdog_output:  # noqa: PTH123
        function: Any = None
        while True:
            sent, item = pickle.load(sys.stdin.buffer)
            function = sent or function
            heartbeat()
            try:
                answer: Any = function(item)
            except ShingleError as error:
                answer = error
            except MemoryError:
                answer = AudioError("there is not enough memory to read it")
            except Exception as error:  # one odd file must not end a night's batch
                answer = AudioError(f"unexpected failure, which is a bug: {error!r}")
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(answer, replies)
            replies.flush()
    os._exit(0)
