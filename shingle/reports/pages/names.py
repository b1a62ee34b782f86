"""What a page calls files and tracks. Pages are sent to outsiders, so folders stay private."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from shingle.reports import words
from shingle.results import Match, Result


class Names:
    """Each name is as short as tells it from the others of its sort, unless `full_paths`."""

    def __init__(
        self, results: Sequence[Result], *, full_paths: bool, original: str | None = None
    ) -> None:
        matches = {match.track: match for result in results for match in result.matches}
        queries = [result.query for result in results]
        # Two files that are compared have to be told from each other.
        sorts = [[*queries, original]] if original else [queries, list(matches)]
        self._paths = {
            path: path if full_paths else short
            for sort in sorts
            for path, short in words.short_paths(sort).items()
        }
        self._namesakes = Counter(map(words.name, matches.values()))
        self._original = original
        self.original = self.file(original) if original else None

    def file(self, path: str) -> str:
        return self._paths.get(path) or PurePath(path).name

    def track(self, match: Match) -> str:
        if "title" not in words.credits(match):
            return self.file(match.track)
        name = words.name(match)
        return name if self._namesakes[name] == 1 else f"{name} ({self.file(match.track)})"

    def message(self, text: str) -> str:
        """A warning or error of `compare` starts with the original's path if it is about that."""
        return text.replace(self._original, self.file(self._original)) if self._original else text
