"""The answer to a query."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, get_args

Kind = Literal["copy", "remix", "cover", "unrelated"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # strongest first


@dataclass(frozen=True)
class Segment:
    """One continuous stretch of the query, and where it lies in the track."""

    query_start: float
    query_end: float
    track_start: float
    track_end: float
    tempo: float  # track seconds per query second: above 1 if faster, negative if reversed
    pitch: float  # semitones: above 0, the query is higher
    kind: Kind = "copy"
    stream: int | None = None  # the file's own number of it, if it has several sound tracks

    def __post_init__(self) -> None:
        for name in ("query_start", "query_end", "track_start", "track_end", "tempo", "pitch"):
            value = round(float(getattr(self, name)), 4 if name == "tempo" else 2)
            object.__setattr__(self, name, value + 0.0)

    def from_second(self, second: float) -> "Segment":
        """What is left from this second of the query on."""
        start = max(self.query_start, second)
        return replace(self, query_start=start, track_start=self.track_at(start))

    def between(self, start: float, end: float) -> "Segment":
        return replace(self.from_second(start), query_end=end, track_end=self.track_at(end))

    def track_at(self, second: float) -> float:
        """The second of the track that lies at one of the query, at the mean tempo."""
        return self.track_start + self.tempo * (second - self.query_start)


def covered_seconds(segments: Iterable[Segment]) -> float:
    """Of the query. What plays on two sound tracks at once counts once."""
    covered = reached = 0.0
    for segment in sorted(segments, key=lambda part: part.query_start):
        covered += max(0, segment.query_end - max(segment.query_start, reached))
        reached = max(reached, segment.query_end)
    return covered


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
    evidence: dict[str, float] = field(default_factory=dict, kw_only=True)  # the score's parts
    samples_query: bool = field(default=False, kw_only=True)  # the track is the remix, of the query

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

    @classmethod
    def from_dict(cls, line: dict[str, Any]) -> "Result":
        """The inverse of `to_dict`, with or without a trip through JSON."""
        matches = tuple(map(_match_from_dict, line.get("matches", ())))
        return replace(cls(**line), matches=matches, warnings=tuple(line.get("warnings", ())))


def _match_from_dict(match: dict[str, Any]) -> Match:
    segments = tuple(Segment(**{"kind": match["kind"]} | part) for part in match["segments"])
    return replace(Match(**match), segments=segments, other_paths=tuple(match["other_paths"]))


@dataclass(frozen=True)
class Neighbour:
    """A track that sounds like a query."""

    track: str
    distance: float
    reranked_distance: float
