"""What a reader learns about a file besides its samples."""

from collections.abc import Mapping
from dataclasses import dataclass, field

MAX_TAGS = 64
MAX_TAG_CHARACTERS = 512
# FFmpeg gives common names to most tags, but leaves these as ID3 and ASF spell them.
_TAG_NAMES = {"tsrc": "isrc", "wm/isrc": "isrc"}


@dataclass
class Report:
    tags: dict[str, str] = field(default_factory=dict)
    filled_s: float = 0.0  # silence that stands in for holes
    missing_s: float = 0.0  # promised by a header, but neither found nor placed
    damaged: bool = False  # something was lost, of unknown length

    def add_tags(self, tags: Mapping[str, str]) -> None:
        """Keep the first value given for each name."""
        for key, value in tags.items():
            if value and len(self.tags) < MAX_TAGS:
                name = _clean(key).lower()
                self.tags.setdefault(_TAG_NAMES.get(name, name), _clean(value))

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
