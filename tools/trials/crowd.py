"""Four readers and two writers, each a process, share one catalogue."""

import multiprocessing
import random
import shutil
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import soundfile

from shingle import Catalogue, Samples
from tools.trials.material import RATE_HZ, write_tracks

TRACK_SECONDS, CLIP_SECONDS = 20, 6
READERS, WRITERS = 4, 2


def run(root: Path, *, seconds: float, pause_s: float) -> Counter[str]:
    """Counts what was done. Raises if any answer was wrong."""
    steady = write_tracks(root / "steady", range(4), seconds=TRACK_SECONDS)
    write_tracks(root / "strange", [4], seconds=TRACK_SECONDS)
    for writer in range(WRITERS):
        seeds = range(10 + 10 * writer, 13 + 10 * writer)
        files = write_tracks(root / f"changing-{writer}", seeds, seconds=TRACK_SECONDS)
        Catalogue(root / f"source-{writer}", create=True).index(*files, jobs=1)
    catalogue = Catalogue(root / "shared", create=True)
    catalogue.index(*steady, jobs=1)
    with ProcessPoolExecutor(READERS + WRITERS, multiprocessing.get_context("spawn")) as pool:
        jobs = [pool.submit(_read, root, n, seconds, pause_s) for n in range(READERS)]
        jobs += [pool.submit(_write, root, n, seconds, pause_s) for n in range(WRITERS)]
        done = sum((job.result() for job in jobs), Counter[str]())
    assert not (faults := catalogue.verify()), faults
    return done


def _read(root: Path, seed: int, seconds: float, pause_s: float) -> Counter[str]:
    rng, done, end_s = random.Random(seed), Counter[str](), time.monotonic() + seconds
    catalogue, files = Catalogue(root / "shared"), sorted(root.glob("*/*.wav"))
    while time.monotonic() < end_s:
        if rng.random() < 0.1:
            del catalogue  # closes it, so that opening is tried too
            catalogue = Catalogue(root / "shared")
        file, start_s = rng.choice(files), rng.randrange(TRACK_SECONDS - CLIP_SECONDS)
        clip, _ = soundfile.read(file, CLIP_SECONDS * RATE_HZ, start_s * RATE_HZ)
        matches = catalogue.query(Samples(clip, RATE_HZ), mode="copy").matches
        group = file.parent.name.partition("-")[0]
        is_held = group == "steady" or (group == "changing" and bool(matches))
        expected = [str(file)] if is_held else []
        assert [match.track for match in matches] == expected, f"{file}, {start_s} s: {matches}"
        for segment in matches[0].segments if matches else ():
            assert abs(segment.track_start - segment.query_start - start_s) < 0.3, matches
        done[f"query {group}: {'found' if matches else 'absent'}"] += 1
        time.sleep(pause_s)
    return done


def _write(root: Path, number: int, seconds: float, pause_s: float) -> Counter[str]:
    rng, done, end_s = random.Random(number), Counter[str](), time.monotonic() + seconds
    catalogue, folder = Catalogue(root / "shared"), root / f"changing-{number}"
    own, held = sorted(map(str, folder.iterdir())), set[str]()
    while time.monotonic() < end_s:
        write = rng.choice(["index", "merge", "remove", "remove", "compact", "backup"])
        if write == "index":
            catalogue.index(file := rng.choice(own), jobs=1)
            held.add(file)
        elif write == "merge":
            catalogue.merge(Catalogue(root / f"source-{number}"))
            held.update(own)
        elif write == "remove":
            catalogue.remove(*(files := rng.sample(own, 2)))
            held.difference_update(files)
        elif write == "compact":
            catalogue.compact()
        else:
            catalogue.backup(backup := root / f"backup-{number}")
            assert not (faults := Catalogue(backup).verify() + catalogue.verify()), faults
            shutil.rmtree(backup)
        listed = [path for track in catalogue.tracks() for path in track.paths if path in own]
        assert listed == sorted(held), f"after {write}: {listed}"
        done[write] += 1
        time.sleep(pause_s)
    return done
