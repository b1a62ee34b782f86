"""Where postings lie in the store: a buffer tree over the key space.

A node owns a key prefix and holds sorted postings, cut into leaves of whole pages. New postings go
to the root, and a node that outgrows `NODE_POSTINGS` hands its largest share down to one child.
So no step touches more than two nodes, whatever the index's size, and a search reads only the
leaves whose key range holds a probed bucket. A leaf holds its keys first, and then the rest of each
posting, so that finding a bucket touches little memory.

Removing a track marks its id, which is never used again. Its postings go when their node is next
rewritten.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shingle_index.addresses import Addresses, Longs
from shingle_index.hashing import KEY_BITS, POSTING, TABLE_SHIFT, Postings, Sketches
from shingle_index.store import Row, Store, StoreError, Transaction

TABLES = ("nodes", "leaves", "removed")
HEADER_BYTES = 16  # which LMDB puts before a value that takes whole pages
LEAF_POSTINGS = (8192 - HEADER_BYTES) // POSTING.itemsize
LARGE_PAGE_BYTES = 16384  # two of those leaves would share it, but seldom do, so one fills it
NODE_POSTINGS = 64 * LEAF_POSTINGS  # LMDB keeps a few nodes' worth of freed pages in the file
BRANCH_BITS = 3
LEAVES_PER_STEP = 2000  # an index of this many more takes another step in each commit
MAX_STEPS = 48
NODE_KEY = struct.Struct(">BBI")
LEAF_KEY = np.dtype([("node", f"V{NODE_KEY.size}"), ("leaf", ">u4")])
LEAF_NAME = np.dtype(f"V{LEAF_KEY.itemsize}")
FENCE = np.dtype([("first", "<u4"), ("last", "<u4"), ("count", "<u4")])
_WORDS = POSTING.itemsize // 4


class Node(NamedTuple):
    space: int  # which kind of vector; spaces share nothing but their track ids
    depth: int = 0
    prefix: int = 0

    @property
    def key(self) -> bytes:
        return NODE_KEY.pack(*self)


@dataclass(frozen=True)
class Directory:
    """Every leaf of a space, with its range of keys. Valid for one version of the store."""

    first_keys: Longs
    last_keys: Longs
    addresses: Addresses
    postings: int
    removed: Longs

    @classmethod
    def read(cls, transaction: Transaction, space: int) -> "Directory":
        nodes = list(transaction.items("nodes", bytes([space])))
        keys = np.frombuffer(b"".join(_leaf_keys(*node).tobytes() for node in nodes), LEAF_NAME)
        fences = np.frombuffer(b"".join(fences for _, fences in nodes), FENCE)
        return cls(
            fences["first"].astype(np.int64),
            fences["last"].astype(np.int64),
            Addresses("leaves", len(keys), lambda numbers: keys[numbers].tolist()),
            int(fences["count"].sum()),
            _removed_tracks(transaction).astype(np.int64),
        )


def read_leaves(transaction: Transaction, leaf_keys: NDArray[np.void]) -> Postings:
    leaves = transaction.require("leaves", leaf_keys.view(LEAF_NAME).tolist())
    if any(len(leaf) % POSTING.itemsize for leaf in leaves):
        raise StoreError("it is damaged: a leaf of postings is cut short")
    keys = np.frombuffer(b"".join(leaf[: len(leaf) // _WORDS] for leaf in leaves), "<u4")
    rest = np.frombuffer(b"".join(leaf[len(leaf) // _WORDS :] for leaf in leaves), "<u4")
    return np.column_stack([keys, rest.reshape(-1, _WORDS - 1)]).ravel().view(POSTING)


def append(transaction: Transaction, space: int, parts: Sequence[Postings]) -> None:
    """Add postings. Call `settle` after the commit."""
    _add(transaction, Node(space), parts)


def remove(transaction: Transaction, track: int) -> None:
    transaction.put("removed", track.to_bytes(4, "big"), b"")


def settle(store: Store, space: int) -> None:
    """Drain overfull nodes. The index is whole after each step, so steps can be commits."""
    pending = [Node(space)]
    while pending:
        pending = store.change(partial(_drain, tuple(pending)))


def _drain(nodes: Sequence[Node], transaction: Transaction) -> list[Node]:
    """One commit's steps. Returns the nodes that may still be overfull."""
    pending = list(nodes)
    # A commit waits for the disk, and a large one leaves more freed pages in the file.
    for _ in range(min(1 + transaction.count("leaves") // LEAVES_PER_STEP, MAX_STEPS)):
        if child := pending and _hand_down(transaction, pending[-1]):
            pending.append(child)
        else:
            del pending[-1:]
    return pending


def scan(transaction: Transaction, space: int) -> Iterator[Postings]:
    """The postings of every track that is not removed, a node at a time."""
    for node in _nodes(transaction, bytes([space])):
        yield _read_node(transaction, node)


def sketches(transaction: Transaction, space: int, tracks: Sequence[int]) -> list[Sketches]:
    """Each track's, in the order of their positions. It takes a pass over the whole space."""
    found = join([
        part[(part["key"] >> TABLE_SHIFT == 0) & np.isin(part["track"], tracks)]
        for part in scan(transaction, space)
    ])  # fmt: skip
    found = found.take(np.lexsort([found["position"], found["track"]]))
    starts, stops = (np.searchsorted(found["track"], tracks, side) for side in ("left", "right"))
    return [found["sketch"][part] for part in map(slice, starts, stops)]


def compacted(transaction: Transaction) -> Iterator[Row]:
    """The rows of an index in which removed tracks have left no trace."""
    for node in _nodes(transaction):
        yield from _node_rows(node, _read_node(transaction, node), transaction.page_bytes)


def faults(transaction: Transaction) -> Iterator[str]:
    """Where a search would miss postings, because they are not where the directory says."""
    leaves = 0
    for key, fences in transaction.items("nodes"):
        node, leaf_keys = Node(*NODE_KEY.unpack(key)), _leaf_keys(key, fences)
        postings = read_leaves(transaction, leaf_keys)
        keys = postings["key"].astype(np.int64)
        leaves += len(leaf_keys)
        sizes = [
            len(leaf) for leaf in transaction.views("leaves", leaf_keys.view(LEAF_NAME).tolist())
        ]
        stops = np.cumsum(sizes, dtype=np.int64) // POSTING.itemsize
        if (np.diff(keys) < 0).any() or _fences(postings, stops) != fences:
            yield f"the postings of {node} are out of order"
    if strays := transaction.count("leaves") - leaves:
        yield f"{strays} leaves of postings belong to no node"


def checksums(postings: Postings) -> NDArray[np.uint64]:
    """One for each posting. Their sum checks a set of postings in any order."""
    words = postings.view("<u4").reshape(-1, _WORDS)
    return np.asarray(words.sum(axis=1, dtype=np.uint64))


def _nodes(transaction: Transaction, prefix: bytes = b"") -> list[Node]:
    return [Node(*NODE_KEY.unpack(key)) for key, _ in transaction.items("nodes", prefix)]


def _hand_down(transaction: Transaction, node: Node) -> Node | None:
    """If the node is overfull, move its largest share to a child, and return that child."""
    shift = KEY_BITS - (node.depth + 1) * BRANCH_BITS
    fences = np.frombuffer(transaction.get("nodes", node.key) or b"", FENCE)
    if fences["count"].sum() <= NODE_POSTINGS or shift < 0:
        return None
    postings = _read_node(transaction, node)
    prefixes = postings["key"] >> shift
    branch = np.bincount(prefixes % (1 << BRANCH_BITS), minlength=1).argmax()
    child = Node(node.space, node.depth + 1, node.prefix << BRANCH_BITS | int(branch))
    start, stop = np.searchsorted(prefixes, [child.prefix, child.prefix + 1])
    _write_node(transaction, node, join([postings[:start], postings[stop:]]))
    _add(transaction, child, [postings[start:stop]])
    return child


def join(parts: Sequence[Postings]) -> Postings:
    """Concatenate as bytes, which numpy does many times faster than field by field."""
    return np.frombuffer(b"".join(part.data for part in parts), POSTING)


def _add(transaction: Transaction, node: Node, parts: Sequence[Postings]) -> None:
    postings = join([_read_node(transaction, node), *parts])
    _write_node(transaction, node, postings.take(postings["key"].argsort(kind="stable")))


def _read_node(transaction: Transaction, node: Node) -> Postings:
    fences = transaction.get("nodes", node.key) or b""
    postings = read_leaves(transaction, _leaf_keys(node.key, fences))
    removed = _removed_tracks(transaction)
    return postings.compress(~np.isin(postings["track"], removed)) if len(removed) else postings


def _write_node(transaction: Transaction, node: Node, postings: Postings) -> None:
    transaction.delete_prefix("leaves", node.key)
    for row in _node_rows(node, postings, transaction.page_bytes):
        transaction.put(*row)


def _node_rows(node: Node, postings: Postings, page_bytes: int) -> Iterator[Row]:
    size = LEAF_POSTINGS
    if page_bytes == LARGE_PAGE_BYTES:
        size = (page_bytes - HEADER_BYTES) // POSTING.itemsize
    starts = np.arange(0, len(postings), size)
    stops = np.minimum(starts + size, len(postings))
    keys, rest = postings["key"].copy(), postings.view("<u4").reshape(-1, _WORDS)[:, 1:].copy()
    yield "nodes", node.key, (fences := _fences(postings, stops))
    for key, leaf in zip(_leaf_keys(node.key, fences), map(slice, starts, stops), strict=True):
        yield "leaves", key.tobytes(), keys[leaf].tobytes() + rest[leaf].tobytes()


def _fences(postings: Postings, stops: Longs) -> bytes:
    """Of the leaves that end at `stops`."""
    keys, counts = postings["key"], np.diff(stops, prepend=0)
    return np.rec.fromarrays([keys[stops - counts], keys[stops - 1], counts], dtype=FENCE).tobytes()


def _leaf_keys(node_key: bytes, fences: bytes) -> NDArray[np.void]:
    keys = np.empty(len(fences) // FENCE.itemsize, LEAF_KEY)
    keys["node"], keys["leaf"] = node_key, np.arange(len(keys))
    return keys


def _removed_tracks(transaction: Transaction) -> NDArray[np.uint32]:
    ids = b"".join(key for key, _ in transaction.items("removed"))
    return np.frombuffer(ids, ">u4").astype(np.uint32)
