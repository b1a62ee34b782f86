"""A catalogue's tables, apart from the postings. docs/format.md describes them."""

import hashlib
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any, Literal, NamedTuple

from shingle.background.model import Thresholds, shipped_thresholds
from shingle.decoding.facts import FileFacts
from shingle.errors import CatalogueError
from shingle.results import Track
from shingle.settings import Settings
from shingle.storage import stored_settings
from shingle.storage.format1 import Format1Rows
from shingle.storage.packing import packed, unpacked
from shingle.storage.places import IN_MEMORY, Stamp, path_bytes
from shingle.storage.rows import FORMAT, FORMAT_KEY, SEALED_TABLES, Rows, damaged
from shingle.storage.shelf import Shelf, parse_track, track_bytes
from shingle_index import VectorIndex, postings
from shingle_index.addresses import Addresses
from shingle_index.hashing import Hasher, Postings, Sketches
from shingle_index.store import Row, Transaction

__all__ = ["FORMAT", "IN_MEMORY", "LFCC", "PCP", "Analysis", "Feature", "Records", "Stamp"]

LFCC, PCP = SPACES = 0, 1
Feature = Literal["signs", "profiles", "timbres"]
FEATURES: tuple[Feature, ...] = ("signs", "profiles", "timbres")
TABLES = (*SEALED_TABLES, *FEATURES, *postings.TABLES)
_PATH_RECORD = struct.Struct(">IQqqQ")
_CONTENTS_RECORD = struct.Struct(">IIQ")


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
    facts: FileFacts | None = None

    def contents(self, track: int) -> Contents:
        """As they are when it is stored under this number."""
        total = sum(
            int(postings.checksums(part).sum()) - int(part["track"].sum()) + track * len(part)
            for part in self.postings
        )
        return Contents(track, features_crc(self.features), total)


class Records:
    """The catalogue as one transaction sees it. Tracks go by ids, which are never used twice.

    A write starts with `upgrade`, ends with `finish`, and needs the `indexes` of the spaces.
    """

    def __init__(self, transaction: Transaction, indexes: Sequence[VectorIndex] = ()) -> None:
        self.transaction, self._indexes = transaction, indexes
        self.format = _format(transaction)  # 0 if nothing was ever written
        self.rows = (Format1Rows if self.format == 1 else Rows)(transaction)
        self._added: dict[int, tuple[Postings, ...]] = {}
        self._last_paths: dict[int, str] = {}  # of tracks that have lost them

    @property
    def shelf(self) -> Shelf:
        return Shelf(self.rows)

    def initialise(self, settings: Settings, hashers: list[Hasher]) -> None:
        self.rows.put_json(b"settings", stored_settings.to_stored(stored_settings.flat(settings)))
        self.rows.put_json(b"totals", {"next_id": 0, "milliseconds": 0})
        for space, hasher in enumerate(hashers):
            self.rows.put("meta", b"planes/%d" % space, hasher.to_bytes())
        self.put_calibration(None)
        self._put_format()

    def upgrade(self) -> None:
        """Bring format 1 up to date. Its features and postings stay where they are."""
        if self.format != 1:
            return
        old = [(table, *row) for table in SEALED_TABLES for row in self.rows.items(table)]
        self.rows = Rows(self.transaction)
        for row in old:
            self.rows.put(*row)
        for track, record in self.tracks():
            self.shelf.put_sample(record.sha256, self.feature("signs", track))
            self._note_labels(record)
        self._put_format()

    def finish(self) -> None:
        for space, index in enumerate(self._indexes if self._added else ()):
            added = {track: spaces[space] for track, spaces in self._added.items()}
            index.add(added, within=self.transaction)
        self.drop_unlinked(keep_labels=True)

    def settings(self) -> Settings:
        if not self.format:
            raise CatalogueError("it is empty: nothing was ever indexed")
        return stored_settings.from_stored(self.rows.json(b"settings"))

    def hashers(self) -> list[Hasher]:
        settings = self.settings()
        return [
            Hasher.from_bytes(self.rows.require("meta", b"planes/%d" % space), tables=tables)
            for space, tables in enumerate([settings.tables, settings.covers.tables])
        ]

    def thresholds(self) -> Thresholds:
        return self.calibration() or shipped_thresholds(self.settings())

    def calibration(self) -> Thresholds | None:
        """The user's own."""
        stored = self.rows.json(b"thresholds")
        return Thresholds.from_dict(stored) if stored else None

    def put_calibration(self, thresholds: Thresholds | None) -> None:
        self.rows.put_json(b"thresholds", thresholds and asdict(thresholds))

    def __len__(self) -> int:
        return self.transaction.count("tracks")

    @property
    def seconds(self) -> float:
        return float(self.rows.json(b"totals")["milliseconds"] / 1000)

    @property
    def next_id(self) -> int:
        return int(self.rows.json(b"totals")["next_id"])

    def had_labels(self) -> bool:
        """If not, no track needs to look for its twins."""
        return self.rows.get("meta", b"labelled") is not None

    def holds(self, track: int) -> bool:
        return self.rows.get("tracks", _key(track)) is not None

    def track(self, track: int) -> Track:
        return parse_track(self.rows.require("tracks", _key(track)))

    def tracks(self) -> Iterator[tuple[int, Track]]:
        for key, value in self.rows.items("tracks"):
            yield int.from_bytes(key), parse_track(value)

    def ids(self, limit: int | None = None) -> list[int]:
        """In the order of their contents' hashes, which the order of indexing does not affect."""
        rows = islice(self.rows.items("contents"), limit)
        return [int.from_bytes(value[:4]) for _, value in rows]

    def feature(self, name: Feature, track: int) -> bytes:
        (stored,) = self.transaction.require(name, [_key(track)])
        return unpacked(stored) if name == "profiles" else stored

    def addresses(self, name: Feature) -> Addresses:
        return Addresses(name, self.next_id, lambda tracks: list(map(_key, tracks.tolist())))

    def features(self, track: int) -> dict[Feature, bytes]:
        return {name: self.feature(name, track) for name in FEATURES}

    def sketches(self, tracks: list[int], space: int) -> list[Sketches]:
        return postings.sketches(self.transaction, space, tracks)

    def with_contents(self, sha256: str) -> int | None:
        return contents.track if (contents := self.contents(sha256)) else None

    def contents(self, sha256: str) -> Contents | None:
        value = self.rows.get("contents", bytes.fromhex(sha256))
        return None if value is None else Contents(*_CONTENTS_RECORD.unpack(value))

    def at_path(self, path: str) -> tuple[int, Stamp] | None:
        if value := self.rows.get("paths", _path_key(path)):
            track, *stamp = _PATH_RECORD.unpack(value)
            return track, Stamp(*stamp)
        return None

    def stamps(self, paths: Sequence[str]) -> dict[str, Stamp]:
        """Of those paths that are indexed."""
        return {path: known[1] for path in paths if (known := self.at_path(path))}

    def paths(self) -> list[str]:
        return [path for _, record in self.tracks() for path in record.paths]

    def add(self, sha256: str, analysis: Analysis, *, least_id: int = 0) -> int:
        """A new track, yet to be linked to a path."""
        track = max(self.next_id, least_id)
        self._update_totals(next_id=track + 1, seconds=analysis.seconds)
        self._put_track(track, Track((), analysis.seconds, sha256, analysis.tags))
        for name, value in analysis.features.items():
            self.transaction.put(name, _key(track), packed(value) if name == "profiles" else value)
        contents = _CONTENTS_RECORD.pack(*analysis.contents(track))
        self.rows.put("contents", bytes.fromhex(sha256), contents)
        self.shelf.put_sample(sha256, analysis.features["signs"])
        self.shelf.set_pending(sha256, is_pending=True)
        self._added[track] = analysis.postings
        return track

    def update(self, track: int, **fields: Any) -> None:
        """Change fields of a track's record, other than its paths."""
        self._put_track(track, replace(self.track(track), **fields))

    def link(self, path: str, stamp: Stamp, track: int, *, first: bool = False) -> None:
        """Make a path name this track, and no longer any other. Matches show the `first`."""
        if (known := self.at_path(path)) and known[0] != track:
            self.unlink(path)
        self.rows.put("paths", _path_key(path), _PATH_RECORD.pack(track, *stamp))
        if not known or known[0] != track:
            paths = self.track(track).paths
            self.update(track, paths=(path, *paths) if first else (*paths, path))

    def unlink(self, path: str) -> None:
        """Forget a path. A track that has no other goes, unless this write gives it one."""
        if known := self.at_path(path):
            track = known[0]
            self.rows.delete("paths", key := _path_key(path))
            others = (other for other in self.track(track).paths if _path_key(other) != key)
            self.update(track, paths=tuple(others))
            self._last_paths[track] = path

    def drop_unlinked(self, *, keep_labels: bool) -> None:
        """Delete the tracks that have lost their last path."""
        for track, path in self._last_paths.items():
            if (record := self.track(track)).paths:
                continue
            signs = self.feature("signs", track)
            if keep_labels and record.is_labelled:
                self.shelve(replace(record, paths=(path,)), signs)
            elif not self.shelf.records(record.sha256):
                self.shelf.delete_sample(record.sha256, signs)
            for table in ("tracks", *FEATURES):
                self.transaction.delete(table, _key(track))
            self.rows.delete("contents", bytes.fromhex(record.sha256))
            self._indexes[LFCC].remove(track, within=self.transaction)
            self._update_totals(next_id=self.next_id, seconds=-record.seconds)
        self._last_paths = {}

    def shelve(self, record: Track, signs: bytes) -> None:
        self.shelf.put(record, signs)
        self._note_labels(record)

    def unshelve(self, record: Track) -> None:
        self.shelf.delete(record, is_indexed=self.contents(record.sha256) is not None)

    def _update_totals(self, *, next_id: int, seconds: float) -> None:
        milliseconds = self.rows.json(b"totals")["milliseconds"] + round(1000 * seconds)
        self.rows.put_json(b"totals", {"next_id": next_id, "milliseconds": milliseconds})

    def _put_track(self, track: int, record: Track) -> None:
        self.rows.put("tracks", _key(track), track_bytes(record))
        self._note_labels(record)

    def _note_labels(self, record: Track) -> None:
        if record.is_labelled:
            self.rows.put("meta", b"labelled", b"")

    def _put_format(self) -> None:
        self.transaction.put("meta", FORMAT_KEY, b"%d" % FORMAT)
        self.format = FORMAT


def features_crc(features: dict[Feature, bytes]) -> int:
    return zlib.crc32(b"".join(features[name] for name in FEATURES))


def compacted(transaction: Transaction) -> Iterator[Row]:
    """Every row that a catalogue still needs."""
    for table in TABLES:
        if table == "profiles":
            rows = transaction.items(table)
            yield from ((table, key, packed(unpacked(value))) for key, value in rows)
        elif table not in postings.TABLES:
            yield from ((table, key, value) for key, value in transaction.items(table))
    yield from postings.compacted(transaction)


def _format(transaction: Transaction) -> int:
    stored = transaction.get("meta", FORMAT_KEY)
    if stored is None and not transaction.count("meta"):
        return 0
    if not (stored and stored.isdigit()):
        raise damaged("meta", FORMAT_KEY)
    if not 1 <= int(stored) <= FORMAT:
        raise CatalogueError(f"it has format {int(stored)}, and this version reads up to {FORMAT}")
    return int(stored)


def _key(track: int) -> bytes:
    return track.to_bytes(4)


def _path_key(path: str) -> bytes:
    """A path may be longer than LMDB lets a key be."""
    return hashlib.sha256(path_bytes(path)).digest()
