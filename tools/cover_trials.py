"""Measure the cover search beyond the benchmark's tasks: excerpts, medleys, chances and paths.

    python -m tools.cover_trials whole covers80 -c db
    python -m tools.cover_trials paths POP909

The first three trials take a WORK/FILE tree, and `strangers` one in which every file is a work of
its own. `-c` names a catalogue, which may hold distractors; the tree is added to it.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from shingle import Catalogue, Samples
from shingle.decoding import Recording, Source
from shingle.results import Match
from shingle.settings import Settings
from tools.arrangements import arrangements

RATE_HZ = Settings().rate_hz
EXCERPT_SECONDS = 30
MEDLEY_SECONDS, MEDLEY_SONGS = 50, 6
NEAREST = {"whole": 100, "excerpts": 10, "medleys": 0, "strangers": 2}
CHANCES = (0.1, 0.01, 0.001)
UNSEEN_SONGS = range(151, 171)


@dataclass(frozen=True)
class Answer:
    """To one song of a query, less the files that the query was made of."""

    source: Path
    versions: int  # in the catalogue
    matches: list[Match]  # of its versions, and of unrelated tracks
    is_version: list[bool]

    @property
    def average_precision(self) -> float:
        ranks = 1 + np.flatnonzero(self.is_version)
        return float(np.sum(np.arange(1, len(ranks) + 1) / ranks) / self.versions)

    def of(self, *, versions: bool) -> list[Match]:
        rows = zip(self.matches, self.is_version, strict=True)
        return [match for match, is_version in rows if is_version == versions]


def queries(trial: str, files: list[Path]) -> Iterator[tuple[list[Path], Source]]:
    rng = np.random.default_rng(1)

    def excerpt(file: Path, seconds: int) -> np.ndarray:
        samples = np.concatenate(list(Recording(file, RATE_HZ).blocks()))
        start = int(rng.uniform(0.1, 0.9) * max(len(samples) - seconds * RATE_HZ, 0))
        return samples[start : start + seconds * RATE_HZ]

    if trial == "excerpts":
        yield from (([file], Samples(excerpt(file, EXCERPT_SECONDS), RATE_HZ)) for file in files)
    elif trial == "medleys":
        for chosen in np.array_split(rng.permutation(len(files)), len(files) // MEDLEY_SONGS):
            songs = [files[number] for number in chosen]
            yield songs, Samples(np.hstack([excerpt(s, MEDLEY_SECONDS) for s in songs]), RATE_HZ)
    else:
        yield from (([file], file) for file in files)


def answers(trial: str, catalogue: Catalogue, files: list[Path]) -> Iterator[Answer]:
    works = {str(file): file if trial == "strangers" else file.parent for file in files}
    for sources, query in queries(trial, files):
        found = catalogue.query(query, mode="cover", nearest=NEAREST[trial]).matches
        names = set(map(str, sources))
        for source in sources:
            work = works[str(source)]
            others = {works[name] for name in names} - {work}
            matches = [
                match
                for match in found
                if names.isdisjoint([match.track, *match.other_paths])
                and works.get(match.track) not in others
            ]
            versions = sum(of == work and name not in names for name, of in works.items())
            yield Answer(source, versions, matches, [works.get(m.track) == work for m in matches])


def summary(name: str, rows: Sequence[Answer]) -> None:
    print(f"{name}: {len(rows)} songs")
    if known := [row for row in rows if row.versions]:
        found = sum(m.kind == "cover" for row in known for m in row.of(versions=True))
        print(f"  mean average precision {np.mean([row.average_precision for row in known]):.3f}")
        print(f"  true song first {np.mean([any(row.is_version[:1]) for row in known]):.3f}")
        print(f"  verdict recall {found / sum(row.versions for row in known):.3f}")
    false = [row.of(versions=False) for row in rows]
    least = np.array([min((m.false_alarm_chance for m in row), default=1) for row in false])
    print("  unrelated tracks with a chance below", {c: int(np.sum(least < c)) for c in CHANCES})
    print(f"  false covers {sum(match.kind == 'cover' for row in false for match in row)}")


def paths(pop909: Path, cache: Path) -> None:
    """One arrangement of each song against the other, beside the scores' own timing."""
    scores = list(arrangements(pop909, cache, songs=UNSEEN_SONGS))
    errors, found = [], 0
    with TemporaryDirectory() as folder, Catalogue(folder) as catalogue:
        catalogue.index(*(track.path for track in scores[1::2]), jobs=1)
        for query, track in zip(scores[::2], scores[1::2], strict=True):
            for match in catalogue.query(query.path, mode="cover").matches:
                if match.track != str(track.path):
                    print(f"false cover: {query.path} of {match.track}")
                    continue
                found += 1
                for part in match.segments:
                    ours = np.arange(part.query_start, part.query_end, 0.5)
                    theirs = part.track_start + part.tempo * (ours - part.query_start)
                    errors.append(query.score_seconds_at(ours) - track.score_seconds_at(theirs))
    seconds = np.abs(np.hstack(errors))
    print(f"{found} of {len(UNSEEN_SONGS)} found; median error {np.median(seconds):.2f} s")
    print(
        "share of the claimed time within", {s: f"{np.mean(seconds <= s):.2f}" for s in (0.3, 1, 5)}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=[*NEAREST, "paths"])
    parser.add_argument("source", type=lambda name: Path(name).resolve())
    parser.add_argument("-c", "--catalogue", type=Path, default=Path("out/cover-trials"))
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/shingle-benchmark")
    arguments = parser.parse_args()
    if arguments.trial == "paths":
        paths(arguments.source, arguments.cache)
        return
    files = sorted(arguments.source.glob("*/*"))
    with Catalogue(arguments.catalogue) as catalogue:
        catalogue.index(*files, jobs=1)
        started = time.process_time()
        rows = list(answers(arguments.trial, catalogue, files))
    print(f"{(time.process_time() - started) / len(rows):.2f} CPU s a song")
    summary("all", rows)
    # The design was chosen on the works whose folders start with an even number.
    if odd := [row for row in rows if row.source.parent.name.split("-")[0][-1] in "13579"]:
        summary("odd-numbered works", odd)
    false = [(m.false_alarm_chance, r.source, m.track) for r in rows for m in r.of(versions=False)]
    print(
        "nearest unrelated pairs:",
        *(f"{c:.2g} {a} {b}" for c, a, b in sorted(false)[:12]),
        sep="\n",
    )


if __name__ == "__main__":
    main()
