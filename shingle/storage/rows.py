"""The rows of the small tables, each sealed with a checksum that every read checks."""

import json
import zlib
from collections.abc import Iterator
from typing import Any

from shingle.errors import CatalogueError
from shingle_index.store import Transaction

FORMAT = 2
FORMAT_KEY = b"format"  # in `meta`, and never sealed, so that every release can read it
SEALED_TABLES = ("meta", "tracks", "paths", "contents")
_CRC_BYTES = 4


class Rows:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def get(self, table: str, key: bytes) -> bytes | None:
        stored = self._transaction.get(table, key)
        return None if stored is None else self._value(table, key, stored)

    def require(self, table: str, key: bytes) -> bytes:
        return self._value(table, key, *self._transaction.require(table, [key]))

    def items(self, table: str, prefix: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        for key, stored in self._transaction.items(table, prefix):
            if (table, key) != ("meta", FORMAT_KEY):
                yield key, self._value(table, key, stored)

    def put(self, table: str, key: bytes, value: bytes) -> None:
        self._transaction.put(table, key, value + _crc(key, value))

    def delete(self, table: str, key: bytes) -> None:
        self._transaction.delete(table, key)

    def json(self, key: bytes) -> Any:
        return json.loads(self.require("meta", key))

    def put_json(self, key: bytes, value: object) -> None:
        self.put("meta", key, json.dumps(value).encode())

    def _value(self, table: str, key: bytes, stored: bytes) -> bytes:
        value = stored[:-_CRC_BYTES]
        if stored[-_CRC_BYTES:] != _crc(key, value):
            raise damaged(table, key)
        return value


def damaged(table: str, key: bytes) -> CatalogueError:
    name = key.partition(b"/")[0].decode("ascii", "replace") if table == "meta" else table
    return CatalogueError(f"it is damaged: a record of its {name} cannot be read")


def _crc(key: bytes, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(key)).to_bytes(_CRC_BYTES)
