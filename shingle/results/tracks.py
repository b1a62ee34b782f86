"""Tracks, and what became of a change to them."""

from dataclasses import dataclass, field
from os import PathLike

from shingle.decoding.facts import FileFacts


@dataclass(frozen=True)
class Track:
    """One recording in a catalogue. Identical files are one track with several paths."""

    paths: tuple[str, ...]
    seconds: float
    sha256: str
    tags: dict[str, str]  # from the file
    id: str | None = None  # the user's own, as is the metadata
    metadata: dict[str, str] = field(default_factory=dict)
    # None for audio from memory, and for a track of format 1 until its file is indexed again.
    facts: FileFacts | None = None
    size_bytes: int | None = None

    @property
    def path(self) -> str:
        return self.paths[0]

    @property
    def is_labelled(self) -> bool:
        return bool(self.id or self.metadata)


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
    shelved: int = 0  # of those tracks, how many left labels that wait for their recording


@dataclass
class IndexSummary:
    """What became of each file given to `Catalogue.index`."""

    added: int = 0
    replaced: int = 0  # of those added, how many had been indexed with other contents
    linked: int = 0  # moved, or identical to a known file: not analysed again
    unchanged: int = 0
    passed_over: int = 0  # files in folders that are not audio
    seconds: float = 0  # of the audio added
    shelved: int = 0  # replaced tracks whose labels now wait for their recording
    errors: dict[str, str] = field(default_factory=dict)  # by path
    warnings: dict[str, list[str]] = field(default_factory=dict)
