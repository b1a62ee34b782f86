"""A sharded catalogue from outside: its manifest, where its shards are, and calls on them.

The manifest names no worker. Each opening asks the workers what they have, so a shard is found
again after a restart, or after its folder was moved to another machine.
"""

import json
import pickle
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit
from uuid import uuid4

from shingle.errors import CatalogueError
from shingle.runtime.cluster import hosting
from shingle.runtime.cluster.connection import Cluster, WorkerLostError
from shingle.runtime.cluster.spreading import Place
from shingle.search.searcher import FolderSearcher
from shingle.settings import Settings
from shingle.storage.database import Database
from shingle.storage.parts import MANIFEST, Parts
from shingle.storage.records import Records
from shingle_index.hashing import Hasher

Answer = TypeVar("Answer")

ATTEMPTS = 3  # a call that kills its worker would otherwise go on to kill them all


class Shards(Parts):
    def __init__(self, cluster: Cluster, folder: Path, id: str, count: int) -> None:
        self.cluster, self.folder, self.count = cluster, folder, count
        self.workers: list[str] = []  # the address that serves each shard
        self._id = id

    @classmethod
    def open(
        cls, cluster: Cluster, folder: Path, *, count: int | None, settings: Settings | None
    ) -> "Shards":
        """With a `count`, a missing catalogue is made. One that exists has to agree with both."""
        if count is not None and not (folder / MANIFEST).exists():
            cls(cluster, folder, uuid4().hex, count)._create(settings or Settings())
        shards = cls(cluster, folder, *_read_manifest(folder))
        if count not in (None, shards.count):
            raise CatalogueError(f"its number of shards is {shards.count}, not {count}", folder)
        shards._locate()
        shards.settings = shards.read_each(Records.settings)[0]
        shards.require(settings)
        return shards

    def portable(self) -> "Shards":
        """A small copy, for processes on other machines."""
        copy = Shards(self.cluster.advertised(), self.folder, self._id, self.count)
        copy.settings, copy.workers = self.settings, self.workers
        return copy

    @cached_property
    def hashers(self) -> list[Hasher]:
        return self.read_part(0, Records.hashers)

    def run(self, calls: Mapping[int, Callable[[Database], Answer]]) -> list[Answer]:
        return self.ask({shard: partial(_on_database, call) for shard, call in calls.items()})

    def ask(
        self,
        calls: Mapping[int, Callable[[FolderSearcher], Answer]],
        create: Settings | None = None,
    ) -> list[Answer]:
        """All at once. If a worker is lost, its calls go to the one that has the shard next."""
        answers: dict[int, Any] = {}
        for _ in range(ATTEMPTS):
            sent = {
                shard: self._send(shard, pickle.dumps(call), create)
                for shard, call in calls.items()
                if shard not in answers
            }
            for shard, future in sent.items():
                is_alive = partial(self.cluster.has, self.workers[shard])
                with suppress(OSError, WorkerLostError):
                    # A worker that restarted at the same address has no handler, and says None.
                    if reply := self.cluster.wait(future, is_alive):
                        answers[shard] = pickle.loads(reply)
            for answer in answers.values():
                if isinstance(answer, Exception):
                    raise answer
            if len(answers) == len(calls):
                return [answers[shard] for shard in calls]
            self._locate()
        silent = ", ".join(self.workers[shard] for shard in calls if shard not in answers)
        raise CatalogueError(f"a shard does not answer, at {silent}", self.folder)

    def _send(self, shard: int, call: bytes, create: Settings | None) -> Future[bytes | None]:
        message = {
            "catalogue": self._id,
            "shard": shard,
            "call": call,
            "create": pickle.dumps(create),
        }
        return self.cluster.send(self.workers[shard], hosting.HANDLER, **message)

    def _create(self, settings: Settings) -> None:
        """The manifest comes last, so it never names a shard that was not made."""
        if self.count < 1:
            raise ValueError(f"shards is 1 or more, not {self.count}")
        self.folder.mkdir(parents=True, exist_ok=True)
        if any(self.folder.iterdir()):
            cause = "shards need a new or empty folder, into which a catalogue can be merged"
            raise CatalogueError(cause, self.folder)
        workers = list(self.cluster.survey(hosting.offer, self._id))
        if not workers:
            raise WorkerLostError(f"the workers of {self.cluster.address} are gone")
        self.workers = _balanced([workers] * self.count)
        self.ask(dict.fromkeys(range(self.count), attrgetter("database.settings")), settings)
        with suppress(FileExistsError), (self.folder / MANIFEST).open("x") as file:
            json.dump({"id": self._id, "shards": self.count}, file)

    def _locate(self) -> None:
        holders: dict[int, dict[str, Place | None]] = defaultdict(dict)

        def all_are_held() -> bool:
            holders.clear()
            for worker, held in self.cluster.survey(hosting.offer, self._id).items():
                for shard, place in held.items():
                    holders[shard][worker] = place
            return all(holders[shard] for shard in range(self.count))

        if not self.cluster.awaited(all_are_held):
            missing = ", ".join(f"{self._id}/{n}" for n in range(self.count) if not holders[n])
            raise CatalogueError(f"a shard is missing: no worker has {missing}", self.folder)
        for shard, places in holders.items():
            if len(set(places.values())) > 1:  # copies would drift apart
                cause = f"there are copies of the shard {self._id}/{shard}, at {', '.join(places)}"
                raise CatalogueError(cause, self.folder)
        self.workers = _balanced([list(holders[shard]) for shard in range(self.count)])


def _balanced(choices: list[list[str]]) -> list[str]:
    """A worker from each list: of the machine with the fewest shards, the one with the fewest."""
    load: Counter[str | None] = Counter()
    chosen = []
    for workers in choices:
        worker = min(workers, key=lambda worker: (load[urlsplit(worker).hostname], load[worker]))
        load.update([urlsplit(worker).hostname, worker])
        chosen.append(worker)
    return chosen


def _read_manifest(folder: Path) -> tuple[str, int]:
    with suppress(ValueError, TypeError, KeyError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if re.fullmatch("[0-9a-f]{32}", manifest["id"]) and int(manifest["shards"]) > 0:
            return manifest["id"], int(manifest["shards"])
    raise CatalogueError(f"it is damaged: {MANIFEST} cannot be read", folder)


def _on_database(call: Callable[[Database], Answer], searcher: FolderSearcher) -> Answer:
    return call(searcher.database)
