"""Bring a catalogue's parts to this machine, each as of one moment."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from shingle.errors import CatalogueError, ShingleError
from shingle.storage.database import Database
from shingle.storage.parts import Answer, Parts
from shingle.storage.records import compacted
from shingle_index.store import DATA_FILE, draft_name

CHUNK_BYTES = 16 << 20


@contextmanager
def gathered(parts: Parts, scratch: Path | None) -> Iterator[list[Database]]:
    """One that is here already is not copied. The copies lie in `scratch` while they are used."""
    if isinstance(parts, Database):
        yield [parts]
        return
    with TemporaryDirectory(prefix="shingle-", dir=scratch) as folder, ExitStack() as stack:
        copies = (_fetched(parts, part, Path(folder, str(part))) for part in range(parts.count))
        yield [stack.enter_context(closing(copy)) for copy in copies]


def _fetched(parts: Parts, part: int, folder: Path) -> Database:
    """No transaction outlasts a call, so the part first copies itself on its own disk.

    That copy is a draft, which the next compaction sweeps away if this process is killed.
    """
    draft = draft_name()

    def there(function: Callable[..., Answer], *arguments: int) -> Answer:
        return parts.run({part: partial(function, draft, *arguments)})[0]

    folder.mkdir()
    try:
        size_bytes = there(_copy)
        with (folder / DATA_FILE).open("wb") as file:
            for start in range(0, size_bytes, CHUNK_BYTES):
                file.write(there(_chunk, start))
    finally:
        with suppress(ShingleError):  # the part is out of reach
            there(_delete)
    return Database(folder)


def _copy(draft: str, database: Database) -> int:
    with database.errors():
        database.store.copy(database.folder / draft, compacted)
    return (database.folder / draft / DATA_FILE).stat().st_size


def _chunk(draft: str, start: int, database: Database) -> bytes:
    try:
        with (database.folder / draft / DATA_FILE).open("rb") as file:
            file.seek(start)
            return file.read(CHUNK_BYTES)
    except FileNotFoundError:
        raise CatalogueError("it was compacted while being copied", database.folder) from None


def _delete(draft: str, database: Database) -> None:
    shutil.rmtree(database.folder / draft, ignore_errors=True)
