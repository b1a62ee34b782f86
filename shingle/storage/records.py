"""A catalogue's tables, apart from the postings. docs/format.md describes them."""

import hashlib
import json
import os
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Literal, NamedTuple

from shingle.background.model import Thresholds
from shingle.errors import CatalogueError
from shingle.results import Track
from shingle.settings import Settings
from shingle_index import postings
from shingle_index.addresses import Addresses
from shingle_index.hashing import Hasher, Postings
from shingle_index.store import Row, Transaction

FORMAT = 1
LFCC, PCP = SPACES = 0, 1
Feature = Literal["signs", "profiles", "timbres"]
FEATURES: tuple[Feature, ...] = ("signs", "profiles", "timbres")
TABLES = ("meta", "tracks", "paths", "contents", *FEATURES, *postings.TABLES)
_PATH_RECORD = struct.Struct(">IQq")
_CONTENTS_RECORD = struct.Struct(">IIQ")


class Stamp(NamedTuple):
    """Enough of a file's status to notice that it changed."""

    size_bytes: int
    modified_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, status.st_mtime_ns)


IN_MEMORY = Stamp(0, 0)  # no file has it, since an empty file is never indexed


class Contents(NamedTuple):
    """The track that a file's hash names, and checksums of what is stored of it."""

    track: int
    features_crc: int
    postings_sum: int


@dataclass(frozen=True)
class Analysis:
    """All that is kept of a recording's audio."""

    seconds: float
    features: dict[Feature, bytes]
    postings: tuple[Postings, ...]  # by space
    tags: dict[str, str]
    warnings: list[str]


class Records:
    """The catalogue as one transaction sees it. Tracks go by ids, which are never used twice."""

    def __init__(self, transaction: Transaction) -> None:
        self.transaction = transaction

    @property
    def is_blank(self) -> bool:
        return self.transaction.get("meta", b"format") is None

    def initialise(self, settings: Settings, hashers: list[Hasher], thresholds: Thresholds) -> None:
        self._put_json("format", FORMAT)
        self._put_json("settings", asdict(settings))
        self._put_json("totals", {"next_id": 0, "milliseconds": 0})
        for space, hasher in enumerate(hashers):
            self.transaction.put("meta", b"planes/%d" % space, hasher.to_bytes())
        self.put_thresholds(thresholds)

    def settings(self) -> Settings:
        if self.is_blank:
            raise CatalogueError("it is empty: nothing was ever indexed")
        if (found := json.loads(self._meta("format"))) != FORMAT:
            raise CatalogueError(f"it has format {found}, and this version reads format {FORMAT}")
        try:
            return Settings.from_dict(json.loads(self._meta("settings")))
        except (ValueError, TypeError, KeyError) as error:
            raise CatalogueError(f"this version cannot read its settings: {error}") from error

    def hashers(self) -> list[Hasher]:
        settings = self.settings()
        return [
            Hasher.from_bytes(self._meta(f"planes/{space}"), tables=tables)
            for space, tables in enumerate([settings.tables, settings.covers.tables])
        ]

    def thresholds(self) -> Thresholds:
        return Thresholds.from_dict(json.loads(self._meta("thresholds")))

    def put_thresholds(self, thresholds: Thresholds) -> None:
        self._put_json("thresholds", asdict(thresholds))

    def __len__(self) -> int:
        return self.transaction.count("tracks")

    @property
    def seconds(self) -> float:
        return float(json.loads(self._meta("totals"))["milliseconds"] / 1000)

    @property
    def next_id(self) -> int:
        return int(json.loads(self._meta("totals"))["next_id"])

    def track(self, track: int) -> Track:
        return _parse_track(*self.transaction.require("tracks", [_key(track)]))

    def tracks(self) -> Iterator[tuple[int, Track]]:
        for key, value in self.transaction.items("tracks"):
            yield int.from_bytes(key), _parse_track(value)

    def ids(self, limit: int | None = None) -> list[int]:
        """In the order of their contents' hashes, which the order of indexing does not affect."""
        rows = islice(self.transaction.items("contents"), limit)
        return [int.from_bytes(value[:4]) for _, value in rows]

    def feature(self, name: Feature, track: int) -> bytes:
        return self.transaction.require(name, [_key(track)])[0]

    def addresses(self, name: Feature) -> Addresses:
        return Addresses(name, self.next_id, lambda tracks: list(map(_key, tracks.tolist())))

    def features(self, track: int) -> dict[Feature, bytes]:
        return {name: self.feature(name, track) for name in FEATURES}

    def with_contents(self, sha256: str) -> int | None:
        value = self.transaction.get("contents", bytes.fromhex(sha256))
        return None if value is None else int.from_bytes(value[:4])

    def contents(self, sha256: str) -> Contents | None:
        value = self.transaction.get("contents", bytes.fromhex(sha256))
        return None if value is None else Contents(*_CONTENTS_RECORD.unpack(value))

    def at_path(self, path: str) -> tuple[int, Stamp] | None:
        if value := self.transaction.get("paths", _path_key(path)):
            track, *stamp = _PATH_RECORD.unpack(value)
            return track, Stamp(*stamp)
        return None

    def add(self, sha256: str, analysis: Analysis) -> tuple[int, list[Postings]]:
        """A new track, yet to be linked to a path, and its postings, yet to be appended."""
        track = self._update_totals(ids=1, seconds=analysis.seconds)
        self._put_track(track, Track((), analysis.seconds, sha256, analysis.tags))
        for name, value in analysis.features.items():
            self.transaction.put(name, _key(track), value)
        owned = [part.copy() for part in analysis.postings]
        for part in owned:
            part["track"] = track
        total = sum(int(postings.checksums(part).sum()) for part in owned)
        contents = _CONTENTS_RECORD.pack(track, features_crc(analysis.features), total)
        self.transaction.put("contents", bytes.fromhex(sha256), contents)
        return track, owned

    def append(self, added: Sequence[list[Postings]]) -> None:
        """Index the postings that `add` returned. Many tracks at once cost little more than one."""
        for space in SPACES if added else ():
            postings.append(self.transaction, space, [spaces[space] for spaces in added])

    def label(self, track: int, id: str | None, metadata: Mapping[str, str]) -> None:
        """Set the id, unless it is None, and the named metadata. An empty value clears either."""
        record = self.track(track)
        merged = {name: value for name, value in {**record.metadata, **metadata}.items() if value}
        chosen = record.id if id is None else id or None
        self._put_track(track, replace(record, id=chosen, metadata=merged))

    def inherit_labels(self, track: int, source: Track) -> None:
        """Take what labels the track lacks from another record."""
        own = self.track(track)
        self.label(track, own.id or source.id, source.metadata | own.metadata)

    def link(self, path: str, stamp: Stamp, track: int) -> None:
        """Make a path name this track, and no longer any other.

        Labels follow the path, since merely retagging a file makes a new track of it.
        """
        if (known := self.at_path(path)) and known[0] != track:
            self.inherit_labels(track, self.track(known[0]))
            self.unlink(path)
        self.transaction.put("paths", _path_key(path), _PATH_RECORD.pack(track, *stamp))
        if not known or known[0] != track:
            record = self.track(track)
            self._put_track(track, replace(record, paths=(*record.paths, path)))

    def unlink(self, path: str) -> None:
        """Forget a path. A track goes with its last one."""
        if not (known := self.at_path(path)):
            return
        track, record = known[0], self.track(known[0])
        self.transaction.delete("paths", key := _path_key(path))
        if others := tuple(other for other in record.paths if _path_key(other) != key):
            self._put_track(track, replace(record, paths=others))
            return
        for table in ("tracks", *FEATURES):
            self.transaction.delete(table, _key(track))
        self.transaction.delete("contents", bytes.fromhex(record.sha256))
        postings.remove(self.transaction, track)
        self._update_totals(ids=0, seconds=-record.seconds)

    def _update_totals(self, *, ids: int, seconds: float) -> int:
        """Returns the id that was next."""
        totals = json.loads(self._meta("totals"))
        milliseconds = totals["milliseconds"] + round(1000 * seconds)
        self._put_json("totals", {"next_id": totals["next_id"] + ids, "milliseconds": milliseconds})
        return int(totals["next_id"])

    def _put_track(self, track: int, record: Track) -> None:
        self.transaction.put("tracks", _key(track), json.dumps(asdict(record)).encode())

    def _meta(self, name: str) -> bytes:
        return self.transaction.require("meta", [name.encode()])[0]

    def _put_json(self, name: str, value: object) -> None:
        self.transaction.put("meta", name.encode(), json.dumps(value).encode())


def features_crc(features: dict[Feature, bytes]) -> int:
    return zlib.crc32(b"".join(features[name] for name in FEATURES))


def compacted(transaction: Transaction) -> Iterator[Row]:
    """Every row that a catalogue still needs."""
    for table in TABLES:
        if table not in postings.TABLES:
            yield from ((table, key, value) for key, value in transaction.items(table))
    yield from postings.compacted(transaction)


def _key(track: int) -> bytes:
    return track.to_bytes(4)


def _path_key(path: str) -> bytes:
    """A path may be longer than LMDB lets a key be. The key is the same in an ASCII locale."""
    return hashlib.sha256(path.encode(errors="surrogateescape")).digest()


def _parse_track(stored: bytes) -> Track:
    try:
        fields = json.loads(stored)
        return Track(**fields | {"paths": tuple(fields["paths"])})
    except (ValueError, TypeError, KeyError) as error:
        raise CatalogueError("it is damaged: a track's record cannot be read") from error
