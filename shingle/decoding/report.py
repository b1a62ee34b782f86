"""What a reader learns about a file besides its samples."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shingle.decoding.facts import FileFacts

MAX_OTHER_TAGS = 60
MAX_TAG_CHARACTERS = 512
_MAIN_TAGS = {"title", "artist", "album", "isrc"}
# FFmpeg gives common names to most tags, but leaves these as ID3 and ASF spell them.
_TAG_NAMES = {"tsrc": "isrc", "wm/isrc": "isrc"}


@dataclass
class Report:
    tags: dict[str, str] = field(default_factory=dict)
    facts: FileFacts | None = None
    filled_s: float = 0.0  # silence that stands in for holes
    missing_s: float = 0.0  # promised by a header, but neither found nor placed
    damaged: bool = False  # something was lost, of unknown length

    def add_tags(self, tags: Mapping[str, str]) -> None:
        """Keep the first value given for each name."""
        for key, value in tags.items():
            name = _clean(key).lower()
            name = _TAG_NAMES.get(name, name)
            if value and (name in _MAIN_TAGS or len(self.tags) < MAX_OTHER_TAGS):
                self.tags.setdefault(name, _clean(value))

    def warnings(self, total_s: float) -> list[str]:
        read_s = total_s - self.filled_s
        if lost_s := self.filled_s + self.missing_s:
            return [
                f"damaged or cut short: {read_s:.1f} s of {read_s + lost_s:.1f} s were readable"
            ]
        if self.damaged:
            return [f"damaged or cut short: {read_s:.1f} s were readable"]
        return []


def _clean(text: str) -> str:
    # PyAV hands over bytes that are not UTF-8 as lone surrogates, which cannot be stored as text.
    return text[:MAX_TAG_CHARACTERS].encode(errors="replace").decode()
