"""What Shingle answers. Times are seconds from the start of each file."""

from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from typing import Any, Literal

Kind = Literal["copy", "remix", "cover", "unrelated"]
Relation = Literal["identical", "encoding", "edit", "contained"]


@dataclass(frozen=True)
class Segment:
    """One continuous stretch of the query, and where it lies in the track."""

    query_start: float
    query_end: float
    track_start: float
    track_end: float
    tempo: float  # track seconds per query second: above 1, the query is faster
    pitch: float  # semitones: above 0, the query is higher

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, round(float(value), 4 if name == "tempo" else 2) + 0.0)

    def from_second(self, second: float) -> "Segment":
        """What is left from this second of the query on."""
        start = max(self.query_start, second)
        track_start = self.track_start + self.tempo * (start - self.query_start)
        return replace(self, query_start=start, track_start=track_start)


@dataclass(frozen=True)
class Finding:
    """The relation of a query to one track, with its evidence."""

    kind: Kind
    score: float  # standard deviations above unrelated music
    segments: tuple[Segment, ...]
    shingles: int  # the track's shingles within x_thresh of the query's
    distance: float
    reranked_distance: float
    false_alarm_chance: float  # that some unrelated track of the catalogue would score as high

    def __post_init__(self) -> None:
        for name in ("score", "distance", "reranked_distance", "false_alarm_chance"):
            object.__setattr__(self, name, float(f"{getattr(self, name):.4g}"))


@dataclass(frozen=True)
class Match(Finding):
    track: str  # the absolute path, as indexed
    coverage: float  # the share of the query that the segments cover
    tags: dict[str, str]
    other_paths: tuple[str, ...]  # where else the same file is indexed
    id: str | None = None  # the user's own, as is the metadata
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    """The answer to one query: its matches, best first, or why there is no answer."""

    query: str
    seconds: float = 0
    matches: tuple[Match, ...] = ()
    warnings: tuple[str, ...] = ()
    error: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """One line of `--format jsonl`."""
        if self.error:
            return {"query": self.query, "error": self.error}
        matches = [{"track": match.track} | asdict(match) for match in self.matches]
        answer = {"query": self.query, "seconds": self.seconds, "matches": matches}
        return answer | ({"warnings": self.warnings} if self.warnings else {})


@dataclass(frozen=True)
class Event:
    """A match in a live source starts or ends. Query times count the audio received."""

    event: Literal["start", "end"]
    track: str
    kind: Kind
    score: float
    segment: Segment  # as far as it is known
    tags: dict[str, str]
    heard_seconds: float  # how much audio had arrived when this became clear
    id: str | None = None  # the user's own, as is the metadata
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Track:
    """One recording in a catalogue. Identical files are one track with several paths."""

    paths: tuple[str, ...]
    seconds: float
    sha256: str
    tags: dict[str, str]  # from the file
    id: str | None = None  # the user's own, as is the metadata
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def path(self) -> str:
        return self.paths[0]


@dataclass(frozen=True)
class Neighbour:
    """A track that sounds like a query."""

    track: str
    distance: float
    reranked_distance: float


@dataclass(frozen=True)
class Label:
    """What a user says of the track at a path. None keeps the id; an empty value clears."""

    path: str | PathLike[str]
    id: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Removal:
    paths: tuple[str, ...]  # those forgotten
    tracks: int  # that lost their last path, and went with it
    unmatched: tuple[str, ...]  # the paths and ids asked for that named nothing


@dataclass(frozen=True)
class Duplicate:
    """Two files that hold the same recording. `track` has no more sound than `other`."""

    track: str
    other: str
    relation: Relation
    track_coverage: float  # the share of the track's sound that is also in the other
    other_coverage: float
    likeness: float  # the mean cosine of their sign frames: 1 if identical, 0 if unrelated
    score: float | None  # as a match's; None for identical files, which need no matching
    segments: tuple[Segment, ...]  # query times are in `track`, and track times in `other`
    proposed_by: Literal["sha256", "minhash", "index"]


@dataclass(frozen=True)
class DuplicateGroup:
    """Tracks that are linked by duplicates, longest first."""

    tracks: tuple[Track, ...]
    pairs: tuple[Duplicate, ...]


@dataclass
class IndexSummary:
    """What became of each file given to `Catalogue.index`."""

    added: int = 0
    replaced: int = 0  # of those added, how many had been indexed with other contents
    linked: int = 0  # moved, or identical to a known file: not analysed again
    unchanged: int = 0
    passed_over: int = 0  # files in folders that are not audio
    seconds: float = 0  # of the audio added
    errors: dict[str, str] = field(default_factory=dict)  # by path
    warnings: dict[str, list[str]] = field(default_factory=dict)
