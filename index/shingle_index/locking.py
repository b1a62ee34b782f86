"""The locks that LMDB lacks: among threads that share a map, and among unequal processes."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Condition, get_ident
from typing import BinaryIO

_LOCK_HEADER_BYTES = 256
_WRITER_SEMAPHORE = re.compile(rb"/MDBw[^\0]+")


class Traffic:
    """Which threads use which maps. Compiled loops read by address, so a map in use must stay."""

    def __init__(self) -> None:
        self._changed = Condition()
        self._uses: list[tuple[int, object]] = []
        self._halts = 0

    @contextmanager
    def using(self, resource: object) -> Iterator[None]:
        thread = get_ident()
        with self._changed:
            # A thread that is already inside must get to its end, or a halt would never begin.
            self._changed.wait_for(lambda: not self._halts or thread in dict(self._uses))
            self._uses.append((thread, resource))
        try:
            yield
        finally:
            with self._changed:
                self._uses.remove((thread, resource))
                self._changed.notify_all()

    def is_used(self, resource: object) -> bool:
        return any(used is resource for _, used in self._uses)

    @contextmanager
    def halted(self, awaited: Callable[[object], bool], seconds: float | None) -> Iterator[None]:
        """Hold new uses off, and wait that long for other threads to leave what is `awaited`."""
        with self._changed:
            self._halts += 1
            try:
                self._changed.wait_for(
                    lambda: not any(t != get_ident() and awaited(used) for t, used in self._uses),
                    seconds,
                )
                yield
            finally:
                self._halts -= 1
                self._changed.notify_all()


@contextmanager
def file_lock(file: Path, *, exclusive: bool) -> Iterator[None]:
    """Needs no right to write, knows no process numbers, and ends with a killed holder."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    with file.open("rb", buffering=0) as held:
        fcntl.flock(held, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        try:
            yield
        finally:
            fcntl.flock(held, fcntl.LOCK_UN)  # closing would leave it to a child that was forked


def free_writer_semaphore(lock_file: BinaryIO) -> None:
    """Call it under a `file_lock`, when no writer can be at work.

    On macOS, LMDB's write lock is a semaphore, which a killed writer leaves taken for as long as
    any process has the store open. Its name stands in the lock file. Elsewhere there is none.
    """
    if sys.platform == "win32":
        return
    if name := _WRITER_SEMAPHORE.search(os.pread(lock_file.fileno(), _LOCK_HEADER_BYTES, 0)):
        import ctypes

        libc = ctypes.CDLL(None)
        libc.sem_open.restype = ctypes.c_ssize_t
        if (address := libc.sem_open(name[0], 0)) not in (0, -1):  # SEM_FAILED is either
            for step in (libc.sem_trywait, libc.sem_post, libc.sem_close):
                step(ctypes.c_void_p(address))
