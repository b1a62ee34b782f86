"""Fit the background model to a catalogue's own tracks.

The index compares sketches, so the model is fitted to the distances that sketches estimate.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from shingle.arrays import Doubles, Ints
from shingle.background.model import Background, Gate, Thresholds
from shingle.errors import CatalogueError
from shingle.storage.parts import Parts
from shingle.storage.records import Records
from shingle_index import postings
from shingle_index.hashing import TABLE_SHIFT, bits_to_distance

MIN_TRACKS = 10
SAMPLED_TRACKS = 300
TRACK_PAIRS = 3000
SHINGLES_PER_PAIR = 32  # of one track, each against up to `MAX_PARTNERS` of the other
MAX_PARTNERS = 2048
KEPT_PER_PAIR = 400
# Two tracks are related, and left out, if this share of the shingles has a partner that is nearer
# than all but `RELATED_QUANTILE` of the distances of all pairs.
RELATED_SHARE = 0.25
RELATED_QUANTILE = 1e-6
CHECKED_SHARES = (0.5, 0.1, 0.01, 1e-3, 1e-4)
Sketches = NDArray[np.uint32]


@dataclass(frozen=True)
class Fit:
    """A fitted gate, and how well the model describes the distances."""

    gate: Gate
    track_pairs: int
    related_pairs: int  # left out as duplicates, edits or covers
    shares: dict[float, float]  # below each of the model's quantiles, the share really found


def store(parts: Parts, thresholds: Thresholds | None) -> None:
    """In every part, though a search goes by the first."""
    parts.write_each(_put, [(part, thresholds) for part in range(parts.count)])


def fit(parts: Parts, space: int, false_positive_rate: float) -> Fit:
    rng = np.random.default_rng(0)
    tracks = [s for s in parts.sample(partial(_sketches, space), SAMPLED_TRACKS) if len(s)]
    if len(tracks) < MIN_TRACKS:
        raise CatalogueError(f"a fit needs {MIN_TRACKS} tracks of music, and it has {len(tracks)}")
    pairs = np.column_stack(np.triu_indices(len(tracks), 1))
    samples, nearest = [], []
    for one, other in rng.permutation(pairs)[:TRACK_PAIRS]:
        ours = rng.permutation(tracks[one])[:SHINGLES_PER_PAIR]
        theirs = rng.permutation(tracks[other])[:MAX_PARTNERS]
        bits = _differing_bits(ours, theirs)
        samples.append(rng.choice(bits.ravel(), KEPT_PER_PAIR))
        nearest.append(np.quantile(bits.min(axis=1), RELATED_SHARE))
    # Related pairs are too few among all shingle pairs to move this first, rough model.
    sizes = float(np.median([len(track) for track in tracks]))
    rough = Background.fit(_distances(np.concatenate(samples)), track_shingles=sizes)
    unrelated = _distances(np.array(nearest)) > rough.quantile(RELATED_QUANTILE)
    if unrelated.sum() < MIN_TRACKS:
        raise CatalogueError("a fit needs unrelated tracks, and nearly all of these are alike")
    distances = _distances(np.array(samples)[unrelated].ravel())
    background = Background.fit(distances, track_shingles=sizes)
    shares = {p: float(np.mean(distances < background.quantile(p))) for p in CHECKED_SHARES}
    gate = Gate.at_rate(background, false_positive_rate)
    return Fit(gate, int(unrelated.sum()), int(np.sum(~unrelated)), shares)


def _differing_bits(ours: Sketches, theirs: Sketches) -> Ints:
    """Ours × theirs. The words go on the first axis, since NumPy is slow along a short last one."""
    words = np.bitwise_count(ours.T.copy()[:, :, None] ^ theirs.T.copy()[:, None])
    return np.asarray(words.sum(axis=0, dtype=np.uint16), np.int64)


def _distances(bits: Ints | Doubles) -> Doubles:
    """Equal sketches count as half a bit apart, since the fit takes logarithms."""
    return bits_to_distance(np.maximum(bits, 0.5))


def _put(records: Records, thresholds: list[Thresholds | None]) -> None:
    records.put_calibration(*thresholds)


def _sketches(space: int, records: Records, ids: list[int]) -> list[Sketches]:
    """Those of each track, in the order of time."""
    found = postings.join([
        part[(part["key"] >> TABLE_SHIFT == 0) & np.isin(part["track"], ids)]
        for part in postings.scan(records.transaction, space)
    ])  # fmt: skip
    found = found.take(np.argsort(found["position"]))
    owners = found["track"].copy()
    return [found["sketch"][owners == track] for track in ids]
