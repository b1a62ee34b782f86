"""The index's face, and what other platforms ask of the store, as far as Linux can show it."""

import ctypes
import os
import struct
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from threading import Thread

import lmdb
import numpy as np
import pytest

from shingle_index import VectorIndex, environment
from shingle_index.search import Request
from shingle_index.store import Store

linux = pytest.mark.skipif(sys.platform != "linux", reason="it simulates with Linux's own tools")
MEGABYTE = bytes(1 << 20)


def vectors(count, seed=0):
    rows = np.random.default_rng(seed).standard_normal((count, 64), np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def fill(megabytes):
    return lambda transaction: [
        transaction.put("t", bytes([n]), MEGABYTE) for n in range(megabytes)
    ]


@pytest.fixture
def small_maps(monkeypatch):
    monkeypatch.setattr(environment, "SPARE_BYTES", 0)  # as on Windows
    monkeypatch.setattr(environment, "MIN_MAP_BYTES", 1 << 17)


def test_add_range_search_and_remove(tmp_path):
    VectorIndex.open(tmp_path, dimensions=64).add({7: vectors(50), 8: vectors(50, seed=1)})
    index = VectorIndex.open(tmp_path, dimensions=64)
    hits = index.range_search(vectors(50)[[3, 4]], 0.5)
    assert (hits.track.tolist(), hits.position.tolist()) == ([7, 7], [3, 4])
    index.remove(7)
    assert len(index.range_search(vectors(50), 0.5).track) == 0
    with pytest.raises(ValueError, match="other dimensions"):
        VectorIndex.open(tmp_path, dimensions=32)


@pytest.mark.usefixtures("small_maps")
def test_searches_go_on_while_another_thread_outgrows_the_map(tmp_path):
    index = VectorIndex.open(tmp_path, dimensions=64)
    index.add({0: vectors(10)})
    writer = Thread(target=lambda: [index.add({n: vectors(3000, n)}) for n in range(1, 9)])
    writer.start()
    while writer.is_alive():
        assert index.range_search(vectors(10), 0.1).position.tolist() == list(range(10))
    assert set(index.range_search(vectors(10, 8), 0.1).track) == {8}


@pytest.mark.usefixtures("small_maps")
def test_a_reader_follows_what_another_process_adds(tmp_path):
    store = Store(tmp_path, ["t"], create=True)
    script = (
        "import pathlib, sys; from shingle_index.store import Store\n"
        "Store(pathlib.Path(sys.argv[1]), ['t']).change(lambda t: t.put('t', b'k', bytes(1 << 22)))"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    with store.read() as transaction:
        assert len(transaction.get("t", b"k")) == 1 << 22


@linux
@pytest.mark.usefixtures("small_maps")
def test_no_file_is_open_when_it_is_renamed_or_deleted(tmp_path, monkeypatch):
    def checked(function):
        def call(path, *arguments, **options):
            assert str(path) not in Path("/proc/self/maps").read_text()
            return function(path, *arguments, **options)

        return call

    for name in ("rename", "unlink"):
        monkeypatch.setattr(Path, name, checked(getattr(Path, name)))
    with closing(Store(tmp_path / "store", ["t"], create=True)) as store:
        store.change(fill(3))
        store.copy(tmp_path / "copy", lambda t: (("t", *row) for row in t.items("t")))
        store.compact(lambda _: [])
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    assert Store(tmp_path / "copy", ["t"]).size_bytes > 3 << 20


@linux
@pytest.mark.parametrize(("limit", "is_read"), [("max", True), ("1000000", False)])
def test_a_wide_search_has_the_file_read_in_order_if_it_fits(tmp_path, monkeypatch, limit, is_read):
    advised, index = [], VectorIndex.open(tmp_path / "index", dimensions=64)
    index.add({0: vectors(20_000)})
    (tmp_path / "limit").write_text(limit)
    monkeypatch.setattr(environment, "CGROUP_LIMIT_FILE", tmp_path / "limit")
    monkeypatch.setattr(
        os, "posix_fadvise", lambda _fd, _start, size, _advice: advised.append(size)
    )
    index.range_search(vectors(1), Request(0.1, 1, probes=0.01, tables=1))
    assert advised == []
    for seed in range(2):
        index.range_search(vectors(100, seed), 0.1)
    assert sum(advised) == pytest.approx(is_read * index.store.size_bytes, abs=1 << 17)


def test_large_pages_do_not_enlarge_the_index(tmp_path):
    def size_bytes(page_bytes):
        """LMDB takes its page size from the two header pages of a file that exists."""
        lmdb.open(str(folder := tmp_path / str(page_bytes)), lib_version=0).close()
        blank, headers = (folder / "data.mdb").read_bytes(), bytearray()
        for page in (blank, blank[len(blank) // 2 :]):
            headers += (page[:40] + struct.pack("=I", page_bytes) + page[44:200]).ljust(page_bytes)
        (folder / "data.mdb").write_bytes(headers)
        index = VectorIndex.open(folder, dimensions=64)
        for track in range(4):
            index.add({track: vectors(4000, track)})
        assert len(index.range_search(vectors(4000, 2), 0.1).track) == 4000
        with closing(index.store), index.store.read() as transaction:
            assert transaction.page_bytes == page_bytes
        with lmdb.open(str(folder), max_dbs=1) as opened, opened.begin() as transaction:
            found = transaction.stat(opened.open_db(b"leaves", txn=transaction))
        return page_bytes * (found["leaf_pages"] + found["overflow_pages"])

    assert size_bytes(16384) < 1.1 * size_bytes(4096)


@linux
def test_a_write_frees_the_semaphore_that_a_killed_writer_held(tmp_path):
    """macOS's lock file names a semaphore, in bytes that Linux's leaves unused."""
    libc, name = ctypes.CDLL(None), b"/MDBw%d" % os.getpid()
    libc.sem_open.restype = ctypes.c_void_p
    taken = ctypes.c_void_p(libc.sem_open(name, os.O_CREAT, 0o600, 0))
    try:
        store = Store(tmp_path, ["t"], create=True)
        with (tmp_path / "lock.mdb").open("r+b") as file:
            file.seek(220)
            file.write(name + b"\0")
        for _ in range(2):
            store.change(fill(0))
        assert [libc.sem_trywait(taken) for _ in range(2)] == [0, -1]
    finally:
        libc.sem_unlink(name)
