"""Fit the background model to a catalogue's own tracks.

The index compares sketches, so the model is fitted to the distances that sketches estimate.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from shingle.arrays import Doubles, Ints
from shingle.background.model import Background, Gate, Thresholds
from shingle.errors import CatalogueError
from shingle.storage.parts import Parts
from shingle.storage.records import Records
from shingle_index.hashing import Sketches, bits_to_distance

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
    """Where counts decide, `x_thresh` must hold its rate, so it fits the least distances."""
    rng = np.random.default_rng(0)
    sampled = parts.sample(partial(Records.sketches, space=space), SAMPLED_TRACKS)
    tracks = [sketches for sketches in sampled if len(sketches)]
    if len(tracks) < MIN_TRACKS:
        raise CatalogueError(f"a fit needs {MIN_TRACKS} tracks of music, and it has {len(tracks)}")
    pairs = np.column_stack(np.triu_indices(len(tracks), 1))
    samples, least, partners = [], [], []
    for one, other in rng.permutation(pairs)[:TRACK_PAIRS]:
        ours = rng.permutation(tracks[one])[:SHINGLES_PER_PAIR]
        theirs = rng.permutation(tracks[other])[:MAX_PARTNERS]
        bits = differing_bits(ours, theirs)
        samples.append(rng.choice(bits.ravel(), KEPT_PER_PAIR))
        least.append(np.resize(bits.min(axis=1), SHINGLES_PER_PAIR))
        partners.append(len(theirs))
    # Related pairs are too few among all shingle pairs to move this first, rough model.
    sizes = float(np.median([len(track) for track in tracks]))
    rough = Background.fit(distances_of(np.concatenate(samples)), track_shingles=sizes)
    nearest = distances_of(np.quantile(least, RELATED_SHARE, axis=1))
    is_counted = not parts.settings.aligned
    unrelated = nearest > rough.quantile(RELATED_QUANTILE / (sizes if is_counted else 1))
    if unrelated.sum() < MIN_TRACKS:
        raise CatalogueError("a fit needs unrelated tracks, and nearly all of these are alike")
    distances = distances_of(np.array(samples)[unrelated].ravel())
    background = Background.fit(distances, track_shingles=sizes)
    limit: Callable[[float], float] = background.quantile
    if is_counted:
        distances = distances_of(np.array(least)[unrelated])
        background = Background.fit_minima(
            distances, np.array(partners)[unrelated, None], background
        )
        limit = background.x_thresh
    shares = {p: float(np.mean(distances < limit(p))) for p in CHECKED_SHARES}
    gate = Gate.at_rate(background, false_positive_rate)
    return Fit(gate, int(unrelated.sum()), int(np.sum(~unrelated)), shares)


def differing_bits(ours: Sketches, theirs: Sketches) -> Ints:
    """Ours × theirs. The words go on the first axis, since NumPy is slow along a short last one."""
    words = np.bitwise_count(ours.T.copy()[:, :, None] ^ theirs.T.copy()[:, None])
    return np.asarray(words.sum(axis=0, dtype=np.uint16), np.int64)


def distances_of(bits: Ints | Doubles) -> Doubles:
    """Equal sketches count as half a bit apart, since the fit takes logarithms."""
    return bits_to_distance(np.maximum(bits, 0.5))


def _put(records: Records, thresholds: list[Thresholds | None]) -> None:
    records.put_calibration(*thresholds)
