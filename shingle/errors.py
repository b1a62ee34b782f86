"""Failures that a user can act on. Each message names its cause in one line."""


class ShingleError(Exception):
    """The root of every error that Shingle raises on purpose."""


class AudioError(ShingleError):
    """An input cannot be used. The message gives the cause; the caller knows the file."""


class CatalogueError(ShingleError):
    """A catalogue is missing, damaged, unwritable or of another format."""
