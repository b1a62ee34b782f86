"""What a page shows of a match beyond its figures: excerpts to hear, and plots to see."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from hashlib import file_digest
from pathlib import Path

import numpy as np

from shingle.arrays import Floats
from shingle.background import Thresholds
from shingle.decoding import Recording, Samples
from shingle.decoding.files import opened
from shingle.errors import AudioError
from shingle.reports.pages import distances, excerpts, pictures
from shingle.reports.pages.excerpts import RATE_HZ, Interval
from shingle.reports.pages.rendering import data_url
from shingle.reports.words import longest
from shingle.results import Match, Segment
from shingle.settings import Settings
from shingle.spectrum import spectra
from shingle.workers import available_cores

EXCERPT_SECONDS = 15
COVER_EXCERPT_SECONDS = 30  # a cover's shingles are 18 s long
PLOTTED_SEGMENTS = 300


@dataclass(frozen=True)
class Excerpt:
    interval: Interval
    bands: Floats
    audio: str
    spectrogram: str


@dataclass
class File:
    """A query or a track, and what was found where it should be."""

    paths: Sequence[str]  # where it may be
    seconds: float | None = None
    sha256: str | None = None  # as indexed, or else as found
    problem: str | None = None  # why it cannot be heard
    wanted: list[Interval] = field(default_factory=list)
    excerpts: dict[Interval, Excerpt] = field(default_factory=dict)

    def load(self, settings: Settings) -> None:
        try:
            path = self._located()
            if self.wanted:
                found = excerpts.read(path, self.wanted, seconds=self.seconds)
                for interval, samples in zip(self.wanted, found, strict=True):
                    self.excerpts[interval] = _excerpt(interval, samples, settings)
        except AudioError as error:
            self.problem = str(error)

    def _located(self) -> Path:
        """Other audio under a track's name must not be played as evidence."""
        problem = None
        for path in self.paths:
            try:
                with opened(path) as (file, _):
                    digest = file_digest(file, "sha256").hexdigest()
                self.sha256 = self.sha256 or digest
                if digest == self.sha256:
                    return Path(path)
                raise AudioError("the file has changed since it was indexed")
            except AudioError as error:
                problem = problem or error
        raise problem or AudioError("it is no longer in the catalogue")


@dataclass(frozen=True)
class Exhibit:
    heard: Segment
    query: Excerpt | None
    track: Excerpt | None
    alignment: str
    background: str
    compared_shingles: int
    near_shingles: int  # of those, the ones with a partner within x_thresh


def load(files: Sequence[File], settings: Settings) -> None:
    """Hashing, decoding and encoding all let other threads run."""
    with ThreadPoolExecutor(available_cores()) as threads:
        list(threads.map(lambda file: file.load(settings), files))


def request(match: Match, query: File, track: File) -> None:
    """Note what `load` has to read for this match's exhibit."""
    for file, interval in zip((query, track), _intervals(_heard(match)), strict=True):
        if interval not in file.wanted:
            file.wanted.append(interval)


def exhibit(
    match: Match, query: File, track: File, settings: Settings, thresholds: Thresholds
) -> Exhibit:
    heard, is_cover = _heard(match), match.kind == "cover"
    here, there = _intervals(heard)
    ours, theirs = query.excerpts.get(here), track.excerpts.get(there)
    gate = thresholds.pcp if is_cover else thresholds.lfcc
    pairs, nearest = None, np.zeros(0)
    if ours and theirs:
        found = distances.between(ours.bands, theirs.bands, heard, settings, is_cover=is_cover)
        if found.size:
            pairs, nearest = found, found.min(axis=1)
    segments = longest(match, PLOTTED_SEGMENTS)
    query_seconds = query.seconds or max(part.query_end for part in segments)
    track_seconds = track.seconds or max(part.track_end for part in segments)
    return Exhibit(
        heard,
        ours,
        theirs,
        pictures.alignment(segments, heard, query_seconds, track_seconds),
        pictures.background(gate, pairs),
        compared_shingles=len(nearest),
        near_shingles=int(np.sum(nearest <= gate.x_thresh)),
    )


def _heard(match: Match) -> Segment:
    """The middle of the longest segment: a rule that does not pick the most flattering part."""
    (segment,) = longest(match, 1)
    limit_seconds = COVER_EXCERPT_SECONDS if match.kind == "cover" else EXCERPT_SECONDS
    here, there = _intervals(segment)
    margin = max(1 - limit_seconds / max(here.seconds, limit_seconds), 0) / 2
    return replace(
        segment,
        query_start=segment.query_start + margin * here.seconds,
        query_end=segment.query_end - margin * here.seconds,
        track_start=segment.track_start + margin * there.seconds,
        track_end=segment.track_end - margin * there.seconds,
    )


def _intervals(segment: Segment) -> tuple[Interval, Interval]:
    return (
        Interval(segment.query_start, segment.query_end),
        Interval(segment.track_start, segment.track_end),
    )


def _excerpt(interval: Interval, samples: Floats, settings: Settings) -> Excerpt:
    if len(samples) <= interval.seconds * RATE_HZ / 2:
        raise AudioError("the file ends before the match does")
    blocks = Recording(Samples(samples, RATE_HZ), settings.rate_hz).blocks()
    bands = np.concatenate([block.bands for block in spectra(blocks, settings)])
    audio = data_url("audio/mpeg", excerpts.to_mp3(samples))
    return Excerpt(interval, bands, audio, pictures.spectrogram(bands))
