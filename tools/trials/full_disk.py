"""Every kind of write on a file system that is really full."""

import subprocess
from contextlib import suppress
from pathlib import Path

from tools.trials.damage import COMMAND, FIXTURES


def run(root: Path, small: Path) -> dict[str, str]:
    """`small` is an empty file system of about 4 MB. Returns what each write said."""
    catalogue, other, filler = small / "catalogue", root / "other", small / "filler"
    track = FIXTURES / "catalogue" / "copper-moon.mp3"
    assert not _shingle("index", "-c", catalogue, track).returncode
    assert not _shingle("index", "-c", other, FIXTURES / "catalogue").returncode
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    writes: dict[str, list[str | Path]] = {
        "index": ["index", "-c", catalogue, FIXTURES / "catalogue"],
        "merge": ["merge", "-c", catalogue, other],
        "compact": ["compact", "-c", catalogue],
        "backup": ["backup", "-c", catalogue, small / "backup"],
        "create": ["index", "-c", small / "second", track],
    }
    said = {}
    for name, arguments in writes.items():
        done = _shingle(*arguments)
        assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done
        said[name] = done.stderr.strip()
        assert not _shingle("verify", "-c", catalogue).returncode
        assert "copy of" in _shingle("query", "-c", catalogue, "--mode", "copy", track).stdout
    filler.unlink()
    said["index, with room again"] = _shingle(*writes["index"]).stderr.strip()
    assert not _shingle("verify", "-c", catalogue).returncode
    return said


def _shingle(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
