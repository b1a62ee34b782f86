"""Kills, full disks, crashing decoders, crowds, and catalogues that cannot be used."""

import os
import shutil
import signal
import subprocess
import sys
import time

import lmdb
import pytest

from shingle import Catalogue
from shingle.storage.database import Database
from tests.upkeep.helpers import obey_permissions, paths_in, sources_of
from tools.trials import crowd, damage, kills
from tools.trials.damage import COMMAND

# Loaded by every worker: opening one of these names goes as wrong as a decoder can.
SABOTAGE = """
import os, sys, time

def sabotage(event, arguments):
    name = os.path.basename(str(arguments[0])) if event == "open" else ""
    if name == "crash.wav":
        os.kill(os.getpid(), 11)
    if name == "raise.wav":
        raise ZeroDivisionError
    if name == "hang.wav":
        workers = sys.modules["shingle.runtime.workers"]
        workers.STALL_SECONDS = 0.1
        workers.heartbeat()
        time.sleep(600)

sys.addaudithook(sabotage)
"""


def test_kills_at_random_moments(tmp_path):
    assert kills.run(tmp_path, kills=8, seed=1, tracks=4).total() == 8


@pytest.mark.parametrize("event", ["os.rename", "os.remove"])
def test_a_kill_on_either_side_of_a_compaction_taking_effect(songs, folder, event):
    """The moments are too brief for random kills to meet."""
    hook = f"lambda name, _: name == {event!r} and os.kill(os.getpid(), 9)"
    script = (
        "import os, sys, shingle; catalogue = shingle.Catalogue(sys.argv[1]); "
        f"sys.addaudithook({hook}); catalogue.compact()"
    )
    catalogue = Catalogue(folder)
    assert subprocess.run([sys.executable, "-c", script, folder]).returncode == -signal.SIGKILL
    assert (folder / "data.mdb").exists()
    assert (folder / "generation-1").exists() == (event == "os.remove")
    assert catalogue.remove(songs[0]).tracks == 1
    catalogue.compact()
    assert (paths_in(folder), catalogue.verify()) == (list(map(str, songs[1:3])), [])
    assert len(list(folder.iterdir())) == 1


def test_readers_and_writers_at_once(tmp_path):
    done = crowd.run(tmp_path, seconds=4, pause_s=0.05)
    assert done["query steady: found"] > 0


def test_damaged_files_under_caps(tmp_path):
    outcomes = damage.run(tmp_path, copies=4, seed=3)
    assert outcomes["read"] + outcomes["warned"] + outcomes["refused"] == 4


def test_two_index_runs_at_once_double_nothing(songs, tmp_path):
    command = [*COMMAND, "index", "-c", tmp_path / "new", "--jobs", "1", songs[0].parent]
    runs = [subprocess.Popen(command) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert paths_in(tmp_path / "new") == list(map(str, songs))
    assert Catalogue(tmp_path / "new").verify() == []


def test_ctrl_c_is_quiet_and_keeps_what_was_committed(songs, folder, tmp_path):
    for number in range(200):
        (tmp_path / f"{number}.wav").write_bytes(songs[3].read_bytes() + bytes(number))
    # A test run started in the background passes on a SIGINT that is ignored.
    script = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); "
    script += f"import shingle.storage.indexing as i; i.COMMIT_SECONDS = 0; {COMMAND[-1]}"
    command = [*COMMAND[:-1], script, "index", "-c", folder, "--jobs", "1", tmp_path]
    catalogue = Catalogue(folder)
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as run:
        while len(catalogue) == 3 and run.poll() is None:
            time.sleep(0.01)
        os.killpg(run.pid, signal.SIGINT)
        assert b"Traceback" not in run.stderr.read()
    assert run.returncode == 130
    assert 3 < len(catalogue) < 203
    assert catalogue.verify() == []


def test_a_crash_or_hang_costs_one_file(shingle, songs, folder, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    monkeypatch.syspath_prepend(tmp_path)
    files = [tmp_path / f"{name}.wav" for name in ("crash", "hang", "raise")]
    for number, file in enumerate(files):
        file.write_bytes(songs[4].read_bytes() + bytes(number))
    run = shingle("index", "-c", folder, "--jobs", 1, *files, songs[3])
    assert run.status == 1
    assert run.err.splitlines()[:3] == [
        f"shingle: {files[0]}: the process reading it crashed or hung",
        f"shingle: {files[1]}: the process reading it crashed or hung",
        f"shingle: {files[2]}: unexpected failure, which is a bug: ZeroDivisionError()",
    ]
    assert paths_in(folder) == list(map(str, songs[:4]))


def test_a_full_disk_is_named_and_loses_nothing(run_shingle, songs, folder):
    """A cap on file size stands in; `tools.trials full-disk` fills a real file system."""
    resource = pytest.importorskip("resource")
    Catalogue(folder).compact()

    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    for arguments in (["index", songs[3]], ["compact"]):
        done = run_shingle(*arguments, "-c", folder, preexec_fn=cap)
        assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
        assert "the disk may be full" in done.stderr
    assert os.listdir(folder) == ["generation-1"]  # noqa: PTH208
    assert Catalogue(folder).verify() == []
    assert sources_of(folder, songs[0]) == [str(songs[0])]
    assert Catalogue(folder).index(songs[3], jobs=1).added == 1


def test_a_read_only_catalogue_answers(run_shingle, songs, folder):
    for path in [*folder.iterdir(), folder]:
        path.chmod(0o555)
    options = {"preexec_fn": obey_permissions}
    answered = run_shingle("query", "-c", folder, "--mode", "copy", songs[0], **options)
    refused = run_shingle("remove", "-c", folder, songs[0], **options)
    assert f"copy of {songs[0].name}" in answered.stdout
    assert refused.returncode == 1
    assert "it cannot be written" in refused.stderr


@pytest.mark.parametrize("command", ["query", "remove", "backup", "merge"])
def test_a_mistyped_catalogue_is_not_created(shingle, tmp_path, command):
    run = shingle(command, "-c", tmp_path / "typo", tmp_path / "other")
    assert run.status == 1
    assert "does not exist" in run.err
    assert list(tmp_path.iterdir()) == []


def cut(size_bytes):
    return lambda folder: os.truncate(folder / "data.mdb", size_bytes)


def foreign(folder):
    shutil.rmtree(folder)
    with lmdb.open(str(folder)) as environment, environment.begin(write=True) as transaction:
        transaction.put(b"meta", b"not a table")


def newer(folder):
    with Database(folder).store.write() as transaction:
        transaction.put("meta", b"format", b"99")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (cut(100), "it is damaged"),
        (cut(8192), "cut short"),
        (cut(700_000), "cut short"),
        (foreign, "another program's data"),
        (newer, "it has format 99"),
    ],
)
def test_an_unusable_catalogue_gets_one_line_and_no_write(shingle, songs, folder, spoil, cause):
    spoil(folder)
    before = (folder / "data.mdb").read_bytes()
    for command in ("query", "index"):
        run = shingle(command, "-c", folder, songs[3])
        assert (run.status, len(run.err.splitlines())) == (1, 1)
        assert cause in run.err
    assert (folder / "data.mdb").read_bytes() == before


def test_a_file_that_lacks_only_free_pages_is_sound(folder):
    with lmdb.open(str(folder), max_dbs=1, map_size=1 << 30) as environment:
        table = environment.open_db(b"meta")
        with environment.begin(write=True, db=table) as transaction:
            transaction.put(b"passing", bytes(5_000_000))
            transaction.delete(b"passing")
        assert (folder / "data.mdb").stat().st_size < 4096 * environment.info()["last_pgno"]
    assert Catalogue(folder).verify() == []
