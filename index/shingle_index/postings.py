"""Where postings lie in the store: a buffer tree over the key space.

A node owns a key prefix and holds sorted postings, packed into `leaves`. New postings go to the
root, and a node that outgrows `NODE_POSTINGS` hands the leaves of its largest share down to one
child. So no step rewrites more than one node, whatever the index's size, and a search reads only
the leaves whose key range holds a probed bucket.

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
from shingle_index.leaves import FENCE, Fences, layouts, pack, unpack
from shingle_index.store import Row, Store, Transaction

TABLES = ("nodes", "leaves", "removed")
NODE_POSTINGS = 9000  # LMDB keeps a few nodes' worth of freed pages in the file
BRANCH_BITS = 3
LEAVES_PER_STEP = 2000  # an index of this many more takes another step in each commit
MAX_STEPS = 48
NODE_KEY = struct.Struct(">BBI")
LEAF_KEY = np.dtype([("node", f"V{NODE_KEY.size}"), ("leaf", ">u4")])
LEAF_NAME = np.dtype(f"V{LEAF_KEY.itemsize}")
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
    fences: Fences
    addresses: Addresses
    postings: int
    removed: Longs

    @classmethod
    def read(cls, transaction: Transaction, space: int) -> "Directory":
        nodes = dict(transaction.items("nodes", bytes([space])))
        fences = np.frombuffer(b"".join(nodes.values()), FENCE)
        keys = _leaf_keys(list(nodes), [len(value) // FENCE.itemsize for value in nodes.values()])
        keys, fences = (column.compress(fences["count"]) for column in (keys, fences))
        return cls(
            fences["first"].astype(np.int64),
            fences["last"].astype(np.int64),
            fences,
            Addresses("leaves", len(keys), lambda numbers: keys[numbers].tolist()),
            int(fences["count"].sum()),
            _removed_tracks(transaction).astype(np.int64),
        )

    def places(self, transaction: Transaction, leaves: Longs) -> Longs:
        """A row for each leaf: its address, its size in bytes, its first key, and its layout."""
        layout = layouts(self.fences.take(leaves))
        return np.column_stack(
            [self.addresses(transaction, leaves), self.first_keys[leaves], layout]
        )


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
    removed = _removed_tracks(transaction)
    for node, fences in _nodes(transaction, bytes([space])):
        yield _without(removed, _read(transaction, node, fences))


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
    removed = _removed_tracks(transaction)
    for node, fences in _nodes(transaction):
        postings = _without(removed, _read(transaction, node, fences))
        yield from _node_rows(node, postings, transaction.page_bytes)


def faults(transaction: Transaction) -> Iterator[str]:
    """Where a search would miss postings, because they are not where the directory says."""
    leaves = 0
    for node, fences in _nodes(transaction):
        keys, held = _read(transaction, node, fences)["key"], fences.compress(fences["count"])
        stops = np.cumsum(held["count"], dtype=np.int64)
        leaves += len(held)
        ends = keys[stops - held["count"]], keys[stops - 1]
        if (keys[1:] < keys[:-1]).any() or not np.array_equal(ends, [held["first"], held["last"]]):
            yield f"the postings of {node} are out of order"
    if strays := transaction.count("leaves") - leaves:
        yield f"{strays} leaves of postings belong to no node"


def checksums(postings: Postings) -> NDArray[np.uint64]:
    """One for each posting. Their sum checks a set of postings in any order."""
    words = postings.view("<u4").reshape(-1, _WORDS)
    return np.asarray(words.sum(axis=1, dtype=np.uint64))


def _nodes(transaction: Transaction, prefix: bytes = b"") -> Iterator[tuple[Node, Fences]]:
    for key, fences in transaction.items("nodes", prefix):
        yield Node(*NODE_KEY.unpack(key)), np.frombuffer(fences, FENCE)


def _hand_down(transaction: Transaction, node: Node) -> Node | None:
    """If the node is overfull, move its largest share to a child, and return that child.

    Only whole leaves move. Their fences stay, with a count of 0, so the others keep their numbers.
    """
    shift, fences = KEY_BITS - (node.depth + 1) * BRANCH_BITS, _fences(transaction, node)
    if fences["count"].sum() <= NODE_POSTINGS or shift < 0:
        return None
    prefixes = fences["first"] >> shift
    movable = fences["count"] * (fences["last"] >> shift == prefixes)
    branch = np.bincount(prefixes % (1 << BRANCH_BITS), movable).argmax()
    child = Node(node.space, node.depth + 1, node.prefix << BRANCH_BITS | int(branch))
    going, staying = fences.copy(), fences.copy()
    going["count"] = movable * (prefixes == child.prefix)
    staying["count"] -= going["count"]
    if not going["count"].any():
        return None
    postings = _read(transaction, node, going)
    for key in _held_keys(node, going):
        transaction.delete("leaves", key)
    transaction.put("nodes", node.key, staying.tobytes())
    _add(transaction, child, [postings])
    return child


def join(parts: Sequence[Postings]) -> Postings:
    """Concatenate as bytes, which numpy does many times faster than field by field."""
    return np.frombuffer(b"".join(part.data for part in parts), POSTING)


def _add(transaction: Transaction, node: Node, parts: Sequence[Postings]) -> None:
    postings = join([_read(transaction, node, _fences(transaction, node)), *parts])
    postings = _without(_removed_tracks(transaction), postings)
    ordered = postings.take(postings["key"].argsort(kind="stable"))
    transaction.delete_prefix("leaves", node.key)
    for row in _node_rows(node, ordered, transaction.page_bytes):
        transaction.put(*row)


def _fences(transaction: Transaction, node: Node) -> Fences:
    return np.frombuffer(transaction.get("nodes", node.key) or b"", FENCE)


def _read(transaction: Transaction, node: Node, fences: Fences) -> Postings:
    leaves = transaction.views("leaves", _held_keys(node, fences))
    return unpack(fences.compress(fences["count"]), list(leaves))


def _without(removed: NDArray[np.uint32], postings: Postings) -> Postings:
    return postings.compress(~np.isin(postings["track"], removed)) if len(removed) else postings


def _node_rows(node: Node, postings: Postings, page_bytes: int) -> Iterator[Row]:
    fences, leaves = pack(postings, page_bytes)
    yield "nodes", node.key, fences.tobytes()
    for key, leaf in zip(_held_keys(node, fences), leaves, strict=True):
        yield "leaves", key, leaf


def _leaf_keys(nodes: Sequence[bytes], counts: Sequence[int]) -> NDArray[np.void]:
    """Of nodes that have so many fences."""
    keys, sizes = np.empty(sum(counts), LEAF_KEY), np.array(counts, np.int64)
    keys["node"] = np.frombuffer(b"".join(nodes), LEAF_KEY["node"]).repeat(sizes)
    keys["leaf"] = np.arange(len(keys)) - (sizes.cumsum() - sizes).repeat(sizes)
    return keys.view(LEAF_NAME)


def _held_keys(node: Node, fences: Fences) -> list[bytes]:
    """Of the leaves that are not empty."""
    keys: list[bytes] = _leaf_keys([node.key], [len(fences)]).compress(fences["count"]).tolist()
    return keys


def _removed_tracks(transaction: Transaction) -> NDArray[np.uint32]:
    ids = b"".join(key for key, _ in transaction.items("removed"))
    return np.frombuffer(ids, ">u4").astype(np.uint32)
