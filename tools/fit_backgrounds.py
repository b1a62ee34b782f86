"""Fit the shipped background models, and the chance of the plain counts of the `paper` preset.

The material is a third of the benchmark's music, and POP909's pieces (Wang et al., ISMIR 2020; MIT
licence) on sampled pianos. Run it after any change to the shingles, or to how they are counted.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from hashlib import sha256
from itertools import product
from math import log
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import numpy as np

from shingle import Catalogue, Settings
from shingle.arrays import Floats
from shingle.background.model import OTHERS_FILE, RECIPES, SHAPING, SHIPPED_FILE, Background
from shingle.search.searcher import FolderSearcher
from shingle.search.tally import Tally
from shingle.settings import PRESETS, Options, Rerank
from shingle.shingler.lfcc import relief_of
from shingle.shingler.listening import Listening
from shingle.shingler.shingles import unit
from shingle.shingler.track import lfcc_shingles, sounding_centres
from shingle.shingler.windows import Window
from shingle.storage.analysis import Analyser
from shingle.storage.calibration import differing_bits, distances_of
from shingle.storage.database import Database
from shingle.storage.indexing import Entry, Indexer
from shingle.storage.places import IN_MEMORY
from shingle.storage.records import LFCC, PCP
from shingle.units import FRAME_RATE_HZ
from shingle.verdict import counting
from shingle.verdict.chance import Tail
from shingle.verdict.copies import PAIR_QUERY_SECONDS, PAIR_TRACK_SECONDS
from shingle_index.hashing import Hasher
from tools.benchmark.build import MUSIC
from tools.benchmark.corpus import CACHE, Track, load_tracks
from tools.fitting import fit_tail
from tools.takes import takes

Music = dict[Track, Floats]  # with its band magnitudes
Counts = tuple[dict[Rerank, list[float]], float]  # what the verdict goes by, and the pairs tried
METHODS: tuple[Rerank, ...] = get_args(Rerank)
PIANO_SONGS = range(1, 91)
LOOSE_SHARE = 0.75  # of the takes; the rest keep time more nearly like a machine than a pianist
GRID_TERMS = 0, 1, 2, 3, 4, 6, 8, 12, 20
GRID_SHINGLES = 12  # of each track
DECIDING_RATE = 1e-6  # of a pair: about where the default false-alarm rate puts the verdict


def heard(tracks: list[Track], settings: Settings) -> Music:
    return {t: np.concatenate([part.bands for part in Listening(t.path, settings)]) for t in tracks}


def indexed(music: Music, settings: Settings, folder: Path) -> Database:
    database = Database(folder, create=True, settings=settings)
    indexer = Indexer(database)
    for track, bands in music.items():
        analyser = Analyser(settings, database.hashers)
        analyser.push(bands)
        entry = Entry(str(track.path), IN_MEMORY, sha256(track.path.read_bytes()).hexdigest())
        indexer.queue(entry, analyser.finish(len(bands) / FRAME_RATE_HZ))
    indexer.commit()
    return database


def other_backgrounds(music: Music) -> Iterator[dict[str, float]]:
    """Of LFCC shingles under a grid of settings, with the cepstra of either preset."""
    rng, paper = np.random.default_rng(0), PRESETS["paper"]
    frames = float(np.median([len(bands) for bands in music.values()]))
    chosen = []
    for bands in music.values():
        centres = sounding_centres(bands, range(len(bands)), 1, whole=True)
        chosen.append((bands, relief_of(bands), rng.choice(centres, GRID_SHINGLES)))
    albums = np.repeat([track.album for track in music], GRID_SHINGLES)
    flags = False, True
    for base, standardised, terms, levelled in product(
        (Settings(), paper), flags, GRID_TERMS, flags
    ):
        settings = replace(base, standardised=standardised, temporal_terms=terms, levelled=levelled)
        vectors = unit(np.concatenate([lfcc_shingles(*each, settings) for each in chosen]))
        sketches = Hasher.random(vectors.shape[1], tables=1, seed=0).sketches(vectors)
        bits = differing_bits(sketches, sketches)[albums[:, None] < albums]
        model = Background.fit(distances_of(bits), track_shingles=frames)
        fitted = {"mean": model.mean, "degrees_of_freedom": model.degrees_of_freedom}
        yield (
            {name: getattr(settings, name) for name in SHAPING} | fitted | {"track_frames": frames}
        )


def stranger_counts(searcher: FolderSearcher, music: Music, space: int, seconds: int) -> Counts:
    """Every track, in pieces of this length, is a query against the tracks of other albums."""
    values: dict[Rerank, list[float]] = defaultdict(list)
    pairs, step = 0.0, seconds * FRAME_RATE_HZ
    albums = {str(track.path): track.album for track in music}
    with searcher.searching() as snapshot:
        album_of = {track: albums[snapshot.track(track).path] for track in snapshot.ids()}
        for track, bands in music.items():
            others = sum(len(music[other]) for other in music if other.album != track.album)
            for start in range(0, len(bands) - step + 1, step):
                pairs += seconds / PAIR_QUERY_SECONDS * others / FRAME_RATE_HZ / PAIR_TRACK_SECONDS
                tally = Tally(snapshot, Options(), space)
                tally.add(Window(0, bands[start : start + step], range(step)))
                for method in METHODS:
                    values[method] += [
                        count.value
                        for met, count in tally.counts(method).items()
                        if album_of[met] != track.album
                    ]
    return values, pairs


def cautious_tails(
    collections: list[tuple[FolderSearcher, Music]], space: int
) -> dict[Rerank, Any]:
    """For each method and length, that of the collection which asks for the more."""

    def asked(tail: Tail) -> float:
        return tail.values[0] + tail.scale * (tail.log_rates[0] - log(DECIDING_RATE))

    tails = defaultdict(list)
    for seconds in (counting.SHORT_SECONDS, counting.LONG_SECONDS):
        counts = [stranger_counts(*collection, space, seconds) for collection in collections]
        for method in METHODS:
            fits = [fit_tail(np.array(values[method]), pairs=pairs) for values, pairs in counts]
            fits = [Tail(fit.values[-1:], fit.log_rates[-1:], fit.scale) for fit in fits]
            tails[method].append(asdict(max(fits, key=asked)))
            needed = [round(np.exp(asked(fit))) for fit in fits]
            print(
                f"space {space}, {seconds} s, {method}: a surprise of {needed} decides", flush=True
            )
    return tails


def take_nearness(searcher: FolderSearcher, first: Music, second: Music) -> float:
    """How near the LFCC shingles of another take come, for all but the steadiest players."""
    found, step = [], counting.LONG_SECONDS * FRAME_RATE_HZ
    works = {str(track.path): track.work for track in first}
    with searcher.searching() as snapshot:
        for take, bands in second.items():
            tally = Tally(snapshot, Options(), LFCC)
            tally.add(Window(0, bands[:step], range(step)))
            found += [
                count.nearness
                for track, count in tally.counts("none").items()
                if works[snapshot.track(track).path] == take.work
            ]
    print("takes' nearness, by tenths:", np.quantile(found, np.linspace(0, 1, 11)).round(2))
    return float(np.quantile(found, LOOSE_SHARE))


def _rounded(value: float) -> float:
    return round(value, 4) if abs(value) > 0.01 else float(f"{value:.3g}")


def write(file: Path, model: object, *, indent: int | None = 1) -> None:
    rounded = json.loads(json.dumps(model), parse_float=lambda text: _rounded(float(text)))
    file.write_text(json.dumps(rounded, indent=indent).replace("}, ", "},\n ") + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pop909", type=Path, help="the folder of POP909's songs")
    parser.add_argument("--cache", type=Path, default=CACHE)
    args = parser.parse_args()
    tracks = load_tracks(MUSIC, args.cache)[::3]
    played = list(takes(args.pop909, args.cache, PIANO_SONGS))
    plain, music = heard(tracks, PRESETS["default"]), heard(tracks, PRESETS["paper"])
    piano, again = heard(played[::2], PRESETS["paper"]), heard(played[1:80:2], PRESETS["paper"])
    write(OTHERS_FILE, list(other_backgrounds(plain)), indent=None)
    models = {}
    with TemporaryDirectory() as name:
        folder = Path(name)
        for recipe, settings in RECIPES.items():
            indexed(plain if settings.aligned else music, settings, folder / recipe)
            fits = Catalogue(folder / recipe).calibrate()
            models[recipe] = {space.lower(): asdict(fit.gate) for space, fit in fits.items()}
            print(recipe, *fits.values(), sep="\n")
        write(SHIPPED_FILE, models)
        own = FolderSearcher(Database(folder / "paper"))
        # The hard case for the reranker: no reference is of the query's style.
        alike = FolderSearcher(indexed(piano, PRESETS["paper"], folder / "piano"), folder / "paper")
        both = [(own, music), (alike, piano)]
        tails = {"lfcc": cautious_tails(both, LFCC), "pcp": cautious_tails(both, PCP)}
        near = take_nearness(alike, piano, again)
    write(counting.SHIPPED_FILE, tails | {"take_nearness": near}, indent=None)


if __name__ == "__main__":
    main()
