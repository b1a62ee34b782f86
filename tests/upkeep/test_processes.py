"""Forks, signals, users who may only read, and containers."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from threading import Event, Thread

import pytest

from shingle import Catalogue, CatalogueError, Label
from shingle.storage.database import Database
from tests.conftest import COMMAND
from tests.upkeep.helpers import obey_permissions

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they use Linux's own tools")
inherited = []


def read_often_and_write(song):
    (catalogue,) = inherited
    counts = {len(opened) for opened in (catalogue, Catalogue(catalogue.info().folder)) * 600}
    return counts, catalogue.label(Label(song, "from a child"))


def count_tracks():
    try:
        sys.exit(len(inherited[0]))
    except CatalogueError as error:
        sys.exit(100 if "'spawn'" in str(error) else 101)


def test_forked_children_read_and_write_though_a_thread_was_reading(songs, folder):
    inherited[:] = [catalogue := Catalogue(folder)]
    done = Event()

    def read():
        while not done.is_set():
            catalogue.tracks()

    (reader := Thread(target=read)).start()
    try:
        with multiprocessing.get_context("fork").Pool(2) as pool:
            done.set()
            assert pool.map_async(read_often_and_write, songs[:2]).get(200) == [({3}, [])] * 2
    finally:
        done.set()
        reader.join()
    assert [track.id for track in catalogue.tracks()] == ["from a child", "from a child", None]


def test_a_fork_within_a_read_is_named_and_harms_nobody(folder):
    inherited[:] = [Catalogue(folder)]
    with Database(folder).read() as records:
        (child := multiprocessing.get_context("fork").Process(target=count_tracks)).start()
        child.join()
        assert (child.exitcode, len(list(records.tracks()))) == (100, 3)


def holder(folder, *prefix, **options):
    """A process that is in the middle of a read, until it is sent a line."""
    script = (
        "import pathlib, sys; from shingle.storage.database import Database\n"
        "with Database(pathlib.Path(sys.argv[1])).read() as records:\n"
        "    print(flush=True); input(); print(len(list(records.tracks())))"
    )
    command = [*prefix, sys.executable, "-c", script, folder]
    process = subprocess.Popen(command, stdin=-1, stdout=-1, text=True, **options)
    assert process.stdout.readline() == "\n"
    return process


def test_a_writer_waits_for_a_reader_that_cannot_write(songs, folder):
    import fcntl

    catalogue = Catalogue(folder)
    (folder / "lock.mdb").chmod(0o444)
    with holder(folder, preexec_fn=obey_permissions) as reader:
        with (folder / "data.mdb").open("rb") as file, pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        (folder / "lock.mdb").chmod(0o644)
        (writer := Thread(target=catalogue.remove, args=songs[:3])).start()
        assert (reader.communicate("\n")[0], reader.returncode) == ("3\n", 0)
    writer.join()
    assert len(catalogue) == 0


def test_a_second_container_reads_and_is_told_why_it_cannot_write(songs, folder):
    container = ["unshare", "--map-root-user", "--pid", "--fork"]
    if not shutil.which("unshare") or subprocess.run([*container, "true"]).returncode:
        pytest.skip("no PID namespaces here")
    with holder(folder, *container) as first:
        listed, refused = (
            subprocess.run([*container, *COMMAND, *words, "-c", folder], capture_output=True)
            for words in (["list"], ["remove", songs[0]])
        )
        first.communicate("\n")
    assert listed.stdout.count(b".wav") == 3
    assert b"another container has it open under the same number, 1" in refused.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_the_imports_is_quiet(number):
    hook = (
        f"lambda name, given: name == 'import' and given[0] == 'typer' and s.raise_signal({number})"
    )
    script = "import signal as s, sys; s.signal(s.SIGINT, s.default_int_handler); "
    script += f"sys.addaudithook({hook}); {COMMAND[-1]}"
    done = subprocess.run([*COMMAND[:-1], script, "--help"], capture_output=True)
    assert (done.returncode, done.stderr) == (128 + number, b"")


def test_sigterm_ends_the_workers_too(songs, folder, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, signal, sys\n"
        "if '-P' in sys.orig_argv:\n"
        "    print(os.getpid(), file=sys.stderr, flush=True)\n"
        "    signal.pause()"
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    command = [*COMMAND, "index", "-c", folder, "--jobs", "1", songs[3]]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=env) as run:
        worker = int(run.stderr.readline())
        run.terminate()
        assert (run.communicate(timeout=200)[1], run.returncode) == (b"", 143)
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
