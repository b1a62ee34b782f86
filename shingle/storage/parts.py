"""A catalogue as the databases that it consists of: one on this machine, or shards on others.

Each part holds whole tracks with their paths, and a range of the contents' hashes. Work on a
catalogue is written once, as functions of one database whose arguments and answers can be pickled.
In the whole, track `n` of part `p` goes by `n · count + p`.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from shingle.errors import CatalogueError
from shingle.settings import PRESETS, Settings
from shingle.storage import format1, stored_settings
from shingle.storage.records import Records
from shingle_index.hashing import Hasher

if TYPE_CHECKING:
    from shingle.storage.database import Database

Answer = TypeVar("Answer")
Item = TypeVar("Item")
Arguments = ParamSpec("Arguments")
MANIFEST = "shards.json"  # marks the folder of a sharded catalogue, which holds no data
TRACK_IDS = 1 << 30


class Parts(ABC):
    folder: Path
    settings: Settings
    count = 1

    @property
    @abstractmethod
    def hashers(self) -> list[Hasher]: ...

    @abstractmethod
    def run(self, calls: Mapping[int, Callable[["Database"], Answer]]) -> list[Answer]:
        """Each call's answer from the part of that number. A call may be made twice."""

    def close(self) -> None:  # noqa: B027 (shards are open on their workers alone)
        """Let go of the files on this machine."""

    def require(self, settings: Settings | None) -> None:
        """Raise unless it has the features that these settings give, or gave as a preset."""
        ours = stored_settings.flat(self.settings)
        if settings and (words := stored_settings.difference(ours, stored_settings.flat(settings))):
            earlier = [
                format1.PRESETS[name] for name in format1.PRESETS if PRESETS[name] == settings
            ]
            if all(stored_settings.difference(ours, preset) for preset in earlier):
                raise CatalogueError(f"it was made with other settings: {words}", self.folder)

    def home(self, sha256: str) -> int:
        return int(sha256[:8], 16) * self.count >> 32

    def least_ids(self, homes: Sequence[int]) -> list[int]:
        """For new tracks in these parts, ids that keep their order in the whole.

        Ties in a search go to the earlier track, so parts then answer as one database would. The
        gaps that this leaves may use up only half of all ids.
        """
        if self.count == 1:
            return [0] * len(homes)
        nexts = self.read_each(attrgetter("next_id"))
        last, ids = max((n - 1) * self.count + part for part, n in enumerate(nexts)), []
        for home in homes:
            last += 1 + (home - last - 1) % self.count
            ids.append(last // self.count if last < TRACK_IDS // 2 else 0)
        return ids

    def sample(
        self, function: Callable[[Records, list[int]], list[Item]], tracks: int
    ) -> list[Item]:
        """An item for each of so many tracks: the first in the order of their contents' hashes."""
        found: list[Item] = []
        for part in range(self.count):
            if len(found) < tracks:
                found += self.read_part(part, _sample, function, tracks - len(found))
        return found

    def each(self, call: Callable[["Database"], Answer]) -> list[Answer]:
        return self.run(dict.fromkeys(range(self.count), call))

    def read_each(
        self,
        function: Callable[Concatenate[Records, Arguments], Answer],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> list[Answer]:
        return self.each(partial(_read, function, arguments, keywords))

    def read_part(
        self,
        part: int,
        function: Callable[Concatenate[Records, Arguments], Answer],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Answer:
        return self.run({part: partial(_read, function, arguments, keywords)})[0]

    def write_each(
        self, function: Callable[[Records, list[Item]], Answer], items: Iterable[tuple[int, Item]]
    ) -> list[Answer]:
        """Hand each item to the part of its number, in one commit for each part that gets any."""
        batches: dict[int, list[Item]] = defaultdict(list)
        for part, item in items:
            batches[part].append(item)
        return self.run({part: partial(_write, function, batch) for part, batch in batches.items()})


def _read(
    function: Callable[..., Answer],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    database: "Database",
) -> Answer:
    with database.read() as records:
        return function(records, *arguments, **keywords)


def _sample(
    records: Records, function: Callable[[Records, list[int]], list[Item]], tracks: int
) -> list[Item]:
    return function(records, records.ids(tracks))


def _write(
    function: Callable[[Records, list[Item]], Answer], batch: list[Item], database: "Database"
) -> Answer:
    return database.change(lambda records: function(records, batch))
