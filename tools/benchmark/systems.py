"""Shingle and its peers, each driven through its command line at default settings.

A driver indexes the catalogue, runs the queries, and returns answers in Shingle's form.
"""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path

from tools.benchmark import BenchmarkError
from tools.benchmark import effects as fx
from tools.benchmark.build import Task, write_list
from tools.benchmark.measure import Run
from tools.benchmark.score import Answers, read_answers

Driver = Callable[[Task, Run], Answers | None]
INDEX_OPTIONS = ("jobs", "preset")
QUERY_OPTIONS = ("jobs", "mode", "search", "rerank", "nearest")
NUMBER = r" *-?[\d.]+ *"
OLAF_LINE = re.compile(
    rf"^\d+ ,\d+ ,(?P<query>.+?),{NUMBER}, (?P<score>[1-9]\d*) ,(?P<start>{NUMBER}),"
    rf"(?P<end>{NUMBER}), (?P<track>.+), \d+,(?P<track_start>{NUMBER}),{NUMBER}$",
    re.MULTILINE,
)
AUDFPRINT_LINE = re.compile(
    rf"Matched(?P<seconds>{NUMBER})s starting at(?P<start>{NUMBER})s in (?P<query>.+) "
    rf"to time(?P<track_start>{NUMBER})s in (?P<track>.+) with(?P<score>{NUMBER})of "
)
# audfprint lists one match unless told otherwise, which cannot answer a query of many sources.
AUDFPRINT_MATCHES = {"copy": 1, "cold": 1, "forgery": 1, "remix": 10}
XARGS_SOME_FAILED = 123  # Debian's fpcalc fails at the end of every file, after doing its work


@cache
def shingle_command() -> str:
    program = shutil.which("shingle", path=sysconfig.get_path("scripts")) or shutil.which("shingle")
    if program is None:
        raise BenchmarkError("the shingle command is not installed")
    # Kernels are compiled once per installation, which is no cost of the task.
    subprocess.run([program, "demo"], capture_output=True, check=False)
    return program


def shingle(task: Task, run: Run, *, options: Mapping[str, str]) -> Answers:
    """Each command gets those of the options that it takes."""
    program = shingle_command()
    indexing, querying = (
        [f"--{name}={value}" for name, value in options.items() if name in names]
        for names in (INDEX_OPTIONS, QUERY_OPTIONS)
    )
    inputs: list[str | Path] = ["-c", run.database, "--from-list"]
    run.stage("index", [program, "index", *inputs, task.catalogue, *indexing])
    querying.append("--format=jsonl")
    results, _ = run.stage("query", [program, "query", *inputs, task.queries, *querying])
    return read_answers(results)


def as_answers(lines: Iterable[re.Match[str]]) -> Answers:
    """Group a peer's lines by query and track, best first. These peers know only plain copies."""
    found: defaultdict[str, dict[str, dict[str, object]]] = defaultdict(dict)
    segments = defaultdict(list)
    for line in sorted(lines, key=lambda line: -float(line["score"])):
        query, track = line["query"], line["track"]
        start, track_start = float(line["start"]), float(line["track_start"])
        seconds = float(line.groupdict().get("seconds") or float(line["end"]) - start)
        segments[query, track].append(
            {"query_start": start, "query_end": start + seconds, "tempo": 1, "pitch": 0}
            | {"track_start": track_start, "track_end": track_start + seconds}
        )
        match = {"track": track, "kind": "copy", "score": float(line["score"])}
        found[query].setdefault(track, match | {"segments": segments[query, track]})
    return {query: list(matches.values()) for query, matches in found.items()}


def decodable(listing: Path, run: Run) -> Path:
    """A copy of a list without the files that FFmpeg refuses."""
    kept = []
    for name in listing.read_text().splitlines():
        try:
            fx.read(Path(name), seconds=0.1)
            kept.append(name)
        except subprocess.CalledProcessError:
            print(f"left out for {run.folder.name}: {name}", file=sys.stderr)
    write_list(run.folder / listing.name, kept)
    return run.folder / listing.name


def olaf(task: Task, run: Run) -> Answers:
    # Olaf takes its database's place only from a file in the home folder.
    settings = run.folder / ".olaf" / "olaf_config.json"
    settings.parent.mkdir(exist_ok=True)
    settings.write_text(json.dumps({"db_folder": f"{run.database}/"}))
    home = {"HOME": str(run.folder)}
    # It also stops a batch at the first file that it cannot decode.
    run.stage("index", ["olaf", "store", decodable(task.catalogue, run)], env=home)
    results, _ = run.stage("query", ["olaf", "query", task.queries], env=home)
    return as_answers(OLAF_LINE.finditer(results.read_text()))


def audfprint(task: Task, run: Run) -> Answers:
    run.database.mkdir()
    command = ["audfprint", "--dbase", f"{run.database}/db.pklz", "--list", "--continue-on-error"]
    run.stage("index", [*command, "new", task.catalogue])
    limit = AUDFPRINT_MATCHES.get(task.truth["task"], 100)
    options = ["--verbose", "--find-time-range", f"--max-matches={limit}"]
    _, log = run.stage("query", [*command, *options, "match", task.queries])
    return as_answers(AUDFPRINT_LINE.finditer(log.read_text()))


def fpcalc(task: Task, run: Run) -> None:
    """A yardstick for time only: it fingerprints each file, and has no index and no verdict."""
    for name, listing in (("index", task.catalogue), ("query", task.queries)):
        each = ["xargs", f"--arg-file={listing}", "--delimiter=\n", "--max-args=1"]
        command = [*each, "fpcalc", "-length", "0"]
        run.stage(name, command, accepted=(0, XARGS_SOME_FAILED))


PEERS: dict[str, Driver] = {"olaf": olaf, "audfprint": audfprint, "fpcalc": fpcalc}
