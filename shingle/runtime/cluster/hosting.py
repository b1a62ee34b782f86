"""A worker's side of a sharded catalogue: the shards on its disk, and the calls made on them.

A shard is an ordinary catalogue in `<root>/<catalogue's id>/<number>`. Calls come straight to a
handler of the worker's server. As tasks, they would queue behind the queries that wait for them.
"""

import asyncio
import os
import pickle
from pathlib import Path
from threading import Lock
from typing import Any

from platformdirs import user_data_path

from shingle.errors import ShingleError
from shingle.runtime.cluster.spreading import Place, place
from shingle.search.searcher import FolderSearcher
from shingle.settings import Settings
from shingle.storage.database import Database

HANDLER = "shingle_shard"
NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "afpfs", "ceph", "lustre", "gpfs", "beegfs"),
    *("fuse.glusterfs", "fuse.sshfs", "fuse.ceph-fuse"),
}
_searchers: dict[Path, FolderSearcher] = {}
_opening = Lock()


def offer(worker: Any, catalogue: str) -> dict[int, Place | None]:
    """Start to take calls, and say which of a catalogue's shards are here."""
    worker.handlers[HANDLER] = _handle
    home = _root() / catalogue
    with _opening:  # a shard may have been replaced since the last command
        for folder in [folder for folder in _searchers if home in folder.parents]:
            del _searchers[folder]
    return {int(path.name): place(path) for path in home.glob("*") if path.name.isdecimal()}


async def _handle(catalogue: str, shard: int, call: bytes, create: bytes) -> bytes:
    """`call` and `create`, the settings of a new shard or else None, are pickles."""
    folder = _root() / catalogue / str(shard)
    return await asyncio.to_thread(_answer, folder, call, pickle.loads(create))


def _answer(folder: Path, call: bytes, create: Settings | None) -> bytes:
    try:
        with _opening:
            if folder not in _searchers:
                _refuse_network(folder)
                database = Database(folder, create=bool(create), settings=create)
                _searchers[folder] = FolderSearcher(database)
            searcher = _searchers[folder]
        return pickle.dumps(pickle.loads(call)(searcher))
    except (ShingleError, OSError) as error:  # raised, the latter would pass for a lost worker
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
