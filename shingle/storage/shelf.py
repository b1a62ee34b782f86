"""The rows by which labels find their recording again. All lie in `meta`, under prefixes.

The *shelf* keeps the record and signs of a labelled track that lost its last file. Every recording,
indexed or shelved, has a *sample* of its signs under its length. One that has just arrived in
either place is *pending* until its twins have been looked for.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from shingle.decoding.facts import FileFacts
from shingle.errors import CatalogueError
from shingle.results import Track
from shingle.storage import sameness
from shingle.storage.rows import Rows

_RECORD, _SIGNS, _SAMPLE, _PENDING = b"shelf/", b"shelved-signs/", b"sample/", b"pending/"
_SHA256_BYTES = 32


class Shelf:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    def records(self, sha256: str = "") -> list[Track]:
        """All, or those of one file's contents, which may have had several sets of labels."""
        prefix = _RECORD + bytes.fromhex(sha256)
        return [parse_track(value) for _, value in self._rows.items("meta", prefix)]

    def signs(self, sha256: str) -> bytes:
        return self._rows.require("meta", _SIGNS + bytes.fromhex(sha256))

    def put(self, record: Track, signs: bytes) -> None:
        self._rows.put("meta", _record_key(record), track_bytes(record))
        self._rows.put("meta", _SIGNS + bytes.fromhex(record.sha256), signs)
        self.put_sample(record.sha256, signs)
        self.set_pending(record.sha256, is_pending=True)

    def delete(self, record: Track, *, is_indexed: bool) -> None:
        """`is_indexed` says that a track has these contents, and needs their sample."""
        if self._rows.get("meta", key := _record_key(record)) is None:
            return
        self._rows.delete("meta", key)
        if not self.records(record.sha256):
            if not is_indexed:
                self.delete_sample(record.sha256, self.signs(record.sha256))
            self._rows.delete("meta", _SIGNS + bytes.fromhex(record.sha256))

    def put_sample(self, sha256: str, signs: bytes) -> None:
        sample = sameness.sample(sameness.parse(signs))
        self._rows.put("meta", _sample_key(sha256, signs), sample.tobytes())

    def delete_sample(self, sha256: str, signs: bytes) -> None:
        self._rows.delete("meta", _sample_key(sha256, signs))

    def has_sample(self, sha256: str, signs: bytes) -> bool:
        return self._rows.get("meta", _sample_key(sha256, signs)) is not None

    def near(self, recordings: list[bytes]) -> Iterator[tuple[int, str]]:
        """For the signs of each recording, by their place: the contents that may be its twins."""
        parsed = list(map(sameness.parse, recordings))
        slack = range(-sameness.SLACK_FRAMES, sameness.SLACK_FRAMES + 1)
        for frames in {len(signs) + more for signs in parsed for more in slack}:
            if not (rows := list(self._rows.items("meta", _SAMPLE + frames.to_bytes(4)))):
                continue
            samples = sameness.parse(b"".join(value for _, value in rows)).reshape(len(rows), -1, 2)
            for place, signs in enumerate(parsed):
                if len(signs) - frames in slack:
                    for row in np.flatnonzero(sameness.are_near(signs, samples, frames)):
                        yield place, rows[row][0][-_SHA256_BYTES:].hex()

    def pending(self) -> list[str]:
        return [key[-_SHA256_BYTES:].hex() for key, _ in self._rows.items("meta", _PENDING)]

    def set_pending(self, sha256: str, *, is_pending: bool) -> None:
        key = _PENDING + bytes.fromhex(sha256)
        if is_pending:
            self._rows.put("meta", key, b"")
        else:
            self._rows.delete("meta", key)


def track_bytes(record: Track) -> bytes:
    return json.dumps(asdict(record)).encode()


def parse_track(stored: bytes) -> Track:
    """Facts that a later release added are left out."""
    try:
        fields = json.loads(stored)
        if facts := fields.get("facts"):
            known = facts.keys() & FileFacts.__dataclass_fields__.keys()
            fields["facts"] = FileFacts(**{name: facts[name] for name in known})
        return Track(**fields | {"paths": tuple(fields["paths"])})
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise CatalogueError("it is damaged: a track's record cannot be read") from error


def _record_key(record: Track) -> bytes:
    labels = json.dumps([record.id, record.metadata], sort_keys=True).encode()
    return _RECORD + bytes.fromhex(record.sha256) + hashlib.sha256(labels).digest()


def _sample_key(sha256: str, signs: bytes) -> bytes:
    return _SAMPLE + len(sameness.parse(signs)).to_bytes(4) + bytes.fromhex(sha256)
