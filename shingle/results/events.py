"""What is heard in a live source."""

from dataclasses import dataclass, field
from typing import Literal

from shingle.results.matches import Kind, Segment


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
    time: str = ""  # of the start or the end, in ISO 8601, by this machine's clock and time zone
