"""Tags under FFmpeg's names, with what it misses from tinytag and from an MP3's APEv2 tag."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO

import av
from av.container import InputContainer
from tinytag import TinyTag, TinyTagException

from shingle.decoding.container import format_of

MAX_OTHER_TAGS = 60
MAX_TAG_CHARACTERS = 512
_PEOPLE = {"artist", "composer"}
_MAIN = {"title", "album", "isrc", "publisher", *_PEOPLE}
# FFmpeg gives common names to most tags, but leaves these as ID3 and ASF spell them.
_NAMES = {"tsrc": "isrc", "wm/isrc": "isrc"}
_RECORDING_CODE = re.compile(r"[A-Z]{2}\W?\w{3}\W?\d\d\W?\d{5}", re.IGNORECASE)

Tag = tuple[str, str]


def container_tags(container: InputContainer, stream: av.AudioStream) -> list[Tag]:
    own = {name.lower(): value for name, value in stream.metadata.items()}
    # Ogg keeps all tags with the stream. Elsewhere its title is a name, such as "Stereo".
    if format_of(container) != "ogg" and "artist" not in own:
        own.pop("title", None)
    return [*container.metadata.items(), *own.items()]


def read_tags(file: BinaryIO, known: Iterable[Tag]) -> dict[str, str]:
    """Keep the first value of each name, but all artists and composers."""
    file.seek(0)
    is_riff = file.read(4) in (b"RIFF", b"RIFX", b"RF64")
    others = list(_tinytags(file))
    # A WAV with two artists has mostly one, spelt in two kinds of tag.
    people = [tag for tag in others if tag[0] in _PEOPLE and "; " in tag[1] and not is_riff]
    tags: dict[str, str] = {}
    for key, value in [*people, *known, *others]:
        name = _NAMES.get(key.lower(), _text(key).lower())
        if name == "isrc" and is_riff and not _RECORDING_CODE.fullmatch(value.strip()):
            name = "source"  # which is what ISRC stands for in RIFF
        if value.strip() and (name in _MAIN or len(tags) < MAX_OTHER_TAGS):
            tags.setdefault(name, _text(value))
    return tags


def _tinytags(file: BinaryIO) -> Iterator[Tag]:
    with suppress(TinyTagException):
        file.seek(0)
        for name, values in TinyTag.get(file_obj=file, duration=False).as_dict().items():
            if name in _MAIN and isinstance(values, list):
                # ID3v1 may leave junk after a zero, and "A & B" may be followed by "A" and "B".
                first, *more = (value.partition("\0")[0].strip() for value in values)
                more = [value for value in more if name in _PEOPLE and value not in first]
                if "\ufffd" not in (joined := "; ".join([first, *more])):
                    yield name, joined


def _text(value: str) -> str:
    """RIFF and ID3v1 name no encoding, and what is not UTF-8 there comes from Windows."""
    data = value.encode(errors="surrogateescape")
    try:
        return data.decode()[:MAX_TAG_CHARACTERS]
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")[:MAX_TAG_CHARACTERS]
