"""The facts about Ogg, WAV, ASF and MP3 files that FFmpeg does not pass on."""

import re
import struct
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

from shingle.decoding.facts import Report

_OGG_PAGE = b"OggS\0"
OGG_FIRST_PAGE = _OGG_PAGE + b"\x02"
_OGG_HEADER_BYTES = 27
_OGG_MAX_PAGE_BYTES = _OGG_HEADER_BYTES + 255 + 255 * 255
_SCAN_BYTES = 1 << 18

_WAV_MAX_CHUNKS = 256
_WAV_MPEG_LAYER_3 = 0x55
# Codec and bits a sample: NMS ADPCM, which FFmpeg takes for AMR, and G.721, whose bits it swaps.
_WAV_MISREAD = {(0x38, 2), (0x38, 3), (0x38, 4), (0x40, 4)}
# Programs that write to a pipe put sizes near 2 or 4 GiB where they cannot know the true one.
_WAV_PLACEHOLDER_MASK = 0x7FFF_0000

_ASF_FILE_SIZE = re.compile(rb"\xa1\xdc\xab\x8c\x47\xa9\xcf\x11.{32}(.{8})", re.DOTALL)

_ID3_HEADER_BYTES = 10
_MPEG_FRAME = re.compile(rb"\xff[\xe2-\xe5\xf2-\xf5\xfa-\xfd].", re.DOTALL)  # of layer 2 or 3
_ID3V1_BYTES, _APE_FOOTER_BYTES, _APE_MAX_ITEMS = 128, 32, 256

TAG_START = re.compile(rb"\0?(ID3|TAG|APETAGEX)")


class Span(NamedTuple):
    """A range of bytes that decodes as a file of its own."""

    start: int
    end: int


class WavHeader(NamedTuple):
    is_mp3: bool = False
    is_misread: bool = False  # FFmpeg would decode it as noise
    understates: bool = False  # audio goes on past the stated size
    missing_s: float = 0.0  # stated, but past the end of the file


def ogg_links(file: BinaryIO, size: int, report: Report) -> Iterator[Span]:
    """Split a chained Ogg file. FFmpeg stops at a link that changes the rate or the codec."""
    start = headers_end = 0
    for offset in chain(_ogg_first_pages(file, size), [size]):
        # The streams of one link, such as picture and sound, have their first pages side by side.
        if offset > headers_end:
            # Many whole files lack the end-of-stream flag, but none ends inside a page.
            tail = file.seek(max(start, offset - _OGG_MAX_PAGE_BYTES))
            last_page = file.read(offset - tail).rfind(_OGG_PAGE)
            report.damaged |= last_page < 0 or _ogg_page_end(file, tail + last_page) > offset
            yield Span(start, offset)
            start = offset
        headers_end = _ogg_page_end(file, offset)


def _ogg_first_pages(file: BinaryIO, size: int) -> Iterator[int]:
    for start in range(0, size, _SCAN_BYTES):
        file.seek(start)
        window = file.read(_SCAN_BYTES + len(_OGG_PAGE))
        yield from (start + match.start() for match in re.finditer(OGG_FIRST_PAGE, window))


def _ogg_page_end(file: BinaryIO, offset: int) -> int:
    file.seek(offset + _OGG_HEADER_BYTES - 1)
    segments = int.from_bytes(file.read(1))
    return offset + _OGG_HEADER_BYTES + segments + sum(file.read(segments))


def read_wav_header(file: BinaryIO, size: int, *, big_endian: bool) -> WavHeader:
    """Compare the stated size of a RIFF file's audio with what the file holds."""
    order = ">" if big_endian else "<"
    file.seek(12)
    codec = bytes_per_s = bits = 0
    for _ in range(_WAV_MAX_CHUNKS):
        name, stated = _read_fields(file, f"{order}4sI")
        start = file.tell()
        if name == b"fmt ":
            codec, bytes_per_s, bits = _read_fields(file, f"{order}H6xI2xH")
        elif name == b"data":
            end = start + stated
            is_known = bytes_per_s and stated & _WAV_PLACEHOLDER_MASK != _WAV_PLACEHOLDER_MASK
            return WavHeader(
                is_mp3=codec == _WAV_MPEG_LAYER_3,
                is_misread=(codec, bits) in _WAV_MISREAD,
                understates=not _wav_audio_ends(file, end, size),
                missing_s=max(0, end - size) / bytes_per_s if is_known else 0.0,
            )
        file.seek(start + stated + stated % 2)
    return WavHeader()


def _wav_audio_ends(file: BinaryIO, offset: int, size: int) -> bool:
    """Whether `offset` is followed by nothing, a tag, or a chunk with or without its pad byte."""
    file.seek(offset)
    after = file.read(9)
    if len(after) < 9 or TAG_START.match(after):
        return True
    chunk = re.match(rb"\0?[\w ]{4}(.{4})", after, re.DOTALL)
    return chunk is not None and offset + int.from_bytes(chunk[1], "little") <= size


def asf_is_cut(file: BinaryIO, size: int) -> bool:
    """Whether the file is smaller than its File Properties object says."""
    file.seek(0)
    stated = _ASF_FILE_SIZE.search(file.read(_SCAN_BYTES))
    return stated is not None and int.from_bytes(stated[1], "little") > size


def first_mpeg_frame(file: BinaryIO) -> bytes | None:
    """Three bytes of its header, at the start or after an ID3 tag, which AAC and FLAC carry too."""
    file.seek(0)
    mark, *digits = _read_fields(file, "3s3x4B")
    length = sum(digit << 7 * place for place, digit in enumerate(reversed(digits)))
    file.seek(_ID3_HEADER_BYTES + length if mark == b"ID3" else 0)
    return header if _MPEG_FRAME.match(header := file.read(3)) else None


def ape_tag(file: BinaryIO, size: int) -> tuple[int, list[tuple[str, str]]]:
    """Where an APE tag starts, and its texts. It is last in the file, or before an ID3v1 tag."""
    for end in (size, size - _ID3V1_BYTES):
        file.seek(max(0, end - _APE_FOOTER_BYTES))
        mark, length, count, flags = _read_fields(file, "<8s4x3I")
        if mark == b"APETAGEX" and length + _APE_FOOTER_BYTES < end:
            offset, texts = end - length, []
            for _ in range(min(count, _APE_MAX_ITEMS)):
                file.seek(offset)
                value_bytes, kind, start = _read_fields(file, "<2I1024s")
                name, _, value = start.partition(b"\0")
                offset += 9 + len(name) + value_bytes
                if not kind & 0b110 and offset < end:
                    text = value[:value_bytes].replace(b"\0", b"; ").decode(errors="ignore")
                    texts.append((name.decode("latin-1"), text))
            return end - length - (flags >> 31) * _APE_FOOTER_BYTES, texts  # less its header
    return size, []


def _read_fields(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    """Unpack the next bytes, with zeros for those past the end."""
    count = struct.calcsize(layout)
    return struct.unpack(layout, file.read(count).ljust(count, b"\0"))
