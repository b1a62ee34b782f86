"""Choosing which files to decode. Nothing here needs NumPy or a decoder."""

import os
import re
import stat
import sys
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from shingle.errors import AudioError, ShingleError

# A file with one of these names is tried whatever it holds, so that a broken one is reported.
_AUDIO_SUFFIX = re.compile(
    r"\.(3g[2p]|aac|ac3|aif[cf]?|amr|ape|asf|au|avi|caf|d[fs]f|dts|eac3|flac|flv|g722|gsm|m2ts"
    r"|m4[abrv]|mk[av]|mov|mp[1-4ac]|mpe?g|mxf|og[agv]|opus|r[am]|rf64|shn|spx|tak|tta|vob|w64"
    r"|wave?|web[am]|wm[av]|wv)",
    re.IGNORECASE,
)
_AUDIO_START = re.compile(
    rb"""
      ID3 | OggS | fLaC | caff | wvpk | MAC[ ] | TTA1 | tBaK | MPCK | MP\+ | DSD[ ] | FRM8
    | \.snd | \.RMF | \#!AMR | FLV\x01 | NIST_1A | riff\x2e\x91
    | (RIFF|RIFX|RF64|BW64) .{4} (WAVE|AVI[ ])
    | FORM .{4} AIF[FC]
    | .{4} ftyp (?!hei[cx]|m[is]f1|avi[fs]|crx)  # MP4, but for the brands of pictures
    | .{4} (moov|mdat)
    | \x1a\x45\xdf\xa3                           # Matroska
    | \x30\x26\xb2\x75                           # ASF
    | \x0b\x77 | \x7f\xfe\x80\x01                # AC-3, DTS
    | \x00\x00\x01\xba | (G.{187}){2} G[\x00-\x1f\x40-\x5f].[\x10-\x1f\x30-\x3f]  # MPEG PS, TS
    | \x00* \xff[\xe2-\xe5\xf0-\xf5\xf8-\xfd]    # MPEG audio or ADTS; FF FE is UTF-16 text
    """,
    re.VERBOSE | re.DOTALL,
)
_SNIFFED_BYTES = 512


class Found(NamedTuple):
    files: list[str]  # those that were named are spelt as given
    passed_over: int


def find_audio(paths: Iterable[str | os.PathLike[str]]) -> Found:
    """List the named files, and the audio at any depth of the named folders, in sorted order.

    A folder that cannot be listed is returned among the files, so that decoding it reports why.
    """
    wanted: dict[str, bool] = {}
    for path in [os.fspath(path) for path in paths]:
        if path and _is_folder(Path(path)):
            for entry, is_wanted in _walk(Path(path)):
                wanted.setdefault(str(entry), is_wanted)
        else:
            wanted[path] = True
    files = [path for path, is_wanted in wanted.items() if is_wanted]
    return Found(files, len(wanted) - len(files))


def read_list(file: str | os.PathLike[str]) -> list[str]:
    """Read one path from each line of a list, an M3U playlist, or standard input ("-")."""
    is_piped = os.fspath(file) == "-"
    try:
        data = sys.stdin.buffer.read() if is_piped else Path(file).read_bytes()
    except OSError as error:
        raise ShingleError(f"cannot read the list {file}: {error.strerror}") from error
    text = data.removeprefix(BOM_UTF8).decode(sys.getfilesystemencoding(), "surrogateescape")
    # splitlines would also split at characters that a name may hold.
    paths = [line.rstrip(" \t") for line in re.split("[\r\n]", text) if line.strip()]
    if text.startswith("#EXTM3U") or Path(file).suffix.lower() in (".m3u", ".m3u8"):
        paths = [_entry(line, Path(file).parent) for line in paths if not line.startswith("#")]
    # On Linux, a name that is not UTF-8 may be a file's true one.
    garbled = [path for path in paths if re.search("[\0\udc80-\udcff]", path)]
    if garbled and not any(map(os.path.lexists, garbled)):
        encoding = "UTF-16" if "\0" in text else "Windows-1252 or the like"
        raise ShingleError(f"the list {file} is in {encoding}: save it as UTF-8")
    return list(map(_as_on_disk, paths))


def _entry(line: str, folder: Path) -> str:
    """Players write paths that start from the playlist, or file: URLs."""
    if line.startswith("file:"):
        from urllib.request import url2pathname

        return url2pathname(re.sub("^file:(//(localhost)?(?=/))?", "", line))
    return str(folder / line)


def _as_on_disk(path: str) -> str:
    """A list from Windows has other slashes or quotes, and one from macOS its accents apart."""
    if os.path.lexists(path):
        return path
    spellings = (normalize(form, path.strip('"')) for form in ("NFC", "NFD"))
    return next(filter(os.path.lexists, (s.replace("\\", "/") for s in spellings)), path)


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[tuple[BufferedReader, os.stat_result]]:
    """A regular file that is not empty, and its status. Any failure is an `AudioError`."""
    try:
        if "\0" in os.fspath(path):
            raise FileNotFoundError
        status = Path(path).stat()
        # A pipe could block, and cannot be read twice. A folder is left for open to explain.
        if not stat.S_ISDIR(status.st_mode):
            if not stat.S_ISREG(status.st_mode):
                raise AudioError("not a regular file")
            if status.st_size == 0:
                raise AudioError("the file is empty")
        with Path(path).open("rb") as file:
            yield file, status
    except FileNotFoundError as error:
        raise AudioError("no such file") from error
    except OSError as error:
        raise AudioError((error.strerror or "cannot be read").lower()) from error


def _walk(root: Path) -> Iterator[tuple[Path, bool]]:
    """Yield each file under `root`, and whether to decode it."""
    pending: list[tuple[Path, frozenset[Path]]] = [(root, frozenset())]
    while pending:
        path, ancestors = pending.pop()
        if not _is_folder(path):
            yield path, _may_be_audio(path)
        elif (real := path.resolve()) not in ancestors:
            try:
                entries = sorted(path.iterdir(), reverse=True)
            except OSError:
                yield path, True
            else:
                inside = ancestors | {real}
                pending.extend((entry, inside) for entry in entries)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises where access is denied)


def _may_be_audio(path: Path) -> bool:
    # macOS leaves a "._" file of attributes beside each file that it copies to another system.
    if _AUDIO_SUFFIX.fullmatch(path.suffix) and not path.name.startswith("._"):
        return True
    if path.name == "lock.mdb":  # closing it would drop this process's locks on a catalogue
        return False
    try:
        if not path.is_file():  # opening a pipe would block
            return False
        with path.open("rb") as file:
            return _AUDIO_START.match(file.read(_SNIFFED_BYTES)) is not None
    except OSError:
        return False
