"""`kill -9` at random moments of every kind of write."""

import multiprocessing
import random
import shutil
import signal
import time
from collections import Counter
from collections.abc import Callable
from math import inf
from multiprocessing.connection import Connection
from pathlib import Path

from shingle import Catalogue
from shingle.storage import indexing, merging
from shingle_index import postings
from tools.trials.material import write_tracks

# Each takes the catalogue and the trial's folder.
WRITES: dict[str, Callable[[Catalogue, Path], object]] = {
    "index": lambda catalogue, root: catalogue.index(root / "new", jobs=1),
    "remove": lambda catalogue, root: catalogue.remove(root / "doomed"),
    "merge": lambda catalogue, root: catalogue.merge(Catalogue(root / "other")),
    "compact": lambda catalogue, _: catalogue.compact(),
}


def run(root: Path, *, kills: int, seed: int, tracks: int = 12) -> Counter[str]:
    """Counts the kills by write and by what they left. Raises at the first wrong outcome."""
    _prepare(root, tracks)
    rng, outcomes = random.Random(seed), Counter[str]()
    wholes = {name: _write(root, name, kill_after_s=None) for name in WRITES}
    before = _paths(Catalogue(root / "base"))
    while outcomes.total() < kills:
        name = list(WRITES)[outcomes.total() % len(WRITES)]
        whole_s, after = wholes[name]
        # Indexing starts a worker first, and writes nothing meanwhile.
        share = rng.uniform(0.5 if name == "index" else 0, 1)
        took_s, finished = _write(root, name, kill_after_s=share * whole_s)
        if took_s < inf:  # it was over before the kill, which does not count
            wholes[name] = took_s, after
            continue
        catalogue = Catalogue(root / "victim")
        left = _paths(catalogue)
        assert not (faults := catalogue.verify()), f"{name}: {faults}"
        assert finished & after <= left <= before | after, f"{name} lost or invented a track"
        assert name != "remove" or left in (before, after), "a removal was half done"
        state = "no change" if left == before else "every change" if left == after else "some"
        if name == "compact":
            state = " and ".join(
                sorted(path.name.partition("-")[0] for path in (root / "victim").glob("[dg]*"))
            )
        outcomes[f"{name}: {state}"] += 1
        WRITES[name](catalogue, root)
        assert _paths(catalogue) == after, f"{name} did not resume"
        assert not (faults := catalogue.verify()), f"{name}, resumed: {faults}"
    return outcomes


def _prepare(root: Path, tracks: int) -> None:
    write_tracks(root / "kept", [0], seconds=10)
    write_tracks(root / "doomed", [1, 2], seconds=10)
    removed = write_tracks(root / "removed", [3], seconds=10)
    write_tracks(root / "new", range(4, 4 + tracks), seconds=10)
    base = Catalogue(root / "base", create=True)
    base.index(root / "kept", root / "doomed", *removed, jobs=1)
    base.remove(*removed)
    Catalogue(root / "other", create=True).index(root / "new", jobs=1)


def _write(root: Path, name: str, *, kill_after_s: float | None) -> tuple[float, set[str]]:
    """Write to a fresh copy. Returns its time, infinite if killed, and the paths last seen."""
    shutil.rmtree(root / "victim", ignore_errors=True)
    shutil.copytree(root / "base", root / "victim")
    watcher = Catalogue(root / "victim")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    ours, theirs = context.Pipe()
    process = context.Process(target=_victim, args=(root, name, theirs))
    process.start()
    theirs.close()
    ours.recv()
    ours.poll(kill_after_s)
    seen = _paths(watcher)
    process.kill()
    process.join()
    try:
        return ours.recv(), seen
    except EOFError:
        assert process.exitcode == -signal.SIGKILL, f"{name} failed by itself"
        return inf, seen


def _victim(root: Path, name: str, parent: Connection) -> None:
    # Small commits and nodes put many writes, of every kind, into a short run.
    indexing.COMMIT_SECONDS = merging.COMMIT_SECONDS_OF_AUDIO = 0
    postings.NODE_POSTINGS = 400
    catalogue = Catalogue(root / "victim")
    parent.send("ready")
    started_s = time.monotonic()
    WRITES[name](catalogue, root)
    parent.send(time.monotonic() - started_s)


def _paths(catalogue: Catalogue) -> set[str]:
    return {path for track in catalogue.tracks() for path in track.paths}
