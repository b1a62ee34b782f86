"""What a page shows of a match beyond its figures: excerpts to hear, and plots to see."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from hashlib import file_digest
from typing import NamedTuple

import numpy as np

from shingle.arrays import Floats
from shingle.background.model import Thresholds
from shingle.decoding import Recording, Samples, SoundTrack
from shingle.decoding.files import opened
from shingle.errors import AudioError
from shingle.reports.pages import distances, excerpts, pictures
from shingle.reports.pages.excerpts import RATE_HZ, Interval
from shingle.reports.pages.rendering import data_url
from shingle.reports.passages import Run, longest, passages
from shingle.results import Segment, Track
from shingle.runtime.workers import available_cores
from shingle.settings import Settings
from shingle.shingler.spectrum import spectra

MAX_HEARD_SECONDS = 600  # of passages on one page, which then takes about 15 MB
EXCERPT_SECONDS = 15
COVER_EXCERPT_SECONDS = 30  # a cover's shingles are 18 s long
LEAST_CHARGED_SECONDS = 10  # a short passage's plot is as large as a long one's
LISTED_PASSAGES = 20  # of a match, unless more of them can be heard
PLOTTED_SEGMENTS = 300


class Cut(NamedTuple):
    """Where an excerpt lies in its file."""

    stream: int | None
    interval: Interval
    is_reversed: bool = False

    def span(self, *seconds: float) -> list[float]:
        """Times in the file, as times in the excerpt."""
        start, end = self.interval
        return [round(end - at if self.is_reversed else at - start, 2) for at in seconds]


@dataclass(frozen=True)
class Excerpt:
    cut: Cut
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
    wanted: set[Cut] = field(default_factory=set)
    excerpts: dict[Cut, Excerpt] = field(default_factory=dict)

    @classmethod
    def of(cls, track: Track) -> "File":
        return cls(track.paths, track.seconds, track.sha256)

    def load(self, settings: Settings) -> None:
        by_stream = defaultdict(list)
        for cut in sorted(self.wanted, key=lambda cut: cut.interval):
            by_stream[cut.stream].append(cut)
        try:
            path = self._located()
            for stream, cuts in by_stream.items():
                intervals = [cut.interval for cut in cuts]
                found = excerpts.read(SoundTrack(path, stream), intervals, seconds=self.seconds)
                for cut, samples in zip(cuts, found, strict=True):
                    self.excerpts[cut] = _excerpt(cut, samples, settings)
        except AudioError as error:
            self.problem = str(error)

    def _located(self) -> str:
        """Other audio under a track's name must not be played as evidence."""
        problem = None
        for path in self.paths:
            try:
                with opened(path) as (file, _):
                    digest = file_digest(file, "sha256").hexdigest()
                self.sha256 = self.sha256 or digest
                if digest == self.sha256:
                    return path
                raise AudioError("the file has changed since it was indexed")
            except AudioError as error:
                problem = problem or error
        raise problem or AudioError("it is no longer in the catalogue")


@dataclass(frozen=True)
class Exhibit:
    query: Excerpt | None
    track: Excerpt | None
    moments: list[list[list[float]]]  # segments × the two excerpts × start and end
    background: str
    compared_shingles: int
    near_shingles: int  # of those, the ones with a partner within x_thresh


@dataclass
class Claim:
    """That two files have these segments in common."""

    query: File
    track: File
    segments: Sequence[Segment]
    exhibits: dict[Run, Exhibit] = field(default_factory=dict)  # by passage
    alignment: str | None = None

    def __post_init__(self) -> None:
        self.by_length = sorted(passages(self.segments), key=lambda passage: -passage.seconds)

    @property
    def listed(self) -> list[Run]:
        """The passages that the page has room for, in time order."""
        count = max(LISTED_PASSAGES, len(self.exhibits))
        return sorted(self.by_length[:count], key=lambda passage: passage.start)


def illustrate(
    claims: Sequence[Claim], hashed: Iterable[File], settings: Settings, thresholds: Thresholds
) -> None:
    """Give the claims their exhibits. Their files, and those in `hashed`, are read once."""
    shown, files = list(_within_budget(claims)), set(hashed)
    for claim, passage in shown:
        for file, cut in zip((claim.query, claim.track), _cuts(_heard(passage)), strict=True):
            file.wanted.add(cut)
            files.add(file)
    with ThreadPoolExecutor(available_cores()) as threads:  # codecs and hashes release the GIL
        list(threads.map(lambda file: file.load(settings), files))
    for claim, passage in shown:
        claim.exhibits[passage] = _exhibit(claim, _heard(passage), settings, thresholds)
    for claim in claims:
        if heard := [part for passage in claim.exhibits for part in _heard(passage).segments]:
            claim.alignment = pictures.alignment(longest(claim.segments, PLOTTED_SEGMENTS), heard)


def _within_budget(claims: Sequence[Claim]) -> Iterator[tuple[Claim, Run]]:
    """Every claim's longest passage comes before any claim's second."""
    ranked = [(rank, claim, run) for claim in claims for rank, run in enumerate(claim.by_length)]
    left_seconds: float = MAX_HEARD_SECONDS
    for _, claim, passage in sorted(ranked, key=lambda row: row[0]):
        left_seconds -= max(_heard(passage).seconds, LEAST_CHARGED_SECONDS)
        if left_seconds < 0:
            return
        yield claim, passage


def _exhibit(claim: Claim, heard: Run, settings: Settings, thresholds: Thresholds) -> Exhibit:
    here, there = _cuts(heard)
    ours, theirs = claim.query.excerpts.get(here), claim.track.excerpts.get(there)
    gate = thresholds.pcp if heard.kind == "cover" else thresholds.lfcc
    pairs, nearest = None, np.zeros(0)
    if ours and theirs:
        found = distances.between(ours.bands, theirs.bands, heard.outline, settings)
        if found.size:
            pairs, nearest = found, found.min(axis=1)
    moments = [
        [here.span(part.query_start, part.query_end), there.span(part.track_start, part.track_end)]
        for part in heard.segments
    ]
    return Exhibit(
        ours,
        theirs,
        moments,
        pictures.background(gate, pairs),
        compared_shingles=len(nearest),
        near_shingles=int(np.sum(nearest <= gate.x_thresh)),
    )


def _heard(passage: Run) -> Run:
    return passage.middle(COVER_EXCERPT_SECONDS if passage.kind == "cover" else EXCERPT_SECONDS)


def _cuts(heard: Run) -> tuple[Cut, Cut]:
    """Where the query plays the track backwards, so does the page, or no ear could compare them."""
    part = heard.outline
    return (
        Cut(part.stream, Interval(part.query_start, part.query_end)),
        Cut(None, Interval(*sorted((part.track_start, part.track_end))), part.tempo < 0),
    )


def _excerpt(cut: Cut, samples: Floats, settings: Settings) -> Excerpt:
    if len(samples) <= cut.interval.seconds * RATE_HZ / 2:
        raise AudioError("the file ends before the match does")
    samples = samples[::-1] if cut.is_reversed else samples
    blocks = Recording(Samples(samples, RATE_HZ), settings.rate_hz).blocks()
    bands = np.concatenate([block.bands for block in spectra(blocks, settings)])
    audio = data_url("audio/mpeg", excerpts.to_mp3(samples))
    return Excerpt(cut, bands, audio, pictures.spectrogram(bands))
