"""Failures that a user can act on. Each message names its cause in one line."""

from collections.abc import Sequence
from os import PathLike


class ShingleError(Exception):
    """The root of every error that Shingle raises on purpose."""


class AudioError(ShingleError):
    """An input cannot be used. The message gives the cause; the caller knows the file."""


class LabelError(ShingleError):
    """One request gave a track two values of a label. That label stayed; the rest were set."""

    def __init__(self, conflicts: Sequence[str], unmatched: Sequence[str]) -> None:
        super().__init__(conflicts, unmatched)
        self.conflicts, self.unmatched = conflicts, unmatched

    def __str__(self) -> str:
        return "; ".join(self.conflicts)


class CatalogueError(ShingleError):
    """A catalogue is missing, damaged, unwritable or of another format."""

    def __init__(self, cause: str, folder: PathLike[str] | None = None) -> None:
        super().__init__(cause, folder)
        self.cause, self.folder = cause, folder

    def __str__(self) -> str:
        return f"cannot use the catalogue {self.folder}: {self.cause}"


class ClusterError(ShingleError):
    """A Dask scheduler or its workers are out of reach."""
