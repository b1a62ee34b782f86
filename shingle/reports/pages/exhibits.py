"""What a page shows of a match beyond its figures: excerpts to hear, and plots to see."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from hashlib import file_digest
from pathlib import Path

import numpy as np

from shingle.arrays import Floats
from shingle.background.model import Thresholds
from shingle.decoding import Recording, Samples
from shingle.decoding.files import opened
from shingle.errors import AudioError
from shingle.reports.pages import distances, excerpts, pictures
from shingle.reports.pages.excerpts import RATE_HZ, Interval
from shingle.reports.pages.rendering import data_url
from shingle.reports.words import longest
from shingle.results import Segment, Track
from shingle.runtime.workers import available_cores
from shingle.settings import Settings
from shingle.shingler.spectrum import spectra

MAX_EXHIBITS = 20  # on one page, at about 0.4 MB each
EXCERPT_SECONDS = 15
COVER_EXCERPT_SECONDS = 30  # a cover's shingles are 18 s long
PLOTTED_SEGMENTS = 300


@dataclass(frozen=True)
class Excerpt:
    interval: Interval
    bands: Floats
    audio: str
    spectrogram: str


@dataclass(eq=False)
class File:
    """A query or a track, and what was found where it should be."""

    paths: Sequence[str]  # where it may be
    seconds: float | None = None
    sha256: str | None = None  # as indexed, or else as found
    problem: str | None = None  # why it cannot be heard
    wanted: set[Interval] = field(default_factory=set)
    excerpts: dict[Interval, Excerpt] = field(default_factory=dict)

    @classmethod
    def of(cls, track: Track) -> "File":
        return cls(track.paths, track.seconds, track.sha256)

    def load(self, settings: Settings) -> None:
        try:
            path = self._located()
            if wanted := sorted(self.wanted):
                found = excerpts.read(path, wanted, seconds=self.seconds)
                for interval, samples in zip(wanted, found, strict=True):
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
    query: Excerpt | None
    track: Excerpt | None
    alignment: str
    background: str
    compared_shingles: int
    near_shingles: int  # of those, the ones with a partner within x_thresh


@dataclass
class Claim:
    """That two files have these segments in common."""

    query: File
    track: File
    segments: Sequence[Segment]
    is_cover: bool = False
    exhibit: Exhibit | None = None


def illustrate(
    claims: Iterable[Claim], hashed: Iterable[File], settings: Settings, thresholds: Thresholds
) -> None:
    """Give the first claims their exhibits. Their files, and those in `hashed`, are read once."""
    shown = [claim for claim in claims if claim.segments][:MAX_EXHIBITS]
    files = set(hashed)
    for claim in shown:
        for file, interval in zip(
            (claim.query, claim.track), _intervals(_heard(claim)), strict=True
        ):
            file.wanted.add(interval)
            files.add(file)
    with ThreadPoolExecutor(available_cores()) as threads:  # codecs and hashes release the GIL
        list(threads.map(lambda file: file.load(settings), files))
    for claim in shown:
        claim.exhibit = _exhibit(claim, settings, thresholds)


def _exhibit(claim: Claim, settings: Settings, thresholds: Thresholds) -> Exhibit:
    heard, is_cover = _heard(claim), claim.is_cover
    here, there = _intervals(heard)
    ours, theirs = claim.query.excerpts.get(here), claim.track.excerpts.get(there)
    gate = thresholds.pcp if is_cover else thresholds.lfcc
    pairs, nearest = None, np.zeros(0)
    if ours and theirs:
        found = distances.between(ours.bands, theirs.bands, heard, settings, is_cover=is_cover)
        if found.size:
            pairs, nearest = found, found.min(axis=1)
    return Exhibit(
        ours,
        theirs,
        pictures.alignment(longest(claim.segments, PLOTTED_SEGMENTS), heard),
        pictures.background(gate, pairs),
        compared_shingles=len(nearest),
        near_shingles=int(np.sum(nearest <= gate.x_thresh)),
    )


def _heard(claim: Claim) -> Segment:
    """The middle of the longest segment: a rule that does not pick the most flattering part."""
    (segment,) = longest(claim.segments, 1)
    limit_seconds = COVER_EXCERPT_SECONDS if claim.is_cover else EXCERPT_SECONDS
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
