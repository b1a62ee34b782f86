"""Profiles as they are stored: each less the one before it, deflated, which saves a quarter."""

import zlib

import numpy as np

from shingle.shingler.pcp import CLASSES, REGISTERS
from shingle_index.store import StoreError

MARK = b"\xff\xff\xff\xff"  # no tuning, which is what the plain profiles of format 1 start with
_STRIDE = REGISTERS * CLASSES


def packed(profiles: bytes) -> bytes:
    plain = np.frombuffer(profiles, np.uint8)
    steps = np.concatenate([plain[:_STRIDE], plain[_STRIDE:] - plain[:-_STRIDE]])
    deflater = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)  # matching finds nothing here
    return MARK + deflater.compress(steps.data) + deflater.flush()


def unpacked(stored: bytes) -> bytes:
    if not stored.startswith(MARK):
        return stored
    try:
        steps = zlib.decompress(stored[len(MARK) :])
    except zlib.error as error:
        raise StoreError("it is damaged: a record of its profiles cannot be read") from error
    rows = np.frombuffer(steps + bytes(-len(steps) % _STRIDE), np.uint8).reshape(-1, _STRIDE)
    return rows.cumsum(axis=0, dtype=np.uint8).tobytes()[: len(steps)]
