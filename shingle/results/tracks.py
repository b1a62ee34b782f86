"""Tracks, and what became of a change to them."""

from dataclasses import dataclass, field
from os import PathLike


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
