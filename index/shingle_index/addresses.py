"""Where records lie in the mapped file, so that compiled loops can read them in place."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from shingle_index.store import StoreError, Transaction

Longs = NDArray[np.int64]


class Addresses:
    """Of the numbered records of one table, each looked up when it is first needed.

    They hold for one version of the store, and only while a read of that version is open.
    """

    def __init__(self, table: str, count: int, keys_of: Callable[[Longs], list[bytes]]) -> None:
        self._table, self._keys_of = table, keys_of
        self._known = np.zeros((count, 2), np.int64)

    def __call__(self, transaction: Transaction, numbers: Longs) -> Longs:
        """The address of each record, and its size in bytes."""
        if numbers.max(initial=-1) >= len(self._known):
            raise StoreError(f"it is damaged: a record of the table '{self._table}' is missing")
        with transaction.lock:
            if len(new := numbers[self._known[numbers, 0] == 0]):
                new = np.array(list(dict.fromkeys(new.tolist())))
                transaction.expect(len(new))
                self._known[new] = [
                    (np.frombuffer(view, np.uint8).ctypes.data, len(view))
                    for view in transaction.views(self._table, self._keys_of(new))
                ]
        return self._known.take(numbers, axis=0)
