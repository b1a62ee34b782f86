"""The face of the package: add vectors under an id, remove them, and find those near others."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from shingle_index import postings
from shingle_index.hashing import POSTING, Hasher, Postings, Vectors
from shingle_index.store import Store, Transaction

if TYPE_CHECKING:
    from shingle_index.search import Hits, Index, Request

NEAREST = 16
PROBES = 64


class VectorIndex:
    """One space of unit vectors in a store.

    Each call is a transaction of its own, unless it is `within` one of the caller's, who then
    calls `settle` after adding. An id is below 2³⁰, and is not used again once it is removed.
    """

    def __init__(self, store: Store, hasher: Hasher, space: int = 0) -> None:
        self.store, self.hasher, self._space = store, hasher, space
        self._directory: tuple[int, postings.Directory] | None = None  # and its version

    @classmethod
    def open(
        cls, folder: str | PathLike[str], dimensions: int, *, tables: int = 4
    ) -> "VectorIndex":
        """An index in a folder of its own, which is made if need be."""
        store = Store(Path(folder), ("meta", *postings.TABLES), create=True)

        def planes(transaction: Transaction) -> bytes:
            key = b"planes/%d/%d" % (dimensions, tables)
            if not transaction.count("meta"):
                hasher = Hasher.random(dimensions, tables=tables, seed=0)
                transaction.put("meta", key, hasher.to_bytes())
            if (stored := transaction.get("meta", key)) is None:
                raise ValueError(f"{folder} was made with other dimensions or tables")
            return stored

        return cls(store, Hasher.from_bytes(store.change(planes), tables=tables))

    def add(
        self, items: Mapping[int, Vectors | Postings], *, within: Transaction | None = None
    ) -> None:
        """Each id's vectors, whose positions are their rows, or the postings hashed from them.

        Many ids at once cost little more than one.
        """
        parts = []
        for id, rows in items.items():
            if rows.dtype == POSTING:
                parts.append(cast(Postings, rows.copy()))
            else:
                parts.append(self.hasher.postings(cast(Vectors, rows), np.arange(len(rows))))
            parts[-1]["track"] = id
        self._change(lambda transaction: postings.append(transaction, self._space, parts), within)

    def remove(self, id: int, *, within: Transaction | None = None) -> None:
        """From every space of the store."""
        self._change(lambda transaction: postings.remove(transaction, id), within)

    def range_search(
        self, vectors: Vectors, request: "Request | float", *, within: Transaction | None = None
    ) -> "Hits":
        """The stored vectors near each of these. A number is the greatest distance, 2 − 2·cos."""
        from shingle_index.search import Request

        if not isinstance(request, Request):
            request = Request(request, NEAREST, PROBES)
        with nullcontext(within) if within else self.store.read() as transaction:
            return self.at(transaction).search(np.asarray(vectors, np.float32), request)

    def at(self, transaction: Transaction) -> "Index":
        """As one read sees it."""
        from shingle_index.search import Index

        known = self._directory
        if known is None or known[0] != transaction.version:
            directory = postings.Directory.read(transaction, self._space)
            known = self._directory = transaction.version, directory
        return Index(transaction, self.hasher, known[1])

    def settle(self) -> None:
        postings.settle(self.store, self._space)

    def _change(self, function: Callable[[Transaction], None], within: Transaction | None) -> None:
        if within:
            function(within)
        else:
            self.store.change(function)
            self.settle()
