"""A real scheduler and two workers on 127.0.0.1, each with a folder that stands for its disk."""

import json
import os
import subprocess
import sys
import time

import pytest
from distributed import Client

from shingle.cli import main
from shingle.runtime.cluster.connection import Cluster

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def parsed(output):
    return [json.loads(line) for line in output.splitlines()]


class Machines:
    def __init__(self, folder):
        self.folder = folder
        self.processes = {}

    def start_scheduler(self):
        file = self.folder / "scheduler.json"
        self._start("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def start(self, *names):
        for name in set(names) - set(self.processes):
            options = "--name", name, "--nthreads", "1", "--no-nanny"
            self._start(name, "worker", self.address, *options, "--local-directory", self.folder)
        until(lambda: set(names) <= set(self.workers()))

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()
        if name != "scheduler":
            until(lambda: name not in self.workers())

    def workers(self):
        """Addresses by name."""
        known = self.client.scheduler_info(n_workers=-1)["workers"]
        return {worker["name"]: address for address, worker in known.items()}

    def _start(self, name, *arguments):
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK],
                env=os.environ | {"SHINGLE_SHARDS": str(self.folder / name)},
                cwd=self.folder,
                stdout=log,
                stderr=log,
            )


@pytest.fixture(scope="package")
def machines(tmp_path_factory):
    machines = Machines(tmp_path_factory.mktemp("machines"))
    try:
        machines.start_scheduler()
        yield machines
        for client in (machines.client, Cluster(machines.address, 10).client):
            client.close()
    finally:
        for process in machines.processes.values():
            process.kill()
            process.wait()


@pytest.fixture
def cluster(machines):
    machines.start("a", "b")
    return machines


@pytest.fixture
def shingle(cluster, monkeypatch, capfd):
    """Runs a command on the cluster, from this process, and returns its output and messages."""

    def run(command, folder, *arguments, status=0, scheduler=cluster.address):
        words = [command, "-c", folder, *arguments, *(["--scheduler", scheduler] * bool(scheduler))]
        monkeypatch.setattr(sys, "argv", ["shingle", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        output = capfd.readouterr()
        assert ended.value.code == status, output.err
        return output

    return run


@pytest.fixture
def split(shingle, six_tracks, tmp_path):
    """The six tracks in two shards, one with each worker."""
    shingle("merge", tmp_path / "split", six_tracks, "--shards", 2)
    return tmp_path / "split"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("SHINGLE_PATIENCE_SECONDS", "1")
