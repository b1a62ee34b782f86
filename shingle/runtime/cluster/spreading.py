"""Run one function over many files on a cluster, as `shingle.runtime.workers` does on one machine.

Each thread of a Dask worker hands its files to a process of its own, so a decoder's crash costs one
file. Dask itself runs again whatever a dead worker had under way.
"""

import os
import pickle
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar
from urllib.parse import urlsplit

from shingle.errors import AudioError, CatalogueError, ShingleError
from shingle.runtime.cluster.connection import POLL_SECONDS, RELEASE, Cluster, check_release
from shingle.runtime.workers import BACKLOG_PER_WORKER, Worker

File = TypeVar("File")
Answer = TypeVar("Answer")
Place = tuple[str, int, int]  # a machine's name, and a device and an inode there

_thread = threading.local()


def run_each(
    cluster: Cluster,
    function: Callable[[File], Answer],
    files: Iterable[File],
    *,
    jobs: int | None,
    folders: Sequence[Path] = (),
) -> Iterator[tuple[File, Answer | AudioError]]:
    """Each file with its answer, in order, with at most `jobs` under way. Paths are absolute.

    If `function` opens the catalogues in `folders`, it runs on their machine alone.
    """
    from distributed import KilledWorker

    places = {folder: place(folder) for folder in folders}
    crew = _Crew(cluster, places)
    executor = cluster.client.get_executor(pure=False, workers=crew.hosts)
    work = pickle.dumps(function)
    pending: deque[tuple[File, Future[bytes]]] = deque()

    def oldest() -> tuple[File, Answer | AudioError]:
        file, future = pending.popleft()
        try:
            answer = pickle.loads(cluster.wait(future, partial(cluster.awaited, crew.threads)))
        except KilledWorker:
            return file, AudioError("every worker that took it died")
        except ImportError as error:
            raise ShingleError(f"the cluster lacks this Shingle: {error}") from error
        if isinstance(answer, ShingleError) and not isinstance(answer, AudioError):
            raise answer
        return file, answer

    try:
        for file in files:
            # As bytes, so that Dask looks for no tasks in them, and odd names survive.
            job = pickle.dumps((file, _stamp(file), places))
            pending.append((file, executor.submit(_run, RELEASE, work, job)))
            room = jobs or BACKLOG_PER_WORKER * crew.threads()
            while pending and (pending[0][1].done() or len(pending) >= room):
                yield oldest()
        while pending:
            yield oldest()
    finally:
        for _, future in pending:
            future.cancel()


def place(folder: Path) -> Place | None:
    """Tells a folder from its namesake on another machine, and from its view over a network."""
    try:
        status = folder.stat()
    except OSError:
        return None
    return socket.gethostname(), status.st_dev, status.st_ino


class _Crew:
    """The workers that may take part. They go by host, since a restart changes an address."""

    def __init__(self, cluster: Cluster, places: dict[Path, Place | None]) -> None:
        self._cluster = cluster
        self._threads, self._counted_at = 0, -POLL_SECONDS
        self.hosts: list[str | None] | None = None
        if places:
            strangers = cluster.survey(_foreign, places)
            self.hosts = [urlsplit(w).hostname for w, folder in strangers.items() if not folder]
            if not self.hosts:
                raise _out_of_reach(next(iter(strangers.values()), None) or next(iter(places)))

    def threads(self) -> int:
        if monotonic() - self._counted_at >= POLL_SECONDS:
            self._threads = sum(
                threads
                for worker, threads in self._cluster.threads().items()
                if self.hosts is None or urlsplit(worker).hostname in self.hosts
            )
            self._counted_at = monotonic()
        return self._threads


def _run(release: str, work: bytes, job: bytes) -> bytes:
    """On a worker. Errors are answers, or Dask would log each with all of its arguments."""
    try:
        check_release(release)
        file, stamp, places = pickle.loads(job)
        if folder := _foreign(None, places):
            raise _out_of_reach(folder)
        if stamp and stamp != _stamp(file):
            raise AudioError(f"the worker on {socket.gethostname()} does not see this same file")
        if not hasattr(_thread, "worker"):
            _thread.worker = Worker()
        return pickle.dumps(_thread.worker.call(pickle.loads(work), file))
    except ShingleError as error:
        return pickle.dumps(error)


def _foreign(_worker: Any, places: dict[Path, Place | None]) -> Path | None:
    return next((folder for folder in places if place(folder) != places[folder]), None)


def _out_of_reach(folder: Path) -> CatalogueError:
    cause = "only workers on its own machine may open it: start some there, or split it into shards"
    return CatalogueError(cause, folder)


def _stamp(file: object) -> tuple[int, int] | None:
    """What is the same of a file on every machine that sees it."""
    if isinstance(file, str | os.PathLike):
        with suppress(OSError, ValueError):
            status = Path(file).stat()
            return status.st_size, status.st_mtime_ns
    return None
