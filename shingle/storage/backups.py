"""Write a catalogue to another folder, wholly or not at all. Shards become one catalogue there."""

import os
from contextlib import suppress
from itertools import chain
from pathlib import Path

from shingle.errors import CatalogueError, ShingleError
from shingle.storage import merging, verifying
from shingle.storage.parts import Parts
from shingle.storage.records import compacted
from shingle_index.store import draft_name, is_draft


def back_up(parts: Parts, target: Path) -> None:
    """Damage is not copied, or it would take the place of the good backups before it."""
    folder = Path(os.path.realpath(target))
    is_new = not folder.exists()
    if not is_new and not (folder.is_dir() and all(map(_is_clutter, folder.iterdir()))):
        raise ShingleError(f"a backup needs a new or empty folder, and {target} is neither")
    if fault := next(chain.from_iterable(parts.each(verifying.faults)), None):
        cause = fault.removeprefix("it is damaged: ")
        raise CatalogueError(f"it is damaged, so no backup was made: {cause}", parts.folder)
    try:
        with merging.as_one(parts, folder / draft_name()) as database, database.errors():
            database.store.copy(folder, compacted)
    except (CatalogueError, OSError) as error:
        cause = error.cause if isinstance(error, CatalogueError) else error.strerror or str(error)
        raise ShingleError(f"cannot back up to {target}: {cause}") from error
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # only if it is still empty


def _is_clutter(path: Path) -> bool:
    """What a system puts on an empty disk, or a backup that was killed left there."""
    made_by_systems = ("lost+found", "System Volume Information", "$RECYCLE.BIN")
    return path.name.startswith(".") or path.name in made_by_systems or is_draft(path)
