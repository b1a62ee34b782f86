"""Write a results file whole or not at all, and never over something that cannot be made again."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from shingle.errors import ShingleError

CATALOGUE_FILES = ("data.mdb", "lock.mdb", "shards.json")
SNIFFED_BYTES = 1 << 16
_BINARY = re.compile(rb"[\x00-\x08]")  # every format of results is text


@contextmanager
def replacing(output: Path, encoding: str, *, spared: Iterable[str | Path]) -> Iterator[TextIO]:
    """A stream to a file beside `output`, which takes its place if the block ends well."""
    target = Path(os.path.realpath(output))
    if reason := _objection(target, spared):
        raise ShingleError(f"will not write to {output}: {reason}")
    if output.exists() and (not output.is_file() or _is_same(output, 1)):
        # A pipe, a device or standard output has nothing to keep, and must stay what it is.
        with output.open("a", encoding=encoding, errors="surrogateescape") as stream:
            yield stream
        return
    draft = target.with_name(f".shingle-{os.urandom(8).hex()}")
    try:
        try:
            draft.touch(exist_ok=False)
        except OSError as error:
            raise ShingleError(f"cannot write to {output}: {error.strerror}") from error
        with draft.open("w", encoding=encoding, errors="surrogateescape") as stream:
            with suppress(OSError):  # the target is new, or its file system has no modes
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _objection(target: Path, spared: Iterable[str | Path]) -> str | None:
    if target.name.lower() in CATALOGUE_FILES:
        return "that is the name of a part of a catalogue"
    if not target.is_file():
        return None
    if any(_is_same(target, other) for other in spared):
        return "it is one of the inputs"
    if not os.access(target, os.W_OK):
        return "it is read-only"
    with target.open("rb") as file:
        if _BINARY.search(file.read(SNIFFED_BYTES)):
            return "it holds audio or other data, and not an earlier report"
    return None


def _is_same(file: Path, other: str | Path | int) -> bool:
    try:
        return os.path.samestat(file.stat(), os.stat(other))  # noqa: PTH116 (or a descriptor)
    except (OSError, ValueError):
        return False
