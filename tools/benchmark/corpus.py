"""Real recorded music and speech, taken from Debian packages without installing them."""

import csv
import hashlib
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from tools.benchmark import BenchmarkError

SPEECH_PACKAGE = "asterisk-core-sounds-en-g722"
STRANGER_SHARE = 0.2
CACHE = Path.home() / ".cache/shingle-benchmark"
TRAINING_MUSIC = Path(__file__).with_name("training.tsv")  # of packages that no task uses


@dataclass(frozen=True)
class Track:
    """One recording. A family shares audio or a tune; an album may share loops and motifs."""

    path: Path
    seconds: float
    family: str
    album: str
    in_catalogue: bool
    work: str | None = None  # set where other tracks are performances of the same piece


def unpack(package: str, cache: Path) -> Path:
    """Download a package once, and return the folder that holds its files."""
    target = cache / package
    if not target.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as work:
            subprocess.run(["apt-get", "-qq", "download", package], cwd=work, check=True)
            root = Path(work, "root")
            subprocess.run(["dpkg", "-x", next(Path(work).glob("*.deb")), root], check=True)
            for archive in [*root.rglob("*.pk3"), *root.rglob("*.zip")]:
                with zipfile.ZipFile(archive) as bundle:
                    audio = [name for name in bundle.namelist() if name.endswith(".ogg")]
                    bundle.extractall(f"{archive}dir", audio)
                archive.unlink()
            shutil.move(root, target)
    return target


def load_tracks(manifest: Path, cache: Path, packages: Collection[str] = ()) -> list[Track]:
    """Read a manifest, or only its `packages`. A fixed fifth of its tracks are strangers."""
    with manifest.open(encoding="utf-8") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    listed = sorted({row["package"] for row in rows})
    if unknown := sorted(set(packages).difference(listed)):
        raise BenchmarkError(f"no package {unknown[0]} in {manifest.name}: {', '.join(listed)}")
    tracks = []
    for row in rows:
        if not packages or row["package"] in packages:
            name = f"{row['package']}/{row['path']}"
            draw = hashlib.sha256(name.encode()).digest()[0] / 256
            path = unpack(row["package"], cache) / row["path"]
            family, known = row["family"] or name, draw >= STRANGER_SHARE
            tracks.append(Track(path, float(row["seconds"]), family, row["package"], known))
    return tracks


def speech_files(cache: Path) -> list[Path]:
    """Spoken prompts of ten seconds and more."""
    prompts = unpack(SPEECH_PACKAGE, cache).rglob("*.g722")
    return sorted(p for p in prompts if p.stat().st_size > 80_000 and "monkeys" not in p.name)
