"""Extra tracks for a catalogue, made of real frames so that they crowd the buckets as music does.

Each is a real track reversed in time, with its bands shifted, or its semitones permuted too.
"""

from collections.abc import Sequence
from functools import cache, partial
from hashlib import sha256
from pathlib import Path

import numpy as np

from shingle.arrays import Floats, Ints
from shingle.errors import AudioError
from shingle.runtime.workers import run_each
from shingle.settings import Settings
from shingle.shingler.listening import Listening
from shingle.shingler.pcp import BANDS_PER_SEMITONE
from shingle.storage.analysis import Analyser
from shingle.storage.database import Database
from shingle.storage.indexing import Entry, Indexer
from shingle.storage.records import IN_MEMORY, Analysis
from shingle.units import BANDS, BANDS_PER_OCTAVE, FRAME_RATE_HZ

BLOCK_FRAMES = 600


def extra_name(round_number: int, path: str) -> str:
    return f"extra-{round_number}:{path}"


def band_order(round_number: int, path: str) -> Ints:
    """For each band of an extra track, the band of its source. Odd rounds only shift them."""
    rng = np.random.default_rng(list(sha256(extra_name(round_number, path).encode()).digest()))
    bands = np.arange(BANDS) + rng.choice([-1, 1]) * rng.integers(2, BANDS_PER_OCTAVE + 1)
    if round_number % 2 == 0:
        semitones = (bands + 1) // BANDS_PER_SEMITONE % 12
        bands += BANDS_PER_SEMITONE * (rng.permutation(12)[semitones] - semitones)
    mirrored: Ints = BANDS - 1 - np.abs(BANDS - 1 - np.abs(bands))
    return mirrored


def real_bands(path: str, cache_folder: Path) -> Floats:
    file = cache_folder / f"{sha256(path.encode()).hexdigest()}.npy"
    if not file.exists():
        cache_folder.mkdir(parents=True, exist_ok=True)
        np.save(file, np.concatenate([block.bands for block in Listening(path, Settings())]))
    bands: Floats = np.load(file)
    return bands


def extra_bands(round_number: int, path: str, cache_folder: Path) -> Floats:
    return real_bands(path, cache_folder)[::-1].take(band_order(round_number, path), axis=1)


def add_extras(
    folder: Path, paths: Sequence[str], rounds: range, cache_folder: Path, *, jobs: int | None
) -> None:
    """Each round adds one track for each real one, through the commits that `index` makes."""
    database = Database(folder)
    indexer = Indexer(database)

    def missing(number: int) -> list[tuple[int, str]]:
        with database.read() as records:
            return [(number, p) for p in paths if not records.at_path(extra_name(number, p))]

    # The first round fills the cache, so it has to end before another starts.
    for part in (rounds[:1], rounds[1:]):
        wanted = (item for number in part for item in missing(number))
        for item, analysis in run_each(partial(_analyse, folder, cache_folder), wanted, jobs=jobs):
            if isinstance(analysis, AudioError):
                raise analysis
            name = extra_name(*item)
            indexer.queue(Entry(name, IN_MEMORY, sha256(name.encode()).hexdigest()), analysis)
    indexer.commit()


def _analyse(folder: Path, cache_folder: Path, item: tuple[int, str]) -> Analysis:
    database, bands = _opened(folder), extra_bands(*item, cache_folder)
    analyser = Analyser(database.settings, database.hashers)
    for start in range(0, len(bands), BLOCK_FRAMES):
        analyser.push(bands[start : start + BLOCK_FRAMES])
    return analyser.finish(len(bands) / FRAME_RATE_HZ)


_opened = cache(Database)
