"""What the file system says of indexed paths: where they lead, and whether they changed or went."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from hashlib import file_digest
from pathlib import Path
from typing import NamedTuple

from shingle.decoding.files import opened
from shingle.errors import AudioError

MAX_DELETED_FILES = 50  # a folder that held more is not taken for an album that was deleted
MAX_DELETED_SHARE = 0.25  # nor is one that held this much of the catalogue
MASS_FILES = 10  # this many, if they are most of the catalogue, are suspect wherever they were


class Stamp(NamedTuple):
    """Enough of a file's status to notice that it changed, or that another took its place."""

    size_bytes: int
    modified_ns: int
    changed_ns: int = 0
    inode: int = 0

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino % 2**64)

    @classmethod
    def at(cls, path: str) -> "Stamp | None":
        try:
            return cls.of(Path(path).stat())
        except (OSError, ValueError):
            return None

    def is_of_file(self, other: "Stamp") -> bool:
        """Whether both are of one file, perhaps under two names, and not of a copy."""
        return bool(self.inode) and (self.inode, self.portable) == (other.inode, other.portable)

    @property
    def portable(self) -> tuple[int, int]:
        """The part that is the same on every machine, and after a move."""
        return self.size_bytes, self.modified_ns


IN_MEMORY = Stamp(0, 0)  # no file has it, since an empty file is never indexed


def absolute(path: str | os.PathLike[str]) -> str:
    """Links keep their names, but `..` after one leaves its target, as it does for the system."""
    found = Path()
    for part in Path(path).absolute().parts:
        if part != "..":
            found /= part
        else:
            found = (Path(os.path.realpath(found)) if os.path.islink(found) else found).parent  # noqa: PTH114
    return os.path.normpath(found)


def path_bytes(path: str) -> bytes:
    """The same in an ASCII locale, where Python spells a path otherwise."""
    return path.encode(errors="surrogateescape")


def spellings(path: str) -> list[str]:
    """As audio from memory is named, and as a file is. An empty path is not the current folder."""
    return [path, absolute(path)] if path else []


def is_gone(path: str | Path) -> bool:
    """A file that is merely out of reach is not gone."""
    try:
        Path(path).stat()
    except (FileNotFoundError, NotADirectoryError):
        return True
    except (OSError, ValueError):
        pass
    return False


def holds(path: str, sha256: str) -> bool:
    """Whether the file can be read, and has these very contents."""
    try:
        with opened(path) as (file, _):
            return file_digest(file, "sha256").hexdigest() == sha256
    except AudioError:
        return False


def distinct_files(paths: Sequence[str]) -> list[str]:
    """One path for each file that is there, however many links lead to it; if none is, all."""
    files: dict[object, str] = {}
    for path in sorted(paths, key=lambda path: os.path.realpath(path) != path):
        if stamp := Stamp.at(path):  # some file systems have no inodes
            files.setdefault(stamp if stamp.inode else os.path.realpath(path), path)
    return list(files.values() or paths)


def has_left(path: str) -> bool:
    """Whether a file is gone from a folder that is plainly still there."""
    return is_gone(path) and not _is_vacant(Path(path).parent)


def missing_disk(gone: Collection[str], indexed: Collection[str]) -> tuple[str, int] | None:
    """A folder whose loss looks like that of a disk, and how many of the `gone` files it held."""
    remaining = {Path(path).parent for path in set(indexed).difference(gone)}
    inhabited = {above for folder in remaining for above in (folder, *folder.parents)}
    lost: Counter[Path] = Counter()
    folders = Counter(Path(path).parent for path in gone)
    for folder, files in folders.items():
        while is_gone(folder) and folder != folder.parent and _is_vacant(folder.parent):
            folder = folder.parent
        if _is_vacant(folder):
            lost[folder] += files
    for folder, files in lost.most_common():
        # An unmounted disk leaves an empty folder, a dead link, or none of its neighbours.
        is_deleted = not os.path.lexists(folder) and folder.parent in inhabited
        is_small = files <= min(MAX_DELETED_FILES, MAX_DELETED_SHARE * len(indexed))
        if files > 1 and not (is_deleted and is_small):
            return str(folder), files
    if len(gone) >= MASS_FILES and 2 * len(gone) > len(indexed):
        return str(min(folders)) + " and elsewhere" * (len(folders) > 1), len(gone)
    return None


def _is_vacant(folder: Path) -> bool:
    """Gone, or empty but for the hidden files that systems leave in a mount point."""
    try:
        with os.scandir(folder) as entries:
            return all(entry.name.startswith(".") for entry in entries)
    except OSError:
        return is_gone(folder)
