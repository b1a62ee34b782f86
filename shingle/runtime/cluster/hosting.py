"""A worker's side of a sharded catalogue: the shards on its disk, and the calls made on them.

A shard is an ordinary catalogue in `<root>/<catalogue's id>/<number>`. Calls come straight to a
handler of the worker's server. As tasks, they would queue behind the queries that wait for them.

The shards are opened in a child process. Dask counts the mapped pages of a file as its worker's
memory, and would pause or kill a worker whose shards are larger than its limit.
"""

import asyncio
import faulthandler
import os
import pickle
from collections import Counter
from pathlib import Path
from threading import Lock
from typing import Any

from platformdirs import user_data_path

from shingle.errors import AudioError, CatalogueError, ShingleError
from shingle.runtime.cluster.spreading import Place, place
from shingle.runtime.workers import Worker
from shingle.search.searcher import FolderSearcher
from shingle.settings import Settings
from shingle.storage.database import Database

HANDLER = "shingle_shard"
NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "afpfs", "ceph", "lustre", "gpfs", "beegfs"),
    *("fuse.glusterfs", "fuse.sshfs", "fuse.ceph-fuse"),
}
_child, _calling = Worker(), Lock()
_offers = Counter[str]()  # by catalogue; a shard may have been replaced before each
_searchers: dict[Path, tuple[int, FolderSearcher]] = {}  # in the child, each with its offer


def offer(worker: Any, catalogue: str) -> dict[int, Place | None]:
    """Start to take calls, and say which of a catalogue's shards are here."""
    worker.handlers[HANDLER] = _handle
    _offers[catalogue] += 1
    shards = (_root() / catalogue).glob("*")
    return {int(path.name): place(path) for path in shards if path.name.isdecimal()}


async def _handle(catalogue: str, shard: int, call: bytes, create: bytes) -> bytes:
    """`call` and `create`, the settings of a new shard or else None, are pickles."""
    folder = _root() / catalogue / str(shard)

    def in_child() -> bytes:
        with _calling:
            try:
                return _child.call(_answer, (folder, _offers[catalogue], call, create))
            except AudioError as error:
                return pickle.dumps(CatalogueError(str(error), folder))

    return await asyncio.to_thread(in_child)


def _answer(request: tuple[Path, int, bytes, bytes]) -> bytes:
    folder, offer, call, create = request
    faulthandler.cancel_dump_traceback_later()  # upkeep of a large shard has no heartbeat
    try:
        if folder not in _searchers or _searchers[folder][0] != offer:
            _searchers.pop(folder, None)
            _refuse_network(folder)
            settings: Settings | None = pickle.loads(create)
            database = Database(folder, create=bool(settings), settings=settings)
            _searchers[folder] = offer, FolderSearcher(database)
        return pickle.dumps(pickle.loads(call)(_searchers[folder][1]))
    except Exception as error:  # raised, an OSError would pass for a lost worker
        return pickle.dumps(error)


def _root() -> Path:
    default = user_data_path("shingle", appauthor=False) / "shards"
    return Path(os.environ.get("SHINGLE_SHARDS") or default).absolute()


def _refuse_network(folder: Path) -> None:
    import psutil  # comes with Dask

    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    kind = next((kinds[path] for path in folder.resolve().parents if path in kinds), None)
    if kind in NETWORK_FILE_SYSTEMS:
        raise ShingleError(
            f"the shard {folder} would be on {kind}, where LMDB is unsafe: "
            "start the workers with SHINGLE_SHARDS set to a folder on a local disk"
        )
